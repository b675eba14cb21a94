"""What holds for every recipe: TensorFlow's values, no change to the input, and use in a dataset."""

import copy
import pickle

import pytest

import recordio as rio
from recordio import tasks
from tests.tasks.golden import golden
from tests.tasks.recipe_cases import CASES, SEEDS, digest_all, mixed_batches


@pytest.mark.parametrize("case", CASES)
def test_golden_values(case):
    build, make_records = CASES[case]
    decode, augment = build(tasks)
    samples = list(map(decode, make_records()))
    before, augment = copy.deepcopy(samples), pickle.loads(pickle.dumps(augment))
    assert digest_all([augment(sample, seed) for sample in samples for seed in SEEDS]) == golden(case)
    assert digest_all(samples) == digest_all(before)


def test_golden_mixing():
    assert digest_all(mixed_batches(tasks)) == golden("mixing")


@pytest.mark.parametrize("case", ["rand-augment", "detection", "segmentation", "video-sampled", "volumetric"])
def test_batches_are_dense_and_differ_between_epochs(case, tmp_path):
    build, make_records = CASES[case]
    decode, augment = build(tasks)
    with rio.RecordWriter(path := tmp_path / "records") as writer:
        writer.write_many(make_records())
    first, second = rio.dataset(
        path, transform=decode, random_transform=augment, batch_size=8, epochs=2, seed=0
    )
    assert not any(isinstance(v, rio.Ragged) for v in (first.values() if isinstance(first, dict) else first))
    assert repr(first) != repr(second)


@pytest.mark.parametrize("case", CASES)
def test_an_undecoded_record_is_a_clear_error(case):
    build, make_records = CASES[case]
    with pytest.raises(TypeError, match=r"expected the .* not bytes"):
        build(tasks)[1](make_records()[0], (0, 0))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("classification", {"crop_area_range": (0.5, 2)}, "crop_area_range"),
        ("classification", {"color_jitter": -1}, "color_jitter"),
        ("classification", {"aug_type": "randaug"}, "aug_type"),
        ("classification", {"dtype": "uint8"}, "dtype"),
        ("detection", {"aug_scale_min": 2}, "aug_scale_min"),
        ("detection", {"on_overflow": "drop"}, "on_overflow"),
        ("segmentation", {"min_scale_factor": 0}, "min_scale_factor"),
        ("segmentation", {"panoptic_label_divisor": 2**30}, "int32"),
        ("video", {"stride": 2}, "num_frames"),
        ("volumetric", {"flip_axes": [2]}, "flip_axes"),
    ],
)
def test_bad_options(task, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(tasks, task).Augment((8, 8), **options)
