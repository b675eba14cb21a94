"""HighwayHash-64 under Riegeli's key.

The hash works on vectors of four 64-bit lanes. Each vector is one Python int here, with an extra byte above
every lane to hold its carry, so that adding or masking four lanes costs one operation.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable

import numpy as np

from recordio.kernels.loader import load

_LANE_BITS = 72
_LOW = 2**32 - 1


def _vector(lanes: Iterable[int]) -> int:
    return sum(lane << _LANE_BITS * i for i, lane in enumerate(lanes))


def _shuffle_order(*lanes: Iterable[int]) -> bytes:
    """Return the `order` for `_shuffle`, given which of 32 bytes each lane takes. Carry bytes become 0."""
    return b"\xff".join(bytes(byte + byte // 8 for byte in lane) for lane in lanes)


def _shuffle(vector: int, order: bytes) -> int:
    # With the vector as its table, `translate` gathers bytes in one call.
    return int.from_bytes(order.translate(vector.to_bytes(256, "little")), "little")


_MASK = _vector([2**64 - 1] * 4)
_LOW0, _LOW1, _LOW2, _LOW3 = (_LOW << _LANE_BITS * i for i in range(4))
_ZIPPER = _shuffle_order(
    (3, 12, 2, 5, 14, 1, 15, 0),
    (11, 4, 10, 13, 9, 6, 8, 7),
    (19, 28, 18, 21, 30, 17, 31, 16),
    (27, 20, 26, 29, 25, 22, 24, 23),
)
_SWAP_HALVES = _shuffle_order(*([8 * lane + (i ^ 4) for i in range(8)] for lane in range(4)))
_SWAP_HALVES_AND_PAIRS = _shuffle_order(*([8 * lane + (i ^ 4) for i in range(8)] for lane in (2, 3, 0, 1)))
_PACKET, _SPACED = struct.Struct("<4Q"), struct.Struct("<QxQxQxQx")

_KEY = _vector(_PACKET.unpack(b"Riegeli/records\n" * 2))
_MUL0 = _vector([0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3])
_MUL1 = _vector([0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377])

_State = tuple[int, int, int, int]

_INITIAL = (_MUL0 ^ _KEY, _MUL1 ^ _shuffle(_KEY, _SWAP_HALVES), _MUL0, _MUL1)
_INITIAL_LANES = np.array(
    [_SPACED.unpack(part.to_bytes(_SPACED.size, "little")) for part in _INITIAL], np.uint64
).ravel()


def highway_hash(data: bytes) -> int:
    """Return the hash that Riegeli stores for `data`."""
    if kernels := load("highway", 5e-5 + len(data) * 1e-7):
        digest: int = kernels.digest(_INITIAL_LANES, np.frombuffer(data, np.uint8))
        return digest
    state, whole = _INITIAL, len(data) // 32 * 32
    for packet in _PACKET.iter_unpack(memoryview(data)[:whole]):
        state = _update(state, int.from_bytes(_SPACED.pack(*packet), "little"))
    if whole < len(data):
        state = _update_with_tail(state, data[whole:])
    for _ in range(4):
        state = _update(state, _shuffle(state[0], _SWAP_HALVES_AND_PAIRS))
    return sum(state) % 2**64


def chunk_hashes(chunk: bytes) -> tuple[int, int]:
    """Return the hashes of a short chunk's header and of its data. It saves a call of the kernel."""
    if kernels := load("highway", 0):
        hashes: tuple[int, int] = kernels.digest_parts(_INITIAL_LANES, chunk)
        return hashes
    return highway_hash(chunk[8:40]), highway_hash(chunk[40:])


def _update(state: _State, packet: int) -> _State:
    v0, v1, mul0, mul1 = state
    v1 += mul0 + packet
    mul0 ^= _multiply(v1, v0)
    v0 += mul1
    mul1 ^= _multiply(v0, v1)
    v0 = (v0 + _shuffle(v1, _ZIPPER)) & _MASK
    v1 = (v1 + _shuffle(v0, _ZIPPER)) & _MASK
    return v0, v1, mul0, mul1


def _multiply(a: int, b: int) -> int:
    """In each lane, multiply the low half of `a` by the high half of `b`."""
    return (
        (a & _LOW0) * (b >> 32 & _LOW)
        | (a & _LOW1) * (b >> 104 & _LOW)
        | (a & _LOW2) * (b >> 176 & _LOW)
        | (a & _LOW3) * (b >> 248 & _LOW)
    )


def _update_with_tail(state: _State, tail: bytes) -> _State:
    """Mix in the last 1 to 31 bytes, and their count."""
    v0, v1, mul0, mul1 = state
    size = len(tail)
    v0 = (v0 + _vector([size << 32 | size] * 4)) & _MASK
    halves = struct.unpack("<" + "IIx" * 4, v1.to_bytes(_SPACED.size, "little"))
    rotated = [(half << size | half >> 32 - size) & _LOW for half in halves]
    v1 = _vector(_PACKET.unpack(struct.pack("<8I", *rotated)))

    words, rest = tail[: size & ~3], tail[size & ~3 :]
    packet = bytearray(words.ljust(32, b"\0"))
    if size >= 16:
        packet[28:] = tail[-4:]
    elif rest:
        packet[16:19] = rest[0], rest[len(rest) // 2], rest[-1]
    return _update((v0, v1, mul0, mul1), _vector(_PACKET.unpack(packet)))
