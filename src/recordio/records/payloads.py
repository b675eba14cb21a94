"""Sequences of records that are still inside the buffers that they were read into.

A record is copied out only when it is asked for. Counting needs no copies, the columnar parser reads the
buffers directly, and a thread that reads ahead leaves the copying to the consumer.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

_SMALL_BUFFER = 64 << 10


class Spans(NamedTuple):
    """Record i is `data[starts[i]:stops[i]]`."""

    data: bytes
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    def cut(self) -> Iterator[list[bytes]]:
        """Yield the records a few at a time, so that their memory is reused while it is in the cache."""
        data, starts, stops = self.data, self.starts.tolist(), self.stops.tolist()
        for at in range(0, len(starts), 256):
            spans = zip(starts[at : at + 256], stops[at : at + 256], strict=True)
            yield [data[start:stop] for start, stop in spans]


class Payloads(Sequence[bytes]):
    """The records of several `Spans`, as one sequence. Slicing it copies no record."""

    def __init__(self, parts: list[Spans]) -> None:
        self._parts = parts
        self._count = sum([len(part.starts) for part in parts])

    @functools.cached_property
    def size(self) -> int:
        """The sum of the records' sizes."""
        if not self._parts:
            return 0
        starts, stops = _bounds(self._parts)
        return int(np.add.reduce(stops - starts))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(records for part in self._parts for records in part.cut())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # Pickle the records without the rest of their buffers.

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> Payloads: ...
    def __getitem__(self, index: int | slice) -> bytes | Payloads:
        rows = range(self._count)[index]
        if isinstance(rows, int):
            return next(iter(self[rows : rows + 1]))
        if len(rows) == self._count and rows.step == 1:
            return self
        if rows.step < 0:
            raise ValueError("payloads can only be sliced forwards")
        parts, first = [], 0
        for data, starts, stops in self._parts:
            start = rows.start - first if rows.start >= first else (rows.start - first) % rows.step
            own = slice(start, max(rows.stop - first, 0), rows.step)
            if start < min(len(starts), own.stop):
                parts.append(Spans(data, starts[own], stops[own]))
            first += len(starts)
        return Payloads(parts)


def concatenate(sequences: Iterable[Sequence[bytes]]) -> Sequence[bytes]:
    """Join sequences of records. If all are `Payloads`, no record is copied."""
    held = list(sequences)
    lazy = [records for records in held if isinstance(records, Payloads)]
    if len(lazy) < len(held):
        return list(chain.from_iterable(held))
    return Payloads([part for records in lazy for part in records._parts])


def flatten(records: Sequence[bytes], padding: bytes) -> Spans:
    """Return the records in order in one buffer that ends with `padding`. Other bytes may lie between."""
    if type(records) is not Payloads or not records or _is_sparse(records):
        records = list(records)
        bounds = np.fromiter(accumulate(map(len, records), initial=0), np.int64, len(records) + 1)
        return Spans(b"".join([*records, padding]), bounds[:-1], bounds[1:])
    parts = records._parts
    shifts = np.cumsum([0] + [len(part.data) for part in parts[:-1]]).repeat([len(p.starts) for p in parts])
    starts, stops = _bounds(parts)
    return Spans(b"".join([*(part.data for part in parts), padding]), starts + shifts, stops + shifts)


def _bounds(parts: list[Spans]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if len(parts) == 1:
        return parts[0].starts, parts[0].stops
    return np.concatenate([part.starts for part in parts]), np.concatenate([part.stops for part in parts])


def _is_sparse(records: Payloads) -> bool:
    """Return whether these records fill under half of their buffers, as after taking a small slice."""
    return 2 * records.size < sum(len(part.data) for part in records._parts)


def is_small(records: Sequence[bytes]) -> bool:
    """Return whether these records lie in buffers so small that the calls for each outweigh its bytes."""
    if not isinstance(records, Payloads):
        return False
    return sum([len(part.data) for part in records._parts]) < len(records._parts) * _SMALL_BUFFER


def buffers_of(records: Sequence[bytes]) -> list[Spans]:
    """Return the records in one or more buffers, for the compiled kernels. Large blocks are not copied."""
    if type(records) is not Payloads or not records or (len(records._parts) > 1 and is_small(records)):
        return [flatten(records, b"")]
    return [Spans(data, *map(np.ascontiguousarray, bounds)) for data, *bounds in records._parts]


def total_size(records: Sequence[bytes]) -> int:
    """Return the sum of the records' sizes, without copying any."""
    if type(records) is Payloads:  # `isinstance` is slow for a Sequence.
        return records.size
    return sum(map(len, records))
