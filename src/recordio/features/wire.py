"""Writing the protobuf wire format by hand, which is several times quicker than building messages."""

from __future__ import annotations

import functools

import numpy as np

from recordio.features.messages import BYTES, NO_KIND
from recordio.features.ragged import Array

ONE_STRING = 4  # as a kind: BYTES whose payload is a bare string, so that adding its head copies nothing
_CHUNK = 1 << 15  # numbers encoded at a time, so that the temporaries stay in the cache


def varint(number: int) -> bytes:
    """Seven bits a byte, lowest first; a set top bit says that more follow. Negatives wrap at 64 bits."""
    number &= 0xFFFF_FFFF_FFFF_FFFF
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def varints(numbers: Array) -> tuple[bytes, Array]:
    """The varints of an int64 vector, end to end, and the size of each."""
    if len(numbers) > _CHUNK:
        chunks = [varints(numbers[first : first + _CHUNK]) for first in range(0, len(numbers), _CHUNK)]
        return b"".join([data for data, _ in chunks]), np.concatenate([sizes for _, sizes in chunks])
    unsigned: Array = numbers.view(np.uint64)
    width = len(varint(int(unsigned.max(initial=0))))
    if width <= 4:
        unsigned = unsigned.astype(np.uint32)
    digits = np.empty((len(numbers), width), np.uint8)
    used = np.ones(digits.shape, bool)
    sizes = np.ones(len(numbers), np.uint8)
    for place in range(width - 1):
        used[:, place + 1] = more = unsigned > 0x7F
        digits[:, place] = unsigned.astype(np.uint8) | more.view(np.uint8) * np.uint8(0x80)
        sizes += more
        unsigned = unsigned >> 7
    digits[:, -1] = unsigned
    return digits.reshape(-1).compress(used.reshape(-1)).tobytes(), sizes


@functools.lru_cache(1 << 12)
def field_head(number: int, size: int) -> bytes:
    """What precedes the `size` bytes of a length-delimited field."""
    return varint(number << 3 | 2) + varint(size)


def feature_head(kind: int, size: int) -> bytes:
    """What precedes the `size` bytes of a Feature's packed numbers, strings with heads, or ONE_STRING."""
    if kind == NO_KIND:
        return b""
    item = field_head(1, size) if kind == ONE_STRING or (size and kind != BYTES) else b""
    return field_head(BYTES if kind == ONE_STRING else kind, len(item) + size) + item


def entry_head(key: str, size: int) -> bytes:
    """What precedes the `size` bytes of a map's value."""
    name = key.encode()
    inner = field_head(1, len(name)) + name + field_head(2, size)
    return field_head(1, len(inner) + size) + inner


@functools.lru_cache(1 << 14)
def feature_entry_head(key: str, kind: int, size: int) -> bytes:
    """All that precedes a payload in a Features map. Records repeat few of these, hence the cache."""
    head = feature_head(kind, size)
    return entry_head(key, len(head) + size) + head
