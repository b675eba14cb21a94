"""Inflating short or very repetitive zlib streams, such as those of masks (RFC 1950 and 1951).

The libraries spend most of their time on such streams in building large tables, or in copying runs. This
takes only regular streams. The libraries get any other, so they decide what is an error.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recordio.kernels.compiler import helper
from recordio.kernels.words import Array, byte_at, copy_bytes, i64, prefix_at, u32_at, u64

i32: Any = np.int32
u8: Any = np.uint8

# A Huffman code is one array: the number of codes of each length, where each length starts among the
# symbols, the symbols in the order of their codes, and a table from the next few bits to the short codes.
_STARTS, _SYMBOLS, _TABLE, _TABLE_BITS = 16, 32, 320, 7
_CODE_SIZE = _TABLE + (1 << _TABLE_BITS)
WORKSPACE = (3, _CODE_SIZE)  # Of int32: the lengths of the codes, and the codes of literals and distances.

_LONGEST_RUN = 258
_END, _FIXED, _DYNAMIC = 256, 1, 2
_ORDER = np.array([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])
_REVERSED = np.array([int(f"{code:0{_TABLE_BITS}b}"[::-1], 2) for code in range(1 << _TABLE_BITS)])
_ADLER_MODULUS, _ADLER_BLOCK = 65521, 2048  # A block's sums fit in int32.


@helper
def _bits(data: Array, at: int, count: int) -> Any:
    """Return up to 25 bits from bit number `at` on. Zeros follow the data."""
    start = at >> 3
    if start + 4 <= len(data):
        word = u32_at(data, start)
    else:
        word = prefix_at(data, start, len(data) - start) if start < len(data) else u64(0)
    return i64(word >> u64(at & 7)) & (1 << count) - 1


@helper
def _build(lengths: Array, code: Array) -> bool:
    """Make the Huffman code with these lengths. Return whether it gives every string of bits one meaning."""
    for i in range(_CODE_SIZE):
        code[i] = 0
    for length in lengths:
        if length:
            code[u64(length)] += 1
    unused, start = 1, _SYMBOLS
    for length in range(1, 16):
        unused = 2 * unused - code[length]
        code[_STARTS + length] = start
        start += code[length]
    if unused:
        return False
    for symbol in range(len(lengths)):
        if lengths[symbol]:
            place = u64(_STARTS + lengths[symbol])
            code[u64(code[place])] = symbol
            code[place] += 1
    prefix, index = 0, _SYMBOLS
    for length in range(1, _TABLE_BITS + 1):
        for _ in range(code[length]):
            for _ in range(1 << _TABLE_BITS - length):
                code[u64(_TABLE + _REVERSED[prefix])] = code[u64(index)] << 4 | length
                prefix += 1
            index += 1
    return True


@helper
def _symbol(data: Array, at: int, code: Array) -> tuple[int, int]:
    """Return the symbol at bit `at`, and the bit after it."""
    bits = _bits(data, at, 15)
    entry = i64(code[u64(_TABLE + (bits & (1 << _TABLE_BITS) - 1))])
    if entry > 0:
        return entry >> 4, at + (entry & 15)
    rank, index, length = bits & 1, _SYMBOLS, 1
    while rank >= code[length]:
        index += code[length]
        rank = 2 * (rank - code[length]) + (bits >> length & 1)
        length += 1
    return i64(code[u64(index + rank)]), at + length


@helper
def _read_codes(data: Array, at: int, kind: int, workspace: Array) -> int:
    """Make a block's two codes. Return the bit at which its symbols start, or -1."""
    lengths, literals, distances = workspace[0], 288, 32
    if kind == _FIXED:
        for i in range(literals + distances):
            lengths[i] = 8 if i < 144 else 9 if i < 256 else 7 if i < 280 else 8 if i < 288 else 5
    else:
        literals, distances = 257 + _bits(data, at, 5), 1 + _bits(data, at + 5, 5)
        count = 4 + _bits(data, at + 10, 4)
        for i in range(19):
            lengths[_ORDER[i]] = _bits(data, at + 14 + 3 * i, 3) if i < count else 0
        if kind != _DYNAMIC or literals > 286 or distances > 30 or not _build(lengths[:19], workspace[1]):
            return -1
        at, done = at + 14 + 3 * count, 0
        while done < literals + distances:
            length, at = _symbol(data, at, workspace[1])
            repeats = 1
            if length >= 16:
                extra, least = (2, 3) if length == 16 else (3, 3) if length == 17 else (7, 11)
                repeats, at = least + _bits(data, at, extra), at + extra
                if done + repeats > literals + distances or (length == 16 and not done):
                    return -1
                length = lengths[done - 1] if length == 16 else 0
            for i in range(repeats):
                lengths[u64(done + i)] = length
            done += repeats
    has_literals = _build(lengths[:literals], workspace[1])
    return at if has_literals and _build(lengths[literals : literals + distances], workspace[2]) else -1


@helper
def _number(data: Array, at: int, symbol: int, bits: int) -> tuple[int, int]:
    """Read a length or distance, less its least value. Its symbol holds a scale and `bits` digits."""
    extra = (symbol >> bits) - 1
    if extra < 1:
        return symbol, at
    return ((1 << bits | symbol & (1 << bits) - 1) << extra) + _bits(data, at, extra), at + extra


@helper
def _repeat(out: Array, at: int, distance: int, length: int) -> None:
    if distance == 1:
        value = out[u64(at - 1)]
        if length > 64 and at + _LONGEST_RUN <= len(out):
            # A constant count needs no loop. Later symbols overwrite the surplus.
            for i in range(_LONGEST_RUN):
                out[u64(at + i)] = value
        else:
            for i in range(length):
                out[u64(at + i)] = value
    else:
        copy_bytes(out, at, out, at - distance, length)


@helper
def _adler32(data: Array) -> int:
    low, high = 1, 0
    for start in range(0, len(data), _ADLER_BLOCK):
        count, total, weighted = min(_ADLER_BLOCK, len(data) - start), i32(0), i32(0)
        any_bits = u8(0)
        for i in range(count):
            any_bits = u8(any_bits | data[u64(start + i)])
        for i in range(count if any_bits else 0):  # Masks are mostly zeros, which add nothing to these sums.
            value = i32(data[u64(start + i)])
            total, weighted = i32(total + value), i32(weighted + i32(value * i32(i)))
        low = (low + total) % _ADLER_MODULUS
        high = (high + count * low - weighted) % _ADLER_MODULUS
    return high << 16 | low


@helper
def inflate(data: Array, workspace: Array, out: Array) -> bool:
    """Return whether `data` is exactly one valid stream that fills `out`, and fill it if so."""
    method, flags = _bits(data, 0, 8), _bits(data, 8, 8)
    if method & 0x8F != 8 or flags & 0x20 or (method << 8 | flags) % 31:
        return False
    window, at, done, is_last = 256 << (method >> 4), 16, 0, False
    literals, distances = workspace[1], workspace[2]
    while not is_last:
        is_last = _bits(data, at, 1) == 1
        at = _read_codes(data, at + 3, _bits(data, at + 1, 2), workspace)
        if at < 0:
            return False
        while True:
            symbol, at = _symbol(data, at, literals)
            if symbol == _END:
                break
            if symbol > 285 or done == len(out):
                return False
            if symbol < _END:
                out[u64(done)] = symbol
                done += 1
                continue
            length, at = (255, at) if symbol == 285 else _number(data, at, symbol - 257, 2)
            symbol, at = _symbol(data, at, distances)
            distance, at = _number(data, at, symbol, 1)
            if distance >= min(done, window) or length + 3 > len(out) - done:
                return False
            _repeat(out, done, distance + 1, length + 3)
            done += length + 3
    end = at + 7 >> 3
    if done != len(out) or end + 4 != len(data):
        return False
    stored = 0
    for i in range(4):
        stored = stored << 8 | byte_at(data, end + i)
    return stored == _adler32(out)
