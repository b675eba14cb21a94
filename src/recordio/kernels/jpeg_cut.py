"""Cutting a rectangle of blocks out of a JPEG, as a smaller JPEG with the same coefficients.

Finding where a block ends is several times quicker than decoding it, so this saves time in all. There is no
NumPy version: `image/codecs/jpeg_crop.py` decodes the whole width instead, which gives the same pixels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads
from recordio.kernels.huffman import LOOKUP_SIZE, PADDING, fill_lookup
from recordio.kernels.jpeg_scan import AC_TABLE_AT, BLOCKS, DC_TABLE, DC_TABLE_AT, copy_blocks, stuff, unstuff
from recordio.kernels.words import Array, byte_at, copy_bytes

_BASELINE, _EXTENDED, _HUFFMAN, _RESTART_INTERVAL = 0xC0, 0xC1, 0xC4, 0xDD
_AC = 0x10  # A Huffman table's id is this or 0, plus a number from 0 to 3.
# The copy has other DC differences, for which the file's own tables may have no code. So these segments
# replace the four DC tables, and turn restart markers off.
_TABLES = b"".join(bytes([number]) + DC_TABLE for number in range(4))
_SEGMENTS = np.frombuffer(
    b"\xff\xc4" + (2 + len(_TABLES)).to_bytes(2) + _TABLES + b"\xff\xdd\0\4\0\0", np.uint8
)
# The end marker and padding: libjpeg-turbo decodes more slowly when under 512 bytes remain per block.
_END = np.frombuffer(b"\xff\xd9" + bytes(6 * 512), np.uint8)


@helper
def _u16_at(data: Array, at: int) -> Any:
    return byte_at(data, at) << 8 | byte_at(data, at + 1)


@helper
def _find_tables(data: Array, at: int, end: int, tables: Array) -> bool:
    """Note the position of each Huffman table in a segment, by id. Return whether no bytes are left over."""
    while at + 17 <= end and byte_at(data, at) & ~(_AC | 3) == 0:
        tables[byte_at(data, at)], symbols = at, 0
        for length in range(1, 17):
            symbols += byte_at(data, at + length)
        at += 17 + symbols
    return at == end


@helper
def _read_segments(data: Array, scan: int, tables: Array) -> int:
    """Fill `tables`. Return the restart interval, or -1 unless whole segments lead up to `scan`."""
    at, interval = 2, 0
    while at + 4 <= scan and byte_at(data, at) == 0xFF:
        marker, end = byte_at(data, at + 1), at + 2 + _u16_at(data, at + 2)
        has_length = 0xC0 <= marker < 0xD0 or 0xDB <= marker < 0xFF
        if not (has_length and at + 4 <= end <= scan):
            return -1
        if marker == _HUFFMAN and not _find_tables(data, at + 4, end, tables):
            return -1
        if marker == _RESTART_INTERVAL:
            interval = _u16_at(data, end - 2)
        at = end
    return interval if at == scan else -1


@helper
def _read_components(data: Array, frame: int, scan: int, tables: Array, components: Array) -> Any:
    """Fill `components` for `copy_blocks`. Return whether the scan is sequential and has every component."""
    count = len(components)
    end = scan + 8 + 2 * count
    if end > len(data) or _u16_at(data, scan + 2) != end - scan - 2 or byte_at(data, scan + 4) != count:
        return False
    for number in range(count):
        declared, chosen = frame + 10 + 3 * number, scan + 5 + 2 * number
        factors, table_ids = byte_at(data, declared + 1), byte_at(data, chosen + 1)
        if byte_at(data, declared) != byte_at(data, chosen) or table_ids & ~0x33:
            return False
        components[number, BLOCKS] = (factors >> 4) * (factors & 15) if count > 1 else 1
        components[number, DC_TABLE_AT] = tables[table_ids >> 4]
        components[number, AC_TABLE_AT] = tables[_AC + (table_ids & 3)]
    is_whole = _u16_at(data, end - 3) == 63 and byte_at(data, end - 1) == 0  # All bits of all coefficients.
    return is_whole and _BASELINE <= byte_at(data, frame + 1) <= _EXTENDED


@helper
def _fill_lookups(data: Array, components: Array, lookups: Array) -> bool:
    for number in range(len(components)):
        for kind in range(2):
            table = components[number, AC_TABLE_AT if kind else DC_TABLE_AT]
            if table == 0 or not fill_lookup(data, table, kind == 1, lookups[number, kind]):
                return False
    return True


@kernel((reads("uint8"), *[types.int64] * 8))
def cut(
    data: Array,
    frame: int,
    scan: int,
    mcu_height: int,
    mcu_width: int,
    top: int,
    left: int,
    height: int,
    width: int,
) -> Array:
    """Return a JPEG of a window whose corner is that of an MCU. It is empty if anything is irregular.

    `frame` and `scan` are the positions of those markers, and the frame's segment must have been checked. The
    result has the same segments in the same places up to `scan`.
    """
    failed, count = np.empty(0, np.uint8), byte_at(data, frame + 9)
    tables, components = np.zeros(_AC + 4, np.int64), np.empty((count, 3), np.int64)
    lookups = np.empty((count, 2, LOOKUP_SIZE), np.uint16)
    interval = _read_segments(data, scan, tables)
    if interval < 0 or not _read_components(data, frame, scan, tables, components):
        return failed

    across = -(-_u16_at(data, frame + 7) // mcu_width)
    total = across * -(-_u16_at(data, frame + 5) // mcu_height)
    interval, start = interval if interval else total, scan + 8 + 2 * count
    bits, ends = np.empty(len(data) + PADDING, np.uint8), np.empty(-(-total // interval), np.int64)
    if not (unstuff(data, start, bits, ends) and _fill_lookups(data, components, lookups)):
        return failed

    rows = top // mcu_height, -(-(top + height) // mcu_height)
    columns = left // mcu_width, -(-(left + width) // mcu_width)
    blocks = (rows[1] - rows[0]) * (columns[1] - columns[0]) * components[:, BLOCKS].sum()
    kept = np.empty(len(data) + 2 * blocks + 8, np.uint8)  # A block's DC code grows by under two bytes.
    last_dc = np.zeros((2, count), np.int64)
    size = copy_blocks(
        data, (bits, ends), components, lookups, (across, interval, rows, columns), last_dc, kept
    )
    if size < 0:
        return failed

    at = start + len(_SEGMENTS)
    out = np.empty(at + 2 * size + len(_END), np.uint8)
    copy_bytes(out, 0, data, 0, scan)
    out[frame + 5], out[frame + 6] = divmod(height, 256)
    out[frame + 7], out[frame + 8] = divmod(width, 256)
    copy_bytes(out, scan, _SEGMENTS, 0, len(_SEGMENTS))
    copy_bytes(out, scan + len(_SEGMENTS), data, scan, start - scan)
    at += stuff(kept, size, out[at:])
    copy_bytes(out, at, _END, 0, len(_END))
    return out[: at + len(_END)]
