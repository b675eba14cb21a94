"""Copying some of the blocks of a JPEG's scan, for `jpeg_cut`. An MCU is a group of blocks coded together."""

from __future__ import annotations

from typing import Any

from recordio.kernels.compiler import helper
from recordio.kernels.huffman import bits_at, read_dc, skip_ac
from recordio.kernels.words import Array, byte_at, put_u32, u64, u64_at

_ONES = 0x0101010101010101
_FIRST_RESTART, _END_OF_IMAGE = 0xD0, 0xD9
_LARGEST_DC_SIZE = 11
# The columns of `components`: the number of blocks in an MCU, and the positions of the two Huffman tables.
BLOCKS, DC_TABLE_AT, AC_TABLE_AT = range(3)
# The Huffman table that DC differences are written with: each size's code is that size in four bits.
DC_TABLE = bytes([0, 0, 0, _LARGEST_DC_SIZE + 1, *[0] * 12, *range(_LARGEST_DC_SIZE + 1)])


@helper
def _copy_plain(source: Array, at: int, stop: int, target: Array, to: int) -> int:
    """Copy bytes up to the next 0xFF, or to `stop`. Return how many."""
    count = 0
    while at + count + 8 <= stop:
        word = u64_at(source, at + count)
        if (~word - u64(_ONES)) & word & u64(_ONES) << u64(7):  # One of its bytes is 0xFF.
            break
        put_u32(target, to + count, word)
        put_u32(target, to + count + 4, word >> u64(32))
        count += 8
    while at + count < stop and byte_at(source, at + count) != 0xFF:
        target[u64(to + count)] = byte_at(source, at + count)
        count += 1
    return count


@helper
def unstuff(data: Array, at: int, bits: Array, ends: Array) -> Any:
    """Copy the scan at `at` without its markers and stuffed zeros, and note where each restart interval ends.

    Return whether it has a marker after each interval, in order, and the end marker after the last.
    """
    size = interval = 0
    while True:
        count = _copy_plain(data, at, len(data), bits, size)
        at, size = at + count + 2, size + count
        if at > len(data):
            return False
        marker = byte_at(data, at - 1)
        if marker == 0:
            bits[size] = 0xFF
            size += 1
            continue
        ends[interval] = size
        if interval + 1 == len(ends):
            return marker == _END_OF_IMAGE
        if marker != _FIRST_RESTART + interval % 8:
            return False
        interval += 1


@helper
def stuff(bits: Array, stop: int, out: Array) -> int:
    """Copy `bits[:stop]` with a zero after each 0xFF. Return the size of the copy."""
    at = size = 0
    while True:
        count = _copy_plain(bits, at, stop, out, size)
        at, size = at + count + 1, size + count
        if at > stop:
            return size
        out[size], out[size + 1] = 0xFF, 0
        size += 2


@helper
def _append(bits: Array, position: int, pending: Any, value: Any, size: int) -> tuple[int, Any]:
    """Write a `value` of 1 to 56 bits at `position`. Return the new position, and the new `pending`.

    `pending` starts with the bits of the byte that is partly written.
    """
    used = (position & 7) + size
    pending |= u64(value) << u64(64 - used)
    for i in range(8):
        bits[u64((position >> 3) + i)] = pending >> u64(56 - 8 * i)
    return position + size, pending << u64(used & ~7)  # The whole bytes are shifted out.


@helper
def _append_dc(bits: Array, position: int, pending: Any, difference: int) -> tuple[int, Any]:
    size = 0
    for power in range(_LARGEST_DC_SIZE):
        size += abs(difference) >> power != 0
    stored = (difference - (difference < 0)) & ((1 << size) - 1)
    return _append(bits, position, pending, size << size | stored, 4 + size)


@helper
def copy_blocks(
    data: Array, source: Any, components: Array, lookups: Array, geometry: Any, last_dc: Array, kept: Array
) -> int:
    """Copy a rectangle of MCUs to `kept`. Return the number of bytes, or -1 if the scan is damaged.

    `source` is the two arrays that `unstuff` filled. `components` has a row for each colour component.
    `geometry` counts MCUs: those across the image and in a restart interval, and the rectangle's range of
    rows and of columns. `last_dc`, zeros at first, holds each component's last DC value read and written.
    """
    (bits, ends), (across, interval, (top, bottom), (left, right)) = source, geometry
    # A DC coefficient is coded as a difference from the previous block's, and the copy leaves blocks out.
    read_dc_values, written_dc_values = last_dc[0], last_dc[1]
    position = written = restarts = column = 0
    pending, until_restart = u64(0), interval
    for mcu in range((bottom - 1) * across + right):
        if until_restart == 0:
            if (position + 7) >> 3 != ends[restarts]:
                return -1
            position, restarts, until_restart = 8 * ends[restarts], restarts + 1, interval
            read_dc_values[:] = 0
        is_kept, limit = mcu >= top * across and left <= column < right, 8 * ends[restarts]
        for component in range(len(components)):
            dc_lookup, ac_lookup = lookups[component, 0], lookups[component, 1]
            ac_table = components[component, AC_TABLE_AT]
            for _ in range(components[component, BLOCKS]):
                word = bits_at(bits, position)
                difference, used = read_dc(word, dc_lookup)
                read_dc_values[component] += difference
                first = position + used
                position = skip_ac(bits, first, word << u64(used), ac_lookup, data, ac_table)
                if used == 0 or not 0 <= position <= limit:
                    return -1
                if is_kept:
                    difference = read_dc_values[component] - written_dc_values[component]
                    if abs(difference) >> _LARGEST_DC_SIZE:
                        return -1
                    written_dc_values[component] = read_dc_values[component]
                    written, pending = _append_dc(kept, written, pending, difference)
                    for at in range(first, position, 56):
                        size = min(position - at, 56)
                        value = bits_at(bits, at) >> u64(64 - size)
                        written, pending = _append(kept, written, pending, value, size)
        column, until_restart = 0 if column + 1 == across else column + 1, until_restart - 1
    _append(kept, written, pending, 0x7F, 7)  # The last byte is filled with ones.
    return (written + 7) >> 3
