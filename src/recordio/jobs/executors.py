"""Running a job's units on an executor."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, as_completed, wait
from typing import Any, NamedTuple

from recordio.errors import Handler, RecordError, locate, printable
from recordio.jobs.split import Unit, unit_records
from recordio.parallel.ordered import usable_cores
from recordio.parallel.threads import thread_pool
from recordio.records.formats import Codec
from recordio.records.writer import Record, RecordWriter, to_payload
from recordio.storage.files import File
from recordio.storage.stores import StorageOptions

_LOCATED = "_recordio_located"  # Set on an error that already names its file and record.

RecordFunction = Callable[[bytes], Record | Iterable[Record] | None]


class Job(NamedTuple):
    """What every unit's worker needs. With `recover`, bad records are reported instead of raised."""

    fn: RecordFunction
    codec: Codec | None
    recover: bool
    storage_options: StorageOptions


UnitResult = tuple[dict[str, int], list[RecordError]]  # The counts, and the errors that were skipped.


@contextlib.contextmanager
def submitter(job: Job, executor: Any) -> Iterator[Callable[[Unit, str], Future[UnitResult]]]:
    """Yield a function that starts writing a unit's shard to a path, on `executor` or on new processes."""
    from recordio.parallel.processes import ProcessPool

    if executor is None:
        with contextlib.closing(ProcessPool(job)) as pool, thread_pool(usable_cores()) as threads:
            try:
                yield lambda unit, path: threads.submit(pool.call, functools.partial(_run, unit, path))
            finally:
                pool.stop()
        return
    if hasattr(executor, "get_executor"):  # A Dask client.
        executor = executor.get_executor()
    # The paths differ from run to run, so Dask never answers a call from its cache.
    pickled = _PickledJob(job)
    yield lambda unit, path: executor.submit(_run_pickled, unit, path, pickled)


def as_finished(
    futures: dict[Future[UnitResult], int], units: list[Unit], handle: Handler
) -> Generator[tuple[int, dict[str, int]], None, None]:
    """Yield each shard's number and counts as it finishes.

    After a failure, units that have started are allowed to finish, so that a rerun need not redo them. Then
    the failure of the earliest unit is raised.
    """
    failures: dict[int, BaseException] = {}

    def collect(future: Future[UnitResult]) -> Iterator[tuple[int, dict[str, int]]]:
        shard = futures.pop(future)
        try:
            counts, errors = future.result()
            for error in errors:
                handle(error)
        except Exception as failure:
            # An error that no record caused, such as a worker's death, does not name its file yet.
            if not isinstance(failure, RecordError) and not getattr(failure, _LOCATED, False):
                failure.add_note(f"The job failed while working on {printable(units[shard].file.name)}.")
            failures[shard] = failure
        else:
            yield shard, counts

    try:
        for future in as_completed(list(futures)):
            yield from collect(future)
            if failures:
                break
        for future in wait([future for future in futures if not future.cancel()]).done:
            yield from collect(future)
    finally:
        for future in futures:
            future.cancel()
    if failures:
        raise failures[min(failures)]


class _PickledJob:
    """A job that any executor can send. Threads get the job itself, and other processes get its bytes."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        from recordio.parallel.processes import pack

        self._packed = self._packed or pack(self.job)
        return bytes, (self._packed,)


def _run_pickled(unit: Unit, path: str, pickled: _PickledJob | bytes) -> UnitResult:
    from recordio.parallel.processes import portable, unpack

    if isinstance(pickled, _PickledJob):
        return _run(unit, path, pickled.job)
    try:
        return _run(unit, path, unpack(pickled))
    except Exception as error:  # An error that cannot be unpickled would break the caller's pool.
        raise portable(error) from error.__cause__


def _run(unit: Unit, path: str, job: Job) -> UnitResult:
    """Write the shard of one unit."""
    read = written = 0
    errors: list[RecordError] = []
    with RecordWriter(path, compression=job.codec, storage_options=job.storage_options) as writer:
        for item in unit_records(unit, job.recover):
            read += not isinstance(item, RecordError)
            result = item if isinstance(item, RecordError) else _apply(job.fn, unit.file, *item)
            if not isinstance(result, RecordError):
                writer.write_many(result)
                written += len(result)
            elif job.recover:
                errors.append(result.with_traceback(None))
            else:
                raise result
    return {"read": read, "written": written, "errors": len(errors)}, errors


def _apply(
    fn: RecordFunction, file: File, number: int, offset: int, record: bytes
) -> list[bytes] | RecordError:
    """Return the payloads that `fn` makes of one record, or the `RecordError` that it raises."""
    try:
        result: Any = fn(record)
        if result is None:
            return []
        several = isinstance(result, Iterable) and not isinstance(
            result, bytes | bytearray | memoryview | str | dict
        )
        return [to_payload(item) for item in (result if several else [result]) if item is not None]
    except Exception as error:
        locate(error, file.name, number, offset)
        if isinstance(error, RecordError):
            return error
        vars(error)[_LOCATED] = True
        raise
