"""Array helpers that several operations share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recordio.image.ops.checks import check_images


def as_images(images: ArrayLike, *, any_batch: bool = False) -> NDArray[Any]:
    """Return an image (H, W, C) or a batch as an array. With `any_batch`, a batch may have several axes."""
    pixels = np.asarray(images)
    check_images(pixels.shape, any_batch=any_batch)
    return pixels


def copy_pixels(view: NDArray[Any]) -> NDArray[Any]:
    """Return a C-contiguous copy of a view whose pixels need not be adjacent, such as a mirrored one."""
    if view.shape[-1] > 4 or view.strides[-2] == view.shape[-1] * view.itemsize:
        return view.copy()
    # NumPy would start its inner loop anew for every pixel. One pass per channel is five times as fast.
    result = np.empty(view.shape, view.dtype)
    for channel in range(view.shape[-1]):
        result[..., channel] = view[..., channel]
    return result


def round_half_away(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round to whole numbers as C's `roundf` does. `np.rint` rounds halves to even instead."""
    # Adding a full 0.5 would carry 0.49999997 up to 1.
    nudged: NDArray[np.float32] = values + np.copysign(np.float32(0.49999997), values)
    return np.trunc(nudged, out=nudged)
