"""Checking and decoding the protobuf wire format, inside kernels.

As in the columnar reader, only the forms that ordinary writers produce are accepted.
"""

from __future__ import annotations

from typing import Any

from recordio.kernels.compiler import helper
from recordio.kernels.words import Array, byte_at, i64, prefix_at, u32_at, u64, u64_at

FIELD_1, FIELD_2 = 0x0A, 0x12
ABSENT, NO_KIND, BYTES, FLOAT, INT64 = range(-1, 4)  # As in `features/messages.py`.
UNUSUAL = -2  # In place of a kind: the bytes are invalid, or only the protobuf library can read them.
_TOP_BITS = 0x8080808080808080  # The continuation bits of eight varint bytes.


@helper
def field(data: Array, at: int, stop: int, tag: int) -> tuple[int, int]:
    """Return where the content of the length-delimited field at `at` starts and ends.

    The end is -1 unless the field has this tag and ends by `stop`.
    """
    if stop - at < 2 or byte_at(data, at) != tag:
        return at, -1
    size, start = byte_at(data, at + 1), at + 2
    if size > 0x7F:
        size, shift, more = size & 0x7F, 7, True
        while more:
            if start == stop or shift > 28:
                return at, -1
            digit = byte_at(data, start)
            size |= (digit & 0x7F) << shift
            start, shift, more = start + 1, shift + 7, digit > 0x7F
    return start, start + size if size <= stop - start else -1


@helper
def check_feature(data: Array, at: int, stop: int) -> tuple[int, int, int]:
    """Check the Feature message in `data[at:stop]`. Return its kind, its values' position and their count.

    For a single number, the number's bits take the place of the position, which saves reading them again.
    """
    if at == stop:
        return NO_KIND, at, 0
    kind = byte_at(data, at) >> 3
    at, end = field(data, at, stop, kind << 3 | 2)
    if end != stop or not BYTES <= kind <= INT64:
        return UNUSUAL, at, 0
    if at == stop:
        return kind, at, 0
    start, end = field(data, at, stop, FIELD_1)
    if kind == BYTES:
        count = 1
        while 0 <= end < stop:
            end, count = field(data, end, stop, FIELD_1)[1], count + 1
        return BYTES if end == stop else UNUSUAL, at, count
    if end != stop:
        return UNUSUAL, at, 0
    size = stop - start
    if kind == FLOAT:
        return UNUSUAL if size & 3 else FLOAT, i64(u32_at(data, start)) if size == 4 else start, size >> 2
    if 0 < size <= 8:
        word = prefix_at(data, start, size)
        # One varint: every byte but the last has its continuation bit set.
        if word & u64(_TOP_BITS) == u64(_TOP_BITS >> 8) >> u64(64 - 8 * size):
            return INT64, _join_digits(word), 1
    count = _count_varints(data, start, stop)
    if count == 1:
        digits = 0
        while stop > start:
            stop -= 1
            digits = digits << 7 | byte_at(data, stop) & 0x7F
        return INT64, digits, 1
    return UNUSUAL if count < 0 else INT64, start, count


@helper
def _join_digits(word: Any) -> Any:
    """Return the value of a varint of up to eight bytes, by closing the gaps between its 7-bit digits."""
    word = word & u64(0x007F007F007F007F) | (word & u64(0x7F007F007F007F00)) >> u64(1)
    word = word & u64(0x00003FFF00003FFF) | (word & u64(0x3FFF00003FFF0000)) >> u64(2)
    return i64(word & u64(0x000000000FFFFFFF) | (word & u64(0x0FFFFFFF00000000)) >> u64(4))


@helper
def _count_varints(data: Array, at: int, stop: int) -> int:
    """Count the varints that fill `data[at:stop]`. Return -1 if one is unfinished or exceeds 64 bits."""
    count, run = 0, 0  # `run` counts the consecutive continuation bytes just seen.
    # Count eight bytes at a time, until either half of a word is all continuation bytes. Every overlong
    # varint covers such a half, so the byte loop below finds it.
    while at + 8 <= stop:
        last = ~u64_at(data, at) & u64(_TOP_BITS)
        if last >> u64(32) == 0 or last << u64(32) == 0:
            break
        count += i64((last >> u64(7)) * u64(0x0101010101010101) >> u64(56))
        at += 8
    # Step back to the start of the current varint. This stops, since a varint has ended among the bytes just
    # counted.
    while count and byte_at(data, at - 1) > 0x7F:
        at -= 1
    overlong = False
    for i in range(at, stop):
        digit = byte_at(data, i)
        overlong |= (run >= 9) & (digit > 1)
        more = digit >> 7
        count, run = count + 1 - more, (run + 1) & -more
    return -1 if overlong or run else count


@helper
def read_varints(data: Array, at: int, values: Array, first: int, count: int) -> None:
    """Decode `count` checked varints into `values[first:]`. No branch depends on a varint's size."""
    value, shift, stop = 0, 0, first + count
    while first < stop:
        digit = byte_at(data, at)
        value |= (digit & 0x7F) << shift
        values[u64(first)] = value
        more = digit >> 7
        at, first, value, shift = at + 1, first + 1 - more, value & -more, (shift + 7) & -more


@helper
def is_utf8(data: Array, at: int, stop: int) -> bool:
    """Return whether `data[at:stop]` is valid UTF-8, which protobuf requires of keys."""
    while at < stop:
        lead = byte_at(data, at)
        at += 1
        if lead < 0x80:
            continue
        extra = 1 + (lead >= 0xE0) + (lead >= 0xF0)
        if not 0xC2 <= lead <= 0xF4 or stop - at < extra:
            return False
        point = lead & 0x3F >> extra
        for i in range(at, at + extra):
            if byte_at(data, i) >> 6 != 2:
                return False
            point = point << 6 | byte_at(data, i) & 0x3F
        at += extra
        if point < (0x80, 0x800, 0x10000)[extra - 1] or 0xD800 <= point <= 0xDFFF or point > 0x10FFFF:
            return False
    return True


@helper
def hash_bytes(data: Array, at: int, stop: int) -> Any:
    """Return a 32-bit hash of `data[at:stop]`, as a uint64."""
    result = u64(stop - at)
    while at < stop:
        result = (result ^ prefix_at(data, at, stop - at)) * u64(0x9E3779B97F4A7C15)
        result ^= result >> u64(32)
        at += 8
    return result * u64(0x9E3779B97F4A7C15) >> u64(32)


@helper
def same_bytes(data: Array, at: int, other: Array, start: int, size: int) -> bool:
    """Return whether the `size` bytes at `data[at]` equal those at `other[start]`."""
    while size > 0 and prefix_at(data, at, size) == prefix_at(other, start, size):
        at, start, size = at + 8, start + 8, size - 8
    return size <= 0
