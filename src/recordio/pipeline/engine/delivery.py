"""The end of every stream, a dataset's or a mixture's: grouping, batching, steps and errors."""

from __future__ import annotations

import itertools
from collections.abc import Generator
from contextlib import closing
from typing import Any, TypeAlias

from recordio.errors import (
    FileChangedError,
    OnCorrupt,
    RecordCountError,
    RecordError,
    SplitError,
    error_handler,
)
from recordio.pipeline.declarations.options import Options
from recordio.pipeline.engine.batching import batches
from recordio.pipeline.engine.blame import REJECTED
from recordio.pipeline.engine.drought import Drought
from recordio.pipeline.engine.grouping import grouped
from recordio.pipeline.engine.workers import Workers
from recordio.pipeline.parts import Part, Parts, Run

Steps: TypeAlias = Generator[Run, None, int]  # Returns how many steps there have been.


class Delivery:
    """Turns a stream of elements into the values that the caller gets."""

    def __init__(self, options: Options, workers: Workers, on_corrupt: OnCorrupt) -> None:
        self._options, self._workers, self._handle = options, workers, error_handler(on_corrupt)

    def steps(self, parts: Parts, start: Any, limit: int | None, *, is_unbounded: bool = False) -> Steps:
        """Yield the values that `parts` make, counting from `start.steps` up to `limit`. Close `parts`.

        This ends even if `parts` does not and every value is dropped. See `Drought` for `is_unbounded`.
        """
        options, group = self._options, self._workers.route.functions.get("group")
        endless = limit is not None or options.epochs is None, is_unbounded
        with closing(parts):
            if group is not None:
                size, skips = options.run_size(group), self._workers.skips
                parts = grouped(parts, start, group, size, skips=skips, drought=Drought(*endless))
            if options.batch_size is None:
                return (yield from self._elements(parts, start.steps, limit))
            return (
                yield from self._batches(parts, start.steps, limit, options.batch_size, Drought(*endless))
            )

    def _elements(self, parts: Parts, steps: int, limit: int | None) -> Steps:
        for part in parts:
            if not isinstance(part, Part):
                self._report(part)
                continue
            source, start, stop = part
            if limit is not None:
                stop = min(stop, start + limit - steps)
            progress = zip(itertools.repeat(source.trail), range(start, stop), itertools.count(steps + 1))
            yield zip(source.values[start:stop], progress, strict=True)
            steps += stop - start
            if steps == limit:
                break
        return steps

    def _batches(self, parts: Parts, steps: int, limit: int | None, size: int, drought: Drought) -> Steps:
        drop_remainder = self._options.drop_remainder or limit is not None
        with closing(batches(parts, size, drop_remainder, self._workers)) as items:
            for item in items:
                if isinstance(item, RecordError):
                    self._report(item)
                    continue
                for error in item.errors:
                    self._report(error)
                source, _, stop = item.parts[-1]
                if item.value is REJECTED:
                    if drought.is_final(size, source.trail.lap):
                        break
                    continue
                steps += 1
                drought.end()
                yield ((item.value, (source.trail, stop - 1, steps)),)
                if steps == limit:
                    break
        return steps

    def _report(self, error: RecordError) -> None:
        if isinstance(error, FileChangedError | RecordCountError | SplitError):
            raise error
        self._handle(error)
