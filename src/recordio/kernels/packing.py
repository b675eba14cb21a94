"""Choosing a row for each sequence. The NumPy version is in `pipeline/stages/pack.py`."""

from __future__ import annotations

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.words import Array


@kernel((reads("int64", 2, "A"), writes("int64", 2), writes("int64")))
def first_fit(sizes: Array, free: Array, rows: Array) -> None:
    """Put each element in the first row with room. `sizes` and `free` have a row for each key."""
    for element in range(len(rows)):
        for row in range(element + 1):
            key = 0
            while key < len(sizes) and free[key, row] >= sizes[key, element]:
                key += 1
            if key == len(sizes):
                break
        rows[element] = row
        for key in range(len(sizes)):
            free[key, row] -= sizes[key, element]
