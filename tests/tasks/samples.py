"""Inputs that are the same with every NumPy and Pillow, and an exact comparison."""

import hashlib
import io
import math

import numpy as np
from PIL import Image

import recordio as rio

EVAL_CASES = [
    (size, method) for size in ((75, 100), (300, 257), (256, 256), (3, 9)) for method in ("bilinear", "crop")
]
FINGERPRINT_SIZES = [*range(70), 127, 128, 129, 192, 1000]


def noise(*shape, seed=0):
    data = hashlib.shake_128(repr((shape, seed)).encode()).digest(math.prod(shape))
    return np.frombuffer(data, np.uint8).reshape(shape).copy()


def encode(image, format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **options)
    return buffer.getvalue()


def palette_png(indices):
    image = Image.fromarray(indices)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return encode(image)


def detection_record(changes=(), count=3, size=(23, 37)):
    """A record with boxes, classes and masks. A key that `changes` sets to None is left out."""
    corners = noise(4, count) / np.float32(511)
    values = {
        "image/encoded": encode(noise(*size, 3)),
        "image/height": size[0],
        "image/width": size[1],
        "image/source_id": b"first",
        "image/object/bbox/ymin": corners[0],
        "image/object/bbox/xmin": corners[1],
        "image/object/bbox/ymax": corners[2] + np.float32(0.5),
        "image/object/bbox/xmax": corners[3] + np.float32(0.5),
        "image/object/class/label": np.arange(count) + 1,
        "image/object/mask": np.array([encode(mask) for mask in noise(count, *size)], object),
        **dict(changes),
    }
    return rio.serialize_example({key: value for key, value in values.items() if value is not None})


def imagenet_record(label, size=(30, 40)):
    image = encode(noise(*size, 3, seed=label), "JPEG")
    return rio.serialize_example({"image/encoded": image, "image/class/label": label})


def write_shards(folder, counts):
    """Validation shards whose labels are 100 times the file's number plus the record's."""
    for number, count in enumerate(counts):
        with rio.RecordWriter(folder / f"validation-{number:05d}-of-{len(counts):05d}") as writer:
            writer.write_many([imagenet_record(100 * number + i) for i in range(count)])


def digest(array):
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:16]


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert sorted(found) == sorted(expected)
        for key, value in expected.items():
            assert_same(found[key], value)
    elif isinstance(expected, tuple):
        assert_same(dict(enumerate(found)), dict(enumerate(expected)))
    elif expected is None or isinstance(expected, bytes):
        assert found == expected
    else:
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(found, expected)
