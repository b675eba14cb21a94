"""`map_records`: one function over every record, one output shard for each unit of work."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from types import CodeType

from recordio.arguments import check_callables, check_int
from recordio.errors import OnCorrupt, error_handler
from recordio.jobs.executors import Job, RecordFunction, as_finished, submitter
from recordio.jobs.journal import Journal
from recordio.jobs.split import Unit, split_file
from recordio.parallel.ordered import map_files
from recordio.records.formats import output_codec
from recordio.records.writer import check_prefix
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import LOCAL, StorageOptions, StrPath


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
    job = Job(fn, output_codec(compression, prefix), on_corrupt != "raise", storage_options)
    inputs = expand(files, storage_options)
    split = functools.partial(split_file, split_bytes=check_int("split_bytes", split_bytes, 1))
    units = [
        unit for part in map_files(split, inputs, any(file.is_remote for file in inputs)) for unit in part
    ]
    journal = Journal(prefix, len(units), storage_options)
    _refuse_overlap(inputs, journal)
    described = [(u.file.path, u.file.size, u.file.version, u.offset) for u in units]
    counts = journal.open(_digest((described, job.codec)), _digest(_code(fn)), overwrite)
    resumed = len(counts)
    with _progress(prefix, units, counts, progress) as advance, submitter(job, executor) as submit:
        futures = {submit(unit, journal.staged(i)): i for i, unit in enumerate(units) if i not in counts}
        for shard, done in as_finished(futures, units, handle):
            counts[shard] = journal.record(shard, done)
            advance(units[shard].size)
    totals = {name: sum(done[name] for done in counts.values()) for name in ("read", "written", "errors")}
    return JobResult(journal.publish(counts), resumed_shards=resumed, **totals)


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
def _progress(
    name: str, units: list[Unit], finished: Iterable[int], shown: bool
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
