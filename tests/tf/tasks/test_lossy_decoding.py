"""The TensorFlow backend keeps, warns about or rejects the same data as the NumPy one."""

import pytest
import tensorflow as tf

import recordio as rio
import recordio_tf
from recordio import tasks
from tests.tasks.samples import assert_same, detection_record, encode, imagenet_record, noise
from tests.tasks.test_lossy_decoding import DEEP_PNG, LABEL, MASK, clip_record, segmentation_record
from tests.tf.tasks.steps import in_graph

PLAIN_PNG = encode(noise(6, 8, 3))
DEEP = {"image_dtype": "uint16"}
CASES = {
    "detection": (
        lambda t: t.detection.TfExampleDecoder(True, mask_dtype="uint16", label_key="ids", **DEEP),
        lambda png: detection_record({"image/encoded": png, MASK: [DEEP_PNG, PLAIN_PNG], "ids": [7, 8]}, 2),
    ),
    "segmentation": (
        lambda t: t.segmentation.SegmentationDecoder(False, label_channel=1, **DEEP),
        lambda png: segmentation_record(png, PLAIN_PNG),
    ),
    "video": (lambda t: t.video.VideoDecoder(**DEEP), clip_record),
    **{
        method: (
            lambda t, m=method: t.classification.RecordInputImagePreprocessor(5, 7, 1, 1, m, **DEEP),
            lambda png: rio.serialize_example({"image/encoded": png}),
        )
        for method in ("bilinear", "crop")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_the_backends_keep_the_same_16_bits(case):
    build, make_record = CASES[case]
    records = [make_record(image) for image in (DEEP_PNG, PLAIN_PNG, encode(noise(6, 8, 3), "JPEG"))]
    found = tf.data.Dataset.from_tensor_slices(records).map(build(recordio_tf.tasks))
    assert_same(tuple(found.as_numpy_iterator()), tuple(map(build(tasks), records)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image/encoded": DEEP_PNG}, 'image_dtype="uint16"'),
        ({MASK: [DEEP_PNG]}, 'mask_dtype="uint16"'),
        ({LABEL: None}, "label_map="),
    ],
    ids=["image", "mask", "classes"],
)
def test_a_loss_is_logged_once(changes, message, capfd):
    decoder = recordio_tf.tasks.detection.TfExampleDecoder(True)
    in_graph(decoder, detection_record())
    assert "RecordWarning" not in capfd.readouterr().err
    list(tf.data.Dataset.from_tensors(detection_record(changes)).repeat(5).map(decoder))
    assert capfd.readouterr().err.count(message) == 1


def test_label_offset_cannot_make_a_label_negative():
    preprocessor = recordio_tf.tasks.classification.RecordInputImagePreprocessor(8, 8, 1, 1, label_offset=-1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="would make negative"):
        in_graph(preprocessor, imagenet_record(0))
