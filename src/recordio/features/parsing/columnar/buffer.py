"""Many records in one buffer, and reading their length-delimited fields with one cursor for each.

Every method takes vectors of byte positions, and does the same thing at all of them at once. Whatever is not
in the form that ordinary writers produce raises `NeedsFallback`, so later steps see only checked positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from recordio.features.ragged import Array, splits_of
from recordio.records.payloads import flatten

FIELD_1, FIELD_2 = 0x0A, 0x12  # the tags of length-delimited fields
MAX_WINDOW = 1024  # a window of this many bytes may start anywhere in the records

_PADDING = bytes(MAX_WINDOW + 8)
_FEW_CURSORS = 32  # with no more than this, a step in Python costs less than NumPy's calls


class NeedsFallback(Exception):
    """Some record is damaged, or in a form that only the protobuf library reads."""


def expect(sound: Array) -> None:
    if np.count_nonzero(sound) < sound.size:  # a quicker call than all()
        raise NeedsFallback


class Buffer:
    """Record `i` is `data[starts[i]:stops[i]]`."""

    def __init__(self, records: Sequence[bytes]) -> None:
        self.data, self.starts, self.stops = flatten(records, _PADDING)
        self.bytes = np.frombuffer(self.data, np.uint8)
        self._lengths = self.bytes[1:]  # the first byte of the length of a field at each position

    def peek(self, at: Array, ahead: int = 0) -> Array:
        # Clipping skips the bounds check, and lets a damaged length point anywhere until it is refused.
        return self.bytes[ahead:].take(at, mode="clip")

    def span(self, at: Array) -> tuple[Array, Array]:
        """Where the content of the field at each position starts and ends. The caller checks that it fits."""
        digit = self.peek(at, 1)
        start = at + 2
        end = start + digit
        for place in range(1, 6):
            more = digit > 0x7F
            if not np.count_nonzero(more):
                return start, end
            digit = self.peek(at, 1 + place) * more
            start += more
            # One more byte of length, and its digit in place of the bit that announced it.
            end += ((digit - more.astype(np.int64)) << 7 * place) + more
        return start, np.where(more, 1 << 40, end)  # no length has more than five bytes: let it overrun

    def last_field(self, at: Array, stop: Array) -> tuple[Array, Array]:
        """The tag and the content's start of a field that must fill `at:stop`. No bytes give 0 and `stop`."""
        tag = self.peek(at)
        start, end = self.span(at)
        sound = end == stop
        if not sound.all():
            expect(sound | (at == stop))
            tag *= sound
            np.minimum(start, stop, out=start)
        return tag, start

    def repeated(self, at: Array, stop: Array) -> tuple[Array, Array, Array]:
        """The repeats of field 1 that fill each `at:stop`: their contents' starts and ends, and splits."""
        heads, splits = self.walk(at, stop)
        expect(self.peek(heads) == FIELD_1)
        return *self.span(heads), splits

    def walk(self, at: Array, stop: Array) -> tuple[Array, Array]:
        """Where the fields that fill each `at:stop` are, and row splits. The caller checks their tags."""
        rows = len(at)
        owner = np.flatnonzero(at < stop)
        if len(owner) < rows:
            at, stop = at[owner], stop[owner]
        counts = np.zeros(rows, np.int64)
        if even := self._evenly_spaced(at, stop):
            heads, counts[owner] = even
            return heads, splits_of(counts)
        steps = []
        while len(at) > _FEW_CURSORS:
            steps.append((owner, at))
            # The usual case of `span`, in half its calls: this loop runs once for each key of a record.
            size = self._lengths.take(at, mode="clip")
            after = self.span(at)[1] if np.count_nonzero(size > 0x7F) else at + (size + np.uint8(2))
            going = after < stop
            if np.count_nonzero(going) < len(going):
                expect(after <= stop)
                counts[owner] = len(steps)
                kept = np.flatnonzero(going)
                owner, after, stop = owner.take(kept), after.take(kept), stop.take(kept)
            at = after
        tails = [self._walk_one(*span) for span in zip(at.tolist(), stop.tolist(), strict=True)]
        counts[owner] = [len(steps) + len(tail) for tail in tails]
        # Into the order of the bytes: that groups them by row, and makes every later pass sequential.
        splits = splits_of(counts)
        if splits[-1] == rows * len(steps) and not tails:
            return np.array([found for _, found in steps], np.int64).T.reshape(-1), splits
        heads = np.empty(splits[-1], np.int64)
        for step, (owners, found) in enumerate(steps):
            heads[step:][splits.take(owners)] = found
        for end, tail in zip(splits[owner + 1].tolist(), tails, strict=True):
            heads[end - len(tail) : end] = tail
        return heads, splits

    def _evenly_spaced(self, at: Array, stop: Array) -> tuple[Array, Array] | None:
        """No walk is needed if each row's fields are as long as its first, as steps of floats are."""
        stride = self.span(at)[1] - at
        if np.array_equal(at + stride, stop):
            return at, np.ones(len(at), np.int64)
        counts, spare = np.divmod(stop - at, stride)
        if spare.any():
            return None
        strides = np.repeat(stride, counts)
        heads = np.repeat(at - splits_of(counts)[:-1] * stride, counts) + np.arange(len(strides)) * strides
        return (heads, counts) if np.array_equal(self.span(heads)[1], heads + strides) else None

    def _walk_one(self, at: int, stop: int) -> list[int]:
        data, heads = self.data, []
        while at < stop and data[at] == FIELD_1:
            heads.append(at)
            size = data[at + 1]
            at += 2
            if size > 0x7F:
                size, at = read_length(data, at - 1)
            at += size
        if at != stop:
            raise NeedsFallback
        return heads


def read_length(data: bytes, at: int) -> tuple[int, int]:
    """The varint at `at`, and where it ends. One of over five bytes gives more than any record holds."""
    size = 0
    for place, byte in enumerate(data[at : at + 5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return size, at + place + 1
    return 1 << 40, at


def unaligned(data: Any, dtype: Any) -> Array:
    """A view of `data` whose item `i` starts at byte `i`. Index it: `take` would first copy it all."""
    dtype = np.dtype(dtype)
    return np.ndarray((len(data) - dtype.itemsize + 1,), dtype, data, 0, (1,))
