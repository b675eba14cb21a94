"""Records on their way through `dataset`, with where each came from and how to get back to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordio.errors import RecordError
from recordio.records.payloads import concatenate

# JSON-able: where to reopen an epoch's order at or before some record. None is the epoch's start.
Mark: TypeAlias = Any

FILE, NUMBER, OFFSET, POSITION = range(4)


@dataclass(slots=True)
class Chunk:
    """Consecutive records of a shard. A row of `origins` is a record's FILE, NUMBER, OFFSET and POSITION.

    The position counts records in the epoch's order, before it is dealt to shards by record.
    """

    records: Sequence[bytes]
    origins: NDArray[np.int64]
    marks: list[Mark]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: slice) -> Chunk:
        return Chunk(self.records[rows], self.origins[rows], self.marks[rows])

    @staticmethod
    def join(runs: Sequence[Chunk]) -> Chunk:
        if len(runs) == 1:
            return runs[0]
        return Chunk(
            concatenate(run.records for run in runs),
            np.concatenate([run.origins for run in runs]),
            list(chain.from_iterable(run.marks for run in runs)),
        )


def recut(
    items: Iterable[Chunk | RecordError], size: Callable[[Chunk], int]
) -> Iterator[Chunk | RecordError]:
    """The same records in runs of `size(the next few records)`. An error, or the end, cuts a run short.

    The size is asked again as records arrive, so that larger records than expected end a run sooner.
    """
    held: list[Chunk] = []
    count = 0
    for item in items:
        if not isinstance(item, Chunk):
            if held:
                yield Chunk.join(held)
            held, count = [], 0
            yield item
            continue
        at = 0
        while at < len(item):
            wanted = size(item[at : at + 16])
            held.append(item[at : at + wanted - count % wanted])
            at += len(held[-1])
            count += len(held[-1])
            if count % wanted == 0:
                yield Chunk.join(held)
                held, count = [], 0
    if held:
        yield Chunk.join(held)
