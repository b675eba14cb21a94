"""Encoding columns of Examples. The NumPy versions are in `features`: `wire` and `writing.rows`."""

from __future__ import annotations

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.words import Array, byte_at, put_u32, u32_at, u64


@kernel((reads("int64", 1, "A"), writes("uint8"), writes("uint8")))
def encode_varints(numbers: Array, data: Array, sizes: Array) -> int:
    """Write each number's varint to `data`, and its size to `sizes`. Return the total size."""
    at = 0
    for i in range(len(numbers)):
        number, start = u64(numbers[i]), at
        while number > u64(0x7F):
            data[u64(at)] = number | u64(0x80)
            number, at = number >> u64(7), at + 1
        data[u64(at)] = number
        at += 1
        sizes[i] = at - start
    return at


@kernel((reads("uint8"), reads("int64", 1, "A"), reads("int64", 1, "A"), writes("uint8"), writes("int64")))
def append_pieces(source: Array, starts: Array, sizes: Array, rows: Array, ends: Array) -> None:
    """Copy the `sizes[i]` bytes at `source[starts[i]]` to `rows[ends[i]]`, and advance `ends[i]`."""
    for i in range(len(ends)):
        start, at = starts[i], ends[i]
        stop = ends[i] = at + sizes[i]
        while at + 4 <= stop:
            put_u32(rows, at, u32_at(source, start))
            start, at = start + 4, at + 4
        while at < stop:
            rows[u64(at)] = byte_at(source, start)
            start, at = start + 1, at + 1
