"""Convert between pixel dtypes, with TensorFlow's scaling and rounding."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from recordio.allocator import output_array
from recordio.image.declarations.options import check_dtype
from recordio.kernels.loader import load

_UINT8, _UINT16, _FLOAT16, _FLOAT32 = map(np.dtype, ("uint8", "uint16", "float16", "float32"))
_CAST_PIECE = 1 << 17
_FACTORS = {_UINT8: 1 / 255, _UINT16: 1 / 65535}


def convert_image_dtype(
    image: ArrayLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> NDArray[Any]:
    """Convert pixels to another dtype and scale their values, as `tf.image.convert_image_dtype` does.

    Integers span the range of their type, and floats run from 0 to 1. Floats outside that range are always
    clamped when converted to integers.

    Args:
        image: Pixels of any shape.
        dtype: An integer or float type.
        saturate: Whether to clamp negative integers to 0 when converting to an unsigned type.
        name: Ignored. Accepted for compatibility with TensorFlow.

    Returns:
        The converted pixels, or `image` itself if it already has that dtype.

    Example:
        >>> convert_image_dtype(np.array([0, 51, 255], np.uint8), np.float32)
        array([0.        , 0.20000002, 1.        ], dtype=float32)
    """
    pixels, target = np.asarray(image), check_dtype(dtype)
    if pixels.dtype == target:
        return pixels
    if (converted := _convert_compiled(pixels, target)) is not None:
        return converted
    source = check_dtype(pixels.dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # float16 overflows in TensorFlow too.
        if source.kind in "ui":
            if target.kind in "ui":
                return _rescale(pixels, target, saturate)
            result = _to_floats(pixels, target)
            result *= target.type(1 / np.iinfo(source).max)
            return result
        return _quantize(pixels, target) if target.kind in "ui" else _to_floats(pixels, target)


def cast(values: NDArray[Any], dtype: DTypeLike, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Do what `values.astype(dtype)` does, warnings included, but faster from float32 to 16-bit floats.

    The result is C-contiguous. It is written to `out`, if that is given, which has its shape and dtype.
    """
    if out is None:
        out = output_array(values.shape, dtype)
    name = out.dtype.type.__name__
    takes = values.dtype == _FLOAT32 and name in ("float16", "bfloat16") and out.dtype.isnative
    if takes and out.flags.carray and (kernels := load("convert", values.size * 2e-9)):
        _cast_compiled(getattr(kernels, name), values.ravel(), out.ravel())
    else:
        out[...] = values
    return out


def _cast_compiled(kernel: Any, values: NDArray[np.float32], out: NDArray[Any]) -> None:
    """Cast flat arrays. NumPy, which is far slower, does only the pieces whose results are not all finite."""
    if kernel(values, out.view(_UINT16)):
        return
    if len(values) <= _CAST_PIECE:
        out[...] = values
        return
    for start in range(0, len(values), _CAST_PIECE):
        piece = slice(start, start + _CAST_PIECE)
        _cast_compiled(kernel, values[piece], out[piece])


def _convert_compiled(pixels: NDArray[Any], target: np.dtype[Any]) -> NDArray[Any] | None:
    """Make one of the usual conversions in a single pass. Return None if no kernel does it."""
    source, cost = pixels.dtype, 5e-9 if target is _FLOAT16 else 2e-10
    if target is _FLOAT32:
        factor = _FACTORS.get(source)
    elif target is _FLOAT16 and source is _UINT8:
        factor = float(np.float16(1 / 255))  # The product is exact in float32, so it is rounded only once.
    else:
        factor = 255.5 if target is _UINT8 and source is _FLOAT32 else None
    if factor is None or not pixels.flags.aligned or not (kernels := load("convert", pixels.size * cost)):
        return None
    result = np.empty(pixels.shape, _UINT8 if target is _UINT8 else _FLOAT32)
    (kernels.quantize if target is _UINT8 else kernels.scale)(pixels.ravel(), factor, result.ravel())
    return cast(result, target) if target is _FLOAT16 else result


def _to_floats(pixels: NDArray[Any], target: np.dtype[Any]) -> NDArray[Any]:
    if target.itemsize == 2:  # TensorFlow converts to float16 and bfloat16 through float32, rounding twice.
        pixels = pixels.astype(np.float32, copy=False)
    return cast(pixels, target)


def _rescale(pixels: NDArray[Any], target: np.dtype[Any], saturate: bool) -> NDArray[Any]:
    shift = np.iinfo(target).max.bit_length() - np.iinfo(pixels.dtype).max.bit_length()
    if saturate and target.kind == "u":
        pixels = np.maximum(pixels, pixels.dtype.type(0))
    if shift < 0:
        return np.asarray(pixels >> pixels.dtype.type(-shift)).astype(target)
    return np.asarray(pixels.astype(target) << target.type(shift))


def _quantize(pixels: NDArray[Any], target: np.dtype[Any]) -> NDArray[Any]:
    bounds = np.iinfo(target)
    if np.isinf(pixels.dtype.type(bounds.max)):  # In float16, TensorFlow would multiply by infinity.
        pixels = pixels.astype(np.float32)
    real = pixels.dtype.type
    highest = real(bounds.max)
    if float(highest) > bounds.max:  # The float rounded up, past the integer's range.
        highest = np.nextafter(highest, real(0))
    return np.asarray(np.clip(pixels * real(bounds.max + 0.5), real(bounds.min), highest)).astype(target)
