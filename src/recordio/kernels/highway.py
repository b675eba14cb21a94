"""HighwayHash. The Python version is in `records/riegeli/highway.py`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import typeof

from recordio.kernels.compiler import helper, kernel, reads
from recordio.kernels.words import Array, copy_bytes, u64, u64_at

_V0, _V1, _MUL0, _MUL1 = 0, 4, 8, 12  # Where each vector's four lanes start in the state.


@helper
def _gather(low: Any, high: Any, order: tuple[int, ...]) -> Any:
    """Return a word made of the bytes that `order` picks from the sixteen in two lanes."""
    word = u64(0)
    for place in range(8):
        lane = low if order[place] < 8 else high
        word |= (lane >> u64(8 * (order[place] & 7)) & u64(0xFF)) << u64(8 * place)
    return word


@helper
def _add_zipped(state: Array, target: int, source: int) -> None:
    for lane in range(0, 4, 2):
        low, high = state[source + lane], state[source + lane + 1]
        state[target + lane] += _gather(low, high, (3, 12, 2, 5, 14, 1, 15, 0))
        state[target + lane + 1] += _gather(low, high, (11, 4, 10, 13, 9, 6, 8, 7))


@helper
def _update(state: Array, packet: tuple[Any, Any, Any, Any]) -> None:
    for i in range(4):
        state[_V1 + i] += state[_MUL0 + i] + packet[i]
        state[_MUL0 + i] ^= (state[_V1 + i] & u64(0xFFFFFFFF)) * (state[_V0 + i] >> u64(32))
        state[_V0 + i] += state[_MUL1 + i]
        state[_MUL1 + i] ^= (state[_V0 + i] & u64(0xFFFFFFFF)) * (state[_V1 + i] >> u64(32))
    _add_zipped(state, _V0, _V1)
    _add_zipped(state, _V1, _V0)


@helper
def _packet(data: Array, at: int) -> tuple[Any, Any, Any, Any]:
    return u64_at(data, at), u64_at(data, at + 8), u64_at(data, at + 16), u64_at(data, at + 24)


@helper
def _swapped(lane: Any) -> Any:
    return lane >> u64(32) | lane << u64(32)


@helper
def _rotated(half: Any, count: int) -> Any:
    return (half << u64(count) | half >> u64(32 - count)) & u64(0xFFFFFFFF)


@kernel((reads("uint64"), reads("uint8")))
def digest(initial: Array, data: Array) -> Any:
    """Return the hash of `data`. `initial` is the state that the key gives."""
    state, end = initial.copy(), len(data)
    for at in range(0, end - 31, 32):
        _update(state, _packet(data, at))
    size = end % 32
    if size:
        for i in range(4):
            state[_V0 + i] += u64(size) << u64(32) | u64(size)
            low, high = state[_V1 + i] & u64(0xFFFFFFFF), state[_V1 + i] >> u64(32)
            state[_V1 + i] = _rotated(high, size) << u64(32) | _rotated(low, size)
        packet, rest = np.zeros(32, np.uint8), size & 3
        copy_bytes(packet, 0, data, end - size, size - rest)
        if size >= 16:
            copy_bytes(packet, 28, data, end - 4, 4)
        elif rest:
            packet[16], packet[17], packet[18] = data[end - rest], data[end - rest + rest // 2], data[end - 1]
        _update(state, _packet(packet, 0))
    for _ in range(4):
        _update(state, (_swapped(state[2]), _swapped(state[3]), _swapped(state[0]), _swapped(state[1])))
    return state[_V0] + state[_V1] + state[_MUL0] + state[_MUL1]


@kernel((reads("uint64"), typeof(b"")), release_gil=False)
def digest_parts(initial: Array, data: bytes) -> tuple[Any, Any]:
    """Return the hashes of a short chunk's header and of its data."""
    chunk = np.frombuffer(data, np.uint8)  # In Python, this would take as long as the hashes.
    return digest(initial, chunk[8:40]), digest(initial, chunk[40:])
