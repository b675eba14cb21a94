"""`map_records`: one function over every record, one output shard for each unit of work."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, as_completed, wait
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from recordio.arguments import check_callables, check_int
from recordio.errors import Handler, OnCorrupt, RecordError, error_handler, locate, printable
from recordio.jobs.journal import Journal
from recordio.parallel.ordered import map_files, usable_cores
from recordio.parallel.threads import thread_pool
from recordio.records.formats import Codec, output_codec
from recordio.records.index import scan_bounds, stored_bounds
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.records.writer import Record, RecordWriter, check_prefix, to_payload
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import LOCAL, StorageOptions, StrPath

RecordFunction = Callable[[bytes], Record | Iterable[Record] | None]


@dataclass(frozen=True)
class JobResult:
    """The output shards, and counts over the whole job, earlier runs included.

    `read` counts sound records, and `errors` what `on_corrupt` passed over.
    """

    paths: list[str]
    read: int
    written: int
    errors: int
    resumed_shards: int


class _Unit(NamedTuple):
    """The records of `file` from the one with this `offset` and `number`, up to the one numbered `stop`."""

    file: File
    offset: int
    number: int
    stop: int | None
    size: int


class _Job(NamedTuple):
    fn: RecordFunction
    codec: Codec | None
    recover: bool
    storage_options: StorageOptions


_Done = tuple[dict[str, int], list[RecordError]]


def map_records(
    fn: RecordFunction,
    files: Files,
    output: StrPath,
    *,
    executor: Executor | None = None,
    compression: str | None = "auto",
    on_corrupt: OnCorrupt = "raise",
    overwrite: bool = False,
    split_bytes: int = 64 << 20,
    progress: bool = True,
    storage_options: StorageOptions = None,
) -> JobResult:
    """Write `fn(record)` for every record to `output-00000-of-00004` and so on, in input order.

    `fn` returns a record (bytes or a message), several, or None. There is a shard for each file, or for each
    `split_bytes` of a large uncompressed one, whatever runs them: local processes by default, or `executor`.
    No shard has its name until all are finished. After a failure, the same call redoes only what is missing.
    Progress is shown if standard error is a terminal.

    >>> with rio.RecordWriter("words.tfrecord") as writer:
    ...     writer.write_many([b"one two", b"three"])
    >>> result = rio.map_records(lambda record: record.upper().split(), "words.tfrecord", "upper")
    >>> result.read, result.written, list(rio.read_records(result.paths))
    (2, 3, [b'ONE', b'TWO', b'THREE'])
    """
    check_callables(fn=fn)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
    handle = error_handler(on_corrupt)
    prefix = check_prefix(output)
    job = _Job(fn, output_codec(compression, prefix), on_corrupt != "raise", storage_options)
    inputs = expand(files, storage_options)
    split = functools.partial(_split, split_bytes=check_int("split_bytes", split_bytes, 1))
    units = [
        unit for part in map_files(split, inputs, any(file.is_remote for file in inputs)) for unit in part
    ]
    journal = Journal(prefix, len(units), storage_options)
    _refuse_overlap(inputs, journal)
    described = [(u.file.path, u.file.size, u.file.version, u.offset) for u in units]
    counts = journal.open(_digest((described, job.codec)), _digest(_code(fn)), overwrite)
    resumed = len(counts)
    with _progress(prefix, units, counts, progress) as advance, _submitter(job, executor) as submit:
        futures = {submit(unit, journal.staged(i)): i for i, unit in enumerate(units) if i not in counts}
        for shard, done in _finished(futures, units, handle):
            counts[shard] = journal.record(shard, done)
            advance(units[shard].size)
    totals = {name: sum(done[name] for done in counts.values()) for name in ("read", "written", "errors")}
    return JobResult(journal.publish(counts), resumed_shards=resumed, **totals)


def _split(file: File, split_bytes: int) -> list[_Unit]:
    if file.store is None or (file.size is None and not file.is_remote):
        raise ValueError(f"a job reads its inputs from other processes, so {file.name} must be a file's path")
    size = file.size or 0
    bounds = None
    if size > split_bytes and detect_format(file) == "plain":
        bounds = stored_bounds(file, None)
        if bounds is None and file.is_local:
            bounds = scan_bounds(file, keep_damage=True)
    if bounds is None:
        return [_Unit(file, 0, 0, None, size)]
    parts = -(-size // split_bytes)
    cuts = np.unique(np.append(bounds.searchsorted(np.linspace(0, size, parts + 1)[:-1]), len(bounds) - 1))
    spans = zip(cuts.tolist(), cuts[1:].tolist(), strict=False)
    return [_Unit(file, int(bounds[a]), a, b, int(bounds[b] - bounds[a])) for a, b in spans]


def _refuse_overlap(inputs: list[File], journal: Journal) -> None:
    canonical = os.path.realpath if journal.store is LOCAL else str
    replaced = {canonical(path) for path in (journal.prefix, *journal.existing())}
    for file in inputs:
        if type(file.store) is type(journal.store) and canonical(file.path) in replaced:
            raise ValueError(f"the output would overwrite the input {file.name}")


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=16).hexdigest()


def _code(fn: object) -> object:
    """What a function does, as far as its code and plain arguments say. Its pickle differs between runs."""
    if isinstance(fn, CodeType):
        return fn.co_code, fn.co_names, _code(fn.co_consts)
    if isinstance(fn, tuple):
        return [_code(item) for item in fn]
    if isinstance(fn, functools.partial):
        return _code((fn.func, fn.args, *fn.keywords.items()))
    if inspect.ismethod(fn):
        return _code(fn.__func__)
    if inspect.isfunction(fn):
        return _code((fn.__code__, fn.__defaults__, *(fn.__kwdefaults__ or {}).items()))
    if callable(fn) and inspect.isfunction(type(fn).__call__):
        return _code(type(fn).__call__)
    if fn is None or isinstance(fn, int | float | str | bytes):
        return fn
    return getattr(fn, "__qualname__", type(fn).__qualname__)


@contextlib.contextmanager
def _submitter(job: _Job, executor: Any) -> Iterator[Callable[[_Unit, str], Future[_Done]]]:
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


def _finished(
    futures: dict[Future[_Done], int], units: list[_Unit], handle: Handler
) -> Iterator[tuple[int, dict[str, int]]]:
    """Shards as they finish. After a failure those under way still count, and the earliest one is raised."""
    failures: dict[int, BaseException] = {}

    def collect(future: Future[_Done]) -> Iterator[tuple[int, dict[str, int]]]:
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

    def __init__(self, job: _Job) -> None:
        self.job = job
        self._packed = b""

    def __reduce__(self) -> tuple[Any, ...]:
        from recordio.parallel.processes import pack

        self._packed = self._packed or pack(self.job)
        return bytes, (self._packed,)


def _run_parcel(unit: _Unit, path: str, parcel: _PickledJob | bytes) -> _Done:
    from recordio.parallel.processes import portable, unpack

    if isinstance(parcel, _PickledJob):
        return _run(unit, path, parcel.job)
    try:
        return _run(unit, path, unpack(parcel))
    except Exception as error:  # One that does not unpickle would break the caller's pool.
        raise portable(error) from error.__cause__


def _run(unit: _Unit, path: str, job: _Job) -> _Done:
    read = written = 0
    errors: list[RecordError] = []
    with RecordWriter(path, compression=job.codec, storage_options=job.storage_options) as writer:
        for item in _records(unit, job.recover):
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


def _records(unit: _Unit, recover: bool) -> Iterator[tuple[int, int, bytes] | RecordError]:
    with contextlib.closing(
        scan(unit.file, recover=recover, offset=unit.offset, number=unit.number)
    ) as items:
        for item in items:
            if isinstance(item, Block):
                rows = zip(itertools.count(item.first), item.offsets.tolist(), item.records)
                yield from itertools.takewhile(lambda row: row[0] != unit.stop, rows)
                following = item.first + len(item.records)
            else:
                yield item
                following = (item.record or 0) + 1
            if unit.stop is not None and following >= unit.stop:
                return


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


@contextlib.contextmanager
def _progress(
    name: str, units: list[_Unit], finished: Iterable[int], shown: bool
) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
    )
    shown = shown and (console.is_terminal or console.is_jupyter)
    # Rich would send what is printed meanwhile to standard error, even if it was meant for a file.
    with Progress(*columns, console=console, disable=not shown, redirect_stdout=Console().is_terminal) as bar:
        done = sum(units[shard].size for shard in finished)
        task = bar.add_task(name, total=sum(unit.size for unit in units), completed=done)
        yield lambda size: bar.advance(task, size)
