"""The recipe of examples/imagenet_training.py, written with TensorFlow alone. It runs eagerly."""

import hashlib
import math

import tensorflow as tf

SIZE, NUM_CLASSES, BATCH_SIZE = 32, 3, 16
LEVEL = 9 / 10
FEATURES = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string),
    "image/class/label": tf.io.FixedLenFeature([], tf.int64),
}


def batches(files, seed):
    """The first epoch, unshuffled."""
    digest = hashlib.blake2b(f"elements (0, 1) {seed}".encode(), digest_size=8).digest()
    epoch_seed = tf.constant([int.from_bytes(digest, signed=True), 0], tf.int64)
    key = tf.random.stateless_uniform([], epoch_seed, None, None, tf.int64)
    records = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(files))).enumerate()
    samples = [sample(record, tf.stack([key, position])) for position, record in records]
    for start in range(0, len(samples), BATCH_SIZE):
        images, labels, seeds = map(tf.stack, zip(*samples[start : start + BATCH_SIZE], strict=True))
        yield mix(images, labels, seeds[0])


def sample(record, seed):
    parsed, seeds = tf.io.parse_single_example(record, FEATURES), tf.random.split(seed, 5)
    shape = tf.image.extract_jpeg_shape(parsed["image/encoded"])
    begin, size, _ = tf.image.stateless_sample_distorted_bounding_box(
        shape, [[[0.0, 0.0, 1.0, 1.0]]], seeds[0], 0.08, (3 / 4, 4 / 3), (0.08, 1.0), 10
    )
    window = [*begin[:2], *size[:2]]
    if all(size[:2] == shape[:2]):
        side = 0.875 * int(min(shape[:2]))
        window = [int((int(shape[0]) - side) / 2), int((int(shape[1]) - side) / 2), int(side), int(side)]
    image = tf.image.decode_and_crop_jpeg(parsed["image/encoded"], window, channels=3)
    image = tf.image.stateless_random_flip_left_right(image, seeds[1])
    brightness, contrast, saturation = tf.random.stateless_uniform([3], seeds[2], 0.6, 1.4)
    image = tf.image.adjust_contrast(blend(0, image, brightness), contrast)
    image = blend(tf.image.rgb_to_grayscale(image), image, saturation)
    image = tf.cast(tf.image.resize(image, (SIZE, SIZE)), tf.uint8)
    for draws in tf.random.stateless_uniform([2, 5], tf.random.split(seeds[3])[0], dtype=tf.float64):
        image = rand_augment_layer(image, *draws.numpy().tolist())
    mean, stddev = ([255 * x for x in row] for row in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    return (tf.cast(image, tf.float32) - mean) / stddev, parsed["image/class/label"] - 1, seeds[4]


def blend(start, end, factor):
    start, end = tf.cast(start, tf.float32), tf.cast(end, tf.float32)
    return tf.saturate_cast(start + factor * (end - start), tf.uint8)


def rand_augment_layer(image, choice, _chance, direction, row, column):
    signed, factor = -LEVEL if direction < 0.5 else LEVEL, LEVEL * 1.8 + 0.1
    operations = [
        lambda: per_channel(autocontrast, image),
        lambda: per_channel(equalize, image),
        lambda: 255 - image,
        lambda: rotate(image, signed * 30),
        lambda: image // 32 * 32,
        lambda: tf.where(image < 230, image, 255 - image),
        lambda: blend(tf.image.rgb_to_grayscale(image), image, factor),
        lambda: tf.image.adjust_contrast(image, factor),
        lambda: blend(0, image, factor),
        lambda: blend(blur(image), image, factor),
        lambda: warp(image, 1, signed * 0.3, 0, 0, 1, 0),
        lambda: warp(image, 1, 0, 0, signed * 0.3, 1, 0),
        lambda: warp(image, 1, 0, signed * (SIZE / 3), 0, 1, 0),
        lambda: warp(image, 1, 0, 0, 0, 1, signed * (SIZE / 3)),
        lambda: tf.where(square(row, column, int(LEVEL * SIZE / 6)), tf.constant(128, tf.uint8), image),
        lambda: tf.where(image < 128, image + 99, image),
        lambda: image,
    ]
    return operations[int(choice * len(operations))]()


def per_channel(function, image):
    return tf.stack([tf.saturate_cast(function(c), tf.uint8) for c in tf.unstack(image, axis=2)], 2)


def autocontrast(channel):
    values = tf.cast(channel, tf.float32)
    low, high = tf.reduce_min(values), tf.reduce_max(values)
    return values * (255 / (high - low)) - low * (255 / (high - low)) if high > low else values


def equalize(channel):
    values = tf.cast(channel, tf.int32)
    step = tf.math.count_nonzero(values < tf.reduce_max(values), dtype=tf.int32) // 255
    below = tf.cumsum(tf.histogram_fixed_width(values, [0, 256], 256), exclusive=True)
    return (tf.gather(below, values) + step // 2) // step if step else values


def blur(image):
    values = tf.cast(image, tf.int32)
    patches = tf.image.extract_patches(values[None], [1, 3, 3, 1], [1] * 4, [1] * 4, "VALID")
    inner = (tf.reduce_sum(tf.reshape(patches, [SIZE - 2, SIZE - 2, 9, 3]), 2) + 4 * values[1:-1, 1:-1]) // 13
    return values + tf.image.pad_to_bounding_box(inner - values[1:-1, 1:-1], 1, 1, SIZE, SIZE)


def warp(image, *affine):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=image[None],
        transforms=[[*map(float, affine), 0.0, 0.0]],
        output_shape=[SIZE, SIZE],
        fill_value=0.0,
        interpolation="NEAREST",
        fill_mode="REFLECT",
    )[0]


def rotate(image, degrees):
    angle = float(tf.constant(degrees) * (math.pi / 180))
    cos, sin, last = tf.constant(math.cos(angle)), tf.constant(math.sin(angle)), SIZE - 1
    x, y = last - (cos * last - sin * last), last - (sin * last + cos * last)
    return warp(image, cos, -sin, x / 2, sin, cos, y / 2)


def square(row, column, half):
    y, x = (tf.range(SIZE) - int(fraction * SIZE) for fraction in (row, column))
    return ((-half <= y) & (y < half))[:, None, None] & ((-half <= x) & (x < half))[:, None]


def mix(images, labels, seed):
    choice_seed, weight_seed = tf.random.split(seed)
    is_cutmix = tf.random.stateless_uniform([2], choice_seed, dtype=tf.float64)[1] < 0.5
    draws = tf.random.stateless_uniform([len(labels), 4], weight_seed, dtype=tf.float64).numpy().tolist()
    targets = tf.one_hot(labels, NUM_CLASSES, 0.9 + 0.1 / NUM_CLASSES, 0.1 / NUM_CLASSES)
    mixed = []
    for index, (u, v, row, column) in enumerate(draws):
        student = math.sqrt(u ** (-1 / (1 if is_cutmix else 0.8)) - 1) * math.cos(2 * math.pi * v)
        weight = round((1 + student / math.hypot(1, student)) * 2**23) / 2**24
        if is_cutmix:
            is_pasted = square(row, column, int(math.sqrt(1 - weight) * SIZE) // 2)
            image = tf.where(is_pasted, images[-1 - index], images[index])
            weight = 1 - int(tf.math.count_nonzero(is_pasted)) / SIZE**2
        else:
            image = weight * images[index] + (1 - weight) * images[-1 - index]
        mixed.append((image, weight * targets[index] + (1 - weight) * targets[-1 - index]))
    images, targets = map(tf.stack, zip(*mixed, strict=True))
    return {"image": images.numpy(), "label": targets.numpy()}
