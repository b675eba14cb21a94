"""Bilinear resizing. The NumPy version is in `image/ops/bilinear.py`.

Each row of an image must be contiguous, but the rows may be any distance apart, as in a crop.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.views import flat, gather, plan_gather
from recordio.kernels.words import Array

f32: Any = np.float32

_DTYPES = ("uint8", "float32")


@helper
def _neighbours(output: int, step: Any, inputs: int) -> tuple[int, int, Any]:
    """Return the inputs on either side of an output, and the weight of the second."""
    centre = (f32(output) + f32(0.5)) * step - f32(0.5)
    floor = np.floor(centre)
    return min(max(int(floor), 0), inputs - 1), min(max(int(np.ceil(centre)), 0), inputs - 1), centre - floor


@kernel(
    *(
        (reads(dtype, 3, "A"), *[types.int64] * 4, types.float32, types.float32, writes("float32", 3))
        for dtype in _DTYPES
    )
)
def bilinear(
    image: Array, rows: int, columns: int, top: int, left: int, scale: Any, shift: Any, out: Array
) -> None:
    """Fill `out` with the window at (`top`, `left`) of `resize(image * scale, (rows, columns)) + shift`."""
    height, width, channels = out.shape
    count = width * channels
    row_step, column_step = f32(len(image)) / f32(rows), f32(image.shape[1]) / f32(columns)
    befores, afters = np.empty(width, np.int64), np.empty(width, np.int64)
    weights = np.empty(count, np.float32)
    for x in range(width):
        befores[x], afters[x], weight = _neighbours(left + x, column_step, image.shape[1])
        for channel in range(channels):
            weights[x * channels + channel] = weight
    left_plan, right_plan = np.empty((2, width + 1), np.int64), np.empty((2, width + 1), np.int64)
    plan_gather(befores, channels, image.shape[1], left_plan)
    plan_gather(afters, channels, image.shape[1], right_plan)
    lefts, rights = np.empty(count, image.dtype), np.empty(count, image.dtype)
    # An output row blends two adjacent input rows, so one slot for even rows and one for odd rows are enough.
    resized, held = np.empty((2, count), np.float32), np.empty(2, np.int64)
    held[0] = held[1] = -1
    for y in range(height):
        above, below, weight = _neighbours(top + y, row_step, len(image))
        for source in (above, below):
            if held[source & 1] != source:
                held[source & 1] = source
                row, slot = flat(image[source]), resized[source & 1]
                gather(row, befores, left_plan, channels, lefts)
                gather(row, afters, right_plan, channels, rights)
                for i in range(count):
                    a = f32(lefts[i]) * scale
                    slot[i] = a + (f32(rights[i]) * scale - a) * weights[i]
        upper, lower, result = resized[above & 1], resized[below & 1], flat(out[y])
        for i in range(count):
            result[i] = upper[i] + (lower[i] - upper[i]) * weight + shift
