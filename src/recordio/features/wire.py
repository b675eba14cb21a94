"""The protobuf wire format: tags, varints and length prefixes.

Writing these directly is several times faster than building messages. A head is the bytes that precede a
value: its tags and lengths, and for a map entry its key.
"""

from __future__ import annotations

import functools

import numpy as np

from recordio.features.messages import BYTES, NO_KIND
from recordio.features.ragged import Array
from recordio.kernels.loader import load
from recordio.records.varint import varint

FIELD_1, FIELD_2 = 0x0A, 0x12  # The tags of length-delimited fields 1 and 2.
# An extra kind: BYTES with one string, without its tag and length. Adding those would copy a large string.
ONE_STRING = 4
_CHUNK = 1 << 15  # Numbers to encode at a time, so that the temporary arrays stay in the CPU cache.


def varints(numbers: Array) -> tuple[bytes, Array]:
    """Encode an int64 vector. Return the concatenated varints, and the size of each."""
    if len(numbers) > _CHUNK:
        chunks = [varints(numbers[first : first + _CHUNK]) for first in range(0, len(numbers), _CHUNK)]
        return b"".join([data for data, _ in chunks]), np.concatenate([sizes for _, sizes in chunks])
    if kernels := load("serializing", len(numbers) * 2e-8):
        encoded, lengths = np.empty(10 * len(numbers), np.uint8), np.empty(len(numbers), np.uint8)
        return encoded[: kernels.encode_varints(numbers, encoded, lengths)].tobytes(), lengths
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
    """Return the tag and length of a length-delimited field whose content is `size` bytes."""
    return varint(number << 3 | 2) + varint(size)


def feature_head(kind: int, size: int) -> bytes:
    """Return the head of a Feature whose encoded values take `size` bytes."""
    if kind == NO_KIND:
        return b""
    item = field_head(1, size) if kind == ONE_STRING or (size and kind != BYTES) else b""
    return field_head(BYTES if kind == ONE_STRING else kind, len(item) + size) + item


def entry_head(key: str, size: int) -> bytes:
    """Return the head of a map entry whose value takes `size` bytes."""
    name = key.encode()
    inner = field_head(1, len(name)) + name + field_head(2, size)
    return field_head(1, len(inner) + size) + inner


@functools.lru_cache(1 << 14)
def feature_entry_head(key: str, kind: int, size: int) -> bytes:
    """Return the head of a map entry and of its Feature. It is cached, since records repeat few heads."""
    head = feature_head(kind, size)
    return entry_head(key, len(head) + size) + head
