"""Running a job's units on an executor."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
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

RecordFunction = Callable[[bytes], Record | Iterable[Record] | None]


class Job(NamedTuple):
    fn: RecordFunction
    codec: Codec | None
    recover: bool
    storage_options: StorageOptions


Done = tuple[dict[str, int], list[RecordError]]


@contextlib.contextmanager
def submitter(job: Job, executor: Any) -> Iterator[Callable[[Unit, str], Future[Done]]]:
    from recordio.parallel.processes import ProcessPool

    if executor is None:
        with contextlib.closing(ProcessPool(job)) as pool, thread_pool(usable_cores()) as threads:
            try:
                yield lambda unit, path: threads.submit(pool.call, functools.partial(_run, unit, path))
            finally:
                pool.stop()
        return
    if hasattr(executor, "get_executor"):  # A Dask client stands for its executor.
        executor = executor.get_executor()
    # The paths differ from run to run, so Dask never answers a call from its cache.
    parcel = _PickledJob(job)
    yield lambda unit, path: executor.submit(_run_parcel, unit, path, parcel)


def as_finished(
    futures: dict[Future[Done], int], units: list[Unit], handle: Handler
) -> Iterator[tuple[int, dict[str, int]]]:
    """Shards as they finish. After a failure those under way still count, and the earliest one is raised."""
    failures: dict[int, BaseException] = {}

    def collect(future: Future[Done]) -> Iterator[tuple[int, dict[str, int]]]:
        shard = futures.pop(future)
        try:
            counts, errors = future.result()
            for error in errors:
                handle(error)
        except Exception as failure:
            if (name := printable(units[shard].file.name)) not in str(failure):  # As when a worker dies.
                failure.add_note(f"The job failed in its work on {name}.")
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
    """A job for any executor: threads get the caller's own function, and pickling turns it into bytes."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        from recordio.parallel.processes import pack

        self._packed = self._packed or pack(self.job)
        return bytes, (self._packed,)


def _run_parcel(unit: Unit, path: str, parcel: _PickledJob | bytes) -> Done:
    from recordio.parallel.processes import portable, unpack

    if isinstance(parcel, _PickledJob):
        return _run(unit, path, parcel.job)
    try:
        return _run(unit, path, unpack(parcel))
    except Exception as error:  # One that does not unpickle would break the caller's pool.
        raise portable(error) from error.__cause__


def _run(unit: Unit, path: str, job: Job) -> Done:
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
        raise
