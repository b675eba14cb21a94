"""Cross-checks of the training recipes, with shared seeds, and of TFDS folders."""

from pathlib import Path

import fsspec
import numpy as np
import pytest
import tensorflow as tf

import recordio as rio
import recordio_tf
from recordio import testing
from recordio_tf import crosscheck
from recordio_tf.comparison.tasks import recipe_pair
from tests.tf.backend import cases

GOLDEN = Path(__file__).parents[2] / "tfds" / "golden"


def test_both_sides_get_the_same_seed_and_each_record_another(write):
    files, seen = [write([b""] * 3, "a"), write([b""] * 2, "b.gz")], []

    def reference(_, seed):
        seen.append(tuple(seed))
        return rio.random.stateless_uniform([2], seed)

    def candidate(_, seed):
        return tf.random.stateless_uniform([2], seed)

    for seed in (0, 1):
        crosscheck(files, reference, candidate, seed=seed).assert_ok()
    assert len(set(seen)) == 10


@pytest.mark.parametrize(
    ("task", "record", "options"),
    [
        (
            "classification",
            lambda: testing.create_classification_example(30, 40),
            {"output_size": 16, "color_jitter": 0.4, "aug_type": {"num_layers": 1}},
        ),
        (
            "detection",
            lambda: testing.create_detection_test_example(30, 40, 3, 4),
            {"output_size": 24, "include_mask": True},
        ),
        (
            "segmentation",
            lambda: testing.create_segmentation_test_example(30, 40, 3),
            {"crop_size": 25, "is_panoptic_dataset": False},
        ),
        (
            "volumetric",
            lambda: testing.create_3d_image_test_example(4, 4, 4, 1),
            {"input_size": [4, 4, 4], "num_classes": 2, "num_channels": 1, "patch_size": [2, 3, 2]},
        ),
        ("video", lambda: cases.CLIPS[0], {"crop_size": 4}),
    ],
)
def test_the_recipes_agree(write, task, record, options):
    report = crosscheck(write([record()] * 6), *recipe_pair(task, **options), seed=3)
    report.assert_ok()
    assert report.compared == 6


def test_a_cause_is_found_through_a_recipe(write):
    reference, recipe = recipe_pair("detection", output_size=24)

    def candidate(record, seed):
        sample = recipe(record, seed)
        return sample | {"groundtruth_boxes": sample["groundtruth_boxes"] * 24}

    report = crosscheck(
        write([testing.create_detection_test_example(30, 40, 3, 4)]), reference, candidate, seed=0
    )
    assert [cause.name for cause in report.fields["groundtruth_boxes"].causes] == ["pixels against fractions"]


@pytest.mark.parametrize("name", ["optional", "sequences"])
def test_the_backends_agree_on_a_tfds_folder(name):
    report = crosscheck(GOLDEN / name / "1.0.0")
    report.assert_ok()
    assert report.compared == report.records


def test_a_split_of_a_tfds_folder_keeps_its_record_numbers(tmp_path):
    folder = Path(testing.write_tfds_samples(tmp_path), "bars", "1.0.0")
    decode = recordio_tf.tfds.builder_from_directory(folder).decoder()

    def candidate(record):
        return decode(record) | {"label": np.int64(9)}

    report = crosscheck(folder, candidate=candidate, split="train[2:9]")
    assert (report.compared, report.fields["image"].ok, report.fields["label"].first.record) == (7, True, 2)
    with pytest.raises(ValueError, match="TFDS folder"):
        crosscheck(tmp_path, split="train")


def test_a_remote_tfds_folder(tmp_path):
    memory = fsspec.filesystem("memory")
    memory.put(f"{testing.write_tfds_samples(tmp_path)}/bars/1.0.0", "/crosscheck", recursive=True)
    try:
        report = crosscheck("memory://crosscheck", split="train[2:9]")
    finally:
        memory.rm("/crosscheck", recursive=True)
    assert (report.ok, report.compared) == (True, 7)
