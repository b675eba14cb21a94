"""A small classification dataset for the training examples: noisy bars, upright (0) or flat (1)."""

import numpy as np

import recordio as rio

FEATURES = {"image": rio.FixedLenFeature([], "string"), "label": rio.FixedLenFeature([], "int64")}


def write(prefix, count=1024, num_shards=4):
    rng = np.random.default_rng(0)
    with rio.ShardedWriter(prefix, num_shards=num_shards, index=True) as writer:
        for label in rng.integers(2, size=count):
            pixels = rng.integers(96, size=(16, 16, 1), dtype=np.uint8)
            pixels[2:14, rng.integers(2, 14)] = 255
            image = rio.image.encode_image(pixels.swapaxes(0, 1) if label else pixels, "png")
            writer.write(rio.serialize_example({"image": image, "label": label}))
    return writer.paths


def decode(fields):
    image = rio.image.decode_png(fields["image"])
    return rio.image.convert_image_dtype(image, np.float32), fields["label"]
