"""Convert between 3-byte RGB pixels and 4-byte words whose last byte is padding.

NumPy copies a word with one instruction, but needs three instructions or a `memmove` call for three bytes. So
each conversion is a single copy between aligned words and a view of overlapping words, three bytes apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray


def widen(rows: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Convert (H, 3 * W) bytes, contiguous within each row, to (H, W) words."""
    height, width = len(rows), rows.shape[1] // 3
    words = np.empty((height, width, 4), np.uint8)
    words[:, -1, :3] = rows[:, -3:]  # Copied separately: the byte after a row may be out of bounds.
    overlapping = as_strided(rows, (height, width - 1, 4), (rows.strides[0], 3, 1))
    result = words.view(np.uint32)
    result[:, :-1] = overlapping.view(np.uint32)
    return result[..., 0]


def narrow(words: NDArray[Any]) -> NDArray[np.uint8]:
    """Convert contiguous (..., W) words to (..., 3 * W) bytes, or (..., 4) bytes to (..., 3)."""
    source = words.reshape(-1).view(np.uint32)
    result = np.empty(3 * len(source) + 1, np.uint8)
    # NumPy copies in ascending order, so each pixel overwrites the padding byte of the one before.
    np.ndarray(len(source), np.uint32, result, strides=(3,))[:] = source
    return result[:-1].reshape(*words.shape[:-1], -1)
