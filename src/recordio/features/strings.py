"""Many short strings of a buffer at once: finding the equal ones, and making `bytes` of them."""

from __future__ import annotations

import functools

import numpy as np

from recordio.features.buffer import MAX_WINDOW, Buffer, unaligned
from recordio.features.ragged import Array

_SHORT = 64
# Odd numbers with well-mixed bits, one for each word of a window.
_MULTIPLIERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 1 << 64) for n in range(MAX_WINDOW // 8)], np.uint64)


def group_equal(buffer: Buffer, start: Array, size: Array) -> tuple[Array, Array]:
    """Groups of equal strings: the index of one member of each group, and each string's group.

    Strings are hashed into a table. One in each slot stands for it, and the others are compared with that one
    in full. Any that differs, or is very long, gets a group to itself: equal strings may be in several.
    """
    longest = int(size.max(initial=0))
    if longest > _SHORT:  # a few long strings must not widen every window
        longest = min(longest, _SHORT + 2 * int(size.mean()), MAX_WINDOW)
    words = _words(buffer, start, size, longest)
    bits = min(len(start).bit_length() + 1, 16)
    slot = _MULTIPLIERS[: words.shape[1]] @ words.T
    slot >>= np.uint64(64 - bits)
    slot = slot.view(np.int64)
    table = np.zeros(1 << bits, np.int64)
    table[slot] = np.arange(1, len(slot) + 1)
    used = np.flatnonzero(table != 0)
    members = table[used] - 1
    table[used] = np.arange(len(used))
    groups = table.take(slot, mode="clip")
    alone = size != size[members].take(groups, mode="clip")
    alone |= size > longest
    differs = words != words[members].take(groups, axis=0, mode="clip")
    alone[np.flatnonzero(differs) // words.shape[1]] = True
    return set_apart(members, groups, alone)


def set_apart(members: Array, groups: Array, alone: Array) -> tuple[Array, Array]:
    """Moves the strings marked `alone` into groups of their own."""
    moved = np.flatnonzero(alone)
    groups[moved] = np.arange(len(members), len(members) + len(moved))
    return np.concatenate([members, moved]), groups


def read_strings(buffer: Buffer, start: Array, size: Array) -> Array:
    """An object array of the `size` bytes at each `start`."""
    members, groups = group_equal(buffer, start, size)
    start, size = start[members], size[members]
    # NumPy makes bytes of its own strings sooner than slicing does, but drops trailing zeros.
    sliced = np.flatnonzero((size > _SHORT) | (buffer.peek(start + size - 1) == 0) & (size > 0))
    spans = zip(start[sliced].tolist(), (start + size)[sliced].tolist(), strict=True)
    size[sliced] = 0
    words = _words(buffer, start, size, int(size.max(initial=0)))
    strings = words.view(f"S{8 * words.shape[1]}").reshape(-1).astype(object)
    data = buffer.data
    strings[sliced] = np.fromiter([data[a:b] for a, b in spans], object, len(sliced))
    return strings.take(groups)


def _words(buffer: Buffer, start: Array, size: Array, longest: int) -> Array:
    """Each string as a row of 8-byte words with room for `longest` bytes, padded with zeros."""
    count = max(1, (longest + 7) // 8)
    words: Array = unaligned(buffer.data, f"V{8 * count}")[start].view(np.uint64).reshape(-1, count)
    words &= _masks(count).take(size, axis=0, mode="clip")
    return words


@functools.lru_cache(32)
def _masks(count: int) -> Array:
    """Row `n` keeps the first `n` bytes of `count` words."""
    return (np.tri(8 * count + 1, 8 * count, -1, np.uint8) * np.uint8(0xFF)).view(np.uint64)
