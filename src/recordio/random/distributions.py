"""Uniform and normal samples, made from Philox words in the same way as TensorFlow's."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from recordio.random import philox
from recordio.random.declarations import options
from recordio.random.declarations.options import Algorithm, Seed, Shape

_MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}


def stateless_uniform(
    shape: Shape,
    seed: Seed,
    minval: ArrayLike | None = 0,
    maxval: ArrayLike | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    alg: Algorithm = "auto_select",
) -> NDArray[Any]:
    """Draw uniform samples, equal to those of `tf.random.stateless_uniform`.

    Args:
        shape: The shape of the result; `[]` for one number.
        seed: A pair of integers, or the `rng` that `random_transform` receives.
        minval: The lower bound, included. For floats it may be an array that broadcasts against `shape`.
        maxval: The upper bound, excluded; 1 by default for floats. For integers, pass None for both bounds
            to draw from the dtype's full range.
        dtype: A float type, int32 or int64; uint32 and uint64 only over their full range.
        name: Ignored.
        alg: "auto_select" or "philox", which give the same numbers.

    Returns:
        An array of `shape` and `dtype`.

    Raises:
        ValueError: The seed, shape or dtype is invalid, or the integer range is empty.

    Example:
        >>> rio.random.stateless_uniform([4], seed=(1, 2), minval=0, maxval=10, dtype="int32").tolist()
        [0, 9, 4, 9]
    """
    options.check_algorithm(alg)
    sizes, dtype = options.check_shape(shape), options.check_dtype(dtype, integers=True)
    if type(minval) is int and minval == 0 and maxval is None and dtype.kind not in "iu":
        if not sizes and dtype == np.float32:  # A coin toss for each image, so keep it cheap.
            return np.array(philox.unit_float(seed), np.float32)
        return _unit_floats(seed, math.prod(sizes), dtype).reshape(sizes)
    if dtype.kind not in "iu":
        low = np.asarray(0 if minval is None else minval, dtype)
        high = np.asarray(1 if maxval is None else maxval, dtype)
        return np.asarray(_unit_floats(seed, math.prod(sizes), dtype).reshape(sizes) * (high - low) + low)

    options.check_integer_bounds_given(minval, maxval, dtype)
    bits = random_bits(seed, math.prod(sizes), dtype)
    if minval is not None:
        start, stop = options.check_integer_bounds(minval, maxval, dtype)
        # Unsigned arithmetic wraps, so the range may be wider than the largest signed value.
        bits = bits % bits.dtype.type(stop - start) + np.array(start, dtype).view(bits.dtype)
    return bits.view(dtype).reshape(sizes)


def stateless_normal(
    shape: Shape,
    seed: Seed,
    mean: ArrayLike = 0.0,
    stddev: ArrayLike = 1.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    alg: Algorithm = "auto_select",
) -> NDArray[Any]:
    """Draw normal samples, as `tf.random.stateless_normal` does.

    TensorFlow takes logarithms and sines from the C library, so the last bits of a sample may differ.

    Args:
        shape: The shape of the result; `[]` for one number.
        seed: A pair of integers, or the `rng` that `random_transform` receives.
        mean: A number, or an array that broadcasts against `shape`.
        stddev: The standard deviation: a number, or an array that broadcasts against `shape`.
        dtype: A float type.
        name: Ignored.
        alg: "auto_select" or "philox", which give the same numbers.

    Returns:
        An array of `shape` and `dtype`.

    Raises:
        ValueError: The seed, shape or dtype is invalid.

    Example:
        >>> rio.random.stateless_normal([3], seed=(1, 2)).round(2)
        array([0.54, 0.21, 0.07], dtype=float32)
    """
    options.check_algorithm(alg)
    sizes, dtype = options.check_shape(shape), options.check_dtype(dtype, integers=False)
    count, real = math.prod(sizes), np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
    # The Box-Muller transform makes two normal samples from two uniform ones. Each function is evaluated in
    # float64 and then rounded, which comes closest to the C library and does not vary with NumPy's SIMD code.
    pairs = _unit_floats(seed, count + count % 2, real).reshape(-1, 2)
    logarithm = np.log(np.maximum(pairs[:, 0], real.type(1e-7)), dtype=np.float64).astype(real)
    angle = (2 * math.pi * pairs[:, 1].astype(np.float64)).astype(real)
    pairs[:, 0], pairs[:, 1] = np.sin(angle, dtype=np.float64), np.cos(angle, dtype=np.float64)
    pairs *= np.sqrt(-2 * logarithm)[:, None]
    samples = pairs.reshape(-1)[:count].astype(dtype, copy=False).reshape(sizes)
    return np.asarray(samples * np.asarray(stddev, dtype) + np.asarray(mean, dtype))


def random_bits(seed: Seed, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `count` unsigned integers: 64-bit ones (low word first) for a 64-bit dtype, else 32-bit."""
    if dtype.itemsize < 8:
        return philox.words(seed, count)
    words = philox.words(seed, 2 * count)
    return (words if sys.byteorder == "little" else words.reshape(-1, 2)[:, ::-1].ravel()).view(np.uint64)


def _unit_floats(seed: Seed, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `count` floats in [0, 1), each with as many random bits as the dtype's mantissa holds."""
    bits, width = random_bits(seed, count, dtype), _MANTISSA_BITS[dtype.type.__name__]
    if dtype.itemsize == 8:  # Unlike integers, doubles take the high word first.
        bits = bits << 32 | bits >> 32
    floats: NDArray[Any] = (bits & ((1 << width) - 1)).astype(dtype)
    floats *= dtype.type(2.0**-width)
    return floats
