"""Stepping over the Huffman-coded blocks of a JPEG without decoding their coefficients.

A table is given by its position in the file: one byte with its id, the number of codes of each length from
1 to 16, and then the symbols. `bits` is a scan without its stuffed zeros, and then `PADDING` spare bytes.
"""

from __future__ import annotations

from typing import Any

from recordio.kernels.compiler import helper
from recordio.kernels.words import Array, byte_at, i64, u64

PADDING = 512  # More than the longest block, so that the position needs checking only between blocks.
_WIDTH = 12  # The bits that one look-up reads.
LOOKUP_SIZE = 2 << _WIDTH
# A look-up table is indexed by the next bits of the scan. An entry is `advance << 6 | size`: how many
# coefficients to step over, and how many bits they take. If the index holds three short codes, one look-up
# steps over all three. These two values of `advance` are too large to be mistaken for a count.
_UNKNOWN, _END_OF_BLOCK = 256, 512


@helper
def bits_at(bits: Array, position: int) -> Any:
    """Return a uint64 whose highest 57 bits are those from bit number `position` on."""
    word, at = u64(0), u64(position) >> u64(3)
    for i in range(8):
        word |= u64(bits[at + u64(i)]) << u64(56 - 8 * i)
    return word << (u64(position) & u64(7))


@helper
def _index(word: Any) -> Any:
    return word >> u64(64 - _WIDTH) | u64(1 << _WIDTH)


@helper
def _advance(symbol: int) -> int:
    """Return how many coefficients an AC symbol stands for."""
    return (symbol >> 4) + 1 if symbol & 15 or symbol == 0xF0 else _END_OF_BLOCK


@helper
def fill_lookup(data: Array, table: int, is_ac: bool, lookup: Array) -> bool:
    """Fill `lookup` from a table that lies within `data`. Return whether the table is valid.

    The entries for indexes of `width` bits start at `1 << width`. Each AC entry is that of its first code
    plus the entry for the bits that remain. A DC entry is for one code, and its `advance` is the symbol.
    """
    for width in range(1 if is_ac else _WIDTH, _WIDTH + 1):
        lookup[1 << width : 2 << width] = _UNKNOWN << 6 if width == _WIDTH else 0
        code, at = 0, table + 17
        for length in range(1, 17):
            count = byte_at(data, table + length)
            if code + count >= 1 << length:
                return False
            for number in range(count):
                symbol = byte_at(data, at + number)
                if symbol > 15 and not is_ac:
                    return False
                if length > width:
                    continue
                size, advance = length + (symbol & 15), _advance(symbol) if is_ac else symbol
                first, span = (1 << width) + ((code + number) << (width - length)), 1 << (width - length)
                if not is_ac or advance == _END_OF_BLOCK or size >= width:
                    lookup[first : first + span] = advance << 6 | size
                    continue
                rest = 1 << (width - size)
                for start in range(first, first + span, rest):
                    for i in range(rest):
                        lookup[u64(start + i)] = lookup[u64(rest + i)] + (advance << 6 | size)
            code, at = (code + count) << 1, at + count
    return True


@helper
def read_dc(word: Any, lookup: Array) -> tuple[int, int]:
    """Return the DC difference that `word` starts with, and its size in bits: 0 for an unknown code."""
    entry = i64(lookup[_index(word)])
    used, size = entry & 63, entry >> 6 & 15
    ones = (1 << size) - 1
    stored = i64(word >> u64(63 - used) >> u64(1)) & ones
    return stored - (ones if 2 * stored <= ones else 0), used


@helper
def _read_symbol(word: Any, data: Array, table: int) -> tuple[int, int]:
    """Return the symbol that `word` starts with, and the length of its code, which is 0 if there is none."""
    code, at = 0, table + 17
    for length in range(1, 17):
        count, number = byte_at(data, table + length), i64(word >> u64(64 - length)) - code
        if number < count:
            return byte_at(data, at + number), length
        code, at = (code + count) << 1, at + count
    return 0, 0


@helper
def skip_ac(bits: Array, position: int, word: Any, lookup: Array, data: Array, table: int) -> Any:
    """Return the end of the AC coefficients at `position`, which `word` starts with, or -1 if invalid."""
    done = 1
    while True:
        entry = i64(lookup[_index(word)])
        # Loading from the old position and shifting later lets the CPU load while it does the look-up.
        word, size, reached = bits_at(bits, position), entry & 63, done + (entry >> 6)
        if reached >= 64:
            if _END_OF_BLOCK <= reached < _END_OF_BLOCK + 64:
                return position + size
            # Either the code is long, or the block may end within the entry: a full block has no end code.
            symbol, length = _read_symbol(word, data, table)
            size, reached = length + (symbol & 15), done + _advance(symbol)
            if reached >= 64:
                return position + size if length else -1
        word, position, done = word << u64(size), position + size, reached
