"""The TFRecord frame, with no I/O.

    length (u64) | masked CRC-32C of length (u32) | payload | masked CRC-32C of payload (u32)

All are little-endian, and a file is frames end to end.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

HEADER = 12
FOOTER = 4
OVERHEAD = HEADER + FOOTER

_HEADER = struct.Struct("<QI")
_U32 = struct.Struct("<I")


def _mask(crc: Any) -> Any:
    """Of an int, or of an array of uint32."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def header(length: int) -> bytes:
    return _HEADER.pack(length, _mask(crc32c(length.to_bytes(8, "little"))))


def footer(payload: bytes) -> bytes:
    return _U32.pack(_mask(crc32c(payload)))


def declared_length(head: bytes) -> int | None:
    """The length in a header, or None if `head` is not a whole header with a matching CRC."""
    if len(head) != HEADER:
        return None
    length: int = _HEADER.unpack(head)[0]
    return length if header(length) == head else None


class _Lengths(dict[bytes, int]):
    """Headers already checked. Lengths repeat, so most headers cost one lookup instead of a CRC."""

    def __missing__(self, head: bytes) -> int:
        length = declared_length(head)
        if length is None:
            raise KeyError(head)
        if len(self) >= 1 << 14:
            self.clear()
        self[head] = length
        return length


_lengths = _Lengths()
_cached_header = functools.lru_cache(1 << 14)(header)


def is_sound(frame: bytes, payload: bytes) -> bool:
    """Whether `frame` starts and ends as the frame of `payload` does."""
    return frame.startswith(_cached_header(len(payload))) and frame.endswith(footer(payload))


def _checksums(payloads: Sequence[bytes]) -> NDArray[np.uint32]:
    masked: NDArray[np.uint32] = _mask(np.fromiter(map(crc32c, payloads), np.uint32, len(payloads)))
    return masked


def _words(data: bytes) -> NDArray[Any]:
    """The u32 that starts at each byte of `data`."""
    return np.ndarray((max(len(data) - 3, 0),), "<u4", data, strides=(1,))


def join(payloads: Sequence[bytes]) -> bytes:
    """The frames of these payloads."""
    headers = map(_cached_header, map(len, payloads))
    footers = _checksums(payloads).astype("<u4", copy=False).view("V4").tolist()
    return b"".join(chain.from_iterable(zip(headers, payloads, footers, strict=True)))


def split(data: bytes, start: int, stop: int) -> tuple[list[bytes], NDArray[np.int64]]:
    """The payloads of the sound frames in `data[start:stop]`, up to the first that is not whole and sound.

    Also gives their bounds in `data`, one more than there are payloads.
    """
    payloads: list[bytes] = []
    append, lengths = payloads.append, _lengths
    at, last = start, min(stop, len(data)) - FOOTER
    try:
        while True:  # The hot loop: sizes are literals, since a global costs a lookup.
            body = at + 12
            end = body + lengths[data[at:body]]
            if end > last:
                break
            append(data[body:end])
            at = end + 4
    except KeyError:
        pass
    bounds = np.fromiter(chain((start - OVERHEAD,), map(len, payloads)), np.int64, len(payloads) + 1)
    bounds += OVERHEAD
    bounds.cumsum(out=bounds)
    bad = np.flatnonzero(_checksums(payloads) != _words(data)[bounds[1:] - FOOTER])
    if len(bad):
        return payloads[: bad[0]], bounds[: bad[0] + 1]
    return payloads, bounds


def hop(data: bytes) -> list[int]:
    """Where each frame with a sound header in `data` ends, from the first on. The last may lie beyond."""
    ends, at = [], 0
    try:
        while True:
            at += _lengths[data[at : at + HEADER]] + OVERHEAD
            ends.append(at)
    except KeyError:
        return ends


def find_header(data: bytes) -> int | None:
    """The offset of the first sound header anywhere in `data`, among those that declare under 4 GiB."""
    words = _words(data)
    count = max(len(data) - HEADER + 1, 0)
    starts = np.flatnonzero((words[4 : 4 + count] == 0) & (words[8 : 8 + count] != 0))
    lengths = words[starts]
    crcs = np.full(len(starts), crc32c(bytes(8)), np.uint32)
    for byte, table in enumerate(_length_tables()):
        crcs ^= table[lengths >> 8 * byte & 0xFF]
    found = starts[_mask(crcs) == words[starts + 8]]
    return int(found[0]) if len(found) else None


@functools.cache
def _length_tables() -> NDArray[np.uint32]:
    """What each of a length's low four bytes adds to its CRC. A CRC is linear, so they combine by XOR."""
    crcs = [[crc32c((value << 8 * byte).to_bytes(8, "little")) for value in range(256)] for byte in range(4)]
    return np.array(crcs, np.uint32) ^ np.uint32(crc32c(bytes(8)))
