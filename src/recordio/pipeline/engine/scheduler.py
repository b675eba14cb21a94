"""Handing chunks of records to workers, and collecting their values and errors in order.

The size of chunks follows the measured cost of the work. Nothing that is delivered depends on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext

from recordio.errors import RecordError
from recordio.parallel.shared_arrays import SHARE_FROM
from recordio.pipeline.chunks import PIECE, Chunk, rechunk
from recordio.pipeline.engine.workers import Workers
from recordio.pipeline.parts import Lap, Part, Parts, Processed, RecordTrail
from recordio.pipeline.stages.cache import Cache
from recordio.pipeline.stages.leg import SOURCE_TRANSFORM, Outcome, Task
from recordio.pipeline.stages.route import Route
from recordio.pipeline.stages.slots import Slot, Slots
from recordio.records.payloads import total_size

_Work = tuple[Chunk, Sequence[Slot]]
_Done = tuple[Chunk, Outcome, Chunk | None]  # The last is the part of the chunk that was given back.

# Long enough to hide the cost of dispatching a chunk, and short enough to balance the load and to stop
# promptly.
_CHUNK_SECONDS = 0.03
_CHUNK_BYTES = 4 << 20
_LEAST_SHARE = 1 / 16  # A block under this fraction of the usual size would parse slowly.
_LARGEST_BATCH_BYTES = 32 << 20  # A larger batch is parsed in several blocks, and joined.


class Scheduler:
    """Runs leg number `index` of a route. With `cache`, only on the records that the cache lacks."""

    def __init__(self, workers: Workers, index: int, batch_size: int | None, cache: Cache | None) -> None:
        route = workers.route
        self._workers, self._index, self._leg = workers, index, route.legs[index]
        self._batch_size, self._cache = batch_size, cache
        self._keeps_records = self._leg.passes_records or (
            route.may_reject_batches and route.whole is not None
        )
        self._fill = route.fill if self._leg is route.legs[-1] else None
        self._slots = Slots(batch_size, workers.budget) if self._fill == "slots" and batch_size else None
        options = SOURCE_TRANSFORM, *(stage.option for stage, _ in self._leg.steps)
        self._watches = {option: watch for option in options if (watch := workers.watch(option))}
        self._throttle = workers.throttle() if self._leg.form == "elements" else None
        self._planned = 0  # An estimate of how many values this epoch's chunks have given so far.
        # What recent chunks have shown:
        self._affordable = 1  # How many records the caller's functions handle in the target time.
        self._expansion = 0.0  # Values per record, or 0 before the first chunk.
        self._result_bytes = 0.0  # Bytes of values per record.
        self._last_size = 1

    def start_batches(self) -> None:
        """Note that the next value is the first of a batch."""
        self._planned = 0

    def parts(self, items: Iterable[Chunk | RecordError], lap: Lap) -> Parts:
        """Yield the values and each `RecordError` in order. Other errors are raised in their turn."""

        def work(item: _Work | RecordError) -> _Done | RecordError:
            if isinstance(item, RecordError):
                return item
            chunk, slots = item
            allowance, skips = self._allowance(chunk), self._workers.skips
            task = Task(chunk.inputs, chunk.origins, lap.key, allowance, slots, self._watches, skips)
            outcome = self._process(task) if self._cache is None else self._cache.process(task, self._process)
            rest = chunk[outcome.done :] if outcome.done < len(chunk) else None
            # Records that are freed now lend their memory to the next ones, while it is still in the cache.
            records = chunk.records if self._keeps_records else ()
            return Chunk(records, chunk.origins, chunk.marks), outcome, rest

        if self._leg.form == "raw":
            results = (work((item, ()) if isinstance(item, Chunk) else item) for item in items)
        else:
            results = self._workers.map(work, self._plan(items), self._depth, self._weigh, self._throttle)
        with closing(results):
            for result in results:
                if isinstance(result, RecordError):
                    yield result
                    continue
                chunk, outcome, rest = result
                self._measure(chunk, outcome)
                parts = _split_at_failures(self._processed(chunk, outcome, lap), _errors(chunk, outcome, lap))
                del result, chunk, outcome  # From here on, only the parts keep the values alive.
                yield from parts
                if rest is not None:
                    yield from self.parts([rest], lap)

    def _process(self, task: Task) -> Outcome:
        if self._leg.form == "raw":
            return Outcome(task.inputs, len(task.inputs))
        with nullcontext() if self._throttle is None else self._throttle.measured(len(task.inputs)):
            return self._workers.call(Route.process, self._index, task)

    def _plan(self, items: Iterable[Chunk | RecordError]) -> Iterator[_Work | RecordError]:
        for item in rechunk(items, self._chunk_size):
            if isinstance(item, RecordError):
                yield item
                continue
            is_large = self._result_bytes >= SHARE_FROM
            slots = self._slots.take(self._planned, len(item)) if self._slots is not None and is_large else ()
            self._planned += len(item)
            yield item, slots

    def _allowance(self, chunk: Chunk) -> float:
        """Return the bytes at which a worker gives the rest of a chunk back.

        A chunk's size rests on recent results. Those mislead after records that were filtered out or cached.
        """
        return max(self._workers.budget / (2 * self._workers.count + 2), 2 * len(chunk) * self._result_bytes)

    def _measure(self, chunk: Chunk, outcome: Outcome) -> None:
        count = outcome.done
        values = count if outcome.rows is None else len(outcome.rows)
        self._planned += values - len(chunk)
        if count < len(chunk):  # The latest records gave far more than was expected, so judge by those.
            count = max(min(count, values), 1)
        affordable = int(count * _CHUNK_SECONDS / (outcome.seconds + 1e-6))
        self._affordable = max(min(2 * self._affordable, affordable), 1)
        # The estimates rise at once and fall slowly, since an underestimate would use too much memory.
        self._expansion = max(values / count, self._expansion / 2, 1)
        self._result_bytes = max(outcome.size / count, self._result_bytes * 0.9)

    def _processed(self, chunk: Chunk, outcome: Outcome, lap: Lap) -> Processed:
        origins, marks = chunk.origins[: outcome.done], chunk.marks[: outcome.done]
        if outcome.rows is not None:
            origins, marks = origins.take(outcome.rows, axis=0), marks[outcome.rows]
        if outcome.pieces is not None:
            origins[:, PIECE] = outcome.pieces
        records = chunk.records
        if self._cache is not None and self._leg.passes_records:
            records = list(outcome.values)  # The chunk lacks those that were cached.
        value_bytes = (outcome.size + total_size(records)) / max(len(origins), 1)
        return Processed(outcome.values, RecordTrail(lap, origins, marks), value_bytes, records, outcome.rows)

    def _weigh(self, item: _Work | RecordError) -> float:
        """Estimate the bytes of a chunk and its values. Until measured, values count as large as records."""
        if isinstance(item, RecordError):
            return 0
        chunk = item[0]
        size = total_size(chunk.records) if chunk.elements is None else 0
        return size + (len(chunk) * self._result_bytes if self._expansion else size)

    def _chunk_size(self, sample: Chunk) -> int:
        """Return how many records like those in `sample` to hand to a worker at once."""
        workers, parser, batch_size = self._workers, self._leg.loader.parser, self._batch_size or 1
        scale = max(workers.share, _LEAST_SHARE)
        record_bytes = 1 if sample.elements else total_size(sample.records) // len(sample) + 1
        # The largest size at which the budget holds a chunk for each worker and one for the caller.
        fitting = int(
            workers.budget / (max(workers.count * workers.share, 1) + 1) / (record_bytes + self._result_bytes)
        )
        if parser is None or self._leg.form == "elements":
            size = min(self._affordable, int(_CHUNK_BYTES * scale) // record_bytes, fitting // 2)
        else:
            size = min(int(min(parser.block_records, parser.block_bytes // record_bytes) * scale), fitting)
        if parser is not None:  # Defaults can make the parsed arrays far larger than the records.
            size = min(size, parser.block_records)
        if self._leg.into == "slice" and batch_size * record_bytes <= _LARGEST_BATCH_BYTES:
            size = max(size - size % batch_size, batch_size)  # So that every batch is a slice of one block.
        elif self._fill == "segments" and self._expansion and batch_size <= fitting:
            size = max(size - size % batch_size, batch_size) - self._planned % batch_size
        self._last_size = max(size, 1)
        return self._last_size

    def _depth(self) -> int:
        """Return how many chunks to keep in progress."""
        count = self._workers.count
        # Parsed blocks are large, and more of them would only fall out of the CPU's cache.
        if self._leg.form != "elements" or not self._expansion:
            return count
        # Enough to prepare a whole batch while the caller trains on the previous one.
        return 2 * count + int((self._batch_size or 0) / (self._last_size * self._expansion + 1))


def _errors(chunk: Chunk, outcome: Outcome, lap: Lap) -> list[tuple[int, Exception]]:
    """Return each error, with its record named, and the number of values that come before it."""
    errors = []
    for row, after, error in outcome.failures:
        RecordTrail(lap, chunk.origins, chunk.marks).locate(error, row)
        errors.append((after + (row if outcome.rows is None else int(outcome.rows.searchsorted(row))), error))
    return errors


def _split_at_failures(
    processed: Processed, failures: Iterable[tuple[int, Exception]]
) -> Iterator[Part | RecordError]:
    start = 0
    for stop, error in (*failures, (len(processed.trail.origins), None)):
        if start < stop:
            yield Part(processed, start, stop)
        if isinstance(error, RecordError):
            yield error
        elif error is not None:
            raise error
        start = stop
