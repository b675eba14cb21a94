"""Resizing by weighted sums. The NumPy version is in `image/ops/filters.py`.

Each row of an image must be contiguous, but the rows may be any distance apart, as in a crop. Unsigned
indexes remove Numba's test for negative ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.views import flat
from recordio.kernels.words import Array, u64

f32: Any = np.float32

_TAPS = (reads("intp", 2), reads("float32", 2))
_DTYPES = ("uint8", "float32")


@kernel(*((reads(dtype, 3, "A"), *_TAPS, *_TAPS, types.float32, writes("float32", 3)) for dtype in _DTYPES))
def weighted_sums(
    image: Array,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    zero: Any,
    out: Array,
) -> None:
    """Resize vertically, then horizontally. Taps are (taps, outputs) arrays. Sums start from `zero`."""
    height, width, channels = out.shape
    sums = np.empty(image.shape[1] * channels, np.float32)
    for y in range(height):
        for i in range(len(sums)):
            sums[i] = -0.0
        for tap in range(len(rows)):
            row, weight = flat(image[rows[tap, y]]), row_weights[tap, y]
            for i in range(len(sums)):
                sums[i] += f32(row[i]) * weight
        for x in range(width):
            if channels == 3:  # Three sums at once hide the latency of each addition.
                red = green = blue = zero
                for tap in range(len(columns)):
                    at, weight = 3 * columns[tap, x], column_weights[tap, x]
                    red += sums[u64(at)] * weight
                    green += sums[u64(at + 1)] * weight
                    blue += sums[u64(at + 2)] * weight
                out[y, x, 0], out[y, x, 1], out[y, x, 2] = red, green, blue
                continue
            for channel in range(channels):
                total = zero
                for tap in range(len(columns)):
                    total += sums[u64(channels * columns[tap, x] + channel)] * column_weights[tap, x]
                out[y, x, channel] = total
