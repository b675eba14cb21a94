"""Where commands write. No file is replaced without `force`, and an input is never replaced."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from recordio.records.formats import output_codec
from recordio.records.outputs import FileOutput
from recordio.records.sharded_writer import ShardedOutput
from recordio.records.writer import Record, Writer, close_together
from recordio.storage.atomic import AtomicFile, named_descriptor
from recordio.storage.files import File
from recordio.storage.plan import plan_path
from recordio.storage.shards import check_prefix, existing_shards
from recordio.storage.stores import LOCAL, StorageOptions, resolve
from recordio.storage.suffixes import INDEX_SUFFIX
from recordio.storage.urls import mask_urls


@dataclass
class OverwritePolicy:
    """Decides which files a command may replace."""

    inputs: Sequence[File] = ()
    force: bool = False
    storage_options: StorageOptions = None

    def check(self, path: str) -> None:
        """Raise FileExistsError unless `path` may be written."""
        store, location = resolve(path, self.storage_options)
        # Resolve the path as the writers do, so that "absent/../input" is seen to be the input.
        if store is LOCAL:
            location = location if os.path.exists(location) else os.path.realpath(location)
        entry = store.info(location)
        if entry is None:
            return
        if entry.is_folder:
            raise FileExistsError(f"{mask_urls(path)} is a folder; give a file's name")
        if store is LOCAL and entry.size is None:  # A pipe or a device has nothing to lose.
            return
        name = store.name(location)
        if any(
            _is_local_file(file, location) if store is LOCAL else file.location == name
            for file in self.inputs
        ):
            raise FileExistsError(f"{mask_urls(path)} is an input, which is never overwritten")
        # If standard output is redirected to a file, the user has already chosen to overwrite that.
        if not self.force and named_descriptor(path) is None:
            raise FileExistsError(f"{mask_urls(path)} exists; pass --force to replace it")
        store.require_replaceable([location])

    def create(self, path: str) -> AtomicFile:
        self.check(path)
        return AtomicFile(path, self.storage_options)


def _is_local_file(file: File, path: str) -> bool:
    """Return whether `file` is the file at `path`, even through a link or redirected standard input."""
    with contextlib.suppress(OSError):
        if file.handle:
            return os.path.samestat(os.fstat(file.handle.fileno()), os.stat(path))
        return file.is_local and os.path.samefile(file.path, path)
    return False


@dataclass
class Written:
    """What a command reports of one output. `files` are for showing, so URLs have their secrets masked."""

    files: list[str] = field(default_factory=list)
    records: int = 0


@dataclass
class Destination:
    """One record file at `path` or, if `sharded`, a set of shards with `path` as its prefix."""

    path: str
    policy: OverwritePolicy = field(default_factory=OverwritePolicy)
    sharded: bool = False
    num_shards: int | None = None
    max_bytes: int | None = None
    compression: str | None = "auto"
    index: bool = False

    def check(self) -> None:
        """Raise FileExistsError if `write` would replace or remove a file that must be kept."""
        output_codec(self.compression, self.path)  # A name that is rejected should not first ask for --force.
        store, location = resolve(self.path, self.policy.storage_options)
        if self.sharded:  # Shards whose renaming was interrupted count as an older output too.
            paths = [plan_path(location), *existing_shards(store, check_prefix(location), indexes=True)]
        else:
            paths = [location, location + INDEX_SUFFIX]
        for path in paths:
            self.policy.check(store.name(path))

    def write(
        self, records: Iterable[Record], sidecars: Mapping[str, Callable[[], bytes]] | None = None
    ) -> Written:
        """Write all of `records` or nothing, in place of an older output and its indexes.

        Args:
            records: The records.
            sidecars: Small files to publish with a set of shards. Maps a path in their folder to a function
                that returns its contents, which is called after the last record.
        """
        assert self.sharded or not sidecars
        self.check()
        for path in sidecars or {}:
            self.policy.check(path)
        output, count = self.open(), 0
        with Writer(self.path, output) as writer:
            for record in records:
                writer.write(record)
                count += 1
            if isinstance(output, ShardedOutput):
                for path, contents in (sidecars or {}).items():
                    output.add_sidecar(os.path.basename(path), contents())
        return self.written(output, count)

    def written(self, output: FileOutput | ShardedOutput, count: int) -> Written:
        paths = output.paths if isinstance(output, ShardedOutput) else [self.path]
        return Written(list(map(mask_urls, paths)), count)

    def open(self) -> FileOutput | ShardedOutput:
        """Start the output under hidden names. The caller must have called `check`."""
        options = self.policy.storage_options
        if not self.sharded:
            codec = output_codec(self.compression, self.path)
            return FileOutput.create(self.path, codec, self.index, options, remove_index=True)
        return ShardedOutput(
            self.path,
            num_shards=self.num_shards,
            max_bytes=self.max_bytes,
            compression=self.compression,
            index=self.index,
            storage_options=options,
        )


def write_together(
    destinations: Sequence[Destination], records: Iterable[tuple[int, Record]]
) -> list[Written]:
    """Write each record to the destination with its number. Nothing is published until all is written."""
    for destination in destinations:
        destination.check()
    outputs, writers, counts = [], [], [0] * len(destinations)
    with contextlib.ExitStack() as stack:
        for destination in destinations:
            outputs.append(destination.open())
            writers.append(stack.enter_context(Writer(destination.path, outputs[-1])))
        for number, record in records:
            writers[number].write(record)
            counts[number] += 1
        for destination in destinations:  # One that is refused must not leave the others replaced.
            destination.check()
        close_together(writers)
    return [
        destination.written(output, count)
        for destination, output, count in zip(destinations, outputs, counts, strict=True)
    ]
