"""From the `files` argument to a list of files.

A list keeps its order and matches are sorted. A name that exists is taken literally, whatever it holds.
"""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import IO, TypeAlias

from recordio.errors import UnfinishedShardsError, printable
from recordio.parallel.ordered import map_files
from recordio.storage.gaps import describe_names, find_gaps
from recordio.storage.shards import (
    check_folder_published,
    check_listed,
    check_published,
    existing_shards,
    shard_name,
)
from recordio.storage.stores import LOCAL, Entry, RemoteStore, StorageOptions, Store, StrPath, resolve
from recordio.storage.streams import Descriptor, HandleStream, RemoteStream, Stream

Files: TypeAlias = "StrPath | IO[bytes] | File | Iterable[StrPath | IO[bytes] | File]"

_SHARD_SET = re.compile(r"(?P<prefix>.*)@(?P<count>[0-9]{1,6})(?P<suffix>\.[^/\\]*)?", re.DOTALL)
# What exporters, job runners and file managers leave beside record files.
SIDECAR = re.compile(
    r"\..*|_(success|committed|started|metadata).*|(readme|license|licence)|thumbs\.db|desktop\.ini"
    r"|.*(_\$folder\$|:zone\.identifier)"
    r"|.*\.(idx|index|tfindex|pbtxt|json|ya?ml|txt|md|csv|tsv|log|crc|md5|sha256|png|jpe?g)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class File:
    """One input. `name` is for messages; `size` is None for a pipe, which can be read only once."""

    name: str
    size: int | None
    store: Store | None = None  # None for the caller's file object
    path: str = ""
    version: str = ""
    handle: IO[bytes] | None = None
    start: int | None = None
    num_records: int | None = None  # As declared by metadata. Readers raise if the file disagrees.
    record_range: range | None = None  # The record numbers to read. None means all of them.

    def select(self, num_records: int, start: int = 0, stop: int | None = None) -> File:
        """Return a copy that declares `num_records` records, and reads those from `start` up to `stop`."""
        stop = num_records if stop is None else stop
        if not 0 <= start <= stop <= num_records:
            raise ValueError(f"{printable(self.name)} has {num_records} records, so no range {start}:{stop}")
        record_range = None if stop - start == num_records else range(start, stop)
        return replace(self, num_records=num_records, record_range=record_range)

    @property
    def num_selected(self) -> int | None:
        """How many records reading this file yields, or None if no count was declared. Does no I/O."""
        return self.num_records if self.record_range is None else len(self.record_range)

    @property
    def is_local(self) -> bool:
        """Whether this is an ordinary file on this machine."""
        return self.store is not None and not self.is_remote and self.size is not None

    @property
    def is_remote(self) -> bool:
        return isinstance(self.store, RemoteStore)

    @property
    def basename(self) -> str:
        """The last part of the path, without a URL's query."""
        return os.path.basename(self.path.partition("?")[0] if self.is_remote else self.path)

    def open(self) -> Stream:
        if self.handle is not None:
            return HandleStream(self.handle, self.start)
        if isinstance(self.store, RemoteStore):
            return RemoteStream(self.store, self.path, self.size)
        return open(self.path, "rb", buffering=0)

    def range_reader(self) -> Callable[[int, int], bytes]:
        """A thread-safe `read_at(offset, size)`. A local file stays open while it is referred to."""
        if self.size is None:
            raise ValueError(f"{self.name} can only be read in sequence; save it to a file first")
        if self.handle is not None:
            return HandleStream(self.handle, self.start).read_at
        if isinstance(self.store, RemoteStore):
            return RemoteStream(self.store, self.path, self.size).read_at
        return Descriptor(self.path).read_at


def expand(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Every file that `files` names, in reading order."""
    single = isinstance(files, str | bytes | os.PathLike | File) or hasattr(files, "read")
    if not single and not isinstance(files, Iterable):
        raise TypeError(f"files must be a path, an open binary file or a list, not {type(files).__name__}")
    items: list[object] = [files] if single else list(files)  # type: ignore[arg-type]
    if not items:
        raise FileNotFoundError("the list of files is empty")
    remote = any(isinstance(item, str) and "://" in item for item in items)
    groups = map_files(lambda item: _expand_one(item, storage_options), items, remote)
    found = [file for group in groups for file in group]
    if not single:  # A shell or `glob.glob` may have listed a set of shards.
        check_listed((file.store, file.path) for file in found if file.store)
    return found


def _expand_one(item: object, storage_options: StorageOptions) -> list[File]:
    if isinstance(item, File):
        return [item]
    if not isinstance(item, str | os.PathLike):
        return [_from_handle(item)]
    store, path = resolve(item, storage_options)
    try:
        entries = _match(store, path)
    except FileNotFoundError as error:
        if not isinstance(error, UnfinishedShardsError):
            check_folder_published(store, path)
        raise
    if store is LOCAL:
        # Absolute, so that a later chdir, or a worker elsewhere, finds the same file.
        return [File(e.path, e.size, store, os.path.abspath(e.path), e.version) for e in entries]
    # A web server's listing gives names alone.
    entries = map_files(lambda e: e if e.size is not None else store.info(e.path) or e, entries, True)
    return [File(store.name(e.path), e.size, store, e.path, e.version) for e in entries]


def _match(store: Store, path: str) -> list[Entry]:
    name = printable(store.name(path))
    try:
        entry = store.info(path)
    except PermissionError:  # What a bucket that cannot be listed says of a missing key.
        if not _SHARD_SET.fullmatch(path):
            raise
        entry = None
    if entry and not entry.is_folder:
        return [entry]
    if entry:
        return _record_files(store, store.listing(path), f"no record files in the folder {name}")
    if shard_set := _SHARD_SET.fullmatch(path):
        return _shards(store, shard_set["prefix"], int(shard_set["count"]), shard_set["suffix"] or "")
    if re.search(r"[*?[]", path):
        return _record_files(store, store.glob(path), f"no record files match {name}")
    hint = f'. Did you mean "{name}-*"?' if store is LOCAL and _has_shards(store, path) else ""
    raise FileNotFoundError(f"no such file or folder: {name}{hint}")


def _has_shards(store: Store, prefix: str) -> bool:
    return os.path.isdir(os.path.dirname(prefix) or ".") and bool(existing_shards(store, prefix))


def _record_files(store: Store, entries: list[Entry], complaint: str) -> list[Entry]:
    names = {
        entry: os.path.basename(entry.path.rstrip("/")) for entry in sorted(entries, key=lambda e: e.path)
    }
    found = [entry for entry, name in names.items() if not entry.is_folder and not SIDECAR.fullmatch(name)]
    if found:
        check_published(store, (entry.path for entry in found))
        for gap in find_gaps(store, (entry.path for entry in found)):
            warnings.warn(gap, stacklevel=2)
        return found
    passed = [name + "/" * entry.is_folder for entry, name in names.items()]
    hint = f" (passed over folders and sidecars: {describe_names(passed)})" if passed else ""
    raise FileNotFoundError(complaint + hint)


def _shards(store: Store, prefix: str, count: int, suffix: str) -> list[Entry]:
    if not count:
        raise ValueError(f"{prefix}@0 names no shards")
    paths = [shard_name(prefix, index, count) + suffix for index in range(count)]
    entries = map_files(store.info, paths, store is not LOCAL)
    check_published(store, paths)
    if missing := [store.name(path) for path, entry in zip(paths, entries, strict=True) if entry is None]:
        raise FileNotFoundError(f"{len(missing)} of {count} shards are missing: {describe_names(missing)}")
    return [entry for entry in entries if entry]


def _from_handle(handle: object) -> File:
    if isinstance(handle, bytes):
        raise TypeError("files must be a path or an open binary file; wrap a file's contents in io.BytesIO")
    if not hasattr(handle, "read"):
        raise TypeError(f"files must hold paths or open binary files, not {type(handle).__name__}")
    if isinstance(handle, io.TextIOBase):
        raise TypeError('the file is open as text; open it with "rb"')
    file: IO[bytes] = handle  # type: ignore[assignment]
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) and name else f"<{type(file).__name__}>"
    if not _seeks(file):
        return File(name, None, handle=file)
    start = file.tell()
    file.seek(0, os.SEEK_END)
    size = file.tell() - start
    file.seek(start)
    return File(name, size, handle=file, start=start)


def _seeks(file: IO[bytes]) -> bool:
    try:
        # A decompressing file object claims to seek, but would inflate everything to find its end.
        return file.seekable() and type(file).__module__ not in ("gzip", "bz2", "lzma")
    except AttributeError:  # Even from within, for a member of a streamed tar archive.
        return False
