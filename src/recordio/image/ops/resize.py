"""Resizing of an image (H, W, C) or a batch (N, H, W, C)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recordio.image import options
from recordio.image.ops.bilinear import resize_window

__all__ = ["resize", "resize_window"]


def resize(
    images: ArrayLike,
    size: Sequence[int] | NDArray[np.integer[Any]],
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> NDArray[Any]:
    """Resize to `size`, (height, width), as `tf.image.resize` does.

    "bilinear" gives float32, in the range of the input; "nearest" keeps the dtype. `preserve_aspect_ratio`
    gives the largest such image that fits within `size`. Other methods, and `antialias`, are errors.

    >>> resize(np.array([[[0], [100]]], np.uint8), (1, 4))[0, :, 0]
    array([  0.,  25.,  75., 100.], dtype=float32)
    """
    options.check_resize_method(method, antialias)
    pixels, size = _as_images(images), options.check_size(size)
    height, width, channels = pixels.shape[-3:]
    if preserve_aspect_ratio:
        sides = np.array([height, width], np.float32)
        size = options.check_size(np.rint(sides * min(np.array(size, np.float32) / sides)).astype(int))
    if method == "nearest":
        return pixels.take(_nearest(height, size[0]), axis=-3).take(_nearest(width, size[1]), axis=-2)

    options.check_dtype(pixels.dtype)
    result = np.empty((*pixels.shape[:-3], *size, channels), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # infinities give NaN, in TensorFlow too
        for index in np.ndindex(pixels.shape[:-3]):
            resize_window(pixels[index], size, out=result[index])
    return result


def _as_images(images: ArrayLike) -> NDArray[Any]:
    pixels = np.asarray(images)
    if pixels.ndim not in (3, 4) or 0 in pixels.shape[-3:]:
        raise ValueError(f"expected shape (height, width, channels), or a batch of those, not {pixels.shape}")
    return pixels


def _nearest(inputs: int, outputs: int) -> NDArray[np.intp]:
    # In float32, as TensorFlow has it: exact arithmetic picks another pixel now and then.
    centres = (np.arange(outputs, dtype=np.float32) + np.float32(0.5)) * (
        np.float32(inputs) / np.float32(outputs)
    )
    return np.minimum(centres.astype(np.intp), inputs - 1)
