"""Running a job's units on an executor."""

from __future__ import annotations

import contextlib
import functools
import queue
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from recordio.errors import (
    FileChangedError,
    Handler,
    RecordCountError,
    RecordError,
    SplitError,
    locate,
    printable,
    release_frames,
)
from recordio.jobs.split import Unit, rescan, unit_records
from recordio.parallel.ordered import usable_cores
from recordio.parallel.relay import Caught, Collector, current_filters, reissue
from recordio.parallel.signals import run_whole
from recordio.parallel.threads import thread_pool
from recordio.records.formats import Codec
from recordio.records.writer import Record, RecordWriter, to_payload
from recordio.storage.files import File
from recordio.storage.stores import StorageOptions

_NEVER_SKIPPED = (FileChangedError, RecordCountError, SplitError)
_LOCATED = "_recordio_located"  # Set on an error that already names its file and record.
_WARNINGS = "_recordio_warnings"  # Set on an error from an executor's process: what was warned before it.

RecordFunction = Callable[[bytes], Record | Iterable[Record] | None]


class Job(NamedTuple):
    """What every unit's worker needs. With `recover`, bad records are reported instead of raised."""

    fn: RecordFunction
    codec: Codec | None
    recover: bool
    storage_options: StorageOptions


class UnitResult(NamedTuple):
    """A unit's counts, the errors that it skipped, and its warnings if an executor's process ran it."""

    read: int
    written: int
    errors: list[RecordError]
    warnings: Sequence[Caught] = ()


@contextlib.contextmanager
def submitter(job: Job, executor: Any) -> Iterator[Callable[[Unit, str], Future[UnitResult]]]:
    """Yield a function that starts writing a unit's shard to a path, on `executor` or on new processes."""
    from recordio.parallel.processes import ProcessPool

    if executor is None:
        with contextlib.closing(ProcessPool(job)) as pool, thread_pool(usable_cores()) as threads:

            def submit(unit: Unit, path: str) -> Future[UnitResult]:
                future: Future[UnitResult] = Future()
                threads.submit(_settle, future, lambda: pool.call(functools.partial(_run, unit, path)))
                return future

            try:
                yield submit
            finally:
                pool.stop()
        return
    if hasattr(executor, "get_executor"):  # A Dask client.
        executor = executor.get_executor()
    # The paths differ from run to run, so Dask never answers a call from its cache.
    pickled = _PickledJob(job)
    yield lambda unit, path: executor.submit(_run_pickled, unit, path, pickled)


def _settle(future: Future[UnitResult], call: Callable[[], UnitResult]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)


def run_units(
    submit: Callable[[int], Future[UnitResult]], units: list[Unit], missing: list[int], handle: Handler
) -> Generator[tuple[int, dict[str, int]], None, None]:
    """Run the units numbered in `missing`, and yield each one's number and counts as it finishes.

    After a failure, units that have started are allowed to finish, so that a rerun need not redo them. Then
    the failure of the earliest unit is raised, unless it is a wrong cut, which `rescan` corrects.
    """
    waiting = set(missing)
    while waiting:
        failures: dict[int, Exception] = {}
        with contextlib.closing(_completed(submit, units, waiting, failures)) as completed:
            for shard, future in completed:
                try:
                    counts = _receive(future, handle)
                except Exception as failure:
                    failures[shard] = failure
                else:
                    waiting.remove(shard)
                    yield shard, counts
        for shard, cause in sorted(failures.items()):
            if not (isinstance(cause, SplitError) and units[shard].tentative):
                # An error that no record caused, such as a worker's death, does not name its file yet.
                if not isinstance(cause, RecordError) and not getattr(cause, _LOCATED, False):
                    cause.add_note(f"The job failed while working on {printable(units[shard].file.name)}.")
                raise cause
            rescan(units, shard)


def _receive(future: Future[UnitResult], handle: Handler) -> dict[str, int]:
    """Pass on a unit's warnings and skipped errors, and return its counts."""
    try:
        result = future.result()
    except Exception as failure:
        reissue(vars(failure).pop(_WARNINGS, ()))
        raise
    reissue(result.warnings)
    for error in result.errors:
        handle(error)
    return {"read": result.read, "written": result.written, "errors": len(result.errors)}


def _completed(
    submit: Callable[[int], Future[UnitResult]],
    units: list[Unit],
    waiting: set[int],
    failures: dict[int, Exception],
) -> Generator[tuple[int, Future[UnitResult]], None, None]:
    """Submit the `waiting` units, and yield them as they complete. No more start once there are `failures`.

    A unit that needs the previous one is held back until the caller has taken that one out of `waiting`.

    Ctrl-C could leave a future's lock held, and its thread waiting for ever. So unfinished futures are
    touched only through `run_whole`.
    """
    futures: dict[Future[UnitResult], int] = {}
    held: dict[int, Future[UnitResult]] = {}
    done: queue.SimpleQueue[Future[UnitResult]] = queue.SimpleQueue()

    def watch() -> None:
        for future in list(futures):
            future.add_done_callback(done.put)

    def cancel() -> None:
        for future in list(futures):
            if future.cancel():
                futures.pop(future, None)

    def release(future: Future[UnitResult]) -> Iterator[tuple[int, Future[UnitResult]]]:
        held[shard := futures.pop(future)] = future
        while shard in held and not (units[shard].needs_previous and shard - 1 in waiting):
            yield shard, held.pop(shard)
            shard += 1

    try:
        for shard in sorted(waiting):
            futures[submit(shard)] = shard
        run_whole(watch)
        while futures and not failures:
            yield from release(_next(done))
        run_whole(cancel)
        while futures:
            if (future := _next(done)) in futures:
                yield from release(future)
    finally:
        run_whole(cancel)


def _next(done: queue.SimpleQueue[Future[UnitResult]]) -> Future[UnitResult]:
    while True:
        with contextlib.suppress(queue.Empty):
            return done.get(timeout=0.2)  # On Windows, Ctrl-C takes effect only between waits.


class _PickledJob:
    """A job that any executor can send. Threads get the job itself, and other processes get its bytes."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        from recordio.parallel.processes import pack

        self._packed = self._packed or pack((self.job, current_filters()))
        return bytes, (self._packed,)


def _run_pickled(unit: Unit, path: str, pickled: _PickledJob | bytes) -> UnitResult:
    from recordio.parallel.processes import portable, unpack

    if isinstance(pickled, _PickledJob):
        return _run(unit, path, pickled.job)
    collector = None
    try:
        job, filters = unpack(pickled)
        with contextlib.closing(Collector(filters)) as collector, collector.collect(all_threads=False):
            return _run(unit, path, job)._replace(warnings=collector.caught)
    except Exception as error:  # An error that cannot be unpickled would break the caller's pool.
        failure = portable(error)
        vars(failure)[_WARNINGS] = collector.caught if collector else ()
        raise failure from error.__cause__


def _run(unit: Unit, path: str, job: Job) -> UnitResult:
    """Write the shard of one unit."""
    read = written = 0
    errors: list[RecordError] = []
    with RecordWriter(path, compression=job.codec, storage_options=job.storage_options) as writer:
        for item in unit_records(unit, job.recover):
            read += not isinstance(item, RecordError)
            result = item if isinstance(item, RecordError) else _apply(job.fn, unit.file, *item)
            if not isinstance(result, RecordError):
                for payload in result:
                    writer.write(payload)
                written += len(result)
            elif job.recover:
                release_frames(result)
                errors.append(result)
            else:
                raise result
    return UnitResult(read, written, errors)


def _apply(
    fn: RecordFunction, file: File, number: int, offset: int, record: bytes
) -> list[bytes] | RecordError:
    """Return the payloads that `fn` makes of one record, or the `RecordError` that it raises."""
    try:
        result: Any = fn(record)
        if type(result) is bytes:  # The usual case, and the tests below are slow.
            return [to_payload(result)]
        if result is None:
            return []
        several = isinstance(result, Iterable) and not isinstance(
            result, bytes | bytearray | memoryview | str | dict
        )
        return [to_payload(item) for item in (result if several else [result]) if item is not None]
    except Exception as error:
        locate(error, file.name, number, offset)
        if isinstance(error, RecordError) and not isinstance(error, _NEVER_SKIPPED):
            return error
        if file.byte_range is not None:
            error.add_note(f"It starts at byte {offset:,}. Records are numbered within one part of the file.")
        vars(error)[_LOCATED] = True
        raise
