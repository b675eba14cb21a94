"""Permutations as a pure function of a key.

They are ours rather than NumPy's, whose streams may change between versions: a saved position must mean the
same record for good. Any part of one is computed without the rest.
"""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import NDArray

_ROUNDS = 8


def permute(indices: NDArray[np.int64], size: int, *key: int | str) -> NDArray[np.int64]:
    """The entries at `indices` of the permutation of `range(size)` that `key` selects."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=8 * _ROUNDS).digest()
    round_keys = np.frombuffer(digest, "<u8")
    if size <= 64:  # A narrower cipher mixes poorly, so thin out a permutation of 64.
        table = _feistel(np.arange(64, dtype=np.uint64), 3, round_keys).astype(np.int64)
        return table[table < size][indices]
    half = ((size - 1).bit_length() + 1) // 2
    # The cipher permutes a power of four. Applying it again to what falls outside `size` stays one-to-one.
    values = _feistel(indices.astype(np.uint64), half, round_keys)
    outside = np.flatnonzero(values >= size)
    while len(outside):
        values[outside] = _feistel(values[outside], half, round_keys)
        outside = outside[values[outside] >= size]
    return values.astype(np.int64)


def permutation(size: int, *key: int | str) -> NDArray[np.int64]:
    return permute(np.arange(size, dtype=np.int64), size, *key)


def _feistel(values: NDArray[np.uint64], half: int, round_keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    u64 = np.uint64
    left, right = values >> u64(half), values & u64((1 << half) - 1)
    for round_key in round_keys:
        mixed = (right + round_key) * u64(0xBF58476D1CE4E5B9)  # SplitMix64's multipliers
        mixed ^= mixed >> u64(31)
        mixed *= u64(0x94D049BB133111EB)
        left, right = right, left ^ mixed >> u64(64 - half)
    right |= left << u64(half)
    return right
