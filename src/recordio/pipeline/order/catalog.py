"""What is known about the files of a dataset."""

from __future__ import annotations

import functools
import hashlib

import numpy as np

from recordio.parallel.ordered import map_files
from recordio.records.index import stored_bounds
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.records.table import Table
from recordio.storage.files import File
from recordio.storage.stores import Store


class Catalog:
    """A dataset's files, and what is learnt about them once, on first need."""

    def __init__(self, files: list[File], index_dir: tuple[Store, str] | None, recover: bool) -> None:
        self.files = files
        self.recover = recover
        self._index_dir = index_dir

    @functools.cached_property
    def random_access(self) -> bool:
        return all(file.is_local for file in self.files) and all(
            detect_format(f) == "plain" for f in self.files
        )

    @functools.cached_property
    def table(self) -> Table:
        return Table(self.files, self._index_dir, keep_damage=self.recover)

    @functools.cached_property
    def counts(self) -> list[int]:
        if self.random_access:
            return list(np.diff(self.table.firsts).tolist())
        return map_files(self._count, self.files, any(file.is_remote for file in self.files))

    def _count(self, file: File) -> int:
        if file.size is None:
            raise ValueError(f"{file.name} can be read only once, so give steps_per_epoch as a number")
        if (bounds := stored_bounds(file, self._index_dir)) is not None:
            return len(bounds) - 1
        return sum(len(item.records) for item in scan(file, recover=self.recover) if isinstance(item, Block))

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the files' contents, not with their folder or a copy's dates."""
        digest = hashlib.blake2b(digest_size=16)
        for file in self.files:
            digest.update(ascii((file.basename, file.size)).encode())
            if file.is_remote:
                digest.update(file.version.encode())
            elif file.size:
                read_at = file.range_reader()
                digest.update(read_at(0, 4096) + read_at(max(file.size - 4096, 0), 4096))
        return digest.hexdigest()
