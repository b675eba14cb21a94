"""A job's progress on disk, in a hidden folder beside its output.

    .<name>.job/manifest.json   the version, and digests of the inputs and of the function
    .<name>.job/00003.<run>     a finished shard, until every shard is finished and all get their names
    .<name>.job/00003.json      its counts and run, written after it: the proof that it is finished

Each run has its own names, since a cluster may still be working on the shards of one that failed.
The folder is removed last, so shards with no folder beside them are a finished job.
"""

from __future__ import annotations

import json
import os
import warnings
from typing import Any

from recordio.storage.atomic import AtomicFile
from recordio.storage.shards import existing_shards, shard_name
from recordio.storage.stores import StorageOptions, resolve

_VERSION = 1


def _staged_name(shard: int, run: int) -> str:
    return f"{shard:05d}.{run:012x}"


class Journal:
    def __init__(self, prefix: str, count: int, storage_options: StorageOptions) -> None:
        self.store, self.prefix = resolve(prefix, storage_options)
        self._storage_options = storage_options
        self._name = prefix
        self._count = count
        self._run = int.from_bytes(os.urandom(6))
        name = os.path.basename(self.prefix)
        self._folder = f"{self.prefix.removesuffix(name)}.{name}.job"
        self._folder_url = f"{prefix.removesuffix(name)}.{name}.job"

    def staged(self, shard: int) -> str:
        """Where a worker, on any machine that shares the storage, writes a shard."""
        url = f"{self._folder_url}/{_staged_name(shard, self._run)}"
        return url if "://" in url else os.path.abspath(os.path.expanduser(url))

    def existing(self) -> list[str]:
        return existing_shards(self.store, self.prefix)

    def open(self, inputs: str, function: str, overwrite: bool) -> dict[int, dict[str, int]]:
        """Start or take up the job, and return the counts of the shards that are already finished."""
        manifest = None if overwrite else self._read("manifest.json")
        if manifest is None:
            if not overwrite and (shards := self.existing()):
                raise FileExistsError(
                    f"{self.store.name(shards[0])} exists; pass overwrite=True to replace it"
                )
            self.store.remove(self._folder)
            self._write("manifest.json", {"version": _VERSION, "inputs": inputs, "function": function})
            return {}
        if manifest.get("version") != _VERSION or manifest.get("inputs") != inputs:
            raise FileExistsError(
                f"{self._folder_url} is left from an unfinished job with different inputs or options; "
                "pass overwrite=True to discard it"
            )
        names = {os.path.basename(entry.path) for entry in self.store.listing(self._folder)}
        # Once shards are being named, an absent one has been moved. Before that, it has been lost.
        finished = {
            shard: counts
            for shard in range(self._count)
            if f"{shard:05d}.json" in names and (counts := self._read(f"{shard:05d}.json"))
            if _staged_name(shard, counts["run"]) in names or "publishing" in names
        }
        if finished and manifest.get("function") != function:
            message = (
                f"the function has changed, and {len(finished)} of {self._count} shards of {self._name} were "
                "made by the earlier one; pass overwrite=True to redo them"
            )
            if len(finished) == self._count:
                raise FileExistsError(message)
            warnings.warn(message, stacklevel=3)
        if not finished:  # Nothing is left of the earlier function's work.
            self._write("manifest.json", {**manifest, "function": function})
        return finished

    def record(self, shard: int, counts: dict[str, int]) -> dict[str, int]:
        """Note that this run has finished a shard, and return the entry that `publish` needs."""
        entry = {**counts, "run": self._run}
        self._write(f"{shard:05d}.json", entry)
        return entry

    def publish(self, finished: dict[int, dict[str, int]]) -> list[str]:
        """Give the shards their names, in place of any older set."""
        staged = {os.path.basename(entry.path) for entry in self.store.listing(self._folder)}
        paths = [shard_name(self.prefix, shard, self._count) for shard in range(self._count)]
        names = {path: _staged_name(shard, finished[shard]["run"]) for shard, path in enumerate(paths)}
        waiting = {path: name for path, name in names.items() if name in staged}
        if len(waiting) < self._count and "publishing" not in staged:
            raise FileNotFoundError(
                f"{self._count - len(waiting)} of {self._count} shards are not in {self._folder_url}; "
                "every worker must reach the output by the same path or URL"
            )
        self._write("publishing", {})
        # Old shards go first: a crash then leaves a gap, never a set that is half old and half new.
        for path in set(self.existing()) - (set(paths) - set(waiting)):
            self.store.remove(path)
        for path, name in waiting.items():
            self.store.rename(f"{self._folder}/{name}", path)
        self.store.remove(f"{self._folder}/manifest.json")
        self.store.remove(self._folder)
        return [shard_name(self._name, shard, self._count) for shard in range(self._count)]

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            with self.store.open(f"{self._folder}/{name}") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return None

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with AtomicFile(f"{self._folder_url}/{name}", self._storage_options) as file:
            file.write(json.dumps(content).encode())
