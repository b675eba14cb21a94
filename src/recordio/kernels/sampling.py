"""Bilinear sampling at given positions, for recipes. The NumPy version is in `tasks/sampling.py`.

Each row of an image and of the output must be contiguous, but the rows may be any distance apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.resize import blend, empty_plan, f32, plan_picks, resize_bytes, resize_row
from recordio.kernels.views import flat
from recordio.kernels.words import Array


@helper
def _neighbours(position: Any, inputs: int) -> tuple[int, int, Any]:
    floor, last = np.floor(position), inputs - 1
    return min(max(int(floor), 0), last), min(max(int(np.ceil(position)), 0), last), position - floor


@kernel(
    *(
        (reads(dtype, 3, "A"), *[reads("float32")] * 3, types.boolean, writes("float32", 3, "A"))
        for dtype in ("uint8", "float32")
    )
)
def sample(image: Array, rows: Array, columns: Array, finish: Array, truncate: bool, out: Array) -> None:
    """Fill `out` with the image at these rows and columns. `finish` holds the four numbers of a `Finish`."""
    height, width, channels = image.shape
    count = len(columns)
    befores, afters, weights = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, f32)
    first = last = 0  # The outputs whose vectors end within the input row.
    for x in range(count):
        before, after, weights[x] = _neighbours(columns[x], width)
        befores[x], afters[x] = before * channels, after * channels
        if afters[x] + (4 if channels <= 4 else 8) <= width * channels and (last == x or not last):
            first, last = first if last else x, x + 1
    taps, plan = (befores, afters, weights, first, last), empty_plan(count * channels)
    can_pick = count > 0 and plan_picks(taps, channels, flat(image[0]), plan)
    resized, held = np.empty((2, count * channels + 7), f32), np.full(2, -1)
    subtrahend, divisor, factor, addend = finish[0], finish[1], finish[2], finish[3]
    for y in range(len(rows)):
        above, below, weight = _neighbours(rows[y], height)
        for source in (above, below):
            if held[source & 1] != source:
                held[source & 1] = source
                row, slot = flat(image[source]), resized[source & 1]
                if can_pick:
                    resize_bytes(row, plan, f32(1), slot, flat(out[min(y + 1, len(rows) - 1)]))
                else:
                    resize_row(row, taps, channels, f32(1), slot)
        upper, lower, result = resized[above & 1], resized[below & 1], flat(out[y])
        for i in range(len(result)):
            value = blend(upper[i], lower[i], weight)
            result[i] = ((np.trunc(value) if truncate else value) - subtrahend) / divisor * factor + addend
