"""Many short strings of a buffer at once: finding the equal ones, and making `bytes` of them."""

from __future__ import annotations

import functools

import numpy as np

from recordio.features.parsing.columnar.buffer import MAX_WINDOW, Buffer, unaligned
from recordio.features.ragged import Array

_SHORT = 64
_CHUNK = 1 << 14  # strings compared at a time, so that their windows stay in the cache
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
    bits = min(len(start).bit_length() + 1, 16)
    table = np.full(1 << bits, -1)  # the group in each slot
    groups, alone = np.empty(len(start), np.int64), size > longest
    members = np.empty(0, np.int64)
    member_words, member_sizes = _words(buffer, members, members, longest), members
    for first in range(0, len(start), _CHUNK):
        chunk = slice(first, first + _CHUNK)
        words = _words(buffer, start[chunk], size[chunk], longest)
        slots = (_MULTIPLIERS[: words.shape[1]] @ words.T >> np.uint64(64 - bits)).view(np.int64)
        found = table.take(slots, out=groups[chunk], mode="clip")
        if found.min() < 0:
            new = np.flatnonzero(found < 0)
            new_slots = slots[new]
            table[new_slots] = new
            chosen = new[table[new_slots] == new]  # whichever was written last
            table[slots[chosen]] = np.arange(len(members), len(members) + len(chosen))
            found[new] = table[new_slots]
            members = np.concatenate([members, first + chosen])
            member_words, member_sizes = np.concatenate([member_words, words[chosen]]), size[members]
        alone[chunk] |= size[chunk] != member_sizes.take(found, mode="clip")
        differs = words != member_words.take(found, axis=0, mode="clip")
        alone[first + np.flatnonzero(differs) // words.shape[1]] = True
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
