"""Each fixture decodes, with its task's decoder, to the values that went in."""

import numpy as np
import pytest

import recordio as rio
from recordio import testing
from recordio.tasks import classification, detection, segmentation, video, volumetric
from tests.tasks.samples import assert_same

IMAGE = testing.generate_image_np(8, 12)


def test_constants():
    names = "IMAGE_KEY CLASSIFICATION_LABEL_KEY DISTILLATION_LABEL_KEY LABEL_KEY AUDIO_KEY DUMP_SOURCE_ID"
    assert [getattr(testing, name) for name in names.split()] == [
        "image/encoded",
        "image/class/label",
        "image/class/soft_labels",
        "clip/label/index",
        "features/audio",
        b"7435790",
    ]


def test_classification():
    encoded, label = classification.parse_example_proto(testing.create_classification_example(8, 12, "PNG"))
    assert_same((rio.image.decode_png(encoded), label), (IMAGE, np.int32([0])))
    values = rio.parse_single_example(testing.create_classification_example(8, 12, is_multilabel=True))
    assert values["image/class/label"].tolist() == [0, 1]
    assert (
        values["image/encoded"][0]
        == testing.make_image_bytes((8, 12, 3))
        == testing.encode_image(IMAGE, "JPEG")
    )


def test_distillation():
    values = rio.parse_single_example(testing.create_distillation_example(8, 12, 3))
    assert_same(values["image/class/soft_labels"], np.float32([0.6] * 3))
    assert values["image/class/label"].tolist() == [0]


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("fill", [True, False])
def test_detection(count, fill):
    example = testing.create_detection_test_example(8, 12, 3, count, fill)
    features = example.features.feature
    assert ("image/height" in features, "image/width" in features) == (fill, fill)
    assert list(features["image/object/class/text"].bytes_list.value) == [b"class_1"] * count
    assert features["image/object/mask"].WhichOneof("kind") == "bytes_list"
    sample = detection.TfExampleDecoder(True)(example.SerializeToString())
    del sample["groundtruth_instance_masks_png"]
    boxes = testing.generate_normalized_boxes_np(count)
    masks = testing.generate_instance_masks_np(8, 12, boxes)[..., 0].astype(np.float32)
    expected = {
        "source_id": b"7435790",
        "image": IMAGE,
        "height": np.int64(8),
        "width": np.int64(12),
        "groundtruth_boxes": boxes.astype(np.float32),
        "groundtruth_classes": np.int64([0, 1, 0][:count]),
        "groundtruth_is_crowd": np.zeros(count, bool),
        "groundtruth_area": np.float32([12] * count),
        "groundtruth_instance_masks": masks,
    }
    assert_same(sample, expected)


def test_segmentation():
    record = testing.create_segmentation_test_example(8, 12, 3, True, {"depth": 7})
    depth = rio.parse_single_example(record)["depth/image/segmentation/class/encoded"][0]
    assert_same(rio.image.decode_label(depth), testing.generate_semantic_mask_np(8, 12, 7))
    sample = segmentation.SegmentationDecoder(is_panoptic_dataset=False)(record)
    assert_same((sample["image"], sample["label"]), (IMAGE, testing.generate_semantic_mask_np(8, 12, 3)))


def test_volume():
    record = testing.create_3d_image_test_example(8, 12, 5, 3, 4, output_serialized_example=True)
    image, label = volumetric.Parser([8, 12, 5], 4).parse_fn(True)(volumetric.Decoder()(record))
    assert_same(image, np.stack([IMAGE] * 5, axis=2).astype(np.float32))
    assert_same(label, (np.arange(label.size, dtype=np.float32) % 4).reshape(8, 12, 5, 4))


def test_video():
    record = testing.make_video_test_example((8, 12, 3), (2, 5), 9, seed=3).SerializeToString()
    expected = {
        "frames": np.stack([rio.image.decode_image(testing.make_image_bytes((8, 12, 3)))] * 4),
        "label": np.int64(9),
        "audio": np.random.default_rng(3).normal(size=(2, 5)).astype(np.float32),
    }
    assert_same(video.VideoDecoder(include_audio=True)(record), expected)


def test_context_is_set_and_steps_are_appended():
    clip = rio.SequenceExample()
    for number in (1, 2):
        testing.put_int64_to_context(clip, number)
        testing.put_bytes_list_to_feature(clip, b"%d" % number, "b", number)
        testing.put_float_list_to_feature(clip, [[number, 0.5]], "f")
    lists = {"b": [b"1", b"2", b"2"], "f": [[1, 0.5], [2, 0.5]]}
    assert clip == rio.SequenceExample.FromString(
        rio.serialize_sequence_example({"clip/label/index": 2}, lists)
    )
