"""Cutting a stream of values into batches, and building them."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from recordio.errors import RecordError
from recordio.pipeline.engine.blame import salvage
from recordio.pipeline.engine.workers import Workers
from recordio.pipeline.parts import Part, singles
from recordio.pipeline.stages.memory import size_in_bytes
from recordio.pipeline.stages.owning import copied
from recordio.pipeline.stages.route import Range, Route

_MEASURE_EVERY = 16


class Batch(NamedTuple):
    """The batch made from `parts`, and the errors of the values left out. If all are, `value` is REJECTED."""

    parts: list[Part]
    value: Any
    errors: list[RecordError]


def batches(
    parts: Iterable[Part | RecordError], size: int, drop_remainder: bool, workers: Workers
) -> Generator[Batch | RecordError, None, None]:
    """Yield batches of `size` values. An error precedes the batch that its record would have been in."""
    cuts, builder = _cut(parts, size, drop_remainder), _Builder(workers)
    if workers.route.functions.get("batch_transform") is None:
        return (item if isinstance(item, RecordError) else builder.build(item) for item in cuts)
    result_bytes, built = 0, 0

    def build(item: list[Part] | RecordError) -> Batch | RecordError:
        nonlocal result_bytes, built
        if isinstance(item, RecordError):
            return item
        batch = builder.build(item)
        if built % _MEASURE_EVERY == 0:
            result_bytes = size_in_bytes(batch.value)
        built += 1
        return batch

    def weigh(item: list[Part] | RecordError) -> float:
        if isinstance(item, RecordError):
            return 0
        return result_bytes + sum((part.stop - part.start) * part.source.value_bytes for part in item)

    # Until one batch is built, nothing says how large the results are.
    return workers.map(build, cuts, lambda: workers.count if built else min(workers.count, 2), weigh)


def _cut(
    parts: Iterable[Part | RecordError], size: int, drop_remainder: bool
) -> Iterator[list[Part] | RecordError]:
    batch: list[Part] = []
    missing = size
    for part in parts:
        if isinstance(part, RecordError):
            yield part
            continue
        source, start, stop = part
        while start < stop:
            end = min(stop, start + missing)
            missing -= end - start
            # Only an error separated these parts, so they form one slice.
            if batch and batch[-1].source is source:
                start = batch.pop().start
            batch.append(Part(source, start, end))
            start = end
            if not missing:
                yield batch
                batch, missing = [], size
    if batch and not drop_remainder:
        yield batch


class _Builder:
    """Builds batches. After a `RecordError`, it tries again with values that no function has changed.

    Those are made from their records if the route allows. Otherwise they are copies, made beforehand.
    """

    def __init__(self, workers: Workers) -> None:
        self._workers, self._route = workers, workers.route
        self._watch = workers.watch("batch_transform")
        # Watching every batch would slow small ones, so watch a few in a row, now and then.
        self._is_due = itertools.cycle([True] * 16 + [False] * 112)
        self._remakes = self._route.may_reject_batches and self._route.whole is not None
        self._copies = self._route.may_reject_batches and self._route.whole is None and workers.skips

    def build(self, parts: list[Part]) -> Batch:
        spares = [copied(value) for part in parts for value in part.values()] if self._copies else []
        try:
            return Batch(parts, self._finish([(p.source.values, p.start, p.stop) for p in parts]), [])
        except Exception as error:
            failure = error
        values = singles(parts)

        def attempt(rows: list[int]) -> Any:
            if self._remakes:
                return self._finish(list(self._remake([values[row] for row in rows])))
            return self._finish([([copied(spares[row]) for row in rows], 0, len(rows))])

        retry = attempt if self._remakes or spares else None
        return Batch(parts, *salvage(parts, failure, retry, "batch", self._workers.skips))

    def _finish(self, ranges: list[Range]) -> Any:
        box = [self._route.gather(ranges)]
        if self._route.functions.get("batch_transform") is None:
            return box[0]
        if self._watch is None:
            return self._workers.call(Route.finish, box, None)
        is_watched = next(self._is_due) or self._watch.takes_turns
        batch = self._workers.call(Route.finish, box, self._watch if is_watched else None)
        self._watch.check()
        return batch

    def _remake(self, values: list[Part]) -> Iterator[Range]:
        for key, same_epoch in itertools.groupby(values, lambda value: value.source.trail.of.key):
            own = list(same_epoch)
            records = [record for value in own for record in value.records()]
            origins = np.stack([value.source.trail.origins[value.start] for value in own])
            yield self._workers.call(Route.remake, records, origins, key), 0, len(own)
