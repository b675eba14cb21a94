"""One output that the tasks of a cluster write together.

Each attempt of a task writes a file of its own in a hidden folder. The engine reports one attempt for each
task, and only those files are published, so a retried or duplicated task adds nothing.
"""

from __future__ import annotations

import contextlib
import copy
import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, get_args

from recordio.errors import printable
from recordio.records.formats import Compression, check_output_name, output_codec
from recordio.records.writer import RecordWriter
from recordio.storage.atomic import AtomicFile, remove_work_folder
from recordio.storage.folder import Folder
from recordio.storage.gaps import describe_names
from recordio.storage.matching import record_entries, record_subfolders
from recordio.storage.plan import PLAN_SUFFIX, LostShardError, plan_path
from recordio.storage.prepared import listed_shards
from recordio.storage.shards import check_prefix, finish_shards, publish, shard_name
from recordio.storage.stores import LOCAL, StorageOptions, StrPath, resolve
from recordio.storage.suffixes import INDEX_SUFFIXES

SaveMode: TypeAlias = Literal["append", "overwrite", "error", "ignore"]

_SUCCESS = "_SUCCESS"
_ATTEMPT = r"\.[0-9a-f]{16}"
# Hadoop and Beam choose a codec by these endings.
_SUFFIXES = {None: ".tfrecord", "gzip": ".tfrecord.gz", "zlib": ".tfrecord.deflate"}


class StagedShards:
    """The shards of `prefix`, from their first attempt until they are published. Tasks get pickled copies."""

    def __init__(
        self, prefix: StrPath, suffix: str, compression: Compression, storage_options: StorageOptions
    ) -> None:
        self._store, location = resolve(check_prefix(prefix), storage_options)
        # Absolute, since workers have working directories of their own.
        location = os.path.abspath(location) if self._store is LOCAL else location
        self._folder, self._name = os.path.split(location)
        self._suffix = suffix
        self._codec = output_codec(compression, shard_name(location, 0, 1) + suffix)
        self._storage_options = storage_options
        self._staging = _staging_name(self._name)

    def for_new_run(self) -> StagedShards:
        """Return a copy with a hidden folder of its own."""
        shards = copy.copy(self)
        shards._staging = _staging_name(self._name)
        return shards

    def _path(self, name: str) -> str:
        return f"{self._folder.rstrip('/' + os.sep)}/{name}"

    def _url(self, name: str) -> str:
        return self._store.name(self._path(name))

    def open_attempt(self) -> tuple[str, RecordWriter]:
        """Return the name of a new hidden file, and its writer."""
        name = f"{self._staging}/.{os.urandom(8).hex()}"
        writer = RecordWriter(self._url(name), compression=self._codec, storage_options=self._storage_options)
        return name, writer

    def write_attempt(self, groups: Iterable[list[bytes]]) -> str | None:
        """Write lists of records to a new hidden file, and return its name, or None if there were none."""
        filled = filter(None, groups)
        if (first := next(filled, None)) is None:
            return None
        name, writer = self.open_attempt()
        with writer:
            writer.write_many(first)
            for records in filled:
                writer.write_many(records)
        return name

    def prepare(self, attempts: Iterable[str | None], min_shards: int = 1) -> dict[str, int | None]:
        """Return the size of each file that is to be a shard, by name.

        If there are fewer than `min_shards` files, add empty ones.
        """
        names = list(filter(None, attempts))
        while len(names) < min_shards:
            name, writer = self.open_attempt()
            writer.close()
            names.append(name)
        sizes = self._sizes(self._staging)
        if missing := [name for name in names if name not in sizes]:
            raise FileNotFoundError(
                f"{len(missing)} of {len(names)} new shards are missing from "
                f"{Folder(self._store, self._path(self._staging))}. Every worker must reach the output by "
                "the same path: use a shared disk or a URL"
            )
        return {name: sizes[name] for name in names}

    def publish(self, prepared: Mapping[str, int | None], remove: Sequence[str] = ()) -> list[str]:
        """Publish what `prepare` returned, and return the shards' paths. A retry finishes an earlier call."""
        prefix, count = self._url(self._name), len(prepared)
        finals = [shard_name(self._name, number, count) + self._suffix for number in range(count)]
        with contextlib.suppress(LostShardError):  # An older job's remains, which `publish` removes.
            finish_shards(prefix, storage_options=self._storage_options)
        is_staged = prepared.keys() <= self._sizes(self._staging).keys()
        if is_staged or list(map(self._sizes().get, finals)) != list(prepared.values()):
            publish(
                list(map(self._url, prepared)),
                prefix,
                suffix=self._suffix,
                remove=remove,
                storage_options=self._storage_options,
            )
        self.discard()
        return list(map(self._url, finals))

    def discard(self) -> None:
        """Delete the hidden files, unless an interrupted `publish` still needs them."""
        if not self._store.info(plan_path(self._path(self._name))):
            remove_work_folder(self._store, self._path(self._staging), _ATTEMPT)

    def _sizes(self, subfolder: str = "") -> dict[str, int | None]:
        """Return the size of each file in the output's folder, or in a folder inside it."""
        try:
            entries = self._store.listing(self._path(subfolder))
        except FileNotFoundError:
            return {}
        start = subfolder and f"{subfolder}/"
        return {start + os.path.basename(entry.path): entry.size for entry in entries if not entry.is_folder}


def _staging_name(name: str) -> str:
    return f".{name[:48]}.{os.urandom(6).hex()}.staging"


class FolderOutput(StagedShards):
    """Shards that are added to a folder or replace its records, as the save modes of Spark and Ray ask.

    Attributes:
        is_ignored: Whether nothing is to be written, since the mode is "ignore" and the folder has records.
    """

    def __init__(
        self, folder: StrPath, mode: str, compression: Compression, storage_options: StorageOptions
    ) -> None:
        if mode not in get_args(SaveMode):
            raise ValueError(f'mode must be "append", "overwrite", "error" or "ignore", not {mode!r}')
        store, location = resolve(folder, storage_options)
        check_output_name(location.rstrip("/" + os.sep))
        entry = store.info(location)
        # Some programs mark a folder in a bucket with an empty object of the same name.
        if entry and not entry.is_folder and (entry.size or not store.is_folder(location)):
            raise NotADirectoryError(printable(f"{store.shown(location)} is a file; give a folder's name"))
        self._mode = mode
        name = "part"
        if mode != "overwrite":  # A set of its own, which sorts after older ones and cannot replace any.
            name += f"-{datetime.datetime.now(datetime.UTC):%Y%m%dT%H%M%S%f}-{os.urandom(3).hex()}"
        codec = output_codec(compression, "")
        prefix = store.name(f"{location.rstrip('/' + os.sep)}/{name}")
        super().__init__(prefix, _SUFFIXES[codec], codec, storage_options)
        self.is_ignored = self._is_taken()
        if not self.is_ignored:
            self._check_folder()

    def _record_files(self) -> set[str]:
        """Return the names of the files that a reader of the folder would read, or wait for."""
        entries = Folder(self._store, self._folder).entries()
        hidden = {entry.basename for entry in entries if entry.basename.startswith(".")}
        plans = {name for name in hidden if name.endswith(PLAN_SUFFIX)} - {plan_path(self._name)}
        return {entry.basename for entry in record_entries(entries)} | plans

    def _subfolders(self) -> list[Folder]:
        folder = Folder(self._store, self._folder)
        return record_subfolders(folder, folder.entries())

    def _is_taken(self) -> bool:
        """Return whether the mode says to write nothing, and raise if it says to fail."""
        if self._mode not in ("error", "ignore"):
            return False
        has_files = any(not name.startswith(self._name) for name in self._record_files())
        is_taken = has_files or bool(self._subfolders())
        if is_taken and self._mode == "error":
            raise FileExistsError(f"{Folder(self._store, self._folder)} already holds files")
        return is_taken

    def _check_folder(self) -> None:
        """Raise if a reader of the folder would not get the records that the mode promises."""
        folder = Folder(self._store, self._folder)
        if listed_shards(folder) is not None:
            raise FileExistsError(
                f"{folder} is a TensorFlow Datasets folder, so readers would take only the shards that its "
                "metadata lists. Write to another folder"
            )
        if self._mode == "overwrite" and (subfolders := self._subfolders()):
            raise FileExistsError(
                f"cannot overwrite {folder}: it has records in subfolders, which are never removed: "
                f"{describe_names(list(map(str, subfolders)))}. Delete them, or write to another folder"
            )

    def commit(self, attempts: Iterable[str | None]) -> None:
        """Publish one attempt of each task, in order, and then mark the folder with `_SUCCESS`."""
        if self.is_ignored or self._is_taken():  # Another job may have written there since this one started.
            self.discard()
            return
        older = self._record_files()
        replaces = self._mode == "overwrite"
        # An empty shard is needed only if the folder would otherwise have no file to read.
        prepared = self.prepare(attempts, min_shards=int(replaces or not older))
        if prepared:
            indexes = {name + suffix for name in older for suffix in INDEX_SUFFIXES} & self._sizes().keys()
            self._store.require_replaceable(map(self._path, older if replaces else ()))
            self._store.remove(self._path(_SUCCESS))
            self.publish(prepared, remove=sorted(older | indexes) if replaces else ())
        with AtomicFile(self._url(_SUCCESS), self._storage_options, check=False):
            pass
