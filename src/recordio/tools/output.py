"""Where commands write. Nothing is replaced without `force`, and an input never is."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from recordio.records.index import SUFFIXES
from recordio.records.writer import Record, RecordWriter, ShardedWriter, check_prefix
from recordio.storage.atomic import AtomicFile
from recordio.storage.files import File
from recordio.storage.shards import existing_shards
from recordio.storage.stores import LOCAL, StorageOptions, resolve


@dataclass
class OverwritePolicy:
    """The rules of one command's outputs."""

    inputs: Sequence[File] = ()
    force: bool = False
    storage_options: StorageOptions = None

    def check(self, path: str) -> None:
        """Raises FileExistsError unless `path` may be written."""
        store, location = resolve(path, self.storage_options)
        if store is LOCAL:  # As the writers resolve it: "absent/../input" is the input.
            location = location if os.path.exists(location) else os.path.realpath(location)
        entry = store.info(location)
        if entry is None:
            return
        if entry.is_folder:
            raise FileExistsError(f"{path} is a folder; give a file's name")
        if store is LOCAL and entry.size is None:  # A pipe or a device has nothing to lose.
            return
        name = store.name(location)
        if any(
            _is_local_file(file, location) if store is LOCAL else file.name == name for file in self.inputs
        ):
            raise FileExistsError(f"{path} is an input, which is never overwritten")
        if not self.force:
            raise FileExistsError(f"{path} exists; pass --force to replace it")

    def create(self, path: str) -> AtomicFile:
        self.check(path)
        return AtomicFile(path, self.storage_options)


def _is_local_file(file: File, path: str) -> bool:
    """By identity, so that links, and standard input redirected from `path`, are seen through."""
    with contextlib.suppress(OSError):
        if file.handle:
            return os.path.samestat(os.fstat(file.handle.fileno()), os.stat(path))
        return file.is_local and os.path.samefile(file.path, path)
    return False


@dataclass
class Written:
    files: list[str] = field(default_factory=list)
    records: int = 0


@dataclass
class Destination:
    """One record file at `path` or, if `sharded`, a set of them with `path` as its prefix."""

    path: str
    guard: OverwritePolicy = field(default_factory=OverwritePolicy)
    sharded: bool = False
    num_shards: int | None = None
    max_bytes: int | None = None
    compression: str | None = "auto"
    index: bool = False

    def write(self, records: Iterable[Record]) -> Written:
        """Writes all of `records` or nothing. What is left of an older output is then removed."""
        options = self.guard.storage_options
        store, location = resolve(self.path, options)
        older = existing_shards(store, check_prefix(location)) if self.sharded else [location]
        for path in older:
            self.guard.check(store.name(path))
            self.guard.check(store.name(path + SUFFIXES[0]))
        written = Written([self.path])
        with self._writer() as writer:
            for record in records:
                writer.write(record)
                written.records += 1
        if isinstance(writer, ShardedWriter):
            written.files = writer.paths
        current = {os.path.basename(path) for path in written.files} if self.sharded else None
        for path in older:
            stale = current is not None and os.path.basename(path) not in current
            if stale:
                store.remove(path)
            if stale or not self.index:
                store.remove(path + SUFFIXES[0])
        return written

    @contextlib.contextmanager
    def _writer(self) -> Iterator[RecordWriter | ShardedWriter]:
        options = self.guard.storage_options
        writer: RecordWriter | ShardedWriter
        if self.sharded:
            writer = ShardedWriter(
                self.path,
                num_shards=self.num_shards,
                max_bytes=self.max_bytes,
                compression=self.compression,
                index=self.index,
                storage_options=options,
            )
        else:
            writer = RecordWriter(
                self.path, compression=self.compression, index=self.index, storage_options=options
            )
        with warnings.catch_warnings(), writer:
            warnings.filterwarnings("ignore", ".* is from an older set of shards")  # They are about to go.
            yield writer
