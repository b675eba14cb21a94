"""examples/imagenet_training.py learns without TensorFlow, on the batches that TensorFlow would give."""

import runpy
import subprocess
import sys

from tests.manual import ROOT
from tests.tasks.samples import assert_same
from tests.tf.tasks import plain_imagenet

EXAMPLE = str(ROOT / "examples" / "imagenet_training.py")


def test_it_learns_with_tensorflow_absent():
    # None in `sys.modules` makes the import fail.
    code = (
        f"import runpy, sys; sys.modules['tensorflow'] = None; runpy.run_path({EXAMPLE!r}, None, '__main__')"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.8


def test_its_batches_equal_those_of_plain_tensorflow(tmp_path):
    example = runpy.run_path(EXAMPLE)
    files = example["write_records"](tmp_path / "train", 120)
    found = tuple(example["training_batches"](files, seed=4))
    assert len(found) == 8
    assert_same(found, tuple(plain_imagenet.batches(files, seed=4)))
