"""Handing chunks of records to workers, and collecting their values and errors in order.

The size of chunks follows the measured cost of the work. Nothing that is delivered depends on it.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import TypeAlias

from recordio.errors import RecordError
from recordio.pipeline.chunks import PIECE, Chunk, Part, Processed, rechunk
from recordio.pipeline.order.epoch_order import RngKey
from recordio.pipeline.stages import Outcome, Phase
from recordio.pipeline.workers import Workers

Parts: TypeAlias = Generator[Part | RecordError, None, None]

_CHUNK_SECONDS = 0.01  # Long enough to hide the hand-over, short enough to balance and to stop promptly.
_CHUNK_BYTES = 4 << 20
_LEAST_SHARE = 1 / 16  # Smaller blocks than this fraction of the usual would parse slowly.


class Scheduler:
    """Runs one phase of a dataset's stages."""

    def __init__(self, workers: Workers, phase: Phase, batch_size: int | None) -> None:
        self._workers = workers
        self._phase = phase
        self._stages = workers.stages.phase(phase)
        self._batch_size = batch_size
        self._affordable = 1  # How many records the caller's functions handle in `_CHUNK_SECONDS`.
        self._last_size = 1
        self._expansion = 0.0  # Values per record of `flat_map` in the last chunk, or 0 before the first.

    def parts(self, items: Iterable[Chunk | RecordError], key: RngKey, repetition: int) -> Parts:
        """Yield the values and each `RecordError` in order. Other errors are raised in their turn."""

        def work(item: Chunk | RecordError) -> tuple[Chunk, Outcome] | RecordError:
            if not isinstance(item, Chunk):
                return item
            return item, self._workers.call("process", item.inputs, item.origins, key, self._phase)

        if self._stages.loader.parser is None and not self._stages.per_element:
            results = ((item, Outcome(item.inputs)) if isinstance(item, Chunk) else item for item in items)
        else:
            results = self._workers.map(work, rechunk(items, self._chunk_size), self._depth)
        with closing(results):
            for result in results:
                if isinstance(result, RecordError):
                    yield result
                else:
                    self._measure(*result)
                    yield from _split_at_failures(*result, repetition)

    def _measure(self, chunk: Chunk, outcome: Outcome) -> None:
        affordable = int(len(chunk) * _CHUNK_SECONDS / (outcome.seconds + 1e-6))
        self._affordable = max(min(2 * self._affordable, affordable), 1)
        if outcome.pieces is not None:
            self._expansion = max(len(outcome.pieces) / len(chunk), self._expansion / 2, 1)

    def _chunk_size(self, sample: Chunk) -> int:
        """Return how many records like those in `sample` to hand to a worker at once."""
        parser, scale = self._stages.loader.parser, max(self._workers.share, _LEAST_SHARE)
        record_bytes = 1 if sample.elements else sum(map(len, sample.records)) // len(sample) + 1
        if parser is None or self._stages.per_element:
            size = min(self._affordable, int(_CHUNK_BYTES * scale) // record_bytes)
        else:
            size = int(min(parser.block_records, parser.block_bytes // record_bytes) * scale)
        if parser is not None:  # Defaults can make the parsed arrays far larger than the records.
            size = min(size, parser.block_records)
        # With whole batches in each block, every batch is a slice and none is copied.
        unit = (self._batch_size or 1) if self._stages.columnar else 1
        self._last_size = max(size - size % unit, unit)
        return self._last_size

    def _depth(self) -> int:
        """Return how many chunks to keep in progress."""
        count = self._workers.count
        if not self._stages.per_element:
            return count  # Parsed blocks are large, and more of them would only fall out of the CPU's cache.
        expansion = 1 if self._stages.flat_map is None else self._expansion
        if not expansion:
            return count
        # Enough to prepare a whole batch while the caller trains on the previous one.
        return 2 * count + int((self._batch_size or 0) / (self._last_size * expansion + 1))


def _split_at_failures(chunk: Chunk, outcome: Outcome, repetition: int) -> Iterator[Part | RecordError]:
    origins, marks = chunk.origins, chunk.marks
    if outcome.rows is not None:
        origins, marks = origins.take(outcome.rows, axis=0), marks[outcome.rows]
    if outcome.pieces is not None:
        origins[:, PIECE] = outcome.pieces
    processed = Processed(outcome.values, origins, marks, chunk.records, outcome.rows)
    start = 0
    for stop, error in (*outcome.failures, (len(origins), None)):
        if start < stop:
            yield Part(processed, start, stop, repetition)
        if isinstance(error, RecordError):
            yield error
        elif error is not None:
            raise error
        start = stop
