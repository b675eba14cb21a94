"""Sampling of an image at given positions. The NumPy versions are in `image/ops/warp.py`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.views import flat
from recordio.kernels.words import Array, u64

f32: Any = np.float32

_SIGNATURES = [
    (
        reads(dtype, 3),
        reads("float32", 2),
        reads("float32", 2),
        types.boolean,
        types.float32,
        writes(dtype, 3),
    )
    for dtype in ("uint8", "float32")
]


@helper
def _start(shape: Any, row: Any, column: Any) -> int:
    """Return the flat index of the pixel at integer coordinates, or -1 if they are outside or NaN."""
    height, width, channels = shape
    if (row >= 0) & (row < f32(height)) & (column >= 0) & (column < f32(width)):
        return int((int(row) * width + int(column)) * channels)
    return -1


@helper
def _value(values: Array, start: int, channel: int, fill: Any) -> Any:
    return fill if start < 0 else f32(values[u64(start + channel)])


@helper
def _round_half_away(value: Any) -> Any:
    return np.trunc(value + np.copysign(f32(0.49999997), value))


@helper
def _sample(values: Array, shape: Any, xs: Array, ys: Array, blend: bool, fill: Any, out: Array) -> None:
    channels = shape[2]
    for i in range(len(ys)):
        row, column = ys[i], xs[i]
        if not blend:
            start = _start(shape, _round_half_away(row), _round_half_away(column))
            for channel in range(channels):
                out[u64(i * channels + channel)] = _value(values, start, channel, fill)
            continue
        top, left = np.floor(row), np.floor(column)
        bottom, right = top + f32(1), left + f32(1)
        top_left, top_right = _start(shape, top, left), _start(shape, top, right)
        bottom_left, bottom_right = _start(shape, bottom, left), _start(shape, bottom, right)
        for channel in range(channels):
            above = (right - column) * _value(values, top_left, channel, fill)
            above += (column - left) * _value(values, top_right, channel, fill)
            below = (right - column) * _value(values, bottom_left, channel, fill)
            below += (column - left) * _value(values, bottom_right, channel, fill)
            out[u64(i * channels + channel)] = (bottom - row) * above + (row - top) * below


@kernel(*_SIGNATURES)
def sample(image: Array, columns: Array, rows: Array, blend: bool, fill: Any, out: Array) -> None:
    """Read `image` at each of the positions: bilinearly if `blend`, or else from the nearest pixel."""
    height, width, channels = image.shape
    if channels == 3:  # A constant count lets LLVM unroll the loops over the channels.
        _sample(flat(image), (height, width, 3), flat(columns), flat(rows), blend, fill, flat(out))
    else:
        _sample(flat(image), image.shape, flat(columns), flat(rows), blend, fill, flat(out))
