"""Reading and writing little-endian integers at any position of a uint8 array, inside kernels.

LLVM merges each group of byte accesses into one instruction. Indexes are made unsigned, which removes Numba's
test for negative ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.kernels.compiler import helper

Array = NDArray[Any]
u64: Any = np.uint64
i64: Any = np.int64


@helper
def byte_at(data: Array, at: int) -> Any:
    """Return one byte, as an int64."""
    return i64(data[u64(at)])


@helper
def u32_at(data: Array, at: int) -> Any:
    """Return four bytes, as a uint64."""
    i = u64(at)
    low = u64(data[i]) | u64(data[i + u64(1)]) << u64(8)
    return low | u64(data[i + u64(2)]) << u64(16) | u64(data[i + u64(3)]) << u64(24)


@helper
def u64_at(data: Array, at: int) -> Any:
    """Return eight bytes, as a uint64."""
    return u32_at(data, at) | u32_at(data, at + 4) << u64(32)


@helper
def prefix_at(data: Array, at: int, size: int) -> Any:
    """Return the first eight of `size` bytes, padded with zeros, as a uint64. `size` must be positive."""
    size = min(size, 8)
    if at + 8 <= len(data):
        return u64_at(data, at) & u64(0xFFFFFFFFFFFFFFFF) >> u64(64 - 8 * size)
    word = u64(0)
    while size:
        size -= 1
        word = word << u64(8) | u64(byte_at(data, at + size))
    return word


@helper
def put_u32(data: Array, at: int, value: Any) -> None:
    """Write the low four bytes of `value`."""
    for i in range(4):
        data[u64(at + i)] = u64(value) >> u64(8 * i)


@helper
def copy_bytes(target: Array, at: int, source: Array, start: int, size: int) -> None:
    """Copy bytes in a loop that LLVM vectorizes. Numba's slice assignment is many times slower."""
    for i in range(size):
        target[u64(at + i)] = source[u64(start + i)]
