"""The NumPy tasks against the same steps in TensorFlow operations."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import recordio as rio
from recordio import testing
from recordio.tasks import classification, detection, segmentation, video, volumetric
from recordio.tasks.builder import TfExampleBuilder
from tests.tasks.samples import assert_same, detection_record, encode, noise, palette_png, write_shards
from tests.tf.tasks import steps

PHOTO = Image.fromarray(noise(9, 12, 3)).resize((131, 97), Image.Resampling.BICUBIC)
IMAGES = [
    encode(PHOTO, "JPEG"),
    encode(PHOTO.transpose(Image.Transpose.ROTATE_90), "JPEG", subsampling=0, progressive=True),
    encode(PHOTO.convert("L"), "JPEG"),
    encode(PHOTO.convert("CMYK"), "JPEG"),
    encode(PHOTO.convert("RGBA"), "PNG"),
    encode(PHOTO, "GIF"),
]


def mapped(fn, records):
    return tuple(tf.data.Dataset.from_tensor_slices(records).map(fn).as_numpy_iterator())


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("threshold", [None, 0, 100.5])
def test_detection(threshold):
    records = [detection_record({"image/encoded": image}, count=30) for image in IMAGES]
    records.append(
        detection_record({"image/object/mask": [palette_png(noise(5, 5) % 3), encode(noise(5, 5, 3))]})
    )
    decoder = detection.TfExampleDecoder(True, True, threshold)
    assert_same(tuple(map(decoder, records)), mapped(lambda r: steps.detection(r, threshold), records))


def test_pad():
    def pad(record):
        sample = steps.detection(record)
        h, w = tf.unstack(tf.shape(sample["image"])[:2])
        size = tf.clip_by_value([(2 * h * 70 + w) // (2 * w), (2 * w * 50 + h) // (2 * h)], 1, [50, 70])
        masks = tf.image.resize(sample["groundtruth_instance_masks"][..., None], size, "nearest")
        scale = tf.cast(tf.cast(size, tf.float64) / [50, 70], tf.float32)
        return (
            tf.image.pad_to_bounding_box(tf.image.resize(sample["image"], size), 0, 0, 50, 70),
            tf.image.pad_to_bounding_box(masks, 0, 0, 50, 70)[..., 0],
            sample["groundtruth_boxes"] * tf.tile(scale, [2]),
        )

    records = [detection_record(size=size) for size in [(23, 37), (37, 23), (50, 70), (1, 200), (111, 113)]]
    for record, expected in zip(records, mapped(pad, records), strict=True):
        found = detection.pad(detection.TfExampleDecoder(True)(record), (50, 70), 3)
        assert_same(
            (found["image"], found["groundtruth_instance_masks"], found["groundtruth_boxes"]), expected
        )


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("method", ["bilinear", "crop"])
def test_imagenet(method):
    records = [rio.serialize_example({"image/encoded": image, "image/class/label": 3}) for image in IMAGES]
    preprocessor = classification.RecordInputImagePreprocessor(224, 201, 1, 1, method)
    expected = mapped(lambda record: steps.imagenet(record, 224, 201, method), records)
    assert_same(tuple((image, label[0]) for image, label in map(preprocessor, records)), expected)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
@pytest.mark.parametrize(
    "options",
    [(20, 30, "crop"), (20, 30, "bilinear", 0.8), (None, None, "bilinear"), (40, 50, "bilinear", None)],
)
def test_eval_image(dtype, options):
    image = noise(40, 50, 3).astype(dtype)
    assert_same(classification.eval_image(image, *options), steps.eval_image(image, *options).numpy())


def tf_minibatch(folder, cores, method):
    files = tf.data.Dataset.from_tensor_slices(sorted(map(str, folder.glob("validation-*"))))
    records = files.interleave(tf.data.TFRecordDataset, cycle_length=cores, block_length=5)
    return tuple(records.map(lambda r: steps.imagenet(r, 16, 16, method)).batch(7).as_numpy_iterator())


@pytest.mark.parametrize("cores", [1, 2, 3, 9])
def test_minibatch(tmp_path, cores):
    write_shards(tmp_path, [10, 3, 0, 12, 5, 1, 6])
    batches = classification.RecordInputImagePreprocessor(16, 16, 7, cores).minibatch(tmp_path, "validation")
    assert_same(tuple(batches), tf_minibatch(tmp_path, cores, "bilinear"))


@pytest.mark.parametrize("method", ["bilinear", "crop"])
def test_minibatch_on_the_corpus(corpus, method):
    batches = classification.RecordInputImagePreprocessor(16, 16, 7, 2, method).minibatch(
        corpus, "validation"
    )
    assert_same(tuple(batches), tf_minibatch(corpus, 2, method))


@pytest.mark.parametrize("panoptic", [True, False])
def test_segmentation(panoptic):
    label = (noise(97, 131, 4).tobytes(), "raw") if panoptic else (palette_png(noise(97, 131) % 3), "png")
    example = segmentation.create_video_tfexample(IMAGES[0], "jpeg", "a", "b", 1, *label, IMAGES[2], label[0])
    record = example.SerializeToString()
    sample = segmentation.SegmentationDecoder(panoptic, True, use_two_frames=True, palette="luminance")(
        record
    )
    for prefix in ("", "prev_"):
        names = [f"{prefix}image/encoded", f"{prefix}image/segmentation/class/encoded"]
        found = tf.io.parse_single_example(record, dict.fromkeys(names, tf.io.FixedLenFeature((), tf.string)))
        image, data = (found[name] for name in names)
        plane = (
            tf.reshape(tf.io.decode_raw(data, tf.int32), (97, 131, 1))
            if panoptic
            else tf.io.decode_png(data, 1)
        )
        assert_same(sample[f"{prefix}image"], tf.io.decode_image(image, 3).numpy())
        assert_same(sample[f"{prefix}label"], plane.numpy())


STORED = ["uint8", "int8", "uint16", "int16", "float16", "bfloat16", "int32", "float32", "int64", "float64"]


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16])
@pytest.mark.parametrize("stored", STORED)
def test_volumetric(dtype, stored):
    image, label = noise(4096, 4).tobytes(), noise(4096, tf.as_dtype(stored).size).tobytes()
    parse = volumetric.Parser([16] * 3, 1, 1, dtype=dtype, label_dtype=stored).parse_fn(False)
    found = parse({"image/encoded": image, "image/class/label": label})
    for array, data, kind in zip(found, (image, label), ("float32", stored), strict=True):
        expected = tf.cast(tf.reshape(tf.io.decode_raw(data, kind), (16, 16, 16, 1)), dtype).numpy()
        assert array.dtype == expected.dtype
        assert_same(array.astype(np.float32), expected.astype(np.float32))


def test_video():
    record = testing.make_video_test_example((20, 30, 3), (3, 4)).SerializeToString()
    context, lists = tf.io.parse_single_sequence_example(
        record,
        {"clip/label/index": tf.io.FixedLenFeature((), tf.int64)},
        {
            "image/encoded": tf.io.FixedLenSequenceFeature((), tf.string),
            "features/audio": tf.io.FixedLenSequenceFeature((4,), tf.float32),
        },
    )
    expected = {
        "frames": np.stack([tf.io.decode_image(frame, 3) for frame in lists["image/encoded"]]),
        "label": context["clip/label/index"].numpy(),
        "audio": lists["features/audio"].numpy(),
    }
    assert_same(video.VideoDecoder(include_audio=True)(record), expected)


def test_builder_and_fixtures_take_tensorflow_messages(tmp_path):
    example, feature = tf.train.Example(), tf.train.Feature(int64_list={"value": [1]})
    TfExampleBuilder().set(example).add_feature("a", feature).add_ints_feature("b", 1)
    assert dict(example.features.feature) == {"a": feature, "b": feature}
    testing.put_int64_to_context(clip := tf.train.SequenceExample(), 1, "a")
    assert clip.context.feature["a"] == feature
    testing.dump_to_tfrecord(tmp_path / "a", [example], "tfrecords_gzip")
    (record,) = tf.data.TFRecordDataset(str(tmp_path / "a"), "GZIP").as_numpy_iterator()
    assert tf.train.Example.FromString(record) == example
