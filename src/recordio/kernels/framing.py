"""Finding, checking and making TFRecord frames. The uncompiled versions are in `records/framing.py`."""

from __future__ import annotations

from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.crc import masked_crc
from recordio.kernels.words import Array, copy_bytes, i64, put_u32, u32_at, u64, u64_at

_HEADER, _FOOTER, _OVERHEAD = 12, 4, 16


@helper
def frame_end(data: Array, at: int, stop: int) -> int:
    """Return where the frame at `at` ends, or -1 unless it ends by `stop` and both of its CRCs match."""
    if stop - at < _OVERHEAD or u64_at(data, at) > u64(stop - at - _OVERHEAD):
        return -1
    footer: int = at + _HEADER + i64(u64_at(data, at))
    if masked_crc(data, at, at + 8) != u32_at(data, at + 8):
        return -1
    return footer + _FOOTER if masked_crc(data, at + _HEADER, footer) == u32_at(data, footer) else -1


@kernel((reads("uint8"), types.int64, types.int64, writes("int64")))
def split(data: Array, start: int, stop: int, bounds: Array) -> int:
    """Write the bounds of the valid frames that `data[start:stop]` starts with. Return their number."""
    bounds[0], count = start, 1
    while count < len(bounds):
        start = frame_end(data, start, min(stop, len(data)))
        if start < 0:
            break
        bounds[count] = start
        count += 1
    return count


@kernel((reads("uint8"), writes("int64")))
def hop(data: Array, ends: Array) -> int:
    """Write the ends of the frames that have a valid header and lie within `data`. Return their number."""
    at = count = 0
    while count < len(ends) and len(data) - at >= _OVERHEAD:
        length = u64_at(data, at)
        if length > u64(len(data) - at - _OVERHEAD) or masked_crc(data, at, at + 8) != u32_at(data, at + 8):
            break
        at = ends[count] = at + i64(length) + _OVERHEAD
        count += 1
    return count


@kernel((reads("uint8"), reads("int64"), writes("uint8")))
def join(payloads: Array, sizes: Array, frames: Array) -> None:
    """Frame the payloads, which have these sizes and lie end to end."""
    start = at = 0
    for size in sizes:
        put_u32(frames, at, size)
        put_u32(frames, at + 4, size >> 32)
        put_u32(frames, at + 8, masked_crc(frames, at, at + 8))
        copy_bytes(frames, at + _HEADER, payloads, start, size)
        put_u32(frames, at + _HEADER + size, masked_crc(payloads, start, start + size))
        start += size
        at += size + _OVERHEAD
