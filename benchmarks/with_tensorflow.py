"""The workloads as a tf.data expert writes them. Results stay tensors, so no conversion is timed."""

import os

import tensorflow as tf

from benchmarks import specs
from benchmarks.data import MIXED

AUTOTUNE = tf.data.AUTOTUNE
TUNINGS = [
    {"readers": readers, "buffer_size": buffer_size, "calls": calls}
    for readers in (None, AUTOTUNE)
    for buffer_size in (1 << 20, 8 << 20, 0)
    for calls in (AUTOTUNE, os.cpu_count())
]


def _records(files, compression=None, *, readers, buffer_size):
    return tf.data.TFRecordDataset(files, compression, buffer_size=buffer_size, num_parallel_reads=readers)


def _mapped(files, function, batch_size=None, *, calls, **reading):
    elements = _records(files, **reading).map(function, calls)
    return (elements.batch(batch_size) if batch_size else elements).prefetch(AUTOTUNE)


def read(files, compression=None, *, calls, **tuning):
    dataset = os.path.basename(os.path.dirname(files[0])).partition("-")[0]
    batch_size = {"volumes": 1, "large": 64}.get(dataset, 4096)
    return _records(files, compression, **tuning).batch(batch_size).prefetch(AUTOTUNE)


def parse(files, spec, batch_size, shuffle=False, *, calls, **tuning):
    features, records = specs.features(tf.io, spec), _records(files, **tuning)
    batches = (records.shuffle(100_000) if shuffle else records).batch(batch_size)
    return batches.map(lambda batch: tf.io.parse_example(batch, features), calls).prefetch(AUTOTUNE)


def sequences(files, calls, **tuning):
    context, lists = specs.sequence_features(tf.io)
    batches = _records(files, **tuning).batch(64)
    return batches.map(lambda b: tf.io.parse_sequence_example(b, context, lists), calls).prefetch(AUTOTUNE)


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
    return _mapped(files, _evaluation_image, batch_size, **tuning)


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
    return _mapped(files, _training_image, batch_size, **tuning)


def _small_image(record):
    fields = tf.io.parse_single_example(record, specs.features(tf.io, "imagenet"))
    label, image = fields["image/class/label"], tf.io.decode_png(fields["image/encoded"], 3)
    image = tf.image.pad_to_bounding_box(tf.ensure_shape(image, (32, 32, 3)), 4, 4, 40, 40)
    image = tf.image.stateless_random_crop(image, (32, 32, 3), tf.stack([label, 7]))
    return tf.image.stateless_random_flip_left_right(image, tf.stack([label, 8])), label


def small_images(files, batch_size, **tuning):
    return _mapped(files, _small_image, batch_size, **tuning)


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
    return _mapped(files, _detection_sample, **tuning)


def images(files, **tuning):
    return _mapped(files, lambda record: tf.io.decode_image(record, expand_animations=False), **tuning)


def _segmentation_sample(record):
    strings = ("encoded", "filename", "segmentation/class/encoded")
    spec = {f"image/{key}": tf.io.FixedLenFeature([], tf.string) for key in strings}
    spec |= {f"image/{key}": tf.io.FixedLenFeature([], tf.int64) for key in ("height", "width")}
    fields = tf.io.parse_single_example(record, spec)
    height, width = (tf.cast(fields[f"image/{key}"], tf.int32) for key in ("height", "width"))
    label = tf.io.decode_raw(fields["image/segmentation/class/encoded"], tf.int32)
    return {
        "image": tf.io.decode_png(fields["image/encoded"], 3),
        "label": tf.reshape(label, [height, width, 1]),
        "image_name": fields["image/filename"],
        "height": height,
        "width": width,
    }


def segmentation(files, **tuning):
    return _mapped(files, _segmentation_sample, **tuning)


def _random_below(limits, seed):
    return tf.random.stateless_uniform(tf.shape(limits), seed, 0, tf.int32.max, tf.int32) % limits


def _flipped(values, axis, seed):
    return tf.cond(
        tf.random.stateless_uniform([], seed) < 0.5, lambda: tf.reverse(values, [axis]), lambda: values
    )


def _segmentation_crop(record):
    """DeepLab2's steps, except that it crops before it pads, which gives the same values for less work."""
    sample, options = _segmentation_sample(record), specs.SEGMENTATION
    seed = tf.stack([tf.strings.to_number(sample["image_name"], tf.int32), 7])
    scale_seed, offset_seed, flip_seed = tf.unstack(tf.random.split(seed, 3))
    scale = tf.random.stateless_uniform(
        [], scale_seed, options["min_scale_factor"], options["max_scale_factor"]
    )
    size = tf.cast(tf.cast(tf.shape(sample["image"])[:2], tf.float32) * scale, tf.int32)
    surplus = size - options["crop_size"]
    offset = _random_below(tf.where(surplus < 0, -surplus, surplus + 1), offset_seed)
    start, before = tf.where(surplus < 0, 0, offset), tf.where(surplus < 0, offset, 0)
    window = tf.pad(start, [[0, 1]]), tf.concat([tf.minimum(size, options["crop_size"]), [-1]], 0)
    paddings = tf.pad(tf.stack([before, tf.maximum(-surplus, 0) - before], 1), [[0, 1], [0, 0]])

    def crop(key, method):
        return tf.slice(tf.compat.v1.image.resize(sample[key], size, method, align_corners=True), *window)

    image = tf.pad(crop("image", "bilinear") - 127.5, paddings) + 127.5
    label = tf.pad(
        crop("label", "nearest"), paddings, constant_values=255 * options["panoptic_label_divisor"]
    )
    return {**sample, "image": _flipped(image, 1, flip_seed), "label": _flipped(label, 1, flip_seed)}


def segmentation_recipe(files, batch_size, **tuning):
    return _mapped(files, _segmentation_crop, batch_size, **tuning)


def _video_clip(record):
    """The Model Garden's steps, which decode only the frames that are kept."""
    context, lists = tf.io.parse_single_sequence_example(
        record,
        {"clip/label/index": tf.io.FixedLenFeature([], tf.int64)},
        {"image/encoded": tf.io.FixedLenSequenceFeature([], tf.string)},
    )
    label, encoded = context["clip/label/index"], lists["image/encoded"]
    side, count, stride = (specs.VIDEO[key] for key in ("crop_size", "num_frames", "stride"))
    start_seed, crop_seed, flip_seed = tf.unstack(tf.random.split([tf.cast(label, tf.int32), 7], 3))
    start = _random_below([tf.size(encoded) - (count - 1) * stride], start_seed)
    kept = tf.gather(encoded, start + tf.range(count) * stride)
    frames = tf.map_fn(lambda jpeg: tf.io.decode_jpeg(jpeg, 3), kept, fn_output_signature=tf.uint8)
    begin, size, _ = tf.image.stateless_sample_distorted_bounding_box(
        tf.shape(frames)[1:], [[[0.0, 0.0, 1.0, 1.0]]], crop_seed, 0.1, (0.5, 2.0), (0.49, 1.0)
    )
    frames = tf.slice(frames, tf.concat([[0], begin], 0), tf.concat([[-1], size], 0))
    frames = _flipped(tf.cast(tf.image.resize(frames, (side, side)), tf.uint8), 2, flip_seed)
    return {"frames": tf.math.divide_no_nan(tf.cast(frames, tf.float32), 255.0), "label": label}


def video(files, batch_size, **tuning):
    return _mapped(files, _video_clip, batch_size, **tuning)


def volumes(files, batch_size, dtype, **tuning):
    channels = {"image/encoded": 1, "image/class/label": 2}

    def pair(record):
        fields = tf.io.parse_single_example(
            record, dict.fromkeys(channels, tf.io.FixedLenFeature([], tf.string))
        )
        return tuple(
            tf.cast(tf.reshape(tf.io.decode_raw(fields[key], tf.float32), [*specs.VOLUME, count]), dtype)
            for key, count in channels.items()
        )

    return _mapped(files, pair, batch_size, **tuning)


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
