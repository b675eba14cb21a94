"""Bilinear resizing. The NumPy version is in `image/ops/bilinear.py`.

Each row of an image must be contiguous, but the rows may be any distance apart, as in a crop.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.lanes import HAS_PICK, PICK_ONE_BYTE, load, pick, prefetch, store
from recordio.kernels.views import flat
from recordio.kernels.words import Array, u64

f32: Any = np.float32


@helper
def _neighbours(output: int, step: Any, inputs: int) -> tuple[int, int, Any]:
    """Return the inputs on either side of an output, and the weight of the second."""
    centre = (f32(output) + f32(0.5)) * step - f32(0.5)
    floor = np.floor(centre)
    return min(max(int(floor), 0), inputs - 1), min(max(int(np.ceil(centre)), 0), inputs - 1), centre - floor


@helper
def blend(a: Any, b: Any, weight: Any) -> Any:
    return a + (b - a) * weight


@helper
def _resize_eight(row: Array, before: int, after: int, weight: Any, scale: Any, out: Array, at: int) -> None:
    store(out, at, blend(load(row, before, 8) * scale, load(row, after, 8) * scale, weight))


@helper
def resize_row(row: Array, taps: Any, channels: int, scale: Any, out: Array) -> None:
    """Resize a flat row into `out`, which has room for seven more values."""
    befores, afters, weights, first, last = taps
    if channels >= 8:
        for x in range(len(weights)):
            before, after, weight, at = befores[x], afters[x], weights[x], x * channels
            for group in range(channels // 8):
                _resize_eight(row, before + 8 * group, after + 8 * group, weight, scale, out, at + 8 * group)
            if channels % 8:
                end = channels - 8
                _resize_eight(row, before + end, after + end, weight, scale, out, at + end)
        return
    # A pixel is read and written as one vector. The next pixel overwrites the lanes that are surplus.
    for x in range(first):
        _resize_pixel(row, taps, x, channels, scale, out)
    if channels <= 4:
        for x in range(first, last):
            a, b = load(row, befores[u64(x)], 4) * scale, load(row, afters[u64(x)], 4) * scale
            store(out, x * channels, blend(a, b, weights[u64(x)]))
    else:
        for x in range(first, last):
            _resize_eight(row, befores[u64(x)], afters[u64(x)], weights[u64(x)], scale, out, x * channels)
    for x in range(last, len(weights)):
        _resize_pixel(row, taps, x, channels, scale, out)


@helper
def _resize_pixel(row: Array, taps: Any, x: int, channels: int, scale: Any, out: Array) -> None:
    before, after, weight = taps[0][x], taps[1][x], taps[2][x]
    for channel in range(channels):
        a, b = f32(row[u64(before + channel)]) * scale, f32(row[u64(after + channel)]) * scale
        out[u64(x * channels + channel)] = blend(a, b, weight)


@kernel((types.int64,))
def empty_plan(count: int) -> Any:
    """Return the arrays that `plan_picks` fills, for output rows of `count` values."""
    padded = (count + 7) // 8 * 8
    lefts, rights = np.empty(padded, np.int32), np.empty(padded, np.int32)
    return np.empty(padded // 4, np.int64), lefts, rights, np.empty(padded, f32)


@helper
def plan_picks(taps: Any, channels: int, row: Array, plan: Any) -> bool:
    """Prepare `resize_bytes` for input rows like `row`. Return False if it cannot take them.

    For every four output values, `starts` says where 16 bytes hold all their inputs.
    """
    length = len(row)
    if not (HAS_PICK and row.itemsize == 1 and length < 2**31):
        return False
    befores, afters, pixel_weights = taps[:3]
    starts, lefts, rights, weights = plan
    at = 0
    for x in range(len(befores)):
        for channel in range(channels):
            lefts[u64(at)], rights[u64(at)] = befores[x] + channel, afters[x] + channel
            weights[u64(at)] = pixel_weights[x]
            at += 1
    for i in range(at, len(weights)):
        lefts[i], rights[i], weights[i] = lefts[at - 1], rights[at - 1], 0
    for group in range(len(starts)):
        start, last = length - 16, 0
        for i in range(4):
            pair = lefts[u64(4 * group + i)], rights[u64(4 * group + i)]
            start, last = min(start, min(pair)), max(last, max(pair))
        if start < 0 or last >= start + 16:
            return False
        starts[group] = start
        for i in range(4):
            lefts[u64(4 * group + i)] += PICK_ONE_BYTE - start
            rights[u64(4 * group + i)] += PICK_ONE_BYTE - start
    return True


@helper
def resize_bytes(row: Array, plan: Any, scale: Any, out: Array, later: Array) -> None:
    """Do `resize_row` for uint8, eight values at a time whichever pixels they belong to.

    Meanwhile `later`, a row of the result that is to be written, is brought into the cache.
    """
    starts, lefts, rights, weights = plan
    for group in range(len(starts) // 2):
        first, second, at = starts[u64(2 * group)], starts[u64(2 * group + 1)], 8 * group
        a, b = pick(row, first, second, lefts, at) * scale, pick(row, first, second, rights, at) * scale
        store(out, at, blend(a, b, load(weights, at, 8)))
        prefetch(later, at)


@helper
def _shrink_deep_rows(
    upper: Array, lower: Array, down: Any, taps: Any, channels: int, scale: Any, out: Array
) -> None:
    """Make an output row straight from two input rows, which saves a pass if they are seldom needed again."""
    befores, afters, weights = taps[:3]
    for x in range(len(weights)):
        before, after, across = befores[x], afters[x], weights[x]
        for group in range(channels // 8):
            left, right = before + 8 * group, after + 8 * group
            above = blend(load(upper, left, 8) * scale, load(upper, right, 8) * scale, across)
            below = blend(load(lower, left, 8) * scale, load(lower, right, 8) * scale, across)
            store(out, x * channels + 8 * group, blend(above, below, down))


@helper
def _finish_row(upper: Array, lower: Array, weight: Any, statistics: Array, out: Array) -> None:
    if len(statistics) == 0:
        for i in range(len(out)):
            out[i] = blend(upper[i], lower[i], weight)
    elif len(statistics) == 1:
        for i in range(len(out)):
            out[i] = blend(upper[i], lower[i], weight) - statistics[0, i]
    else:
        for i in range(len(out)):
            out[i] = (blend(upper[i], lower[i], weight) - statistics[0, i]) / statistics[1, i]


@kernel(
    *(
        (
            reads(dtype, 4, "A"),
            *[types.int64] * 4,
            types.boolean,
            types.float32,
            reads("float32", 2),
            writes("float32", 4),
        )
        for dtype in ("uint8", "uint16", "float32")
    )
)
def bilinear(
    images: Array,
    rows: int,
    columns: int,
    top: int,
    left: int,
    mirror: bool,
    scale: Any,
    statistics: Array,
    out: Array,
) -> None:
    """Fill `out` with the window at (`top`, `left`) of `resize(images * scale, (rows, columns))`.

    With `mirror`, the images are flipped first. `statistics` has up to two rows, each with a value for every
    channel: one to subtract from the result, and one to then divide it by.
    """
    _, input_height, input_width, channels = images.shape
    height, width = out.shape[1:3]
    count = width * channels
    row_step, column_step = f32(input_height) / f32(rows), f32(input_width) / f32(columns)
    befores, afters, weights = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width, f32)
    first = last = 0  # The outputs whose vectors end within the input row.
    for x in range(width):
        before, after, weights[x] = _neighbours(left + x, column_step, input_width)
        if mirror:
            before, after = input_width - 1 - before, input_width - 1 - after
        befores[x], afters[x] = before * channels, after * channels
        if max(before, after) * channels + (4 if channels <= 4 else 8) <= input_width * channels:
            first, last = first if last else x, x + 1
    taps, plan = (befores, afters, weights, first, last), empty_plan(count)
    can_pick = len(images) > 0 and plan_picks(taps, channels, flat(images[0, 0]), plan)
    repeated = np.empty((len(statistics), count), f32)
    for index in range(len(statistics)):
        for x in range(width):
            for channel in range(channels):
                repeated[index, x * channels + channel] = statistics[index, channel]
    # An output row blends two adjacent input rows, so one slot for even rows and one for odd rows are enough.
    resized, held = np.empty((2, (count + 15) // 8 * 8), f32), np.empty(2, np.int64)
    for number in range(len(images)):
        held[0] = held[1] = -1
        for y in range(height):
            above, below, weight = _neighbours(top + y, row_step, input_height)
            if channels % 8 == 0 and row_step > 1 and not len(statistics):
                upper, lower = flat(images[number, above]), flat(images[number, below])
                _shrink_deep_rows(upper, lower, weight, taps, channels, scale, flat(out[number, y]))
                continue
            for source in (above, below):
                if held[source & 1] != source:
                    held[source & 1] = source
                    row, slot = flat(images[number, source]), resized[source & 1]
                    if can_pick:
                        resize_bytes(row, plan, scale, slot, flat(out[number, min(y + 1, height - 1)]))
                    else:
                        resize_row(row, taps, channels, scale, slot)
            _finish_row(resized[above & 1], resized[below & 1], weight, repeated, flat(out[number, y]))
