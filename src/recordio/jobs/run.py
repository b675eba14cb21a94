"""`map_records`: applying a function to every record, with one output shard for each unit of work."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain
from typing import get_args

from recordio.arguments import check_callables, check_int
from recordio.errors import Handler, OnCorrupt, error_handler
from recordio.jobs.executors import Job, RecordFunction, run_units, submitter
from recordio.jobs.fingerprint import digest
from recordio.jobs.journal import Journal, OnChange
from recordio.jobs.split import Unit, rescan, split_file
from recordio.parallel.ordered import map_files
from recordio.records.formats import Compression, output_codec
from recordio.storage.files import File, Files, expand
from recordio.storage.shards import check_prefix
from recordio.storage.stores import LOCAL, StorageOptions, StrPath


@dataclass(frozen=True)
class JobResult:
    """What `map_records` wrote. The counts cover the whole job, including shards from earlier runs.

    Args:
        paths: The output shards, in order.
        read: The number of valid records in the inputs.
        written: The number of records in the output.
        errors: The number of errors that `on_corrupt` skipped.
        resumed_shards: The number of shards that an earlier run had already finished.

    Example:
        >>> with rio.RecordWriter("words.tfrecord") as writer:
        ...     writer.write_many([b"one", b""])
        >>> rio.map_records(lambda record: record or None, "words.tfrecord", "kept")
        JobResult(paths=['kept-00000-of-00001'], read=2, written=1, errors=0, resumed_shards=0)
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
    compression: Compression = "auto",
    on_corrupt: OnCorrupt = "raise",
    on_change: OnChange = "raise",
    overwrite: bool = False,
    split_bytes: int = 64 << 20,
    progress: bool = True,
    storage_options: StorageOptions = None,
) -> JobResult:
    """Apply a function to every record in parallel, and write the results to shards in input order.

    There is one shard for each file, or for each `split_bytes` of a large uncompressed file. The shards get
    their names together, when all are finished. After a failure, the same call redoes only the missing ones.

    Args:
        fn: Takes a record's bytes. Returns a record (bytes or a protobuf message), an iterable of records,
            or None to drop it.
        files: A path, glob, folder, `name@N` shard set or URL, or a list of these.
        output: The prefix of the shards, which are named `output-00000-of-00004` and so on.
        executor: A `concurrent.futures.Executor` or a Dask client. By default, one process for each core.
        compression: "gzip", "zlib" or None. "auto" follows a suffix such as `.gz` at the end of `output`.
        on_corrupt: "raise", "skip" (warn and continue), or a function that is called with each error. It
            covers damaged input, and any `RecordError` that `fn` raises.
        on_change: What a rerun does with finished shards if `fn`, or a global that it reads, has changed
            since it made them: "raise", "redo" them, or "keep" them.
        overwrite: Whether to discard an unfinished job, and replace older shards at the end.
        split_bytes: About how many bytes of an uncompressed file go to one shard.
        progress: Whether to show a progress bar, if standard error is a terminal.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The shards' paths, and counts of the records.

    Raises:
        FileExistsError: `overwrite` is false, and there is finished output or an unfinished job with other
            inputs. Or the function has changed, and `on_change` is "raise".
        ValueError: The output would replace an input, or an input is a pipe or an open file.
        RecordError: A record is bad and `on_corrupt` is "raise". Any other error from `fn` is raised too,
            with the file and record added.

    Example:
        >>> with rio.RecordWriter("words.tfrecord") as writer:
        ...     writer.write_many([b"one two", b"three"])
        >>> result = rio.map_records(lambda record: record.upper().split(), "words.tfrecord", "upper")
        >>> result.read, result.written, list(rio.read_records(result.paths))
        (2, 3, [b'ONE', b'TWO', b'THREE'])
    """
    check_callables(fn=fn)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
    if on_change not in get_args(OnChange):
        raise ValueError(f'on_change must be "raise", "redo" or "keep", not {on_change!r}')
    handle = error_handler(on_corrupt)
    prefix = check_prefix(output)
    job = Job(fn, output_codec(compression, prefix), on_corrupt != "raise", storage_options)
    split_bytes = check_int("split_bytes", split_bytes, 1)
    inputs = expand(files, storage_options)
    journal = Journal(prefix, fn, overwrite, storage_options)
    _check_overlap(inputs, journal)
    units, described = _plan(inputs, split_bytes, journal.is_coarse)
    journal.open(len(units), digest((described, job.codec)), on_change)
    resumed = len(journal.finished)
    # The missing shards must be cut as the finished ones were.
    for first in {entry["scanned_from"] for entry in journal.finished.values() if "scanned_from" in entry}:
        rescan(units, first)
    try:
        with _progress(prefix, units, journal.finished, progress) as advance:
            _write_shards(job, units, journal, executor, handle, advance)
        paths = journal.publish()
    except BaseException:
        with contextlib.suppress(Exception):  # An error here would hide the one that stopped the job.
            journal.note_failure()
        raise
    entries = journal.finished.values()
    totals = {name: sum(entry[name] for entry in entries) for name in ("read", "written", "errors")}
    return JobResult(paths, resumed_shards=resumed, **totals)


def _plan(inputs: list[File], split_bytes: int, is_coarse: bool) -> tuple[list[Unit], list[object]]:
    """Return the units, and for each what must be the same for a later run to reuse its shard.

    Stored manifests hold a digest of the latter, so its form must not change.
    """

    def plan_file(file: File) -> list[tuple[Unit, object]]:
        version = file.version or ("" if is_coarse else file.signature())
        units = split_file(file, split_bytes, needs_index=is_coarse)
        return [(unit, (file.path, file.size, version, unit.offset, *_ranges(unit.file))) for unit in units]

    planned = list(chain.from_iterable(map_files(plan_file, inputs, any(file.is_remote for file in inputs))))
    return [unit for unit, _ in planned], [description for _, description in planned]


def _ranges(file: File) -> list[range | None]:
    is_whole = file.record_range is None and file.byte_range is None
    return [] if is_whole else [file.record_range, file.byte_range]


def _write_shards(
    job: Job,
    units: list[Unit],
    journal: Journal,
    executor: Executor | None,
    handle: Handler,
    advance: Callable[[int], None],
) -> None:
    missing = [shard for shard in range(len(units)) if shard not in journal.finished]
    with submitter(job, executor) as submit:
        results = run_units(lambda shard: submit(units[shard], journal.staged(shard)), units, missing, handle)
        with contextlib.closing(results):
            for shard, counts in results:
                journal.record(shard, counts, units[shard].scanned_from)
                advance(units[shard].size)


def _check_overlap(inputs: list[File], journal: Journal) -> None:
    def canonical(path: str) -> str:
        return os.path.normcase(os.path.realpath(path)) if journal.store is LOCAL else path

    replaced = {canonical(path) for path in (journal.prefix, *journal.existing())}
    for file in inputs:
        if type(file.store) is type(journal.store) and canonical(file.path) in replaced:
            raise ValueError(f"the output would overwrite the input {file.name}")


@contextlib.contextmanager
def _progress(
    name: str, units: list[Unit], finished: Iterable[int], shown: bool
) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield the function that advances it by a number of bytes."""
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
