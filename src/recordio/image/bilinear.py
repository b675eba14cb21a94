"""Bilinear resizing with TensorFlow's arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.image.options import check_window


def resize_window(
    image: NDArray[Any],
    size: tuple[int, int],
    window: tuple[int, int, int, int] | None = None,
    *,
    scale: float | np.float32 | None = None,
    out: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """The `window` (top, left, height, width) of `image * scale` resized to `size`, computing no more."""
    top, left, height, width = window = window or (0, 0, *size)
    check_window(window, size)
    if out is None:
        out = np.empty((height, width, image.shape[2]), np.float32)
    image = image.astype(np.float32)
    if scale is not None:
        image *= np.float32(scale)
    if image.shape[:2] == tuple(size):
        out[...] = image[top : top + height, left : left + width]
        return out
    lo, hi, t = _taps(image.shape[1], size[1], left, width)
    a = image.take(lo, 1)
    image = a + (image.take(hi, 1) - a) * t[:, None]
    lo, hi, t = _taps(image.shape[0], size[0], top, height)
    a = image[lo]
    return np.add(a, (image[hi] - a) * t[:, None, None], out=out)


def _taps(inputs: int, outputs: int, start: int, count: int) -> tuple[Any, Any, Any]:
    half = np.float32(0.5)
    p = (np.arange(start, start + count, dtype=np.float32) + half) * (
        np.float32(inputs) / np.float32(outputs)
    ) - half
    floor = np.floor(p)
    return np.maximum(floor, 0).astype(np.intp), np.minimum(np.ceil(p), inputs - 1).astype(np.intp), p - floor
