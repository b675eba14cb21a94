"""The examples run as users run them. Logical devices can be set only in a fresh process."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def output_of(name, folder):
    result = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True, cwd=folder)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_keras_learns_with_xla_and_on_two_replicas(tmp_path):
    output = output_of("keras_training.py", tmp_path)
    assert "bfloat16(8, 32, 32, 3) float32(8, 4, 4)" in output
    runs = re.findall(r"(.*): loss (\S+) -> (\S+)", output)
    assert [name for name, first, last in runs if float(last) < float(first)] == ["XLA", "2 replicas"]


def test_the_fault_in_a_hand_written_decoder_is_found(tmp_path):
    output = output_of("crosscheck_decoder.py", tmp_path)
    assert re.search(
        r"decoders differ.*groundtruth_boxes: 14 of 32 values.*no differences", output, re.DOTALL
    )
