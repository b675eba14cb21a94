import itertools

import numpy as np
import pytest
import tensorflow as tf

from recordio import image
from tests.image.catalogue import outcome

INTEGERS = ["uint8", "int8", "uint16", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
OVERFLOWING = [("float16", "uint16"), ("float16", "int32"), ("float16", "int64")]  # in TensorFlow
CONVERSIONS = [pair for pair in itertools.product(INTEGERS + FLOATS, repeat=2) if pair not in OVERFLOWING]


def assert_same(function, *arguments):
    expected = outcome(tf.image, (ValueError, tf.errors.OpError), function, *arguments)
    assert outcome(image, ValueError, function, *arguments) == expected, (arguments[0].shape, arguments[1:])


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float16", "float32", "float64"])
def test_resize(method, dtype):
    rng = np.random.default_rng(0)
    for case in range(60):
        shape = (*[2] * (case % 5 == 0), *rng.integers(1, 200, 2), rng.choice([1, 2, 3, 3, 4]))
        pixels = rng.uniform(0, 2**30 if dtype == "int32" else 256, shape).astype(dtype)
        assert_same("resize", pixels, rng.integers(1, 400, 2).tolist(), method, case % 3 == 0)


def test_crops():
    rng = np.random.default_rng(0)
    for _ in range(200):
        pixels = rng.integers(256, size=(*rng.integers(1, 60, 2), 1), dtype=np.uint8)
        assert_same("central_crop", pixels, float(rng.choice([0.1, 0.5, 0.6, 0.8, 0.875, 1])))
        assert_same("crop_to_bounding_box", pixels, *rng.integers(-1, 20, 4).tolist())


@pytest.mark.parametrize(("source", "target"), CONVERSIONS)
def test_convert_image_dtype(source, target):
    rng, dtype = np.random.default_rng(0), tf.as_dtype(source)
    if source in INTEGERS:
        values = np.append(rng.integers(dtype.min, dtype.max, 4000), [0, dtype.min, dtype.max])
    else:
        values = (
            rng.uniform(0, 0.99, 4000) if target == "int64" else np.append(rng.uniform(-2, 2, 4000), [0, 1])
        )
    values = values.astype(dtype.as_numpy_dtype)
    assert_same("convert_image_dtype", values, tf.as_dtype(target), True)
    if source in INTEGERS or target in FLOATS:
        assert_same("convert_image_dtype", values, tf.as_dtype(target), False)
