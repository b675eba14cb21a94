"""Conversions of flat values between dtypes. The NumPy versions are in `image/dtypes.py`.

Numba has no 16-bit floats, so they are written as uint16. The rounding is done on the bits, which LLVM
vectorizes on any CPU. Numba widens each integer result to 64 bits, hence the many casts.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.words import Array

f32: Any = np.float32
i32: Any = np.int32

_HALF_OVERFLOW = 0x477FF000  # 65520, the least float32 that rounds to infinity.
_HALF_NORMAL = 0x38800000  # 2**-14, the least normal float16.
_HALF_BIAS = (127 - 15) << 23
_BFLOAT_OVERFLOW = 0x7F7F8000
_ANY_FLOATS = types.Array(types.float32, 1, "C", readonly=True, aligned=False)  # As inside a record.


@kernel(*((reads(dtype), types.float32, writes("float32")) for dtype in ("uint8", "uint16")))
def scale(values: Array, factor: Any, out: Array) -> None:
    for i in range(len(values)):
        out[i] = f32(values[i]) * factor


@kernel((reads("float32"), types.float32, writes("uint8")))
def quantize(values: Array, factor: Any, out: Array) -> None:
    for i in range(len(values)):
        level = values[i] * factor
        out[i] = i32(min(level, f32(255)) if level > 0 else f32(0))


@helper
def _round_off(bits: Any, count: int) -> Any:
    """Drop the lowest `count` bits, rounding to the nearest even number."""
    return i32(i32(bits + (1 << count - 1) - 1 + (bits >> count & 1)) >> count)


@kernel((_ANY_FLOATS, writes("uint16")))
def float16(values: Array, out: Array) -> bool:
    """Round to float16. Return whether all the results are finite, since only those are right."""
    largest = i32(0)
    for i in range(len(values)):
        bits = f32(values[i]).view(np.int32)
        size = i32(bits & 0x7FFFFFFF)
        largest = max(largest, size)
        # Adding 0.5 rounds a small value to a multiple of 2**-24, and leaves that multiple in the low bits.
        small = f32(abs(values[i]) + f32(0.5)).view(np.int32)
        half = small if size < _HALF_NORMAL else _round_off(i32(size - _HALF_BIAS), 13)
        out[i] = half | bits >> 16 & 0x8000
    return bool(largest < _HALF_OVERFLOW)


@kernel((_ANY_FLOATS, writes("uint16")))
def bfloat16(values: Array, out: Array) -> bool:
    """Round to bfloat16. Return whether all the results are finite, since only those are right."""
    largest = i32(0)
    for i in range(len(values)):
        bits = f32(values[i]).view(np.int32)
        largest = max(largest, i32(bits & 0x7FFFFFFF))
        out[i] = _round_off(bits, 16)
    return bool(largest < _BFLOAT_OVERFLOW)
