"""A folder in a store: its entries, its small text files, and files that metadata names."""

from __future__ import annotations

import os
import posixpath
import urllib.parse
from collections.abc import Collection
from dataclasses import dataclass

from recordio.errors import printable
from recordio.parallel.ordered import map_files
from recordio.storage.fields import Field
from recordio.storage.file import File
from recordio.storage.hub import Locator
from recordio.storage.shards import check_published
from recordio.storage.sidecars import is_hidden_folder
from recordio.storage.stores import LOCAL, Entry, StorageOptions, Store, StrPath

MAX_JSON_BYTES = 16 << 20


def stays_inside(name: str) -> bool:
    """Return whether a relative path from the metadata names something inside the folder."""
    parts = name.split("/")
    return "\\" not in name and not os.path.splitdrive(name)[0] and not {"", ".", ".."} & set(parts)


@dataclass(frozen=True)
class Folder:
    """A folder in a store. Names given to its methods are relative, and must pass `stays_inside`."""

    store: Store
    path: str

    @classmethod
    def at(cls, location: StrPath, storage_options: StorageOptions) -> Folder:
        store, path = Locator(storage_options).locate(location)
        # Absolute, so that a later chdir, or a worker elsewhere, finds the same files.
        return cls(store, os.path.abspath(path) if store is LOCAL else path)

    def __str__(self) -> str:
        return printable(self.store.shown(self.path))

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.store, self._join(name))

    @property
    def parent(self) -> Folder:
        return Folder(self.store, os.path.dirname(self.path.rstrip("/")))

    def name_of(self, name: str) -> str:
        """Return the path or URL of a file in this folder, for messages."""
        return self.store.shown(self._join(name))

    def has(self, name: str) -> bool:
        return self.store.info(self._join(name)) is not None

    def read_text(self, name: str, max_bytes: int) -> str | None:
        """Return the contents of a UTF-8 file, or None if there is no such file."""
        entry = self.store.info(self._join(name))
        if entry is None:
            return None
        shown = printable(self.name_of(name))
        if entry.is_folder or (entry.size is None and self.store is LOCAL):
            raise ValueError(f"{shown} is not an ordinary file")
        data = b""
        if (entry.size or 0) <= max_bytes:
            with self.store.open(entry.path) as file:
                data = file.read(max_bytes + 1)
        if max(entry.size or 0, len(data)) > max_bytes:
            raise ValueError(f"{shown} is too large: the limit is {max_bytes:,} bytes")
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(f"{shown} is a Git LFS pointer; fetch the data with `git lfs pull`")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"{shown} is not UTF-8 text: see byte {error.start}") from None

    def read_json(self, name: str) -> Field | None:
        text = self.read_text(name, MAX_JSON_BYTES)
        return None if text is None else Field(text, self.name_of(name)).parsed()

    def find_files(self, names: Collection[str]) -> dict[str, File]:
        """Return the files of these names that exist. None of them is opened."""
        paths = [self._join(name) for name in names]
        entries: list[Entry | None]
        if self.store is LOCAL or self.store.is_http:  # Few web servers give listings.
            entries = map_files(self.store.info, paths, self.store.is_http)
        else:
            parents = {posixpath.dirname(path) for path in paths}
            listed = {e.path: e for p in parents for e in Folder(self.store, p).entries() if not e.is_folder}
            entries = [listed.get(path) for path in paths]
        check_published(self.store, paths)
        return {
            name: File.listed(self.store, entry)
            for name, entry in zip(names, entries, strict=True)
            if entry and not entry.is_folder
        }

    def subfolders(self) -> list[str]:
        return sorted(e.basename for e in self.entries() if e.is_folder and not is_hidden_folder(e.basename))

    def describe(self) -> str:
        """Say what this folder holds, for an error about something that it lacks."""
        names = self.subfolders()
        if not names:
            exists = self.store.info(self.path) is not None
            return f"{self} has no subfolders" if exists else f"{self} does not exist"
        more = f" and {len(names) - 50} more" if len(names) > 50 else ""
        return printable(f"{self} holds: {', '.join(names[:50])}{more}")

    def entries(self) -> list[Entry]:
        """Return what the folder holds, sorted by path. A folder that does not exist holds nothing."""
        try:
            entries = self.store.listing(self.path.rstrip("/") + "/" if self.store.is_http else self.path)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(entries, key=lambda entry: entry.path)

    def _join(self, name: str) -> str:
        # Quoted, because a server would read "%2e%2e" as "..".
        return self.store.join(self.path, urllib.parse.quote(name, "/*") if self.store.is_http else name)
