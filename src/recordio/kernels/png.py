"""Unfiltering of PNG rows with one byte per pixel. Without Numba, `image/codecs/png_samples.py` does it."""

from __future__ import annotations

from typing import Any

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.views import flat
from recordio.kernels.words import Array, byte_at, u64, u64_at

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_EACH_BYTE = u64(0x0101010101010101)


@helper
def _predict(kind: int, left: int, above: int, corner: int) -> Any:
    if kind == _SUB:
        return left
    if kind == _AVERAGE:
        return (left + above) >> 1
    to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    return left if to_left <= min(to_above, to_corner) else above if to_above <= to_corner else corner


@helper
def _unfilter_serially(kind: int, residues: Array, previous: Array, row: Array) -> None:
    """Undo a filter that reads the pixel to the left."""
    left = corner = x = 0
    while x < len(row):
        stop = min(x + 8, len(row))
        # Masks are mostly flat. If eight residues are 0 and their neighbouring pixels all have one value, the
        # eight pixels have that value too.
        if (
            stop == x + 8
            and u64_at(residues, x) == 0
            and (kind == _SUB or (corner == left and u64_at(previous, x) == u64(left) * _EACH_BYTE))
        ):
            for i in range(8):
                row[u64(x + i)] = left
        else:
            for i in range(x, stop):
                above = byte_at(previous, i)
                left, corner = (byte_at(residues, i) + _predict(kind, left, above, corner)) & 0xFF, above
                row[u64(i)] = left
        x = stop


@kernel((reads("uint8", 2), writes("uint8", 2)))
def unfilter(rows: Array, out: Array) -> bool:
    """Decode rows that each start with their filter type. Return False if one has an unknown type."""
    # The row above the first counts as zeros. The first output row can hold those zeros, since each is read
    # before it is overwritten.
    previous = flat(out[0])
    for x in range(len(previous)):
        previous[x] = 0
    for y in range(len(rows)):
        kind, residues, row = rows[y, 0], flat(rows[y, 1:]), flat(out[y])
        if kind > _PAETH:
            return False
        if kind == _NONE:
            for x in range(len(row)):
                row[x] = residues[x]
        elif kind == _UP:
            for x in range(len(row)):
                row[x] = residues[x] + previous[x]
        else:
            _unfilter_serially(kind, residues, previous, row)
        previous = row
    return True
