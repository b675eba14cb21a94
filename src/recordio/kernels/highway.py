"""The main loop of HighwayHash. The Python version is `_update` in `records/riegeli/highway.py`."""

from __future__ import annotations

from typing import Any

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.words import Array, u64, u64_at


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


@kernel((writes("uint64"), reads("uint8")))
def update(state: Array, data: Array) -> None:
    """Mix each whole 32-byte packet of `data` into `state`: four lanes each of v0, v1, mul0 and mul1."""
    v0, v1, mul0, mul1 = 0, 4, 8, 12
    for at in range(0, len(data) - 31, 32):
        for i in range(4):
            state[v1 + i] += state[mul0 + i] + u64_at(data, at + 8 * i)
            state[mul0 + i] ^= (state[v1 + i] & u64(0xFFFFFFFF)) * (state[v0 + i] >> u64(32))
            state[v0 + i] += state[mul1 + i]
            state[mul1 + i] ^= (state[v0 + i] & u64(0xFFFFFFFF)) * (state[v1 + i] >> u64(32))
        _add_zipped(state, v0, v1)
        _add_zipped(state, v1, v0)
