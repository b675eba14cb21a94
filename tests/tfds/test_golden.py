"""The NumPy backend against the committed folders and values, which TensorFlow Datasets made."""

import numpy as np
import pytest

import recordio as rio
from tests.tfds.conformance import GOLDEN, READS, Recorded
from tests.tfds.summaries import summarize

RECORDED = Recorded(GOLDEN)


def load(name, **options):
    return rio.tfds.load(name, split="train", data_dir=GOLDEN, **options)


@pytest.mark.parametrize("method", ["as_dataset", "as_data_source"])
@pytest.mark.parametrize("read", READS)
def test_values_equal_those_of_tfds(read, method):
    RECORDED.check_read(rio.tfds, read, method)


def test_images_do_not_depend_on_the_fast_extra(either_way):
    RECORDED.check_read(rio.tfds, "media")


def test_worker_processes_give_the_same_values():
    RECORDED.check_read(rio.tfds, "episodes", num_workers=1, worker_type="process")


@pytest.mark.parametrize("method", ["as_dataset", "as_data_source"])
def test_splits_select_what_tfds_selects(method):
    RECORDED.check_splits(rio.tfds, method)


def test_array_record_shards_stream_and_give_random_access():
    builder = rio.tfds.builder("packed", data_dir=GOLDEN)
    numbers = RECORDED.values["split test"]
    assert [element["number"] for element in builder.as_dataset("test[1:]")] == numbers[1:]
    assert sorted(element["number"] for element in builder.as_dataset("test", shuffle=True)) == sorted(
        numbers
    )
    source = builder.as_data_source("test[2:5]")
    assert (len(source), source[-1]["number"]) == (3, numbers[4])


def test_steps_are_arrays_with_a_time_axis():
    (episode,) = load("episodes", filter=lambda episode: episode["metadata"]["number"] == 3)
    steps, seen = episode["steps"], episode["steps"]["observation"]
    assert (steps["action"].shape, steps["action"].dtype) == ((3, 2), np.float64)
    assert steps["is_first"].tolist() == [True, False, False]
    assert seen["image"].shape == (3, 2, 2, 3)
    assert seen["contacts"].row_lengths().tolist() == seen["points"].row_lengths().tolist() == [0, 1, 2]
    assert seen["clip"].shape == (3, None, 1, 1, 3)
    assert [frame.shape for frame in seen["zoom"]] == [(1, 2, 1), (1, 2, 1), (2, 2, 1)]
    assert type(seen["zoom"]) is type(seen["grid"]) is list


def test_an_absent_optional_feature_is_none():
    examples = {int(example.pop("number")): example for example in load("optional")}
    assert all(value is None for value in examples[0].values())
    assert not any(value is None for value in examples[1].values())
    assert examples[1]["string"] == b""
    (batch,) = load("optional", batch_size=3)
    assert [value is None for value in batch["pair"]] == [number == 0 for number in batch["number"]]


def _row(batch, index):
    if isinstance(batch, dict):
        return {name: _row(inner, index) for name, inner in batch.items()}
    return batch[index]


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("tensors", {"uint64_none", "float16_none", "scalar", "string", "strings", "rows_none", "vector"}),
        ("tensors", {"rows_zlib", "scalar_bytes", "string_grid", "bool_bytes"}),
        ("media", {"grey", "video", "wav16", "translations", "box", "image/id"}),
        ("sequences", {"numbers", "fixed", "texts", "objects", "pairs", "deep", "clips"}),
        ("episodes", {"metadata": True, "steps": {"action": True, "observation": {"image", "points"}}}),
    ],
)
@pytest.mark.parametrize("transform", [None, dict], ids=["plain", "transformed"])
def test_the_rows_of_a_batch_are_the_elements(name, names, transform):
    decoders = rio.tfds.PartialDecoding(names)
    elements = list(load(name, decoders=decoders))
    (batch,) = load(name, decoders=decoders, batch_size=9, transform=transform)
    assert [summarize(_row(batch, row)) for row in range(len(elements))] == summarize(elements)


@pytest.mark.parametrize("name", ["tensors", "media", "sequences", "episodes"])
def test_decoding_later_gives_the_same_values(name):
    features = rio.tfds.builder(name, data_dir=GOLDEN).info.features
    stored = load(name, decoders=rio.tfds.SkipDecoding())
    assert summarize(map(features.decode_example, stored)) == summarize(load(name))


def test_a_custom_feature_is_an_error_that_says_what_to_do():
    with pytest.raises(ValueError, match=r"'warmth'.*recipes\.Celsius.*SkipDecoding.*PartialDecoding"):
        load("custom")
    assert [list(example) for example in load("custom", decoders=rio.tfds.PartialDecoding({"number"}))] == [
        ["number"]
    ] * 3
    stored = list(load("custom", decoders={"warmth": rio.tfds.SkipDecoding()}))
    assert [example["warmth"] - example["number"] for example in stored] == [0.5] * 3


def test_class_names():
    media = rio.tfds.builder("media", data_dir=GOLDEN).info.features
    assert (media["label"].names, media["mask"].names) == (["cat", "dog"], ["sky", "road"])
    assert media["unnamed_label"].names == ["0", "1", "2"]
    assert (media["label"].int2str(1), media["label"].str2int("cat")) == ("dog", 0)
    with pytest.raises(ValueError, match="no class -1"):
        media["label"].int2str(-1)
    objects = rio.tfds.builder("sequences", data_dir=GOLDEN).info.features["objects"]
    assert objects["class/label"].names == ["a", "b"]
    assert objects.shape == {"box": (None, 4), "class/label": (None,), "tags": (None, None)}
