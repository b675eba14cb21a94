"""A job's progress on disk, in a hidden folder beside its output.

    .<name>.job/manifest.json   the format's version, a digest of the inputs, and each function's fingerprint
    .<name>.job/00003.<run>     a finished shard, which waits here until all are finished
    .<name>.job/00003.json      its entry: counts, run, size and function. Only this marks it as finished
    .<name>.job/publishing      present once shards are being moved to their final names

Each run uses its own file names, since a cluster may still be working on the shards of a run that failed.

In version 2, the manifest's "functions" holds each function that has run, under the key that entries name it
by. For each part of its fingerprint, it lists the digest at the start and any that failed runs left behind.
Resuming a job of version 1 moves its manifest, whole, under "version_1". An entry of version 1 names no key
of "functions", and in revision 0 it has no size or function.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Literal, TypeAlias

from recordio.errors import printable
from recordio.jobs import fingerprint_v1
from recordio.jobs.fingerprint import FUNCTION, digest, fingerprint
from recordio.storage.atomic import AtomicFile, remove_work_folder, set_mode
from recordio.storage.plan import LostShardError
from recordio.storage.shards import existing_shards, finish_shards, prepare, publish, shard_name
from recordio.storage.stores import LOCAL, StorageOptions, resolve

_VERSION = 2
OnChange: TypeAlias = Literal["raise", "keep", "redo"]
Entry: TypeAlias = dict[str, Any]

_MANIFEST = "manifest.json"
_PUBLISHING = "publishing"
_NAMES = r"manifest\.json|publishing|[0-9]{5,}\.(json|[0-9a-f]{12})"


def _staged_name(shard: int, run: int) -> str:
    return f"{shard:05d}.{run:012x}"


class Journal:
    """The progress of running `fn` into the shards at `prefix`.

    Attributes:
        is_coarse: Whether the job began with a manifest of version 1, revision 0. That split and identified
            inputs more coarsely, and a job must go on as it began.
        finished: The entry of each finished shard, by its number.
    """

    def __init__(self, prefix: str, fn: object, overwrite: bool, storage_options: StorageOptions) -> None:
        self.store, self.prefix = resolve(prefix, storage_options)
        self._storage_options = storage_options
        self._name = prefix
        self._fn = fn
        self._parts = fingerprint(fn)
        self._function = digest(sorted(self._parts.items()))
        self._overwrite = overwrite
        self._run = int.from_bytes(os.urandom(6))
        name = os.path.basename(self.prefix)
        self._folder = f"{self.prefix.removesuffix(name)}.{name}.job"
        self._folder_url = self._folder if self.store is LOCAL else f"{prefix.removesuffix(name)}.{name}.job"
        self._mode = prepare(self.store, self.prefix)
        self._manifest = {} if overwrite else self._read(_MANIFEST) or {}
        if self._manifest.get("version") == 1:
            old = self._manifest
            self._manifest = {"version": _VERSION, "inputs": old.get("inputs"), "version_1": old}
        self.is_coarse = "version_1" in self._manifest and not self._manifest["version_1"].get("revision")
        self.finished: dict[int, Entry] = {}

    def staged(self, shard: int, run: int | None = None) -> str:
        """Return where a worker, on any machine that shares the storage, writes a shard."""
        url = f"{self._folder_url}/{_staged_name(shard, self._run if run is None else run)}"
        return os.path.abspath(url) if self.store is LOCAL else url

    def existing(self) -> list[str]:
        return existing_shards(self.store, self.prefix)

    def open(self, count: int, inputs: str, on_change: OnChange) -> None:
        """Start or resume a job of `count` shards, whose inputs have the digest `inputs`."""
        # Finish any interrupted renaming first, because complete shards may still be in the job's folder.
        try:
            finish_shards(self._name, storage_options=self._storage_options)
        except LostShardError:  # An old shard could pass for the lost one, so only staged shards are kept.
            self.store.remove(f"{self._folder}/{_PUBLISHING}")
        if not self._manifest:
            self._start(inputs)
        elif self._manifest.get("version") != _VERSION:
            raise FileExistsError(
                f"{self._folder_url} is left from an unfinished job that a newer recordio started; "
                "upgrade to resume it, or pass overwrite=True to discard it"
            )
        elif self._manifest.get("inputs") != inputs:
            raise FileExistsError(
                f"{self._folder_url} is left from an unfinished job with different inputs or options; "
                "pass overwrite=True to discard it"
            )
        else:
            self._load_entries(count)
            self._check_function(count, on_change)

    def _start(self, inputs: str) -> None:
        if not self._overwrite and (shards := self.existing()):
            raise FileExistsError(f"{self.store.name(shards[0])} exists; pass overwrite=True to replace it")
        # Done first, so that a half-deleted folder is never resumed.
        self.store.remove(f"{self._folder}/{_MANIFEST}")
        remove_work_folder(self.store, self._folder, _NAMES)
        self._manifest = {"version": _VERSION, "inputs": inputs, "functions": {}}
        self._register(self._parts)
        if self._mode is not None:  # The staged shards must be as private as the older ones.
            denied = (0 if self._mode & 0o040 else 0o070) | (0 if self._mode & 0o004 else 0o007)
            set_mode(self._folder, os.stat(self._folder).st_mode & ~denied)

    def _names(self) -> set[str]:
        return {os.path.basename(entry.path) for entry in self.store.listing(self._folder)}

    def _load_entries(self, count: int) -> None:
        names = self._names()
        for shard in range(count):
            if f"{shard:05d}.json" in names and (entry := self._read(f"{shard:05d}.json")):
                is_staged = _staged_name(shard, entry["run"]) in names
                # A shard that is not staged has been moved or lost. A lost one is made again.
                if is_staged or (_PUBLISHING in names and self._is_in_place(shard, count, entry)):
                    self.finished[shard] = entry

    def _is_in_place(self, shard: int, count: int, entry: Entry) -> bool:
        found = self.store.info(shard_name(self.prefix, shard, count))
        return found is not None and found.size == entry.get("size", found.size)

    def _check_function(self, count: int, on_change: OnChange) -> None:
        changes = {
            key: [name for name, value in self._parts.items() if value not in stored.get(name, [value])]
            for key, stored in self._manifest.setdefault("functions", {}).items()
        }
        differences = {shard: changes.get(entry.get("function")) for shard, entry in self.finished.items()}
        if older := [shard for shard, names in differences.items() if names is None]:
            is_same = fingerprint_v1.made_by(self._fn, self._manifest.get("version_1", {}))
            differences |= {shard: [] if is_same(self.finished[shard]) else [FUNCTION] for shard in older}
        stale = {shard: names for shard, names in differences.items() if names}
        if stale and on_change == "raise":
            names = ", ".join(sorted(set().union(*stale.values()))[:5])
            raise FileExistsError(
                printable(
                    f"the function has changed since it made {len(stale)} of {count} shards of "
                    f'{self.store.shown(self.prefix)} (what differs: {names}). Pass on_change="redo" to make '
                    'those shards again, or on_change="keep" if the change does not affect them'
                )
            )
        if on_change == "redo":
            self.finished = {shard: entry for shard, entry in self.finished.items() if shard not in stale}
        self._function = next((key for key, names in changes.items() if not names), self._function)
        self._register(self._parts)

    def _register(self, parts: dict[str, str]) -> None:
        """Store these digests as ones that this run's function can have."""
        stored = self._manifest["functions"].setdefault(self._function, {})
        if new := {name: value for name, value in parts.items() if value not in stored.get(name, [])}:
            stored |= {name: [*stored.get(name, []), value] for name, value in new.items()}
            self._write(_MANIFEST, self._manifest)

    def note_failure(self) -> None:
        """Record the fingerprint after the run, so that state that it changed is not taken for an edit."""
        self._register(fingerprint(self._fn))

    def record(self, shard: int, counts: dict[str, int], scanned_from: int | None) -> None:
        """Mark a shard that this run has written as finished."""
        staged = self.store.info(f"{self._folder}/{_staged_name(shard, self._run)}")
        if staged is None:
            raise FileNotFoundError(
                f"shard {shard} is not in {self._folder_url}; "
                "every worker must reach the output by the same path or URL"
            )
        entry = {**counts, "run": self._run, "size": staged.size, "function": self._function}
        if scanned_from is not None:
            entry["scanned_from"] = scanned_from
        self._write(f"{shard:05d}.json", entry)
        self.finished[shard] = entry

    def publish(self) -> list[str]:
        """Give the shards their final names, in place of any older set, and delete the journal."""
        count, names = len(self.finished), self._names()
        staged = [
            shard_name(self._name, shard, count)
            if _PUBLISHING in names and _staged_name(shard, entry["run"]) not in names
            else self.staged(shard, entry["run"])
            for shard, entry in sorted(self.finished.items())
        ]
        self._write(_PUBLISHING, {})
        paths = publish(staged, self._name, storage_options=self._storage_options)
        self.store.remove(f"{self._folder}/{_MANIFEST}")
        with contextlib.suppress(OSError):  # The job is done. A folder with no manifest is ignored.
            remove_work_folder(self.store, self._folder, _NAMES)
        return paths

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            with self.store.open(f"{self._folder}/{name}") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            shown = self.store.shown(f"{self._folder}/{name}")
            message = f"{shown} is damaged; pass overwrite=True to start the job again"
            raise ValueError(message) from error

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with AtomicFile(f"{self._folder_url}/{name}", self._storage_options, check=name == _MANIFEST) as file:
            file.write(json.dumps(content).encode())
