"""Steps of a JPEG crop. The NumPy versions are in `image/codecs`: `jpeg_header` and `jpeg_planes`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.views import flat
from recordio.kernels.words import Array, u64

i32: Any = np.int32

_SEARCH_BLOCK = 256


@helper
def _ends_scan(first: Any, second: Any) -> Any:
    return (first == 0xFF) & (second != 0) & (second != 0xFF) & (second & 0xF8 != 0xD0)


@kernel((reads("uint8"), types.int64))
def marker_after_scan(data: Array, start: int) -> int:
    """Return the first marker from `start` on, other than a restart marker, or 0 if there is none."""
    for block in range(start, len(data) - 1, _SEARCH_BLOCK):
        stop, found = min(block + _SEARCH_BLOCK, len(data) - 1), np.uint8(0)
        for i in range(block, stop):  # With no early exit, LLVM vectorizes this loop.
            found = np.uint8(found | _ends_scan(data[u64(i)], data[u64(i + 1)]))
        for i in range(block, stop if found else block):
            if _ends_scan(data[i], data[i + 1]):
                return int(data[i + 1])
    return 0


@helper
def _level(luma: Any, scaled_chroma: Any) -> Any:
    return min(max(i32(luma + (i32(scaled_chroma + 32768) >> 16)), i32(0)), i32(255))


@kernel((reads("uint8", 3), *[types.int64] * 4, writes("uint8", 3)))
def smooth_window(planes: Array, down: int, start: int, top: int, left: int, out: Array) -> None:
    """Fill `out` with the RGB window at (`top`, `left`) of YCbCr `planes`, whose chroma was only replicated.

    Chroma is subsampled by 2 across and by `down`, 1 or 2, vertically. Smoothing treats column `start`, which
    is even, and the window's last column as the edges of the image.
    """
    height, width, _ = out.shape
    samples = (left + width - start + 1) // 2
    left_bias, right_bias = (8, 7) if down == 2 else (4, 8)
    sums, smooth = np.empty((2, samples + 2), np.int16), np.empty((2, 2 * samples), np.int16)
    for y in range(top, top + height):
        neighbour = min(max(y + (1 if y & 1 else -1), 0), len(planes) - 1) if down == 2 else y
        row, other = flat(planes[y, start:]), flat(planes[neighbour, start:])
        blue, red = sums[0], sums[1]
        for i in range(samples):
            blue[i + 1] = 3 * row[u64(6 * i + 1)] + other[u64(6 * i + 1)]
            red[i + 1] = 3 * row[u64(6 * i + 2)] + other[u64(6 * i + 2)]
        for plane in range(2):
            narrow, wide = sums[plane], smooth[plane]
            narrow[0], narrow[samples + 1] = narrow[1], narrow[samples]
            for i in range(samples):
                centre = 3 * narrow[u64(i + 1)]
                wide[u64(2 * i)] = (np.int16(centre + narrow[i] + left_bias) >> 4) - 128
                wide[u64(2 * i + 1)] = (np.int16(centre + narrow[u64(i + 2)] + right_bias) >> 4) - 128
        row, rgb = flat(planes[y, left:]), flat(out[y - top])
        blue, red = smooth[0, left - start :], smooth[1, left - start :]
        for x in range(width):
            luma, cb, cr = row[u64(3 * x)], blue[x], red[x]
            rgb[u64(3 * x)] = _level(luma, 91881 * cr)
            rgb[u64(3 * x + 1)] = _level(luma, -22554 * cb - 46802 * cr)
            rgb[u64(3 * x + 2)] = _level(luma, 116130 * cb)
