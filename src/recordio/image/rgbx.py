"""RGB pixels of three bytes to and from words of four, whose last byte means nothing.

NumPy moves a word in one instruction, but three bytes in three, or by calling `memmove`. Both conversions are
one copy between whole words and words that overlap, three bytes apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray


def widen(rows: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """(H, 3 * W) bytes, adjacent within each row, as (H, W) words."""
    height, width = len(rows), rows.shape[1] // 3
    words = np.empty((height, width, 4), np.uint8)
    words[:, -1, :3] = rows[:, -3:]  # apart, since the byte after a row may not be ours to read
    overlapping = as_strided(rows, (height, width - 1, 4), (rows.strides[0], 3, 1))
    result = words.view(np.uint32)
    result[:, :-1] = overlapping.view(np.uint32)
    return result[..., 0]


def narrow(words: NDArray[Any]) -> NDArray[np.uint8]:
    """Contiguous (..., W) words, or their (..., 4) bytes, as (..., 3 * W) or (..., 3) bytes."""
    source = words.reshape(-1).view(np.uint32)
    result = np.empty(3 * len(source) + 1, np.uint8)
    # NumPy copies in ascending order, so each pixel overwrites the spare byte of the one before.
    np.ndarray(len(source), np.uint32, result, strides=(3,))[:] = source
    return result[:-1].reshape(*words.shape[:-1], -1)
