"""Inflating and unfiltering PNG rows. Without Numba, `image/codecs/png_samples.py` does it."""

from __future__ import annotations

from typing import Any

import numpy as np

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.inflate import WORKSPACE, inflate
from recordio.kernels.png_wavefront import NONE, PAETH, ROWS, SUB, UP, sweep
from recordio.kernels.views import flat
from recordio.kernels.words import Array, byte_at, u64, u64_at

_EACH_BYTE = u64(0x0101010101010101)


@helper
def _predict(kind: int, left: int, above: int, corner: int) -> Any:
    if kind < PAETH:
        return 0 if kind == NONE else left if kind == SUB else above if kind == UP else (left + above) >> 1
    to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    other = above if to_above <= to_corner else corner
    return left if to_left <= min(to_above, to_corner) else other


@helper
def _unfilter_grey(kind: int, residues: Array, previous: Array, row: Array) -> None:
    """Undo a filter that reads the pixel to the left, in a row of one-byte pixels."""
    left = corner = x = 0
    while x < len(row):
        stop = min(x + 8, len(row))
        # Masks are mostly flat. If eight residues are 0 and their neighbouring pixels all have one value, the
        # eight pixels have that value too.
        if (
            stop == x + 8
            and u64_at(residues, x) == 0
            and (kind == SUB or (corner == left and u64_at(previous, x) == u64(left) * _EACH_BYTE))
        ):
            for i in range(8):
                row[u64(x + i)] = left
        else:
            for i in range(x, stop):
                above = byte_at(previous, i)
                left, corner = (byte_at(residues, i) + _predict(kind, left, above, corner)) & 0xFF, above
                row[u64(i)] = left
        x = stop


@helper
def _unfilter_span(
    rows: Array, previous: Array, out: Array, y: int, size: int, start: int, stop: int
) -> None:
    """Decode the bytes from `start` to `stop` of row `y`, one at a time."""
    kind, residues, row = rows[y, 0], flat(rows[y, 1:]), flat(out[y])
    for i in range(start, stop):
        left, corner = (byte_at(row, i - size), byte_at(previous, i - size)) if i >= size else (0, 0)
        row[u64(i)] = byte_at(residues, i) + _predict(kind, left, byte_at(previous, i), corner)


@helper
def _unfilter_row(rows: Array, previous: Array, out: Array, y: int, size: int) -> None:
    kind, residues, row = rows[y, 0], flat(rows[y, 1:]), flat(out[y])
    if kind == NONE:
        for x in range(len(row)):
            row[x] = residues[x]
    elif kind == UP:
        for x in range(len(row)):
            row[x] = residues[x] + previous[x]
    elif size == 1:
        _unfilter_grey(kind, residues, previous, row)
    else:
        _unfilter_span(rows, previous, out, y, size, 0, len(row))


@helper
def _unfilter_band(rows: Array, out: Array, y: int, size: int) -> None:
    """Decode `ROWS` rows from `y` on. The sweep leaves a triangle of pixels at each end."""
    width = out.shape[1]
    steps = (width - (4 if size <= 4 else 8)) // size + 1 - ROWS
    for r in range(ROWS):
        _unfilter_span(rows, flat(out[y + r - 1]), out, y + r, size, 0, (ROWS - r) * size)
    if size <= 4:
        sweep(rows, out, np.uint32(0), y, size, steps)
    else:
        sweep(rows, out, np.uint64(0), y, size, steps)
    for r in range(ROWS):
        _unfilter_span(rows, flat(out[y + r - 1]), out, y + r, size, (ROWS - r + steps) * size, width)


@kernel((reads("uint8"), writes("uint8", 3)))
def unfilter(data: Array, pixels: Array) -> bool:
    """Decode rows that each start with their filter type. Return False if one has an unknown type."""
    height, width, size = pixels.shape
    rows, out = data.reshape(height, 1 + width * size), pixels.reshape(height, width * size)
    for y in range(len(rows)):
        if rows[y, 0] > PAETH:
            return False
    has_bands = size > 1 and out.shape[1] >= 2 * ROWS * size and len(rows) > ROWS
    zeros = np.zeros(out.shape[1], np.uint8)  # The row above the first.
    y = 0
    while y < len(rows):
        if has_bands and y and rows[y, 0] != NONE and rows[y, 0] != UP:
            y = min(y, len(rows) - ROWS)  # The last band decodes some rows again.
            _unfilter_band(rows, out, y, size)
            y += ROWS
        else:
            _unfilter_row(rows, flat(out[y - 1]) if y else zeros, out, y, size)
            y += 1
    return True


@kernel((reads("uint8"), writes("uint8", 3)))
def inflate_and_unfilter(stream: Array, pixels: Array) -> bool:
    """Decode a zlib stream of rows. Return False if there is anything unusual about it."""
    data = np.empty(len(pixels) + pixels.size, np.uint8)
    return inflate(stream, np.empty(WORKSPACE, np.int32), data) and unfilter(data, pixels)


@kernel((reads("uint8"), reads("int64"), writes("uint8", 4)))
def decode_stack(streams: Array, sizes: Array, stack: Array) -> bool:
    """Do `inflate_and_unfilter` for streams that have these sizes and lie end to end."""
    start = 0
    for number, size in enumerate(sizes):
        if not inflate_and_unfilter(streams[start : start + size], stack[number]):
            return False
        start += size
    return True
