"""The workloads as a tf.data expert writes them. Results stay tensors, so no conversion is timed."""

import tensorflow as tf

from benchmarks import specs
from benchmarks.data import MIXED

AUTOTUNE = tf.data.AUTOTUNE
# Each workload is tried with every one of these, and the fastest is the one measured.
TUNINGS = [
    {"parallel": parallel, "buffer_size": size} for parallel in (False, True) for size in (1 << 20, 8 << 20)
]


def _records(files, compression=None, *, parallel, buffer_size):
    readers = AUTOTUNE if parallel else None
    return tf.data.TFRecordDataset(files, compression, buffer_size=buffer_size, num_parallel_reads=readers)


def read(files, compression=None, **tuning):
    batch_size = 64 if "large" in files[0] else 4096
    return _records(files, compression, **tuning).batch(batch_size).prefetch(AUTOTUNE)


def parse(files, spec, batch_size, shuffle=False, **tuning):
    features, records = specs.features(tf.io, spec), _records(files, **tuning)
    batches = (records.shuffle(100_000) if shuffle else records).batch(batch_size)
    return batches.map(lambda batch: tf.io.parse_example(batch, features), AUTOTUNE).prefetch(AUTOTUNE)


def sequences(files, **tuning):
    context, lists = specs.sequence_features(tf.io)
    batches = _records(files, **tuning).batch(64)
    return batches.map(lambda b: tf.io.parse_sequence_example(b, context, lists), AUTOTUNE).prefetch(AUTOTUNE)


def _evaluation_image(record):
    spec = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
    fields = tf.io.parse_single_example(
        record, {**spec, "image/class/label": tf.io.FixedLenFeature([1], tf.int64)}
    )
    image = tf.io.decode_jpeg(fields["image/encoded"], 3, fancy_upscaling=False, dct_method="INTEGER_FAST")
    # Intel's code converts first and then crops. This order gives the same values for less work.
    image = tf.image.convert_image_dtype(tf.image.central_crop(image, 0.875), tf.float32)
    return (tf.image.resize(image, (224, 224)) - 0.5) * 2, tf.cast(fields["image/class/label"], tf.int32)


def imagenet(files, batch_size, **tuning):
    return _records(files, **tuning).map(_evaluation_image, AUTOTUNE).batch(batch_size).prefetch(AUTOTUNE)


def _training_image(record):
    fields = tf.io.parse_single_example(record, specs.features(tf.io, "imagenet"))
    encoded, label = fields["image/encoded"], fields["image/class/label"]
    seed = tf.stack([label, 7])
    begin, size, _ = tf.image.stateless_sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(encoded), tf.zeros((1, 0, 4)), seed, **specs.CROP
    )
    image = tf.io.decode_and_crop_jpeg(encoded, tf.concat([begin[:2], size[:2]], 0), channels=3)
    return tf.image.stateless_random_flip_left_right(tf.image.resize(image, (224, 224)), seed), label


def training(files, batch_size, **tuning):
    return _records(files, **tuning).map(_training_image, AUTOTUNE).batch(batch_size).prefetch(AUTOTUNE)


def _detection_sample(record):
    sides = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    scalars = {"encoded": tf.string, "source_id": tf.string, "height": tf.int64, "width": tf.int64}
    lists = {"class/label": tf.int64, "area": tf.float32, "is_crowd": tf.int64, "mask": tf.string}
    spec = {f"image/{key}": tf.io.FixedLenFeature([], dtype) for key, dtype in scalars.items()}
    spec |= {f"image/object/{key}": tf.io.RaggedFeature(dtype) for key, dtype in lists.items()}
    fields = tf.io.parse_single_example(record, spec | dict.fromkeys(sides, tf.io.RaggedFeature(tf.float32)))
    pngs = fields["image/object/mask"]
    masks = tf.map_fn(lambda png: tf.io.decode_png(png, 1)[..., 0], pngs, fn_output_signature=tf.uint8)
    return {
        "image": tf.io.decode_image(fields["image/encoded"], 3, expand_animations=False),
        **{key: fields[f"image/{key}"] for key in ("source_id", "height", "width")},
        "groundtruth_boxes": tf.stack([fields[side] for side in sides], axis=-1),
        "groundtruth_classes": fields["image/object/class/label"],
        "groundtruth_is_crowd": tf.cast(fields["image/object/is_crowd"], tf.bool),
        "groundtruth_area": fields["image/object/area"],
        "groundtruth_instance_masks": tf.cast(masks, tf.float32),
        "groundtruth_instance_masks_png": pngs,
    }


def detection(files, **tuning):
    return _records(files, **tuning).map(_detection_sample, AUTOTUNE).prefetch(AUTOTUNE)


def write(rows, form):
    """The usual Python loop, which has only one form."""
    features = {
        "int64": lambda values: tf.train.Feature(int64_list=tf.train.Int64List(value=values)),
        "float32": lambda values: tf.train.Feature(float_list=tf.train.FloatList(value=values)),
        "string": lambda values: tf.train.Feature(bytes_list=tf.train.BytesList(value=values)),
    }
    makers = {key: features[kind] for key, (kind, _) in MIXED.items()}

    def run(path):
        with tf.io.TFRecordWriter(path) as writer:
            for row in rows:
                feature = {key: makers[key](values) for key, values in row.items()}
                writer.write(
                    tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()
                )

    return run
