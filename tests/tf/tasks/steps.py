"""Each task in plain TensorFlow operations, with its keys spelled out."""

import tensorflow as tf


def in_graph(fn, record):
    """`fn(record)` as training runs it: traced, and optimized, inside `Dataset.map`."""
    return next(tf.data.Dataset.from_tensors(record).map(fn).as_numpy_iterator())


def detection(record, threshold=None):
    sides = [f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    spec = {key: tf.io.RaggedFeature(tf.float32) for key in sides}
    spec["image/encoded"] = tf.io.FixedLenFeature((), tf.string)
    spec["image/height"] = spec["image/width"] = tf.io.FixedLenFeature((), tf.int64)
    spec["image/object/class/label"] = tf.io.RaggedFeature(tf.int64)
    spec["image/object/mask"] = tf.io.RaggedFeature(tf.string)
    found = tf.io.parse_single_example(record, spec)
    top, left, bottom, right = (found[key] for key in sides)
    height, width = (tf.cast(found[key], tf.float32) for key in ("image/height", "image/width"))
    pngs = found["image/object/mask"]
    masks = tf.map_fn(lambda png: tf.io.decode_png(png, 1)[..., 0], pngs, fn_output_signature=tf.uint8)
    masks = tf.cast(masks, tf.float32)
    return {
        "image": tf.io.decode_image(found["image/encoded"], 3, expand_animations=False),
        "source_id": tf.as_string(tf.strings.to_hash_bucket_fast(found["image/encoded"], 4194303)),
        "height": found["image/height"],
        "width": found["image/width"],
        "groundtruth_boxes": tf.transpose([top, left, bottom, right]),
        "groundtruth_classes": found["image/object/class/label"],
        "groundtruth_is_crowd": tf.zeros_like(found["image/object/class/label"], tf.bool),
        "groundtruth_area": ((right - left) * (bottom - top)) * (height * width),
        "groundtruth_instance_masks": masks if threshold is None else tf.cast(masks > threshold, tf.float32),
        "groundtruth_instance_masks_png": pngs,
    }


def eval_image(image, height, width, method, fraction=0.875):
    if method == "bilinear":
        image = tf.image.convert_image_dtype(image, tf.float32)
        image = tf.image.central_crop(image, fraction) if fraction else image
        return ((tf.image.resize(image, (height, width)) if height else image) - 0.5) * 2.0
    sides = tf.shape(image)[:2]
    sides = tf.cast(256 * sides / tf.reduce_min(sides), tf.int32)
    top, left = (sides[0] - height) // 2, (sides[1] - width) // 2
    return tf.image.crop_to_bounding_box(tf.image.resize(image, sides), top, left, height, width)


def imagenet(record, height, width, method):
    spec = {
        "image/encoded": tf.io.FixedLenFeature((), tf.string),
        "image/class/label": tf.io.FixedLenFeature((), tf.int64),
    }
    found = tf.io.parse_single_example(record, spec)
    image = tf.io.decode_jpeg(found["image/encoded"], 3, fancy_upscaling=False, dct_method="INTEGER_FAST")
    return eval_image(image, height, width, method), tf.cast(found["image/class/label"], tf.int32)


def augmented(decode, augment, records, seeds):
    """Each record augmented with each seed, inside `Dataset.map`."""
    pairs = [record for record in records for _ in seeds], list(seeds) * len(records)
    return tf.data.Dataset.from_tensor_slices(pairs).map(lambda record, seed: augment(decode(record), seed))
