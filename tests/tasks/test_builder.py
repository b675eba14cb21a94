import hashlib

import numpy as np
import pytest

import recordio as rio
from recordio.tasks.builder import TfExampleBuilder
from tests.tasks.samples import assert_same, encode, noise, palette_png

IMAGE = noise(4, 6, 3)
MASK = noise(4, 6) % 2
PNG, MASK_PNG = encode(IMAGE), encode(MASK)
IMAGE_VALUES = {
    "image/encoded": [PNG],
    "image/format": [b"PNG"],
    "image/height": [4],
    "image/width": [6],
    "image/channels": [3],
    "image/source_id": [b"%d" % (int(hashlib.blake2s(PNG).hexdigest(), 16) % 16777217)],
}
INSTANCE_VALUES = {"image/object/mask": [MASK_PNG] * 2, "image/object/area": [MASK.sum()] * 2}
SEMANTIC_VALUES = {
    "image/segmentation/class/encoded": [MASK_PNG],
    "image/segmentation/class/format": [b"PNG"],
}
VISUAL_VALUES = {
    "image/segmentation/class/visualization/encoded": [PNG],
    "image/segmentation/class/visualization/format": [b"png"],
}
PANOPTIC_VALUES = {
    "image/panoptic/category/encoded": [MASK_PNG],
    "image/panoptic/category/format": [b"png"],
    "image/panoptic/instance/encoded": [encode(MASK * 9)],
    "image/panoptic/instance/format": [b"PNG"],
}
CASES = [
    ("image_matrix", (IMAGE,), IMAGE_VALUES),
    ("encoded_image", (PNG,), IMAGE_VALUES),
    ("encoded_image", (PNG, "jpeg", 99, 99, 0, b""), IMAGE_VALUES),
    (
        "encoded_image",
        (b"any", "raw", 4, 6, 3, "id"),
        IMAGE_VALUES | {"image/encoded": [b"any"], "image/format": [b"RAW"], "image/source_id": [b"id"]},
    ),
    (
        "boxes",
        ([1], [2], [3], [4], [5]),
        {
            "image/object/bbox/xmin": [1],
            "image/object/bbox/xmax": [2],
            "image/object/bbox/ymin": [3],
            "image/object/bbox/ymax": [4],
            "image/object/class/label": [5],
        },
    ),
    (
        "boxes",
        ([1], [2], [3], [4], [5], [0.5], False),
        {
            "image/object/bbox/xmin_pixels": [1],
            "image/object/bbox/xmax_pixels": [2],
            "image/object/bbox/ymin_pixels": [3],
            "image/object/bbox/ymax_pixels": [4],
            "image/object/bbox/confidence": [0.5],
            "image/object/class/label": [5],
        },
    ),
    ("instance_mask_matrices", (np.uint16([MASK, MASK]),), INSTANCE_VALUES),
    ("instance_mask_matrices", (np.float64([MASK, MASK])[..., None],), INSTANCE_VALUES),
    ("encoded_instance_masks", ([MASK_PNG] * 2,), INSTANCE_VALUES),
    ("encoded_instance_masks", ([MASK_PNG] * 2, [1, 2]), INSTANCE_VALUES | {"image/object/area": [1, 2]}),
    ("semantic_mask_matrix", (MASK.astype(bool),), SEMANTIC_VALUES),
    ("semantic_mask_matrix", (MASK[..., None], "PNG", IMAGE, "png"), SEMANTIC_VALUES | VISUAL_VALUES),
    ("encoded_semantic_mask", (MASK_PNG, "PNG", PNG, "png"), SEMANTIC_VALUES | VISUAL_VALUES),
    ("panoptic_mask_matrix", (MASK, MASK * 9, "png"), PANOPTIC_VALUES),
    ("encoded_panoptic_mask", (MASK_PNG, encode(MASK * 9), "png"), PANOPTIC_VALUES),
]


def stored(builder):
    return {
        key: value.tolist() for key, value in rio.parse_single_example(builder.serialized_example).items()
    }


@pytest.mark.parametrize(("prefix", "start"), [(None, ""), ("", ""), ("left", "left/")])
@pytest.mark.parametrize(("name", "arguments", "expected"), CASES)
def test_keys_and_values(name, arguments, expected, prefix, start):
    builder = TfExampleBuilder()
    assert getattr(builder, f"add_{name}_feature")(*arguments, feature_prefix=prefix) is builder
    assert stored(builder) == {start + key: value for key, value in expected.items()}


@pytest.mark.parametrize(("label", "expected"), [(0, [0]), ([1, 2], [1, 2])])
def test_image_label(label, expected):
    assert (
        stored(TfExampleBuilder().add_image_matrix_feature(IMAGE, label=label))["image/class/label"]
        == expected
    )


def test_channels_are_those_stored():
    assert stored(TfExampleBuilder().add_encoded_image_feature(palette_png(MASK)))["image/channels"] == [1]


def test_the_method_decides_the_type():
    builder = TfExampleBuilder().add_floats_feature("a", (1, 2)).add_floats_feature("b", [])
    builder.add_ints_feature("c", np.uint8([[1], [2]])).add_ints_feature("d", np.zeros(0))
    builder.add_bytes_feature("e", ["é", b"\0"]).add_bytes_feature("f", ()).add_bytes_feature("g", b"")
    expected = {
        "a": np.float32([1, 2]),
        "b": np.float32([]),
        "c": np.int64([1, 2]),
        "d": np.int64([]),
        "e": np.array([b"\xc3\xa9", b"\0"], object),
        "f": np.array([], object),
        "g": np.array([b""], object),
    }
    assert_same(rio.parse_single_example(builder.serialized_example), expected)


def test_the_message_is_live_and_keys_are_replaced():
    example, feature = rio.Example(), rio.Feature(int64_list={"value": [1]})
    builder = TfExampleBuilder().set(example).add_floats_feature("a", 0.5).add_feature_dict({"a": feature})
    feature.int64_list.value.append(2)
    assert builder.example is example
    assert stored(builder) == {"a": [1]}
    assert builder.reset().example == rio.Example()
    assert list(example.features.feature) == ["a"]


def test_masks_of_many_instances_are_never_cut():
    ids = MASK.astype(np.int32) * 300
    with pytest.raises(ValueError, match="uint16"):
        TfExampleBuilder().add_panoptic_mask_matrix_feature(MASK, ids)
    values = stored(TfExampleBuilder().add_panoptic_mask_matrix_feature(MASK, ids.astype(np.uint16)))
    assert (
        rio.image.decode_label(values["image/panoptic/instance/encoded"][0], np.uint16)[..., 0] == ids
    ).all()


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("add_ints_feature", ("a", [0.5]), TypeError, "int64_list"),
        ("add_floats_feature", ("a", "text"), TypeError, "float_list"),
        ("add_bytes_feature", ("a", 1), TypeError, "bytes_list"),
        ("add_feature", ("a", [1]), TypeError, "Feature message"),
        ("add_image_matrix_feature", (MASK,), ValueError, r"\(H, W, C\), not \(4, 6\)"),
        ("add_image_matrix_feature", (IMAGE, "GIF"), ValueError, "not 'GIF'"),
        ("add_encoded_image_feature", (b"1", "RAW", 1), ValueError, "needs height, width and num_channels"),
        ("add_encoded_image_feature", (b"text",), rio.DecodeError, "found 4 bytes"),
        ("add_semantic_mask_matrix_feature", (IMAGE,), ValueError, r"not \(4, 6, 3\)"),
    ],
)
def test_errors_leave_the_message_alone(method, arguments, error, message):
    builder = TfExampleBuilder()
    with pytest.raises(error, match=message):
        getattr(builder, method)(*arguments)
    assert not builder.example.features.feature
