"""A new TFDS folder, whose shards and metadata replace an older dataset in one step.

Every file is written under a hidden name, and one plan renames them all. dataset_info.json is absent from the
first rename to the last, so TFDS, which knows nothing of the plan, never sees a mix of two datasets.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from recordio.arguments import check_int
from recordio.parallel.signals import run_whole
from recordio.records.framing import OVERHEAD
from recordio.records.outputs import FileOutput
from recordio.storage.atomic import AtomicFile, check_target, file_mode
from recordio.storage.folder import Folder
from recordio.storage.gaps import is_shard
from recordio.storage.plan import LostShardError
from recordio.storage.prepared import INFO_FILE, VERSION, ListedSplit, read_all_formats
from recordio.storage.shards import finish_shards, publish_files, shard_name, without_numbers
from recordio.storage.stores import LOCAL, StorageOptions, StrPath, resolve
from recordio.storage.suffixes import INDEX_SUFFIX, INDEX_SUFFIXES
from recordio.tfds.feature_reader import LABELS_SUFFIX

_SHARD_BYTES = 256 << 20
# The fields of dataset_info.json that describe the files, and so are never taken from another dataset.
_OWN_FIELDS = (
    "name",
    "version",
    "configName",
    "splits",
    "fileFormat",
    "alternativeFileFormats",
    "sizeInBytes",
)


@dataclass
class _Split:
    shards: list[FileOutput] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    count: int = 0


def check_split_name(name: object) -> None:
    """Raise ValueError unless a split expression can select a split of this name."""
    if not isinstance(name, str) or name == "all" or not re.fullmatch(r"[\w-]*[A-Za-z0-9][\w-]*", name):
        raise ValueError(f'{name!r} cannot name a split: use letters, digits, "_" and "-", but not "all"')


class FolderOutput:
    """Takes the records of each split. Leaving its `with` block without `publish` discards them.

    Args:
        location: The folder's path or URL.
        storage_options: Passed to fsspec for a remote folder.
        max_bytes: The size up to which each shard is filled.
        num_shards: The number of shards in each split, in place of `max_bytes`. None is left empty.
        counts: How many records each split is expected to get. A split that is not here is dealt to its
            `num_shards` in turn, and so does not keep its order.
        index: Whether to write an index beside each shard.

    Attributes:
        folder: The folder.
        older: The splits of the dataset that is there now, once for each format that it is stored in.
    """

    def __init__(
        self,
        location: StrPath,
        storage_options: StorageOptions = None,
        *,
        max_bytes: int | None = None,
        num_shards: int | None = None,
        counts: Mapping[str, int] | None = None,
        index: bool = False,
    ) -> None:
        self._max_bytes = _SHARD_BYTES if max_bytes is None else check_int("max_bytes", max_bytes, 1)
        self._num_shards, self._counts, self._index = num_shards, counts or {}, index
        self._storage_options = storage_options
        store, path = resolve(location, storage_options)
        self.folder = Folder(store, os.path.abspath(path) if store is LOCAL else path.rstrip("/"))
        self._splits: dict[str, _Split] = {}
        self._staged: list[AtomicFile] = []
        info = (self.folder / INFO_FILE).path
        self._info_name = store.name(info)
        if store is not LOCAL or os.path.isdir(path):
            with contextlib.suppress(LostShardError):  # Publishing clears away what is left of that dataset.
                finish_shards(self._info_name, storage_options=storage_options)
        self.older = self._read_older()
        if not self.older and (versions := list(filter(VERSION.fullmatch, self.folder.subfolders()))):
            example = self.folder / versions[-1]
            raise FileExistsError(f"{self.folder} holds versions of a dataset; name one, such as {example}")
        self._mode = file_mode(store, info)
        parents = (Path(self.folder.path), *Path(self.folder.path).parents) if store is LOCAL else ()
        self._new_folders = [parent for parent in parents if not parent.exists()]

    def __enter__(self) -> Self:
        check_target(self.folder.store, (self.folder / INFO_FILE).path)
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._staged:
            file.discard()
        with contextlib.suppress(OSError):  # TFDS would take an empty version folder for the latest dataset.
            for folder in self._new_folders:
                folder.rmdir()

    def write(self, split: str, record: bytes) -> None:
        """Add a record to a split."""
        if split not in self._splits:
            self._splits[split] = _Split()
        own = self._splits[split]
        number = self._shard_for(own, len(record), self._counts.get(split))
        if number == len(own.shards):
            if own.shards and (split in self._counts or not self._num_shards):
                own.shards[-1].finish()
            own.shards.append(FileOutput(self._stage(), None))
            own.shards[-1].index = self._stage() if self._index else None
            own.lengths.append(0)
        own.shards[number].add((record,))
        own.lengths[number] += 1
        own.count += 1

    def _shard_for(self, split: _Split, size: int, expected: int | None) -> int:
        if not self._num_shards:
            fits = bool(split.shards) and split.shards[-1].size + size + OVERHEAD <= self._max_bytes
            return len(split.shards) - fits
        if expected is None:
            return split.count % self._num_shards
        return min(
            split.count * self._num_shards // max(expected, 1), len(split.shards), self._num_shards - 1
        )

    def _stage(self) -> AtomicFile:
        # A remote client buffers tens of MiB for each open file, which is too much for many shards at once.
        spool = (self._num_shards or 1) > 1
        path = self.folder.store.name((self.folder / "shard").path)
        self._staged.append(
            AtomicFile(path, self._storage_options, check=False, spool=spool, mode=self._mode)
        )
        return self._staged[-1]

    def publish(
        self, info: Mapping[str, Any], files: Mapping[str, bytes | None], order: list[str]
    ) -> dict[str, ListedSplit]:
        """Replace the folder's dataset, and return the new splits.

        Args:
            info: The fields of dataset_info.json. Those that describe the files are replaced.
            files: The contents of the other metadata files, by name. None removes a file.
            order: The order in which to list the splits. One that has no records is left out.
        """
        root = {**_without_own_fields(info), **self._identity(info), "fileFormat": "tfrecord"}
        shards, sidecars, listed = {}, {}, {}
        for name in filter(self._splits.__contains__, order):
            split, prefix = self._splits[name], f"{root['name']}-{name}.tfrecord"
            names = [shard_name(prefix, number, len(split.shards)) for number in range(len(split.shards))]
            for final, shard in zip(names, split.shards, strict=True):
                shard.finish()
                (shards[final],) = shard.hidden_files()
                if shard.index:
                    sidecars[final + INDEX_SUFFIX] = shard.index.store.name(shard.index.hidden)
            size = sum(shard.size for shard in split.shards) - OVERHEAD * split.count
            listed[name] = ListedSplit(name, list(zip(names, split.lengths, strict=True)), size)
        if not listed:
            raise ValueError(f"there are no records to write to {self.folder}")
        root["splits"] = [
            {"name": name, "numBytes": str(size), "shardLengths": [str(length) for _, length in lengths]}
            for name, lengths, size in listed.values()
        ]
        sidecars |= {name: self._stage_whole(data) for name, data in files.items() if data is not None}
        shards[INFO_FILE] = self._stage_whole(to_json(root))
        unwanted = [name for name, data in files.items() if data is None]

        def find_older(names: list[str]) -> list[str]:
            older = {name for split in self._read_older() for name, _ in split.shards}
            sets = {without_numbers(name) for name in shards}
            return [
                name
                for name in names
                if (shard := _without_index(name)) in older
                or (is_shard(shard) and without_numbers(shard) in sets)
                or (older and name.endswith(LABELS_SUFFIX))
            ]

        self._staged, self._new_folders = [], []  # From here on, nothing is discarded.
        options = self._storage_options
        try:
            run_whole(lambda: publish_files(self._info_name, shards, sidecars, find_older, unwanted, options))
        except OSError as error:
            error.add_note(f"Files not yet renamed are kept in {self.folder / '.shard.*.partial'}.")
            raise
        return listed

    def _stage_whole(self, data: bytes) -> str:
        file = self._stage()
        file.write(data)
        file.finish()
        return file.store.name(file.hidden)

    def _read_older(self) -> list[ListedSplit]:
        try:
            root = self.folder.read_json(INFO_FILE)
            return [] if root is None else read_all_formats(root)
        except ValueError as error:
            cure = "So it is not replaced: move it away, or write to another folder"
            raise FileExistsError(f"{error}. {cure}") from None

    def _identity(self, info: Mapping[str, Any]) -> dict[str, str]:
        """Take the name, config and version from a path that ends in `name[/config]/x.y.z`."""
        folder, identity = self.folder, {"version": info.get("version") or "1.0.0"}
        if VERSION.fullmatch(last := os.path.basename(folder.path)):
            folder, identity = folder.parent, {"version": last}
            # Nothing in a path marks a config, so only the one that the records came from is recognized.
            if (config := info.get("configName")) and os.path.basename(folder.path) == config:
                folder, identity["configName"] = folder.parent, config
        name = re.sub(r"[^A-Za-z0-9]+", "_", os.path.basename(folder.path)).lower()[:100]
        return {"name": name if name[:1].isalpha() else f"data{name}", **identity}  # What TFDS accepts.


def to_json(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, indent=2, sort_keys=True).encode() + b"\n"


def _without_own_fields(info: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in info.items() if name not in _OWN_FIELDS}


def _without_index(name: str) -> str:
    return next((name.removesuffix(suffix) for suffix in INDEX_SUFFIXES if name.endswith(suffix)), name)
