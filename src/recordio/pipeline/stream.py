"""One pass of a dataset: records go to workers in runs, and come back in order as elements or batches.

Every value is paired with the cursor that resumes just after it, so prefetching never enters a saved state.
"""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias, TypeVar

from recordio.errors import Handler, RecordError, RecordWarning
from recordio.parallel.ordered import prefetch_map
from recordio.parallel.threads import thread_pool
from recordio.pipeline.chunks import POSITION, Chunk, Mark, recut
from recordio.pipeline.options import Options
from recordio.pipeline.order.epoch_order import Order
from recordio.pipeline.stages import Outcome, Stages

T = TypeVar("T")
R = TypeVar("R")

# The epoch, the values delivered in it, and the mark and position from which `Order.read` goes on.
Cursor: TypeAlias = tuple[int, int, Mark, int]

_RUN_SECONDS = 0.01  # Long enough to hide a hand-over, short enough to share out and to stop promptly.
_RUN_BYTES = 4 << 20
# A shard that is dealt files anew may get only empty ones, but not this often in a row.
_UNLUCKY_EPOCHS = 100


class _Part(NamedTuple):
    """Rows `start` to `stop` of a run. Row i's value is number i + `shift` of `values`."""

    run: Chunk
    start: int
    stop: int
    values: Any
    shift: int


class Stream:
    def __init__(
        self, order: Order, recipe: Stages, options: Options, seed: int, handle: Handler, workers: int
    ) -> None:
        self._order = order
        self._recipe = recipe
        self._options = options
        self._seed = seed
        self._handle = handle
        self._workers = workers
        self._pool: Executor | None = None
        self._call: Callable[[Callable[[Stages], Any]], Any] = lambda method: method(recipe)
        self._pace = 1  # Records in a run of transforms; follows their measured cost.
        self._run_size = 1

    def values(
        self, start: Cursor, stop_epoch: int | None, *, processes: bool, spare: bool
    ) -> Generator[tuple[Any, Cursor], None, None]:
        """An endless stream with nothing to give is an error, unless it is `spare`: then it ends."""
        with contextlib.ExitStack() as stack:
            if self._workers:
                self._start_workers(stack, processes)
            epoch, steps, mark, position = start
            empty, most_empty = 0, _UNLUCKY_EPOCHS if self._order.redeals else 1
            while stop_epoch is None or epoch < stop_epoch:
                with contextlib.ExitStack() as inner:
                    values = self._epoch(inner, (epoch, steps, mark, position))
                    first = next(values, None)
                    empty = empty + 1 if first is None and not steps else 0
                    if empty >= most_empty and stop_epoch is None:
                        if spare:
                            return
                        raise ValueError(
                            f"epoch {epoch} of shard {self._options.shard} is empty, and epochs=None"
                        )
                    if first is not None:
                        yield first
                        del first
                        yield from values
                epoch, steps, mark, position = epoch + 1, 0, None, 0

    def _start_workers(self, stack: contextlib.ExitStack, processes: bool) -> None:
        if not processes:
            self._pool = stack.enter_context(thread_pool(self._workers))
            return
        from recordio.parallel.processes import ProcessPool

        pool = stack.enter_context(contextlib.closing(ProcessPool(self._recipe)))
        self._pool = stack.enter_context(thread_pool(self._workers))
        stack.callback(pool.stop)  # First, so that the threads that wait on the processes can be joined.
        self._call = pool.call

    def _map(
        self, fn: Callable[[T], R], items: Iterable[T], depth: Callable[[], int]
    ) -> Generator[R, None, None]:
        if self._pool is None:
            return (fn(item) for item in items)
        return prefetch_map(self._pool, fn, items, depth)

    def _epoch(self, stack: contextlib.ExitStack, start: Cursor) -> Iterator[tuple[Any, Cursor]]:
        epoch, steps, mark, position = start
        limit = self._order.steps(epoch)
        if limit == 0 and self._options.steps_per_epoch == "shortest":
            message = f'epoch {epoch} is empty: steps_per_epoch="shortest", and one shard has no full batch'
            warnings.warn(message, RecordWarning, stacklevel=1)
        parts = stack.enter_context(contextlib.closing(self._laps(epoch, mark, position, limit is not None)))
        if self._options.batch_size is None:
            values = _elements(parts, epoch, steps)
        else:
            values = self._batches(stack, parts, epoch, steps)
        return values if limit is None else itertools.islice(values, max(limit - steps, 0))

    def _laps(self, epoch: int, mark: Mark, position: int, wrap: bool) -> Generator[_Part, None, None]:
        """The shard's records; if `wrap`, again and again, for the caller to cut at a number of steps."""
        while True:
            empty = not position
            with contextlib.closing(self._order.read(epoch, mark, position)) as runs:
                for part in self._parts(runs, epoch):
                    empty = False
                    yield part
            if not wrap:
                return
            if empty:
                raise ValueError(f"shard {self._options.shard} has no records to fill steps_per_epoch with")
            mark, position = None, 0

    def _parts(self, runs: Iterator[Chunk | RecordError], epoch: int) -> Iterator[_Part]:
        key = (self._seed, epoch, self._order.stream)

        def work(item: Chunk | RecordError) -> tuple[Chunk, Outcome] | RecordError:
            if not isinstance(item, Chunk):
                return item
            return item, self._call(methodcaller("process", item.records, item.origins, key))

        if self._recipe.parser is None and not self._recipe.transforms:
            results = ((r, Outcome(r.records, [], 0)) if isinstance(r, Chunk) else r for r in runs)
        else:
            results = self._map(work, recut(runs, self._size), self._depth)
        with contextlib.closing(results):
            for result in results:
                if isinstance(result, RecordError):
                    self._handle(result)
                    continue
                run, (values, failures, seconds) = result
                self._pace = max(min(2 * self._pace, int(len(run) * _RUN_SECONDS / (seconds + 1e-6))), 1)
                start = 0
                for dropped, (stop, error) in enumerate([*failures, (len(run), None)]):
                    if start < stop:
                        yield _Part(run, start, stop, values, -dropped)
                    if isinstance(error, RecordError):
                        self._handle(error)
                    elif error is not None:
                        raise error
                    start = stop + 1

    def _size(self, sample: Chunk) -> int:
        """How many records like these to hand to a worker at once. Order never depends on it."""
        recipe, parser = self._recipe, self._recipe.parser
        record_bytes = sum(map(len, sample.records)) // len(sample) + 1
        if parser is None or recipe.transforms:
            size = min(self._pace, _RUN_BYTES // record_bytes)
        else:
            size = min(parser.block_records, parser.block_bytes // record_bytes)
        unit = (self._options.batch_size or 1) if recipe.columnar else 1
        self._run_size = max(size - size % unit, unit)
        return self._run_size

    def _depth(self) -> int:
        if (
            not self._recipe.transforms
        ):  # Parsed blocks are large, and more of them would only leave the cache.
            return self._workers
        # Enough for a whole batch to be made while the caller trains on the last.
        return 2 * self._workers + (self._options.batch_size or 0) // (self._run_size + 1)

    def _batches(
        self, stack: contextlib.ExitStack, parts: Iterator[_Part], epoch: int, steps: int
    ) -> Iterator[tuple[Any, Cursor]]:
        assert self._options.batch_size is not None
        groups = _groups(parts, self._options.batch_size, self._options.drop_remainder)
        if self._recipe.batch_transform is None:
            finished = (self._finish(group) for group in groups)
        else:
            finished = self._map(self._finish, groups, lambda: self._workers)
        batches = self._report(stack.enter_context(contextlib.closing(finished)))
        for step, (group, batch) in enumerate(batches, steps + 1):
            run, row = group[-1].run, group[-1].stop - 1
            yield batch, (epoch, step, run.marks[row], int(run.origins[row, POSITION]) + 1)

    def _gather(self, group: list[_Part]) -> Any:
        if not self._recipe.columnar:
            elements = [value for p in group for value in p.values[p.start + p.shift : p.stop + p.shift]]
        elif len(group) > 1:  # Only after a dropped record does a batch span blocks. It is parsed again.
            elements = [record for part in group for record in part.run.records[part.start : part.stop]]
        else:
            return group[0].values.batch(group[0].start + group[0].shift, group[0].stop + group[0].shift)
        return self._recipe.gather(elements)

    def _batch(self, group: list[_Part]) -> Any:
        try:
            batch = self._gather(group)
            return (
                batch if self._recipe.batch_transform is None else self._call(methodcaller("finish", batch))
            )
        except Exception as error:
            self._recipe.locate(error, group[0].run.origins[group[0].start])
            if len(group) > 1 or group[0].stop - group[0].start > 1:
                error.add_note("That is the first record of the batch that failed.")
            raise

    def _finish(self, group: list[_Part]) -> tuple[list[_Part], list[Any], list[RecordError]]:
        """A group, its batch unless `collate` or `batch_transform` refuses every record, and their errors."""
        try:
            return group, [self._batch(group)], []
        except RecordError as error:
            failure = error
        sound, errors = [], []
        for row in (
            part._replace(start=i, stop=i + 1) for part in group for i in range(part.start, part.stop)
        ):
            try:
                self._batch([row])
                sound.append(row)
            except RecordError as error:
                errors.append(error)
        if not errors:
            raise failure
        return group, [self._batch(sound)] if sound else [], errors

    def _report(
        self, finished: Iterable[tuple[list[_Part], list[Any], list[RecordError]]]
    ) -> Iterator[tuple[list[_Part], Any]]:
        for group, batches, errors in finished:
            for error in errors:
                self._handle(error)
            for batch in batches:
                yield group, batch


def _elements(parts: Iterable[_Part], epoch: int, steps: int) -> Iterator[tuple[Any, Cursor]]:
    for run, start, stop, values, shift in parts:
        positions = (run.origins[start:stop, POSITION] + 1).tolist()
        cursors = zip(itertools.repeat(epoch), itertools.count(steps + 1), run.marks[start:stop], positions)
        yield from zip(values[start + shift : stop + shift], cursors, strict=True)
        steps += stop - start


def _groups(parts: Iterable[_Part], size: int, drop_remainder: bool) -> Iterator[list[_Part]]:
    group: list[_Part] = []
    missing = size
    for run, start, stop, values, shift in parts:
        while start < stop:
            end = min(stop, start + missing)
            group.append(_Part(run, start, end, values, shift))
            missing -= end - start
            start = end
            if not missing:
                yield group
                group, missing = [], size
    if group and not drop_remainder:
        yield group
