"""Reads as much of a dataset as a budget of bytes allows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from recordio.errors import CorruptRecordError, UnsupportedFormatError
from recordio.parallel.ordered import map_files
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.files import File
from recordio.storage.meter import metered
from recordio.tools.damage import Damage, damage_of

LOCAL_BYTES = 512 << 20
REMOTE_BYTES = 64 << 20
_FILES_SAMPLED = 16
_DAMAGE_LISTED = 10


@dataclass
class FileSummary:
    """One file.

    `compression` is None if it was not opened, and `records` is None if it was not read to its end. If
    recordio does not read its format, `unsupported` says what that is and what to do.
    """

    path: str
    bytes: int | None
    compression: str | None = None
    records: int | None = None
    unsupported: str | None = None


class BudgetedReader:
    """Reads every file or, if they exceed the budget, the starts of a few that are evenly spread.

    Attributes:
        files: What has been learned about each file.
        damage: The first few damaged ranges.
        first_error: The first damaged range or unsupported file, as an exception.
        total: The size of all the files in bytes.
        done: How many of those have been read.
    """

    def __init__(self, files: Sequence[File], everything: bool) -> None:
        self.files = [FileSummary(file.name, file.size) for file in files]
        self.damage: list[Damage] = []
        self.first_error: CorruptRecordError | None = None
        self.total = self._planned = sum(file.size or 0 for file in files)
        self.done = 0
        self._remote = any(file.is_remote for file in files)
        self._chosen = list(zip(files, self.files, strict=True))
        self._bytes_per_file = math.inf
        budget = REMOTE_BYTES if self._remote else LOCAL_BYTES
        if self.total > budget and not everything:
            filled = [pair for pair in self._chosen if pair[0].size != 0]
            self._chosen = filled[:: math.ceil(len(filled) / _FILES_SAMPLED)]
            self._bytes_per_file = budget // len(self._chosen)
            self._planned = sum(min(file.size or 0, self._bytes_per_file) for file, _ in self._chosen)

    def progress(self) -> float:
        """Return the fraction of the planned bytes that has been read."""
        return min(self.done / self._planned, 1) if self._planned else 1

    def blocks(self) -> Iterator[Block]:
        """Yield the valid records, skipping damage and unsupported files."""
        formats = map_files(_compression, [file for file, _ in self._chosen], self._remote)
        for (file, entry), compression in zip(self._chosen, formats, strict=True):
            entry.compression = compression
            yield from self._file_blocks(file, entry)

    def _file_blocks(self, file: File, entry: FileSummary) -> Iterator[Block]:
        stop, count = self.done + self._bytes_per_file, 0
        with closing(scan(metered(file, self._advance), recover=True, threads=False)) as items:
            for item in items:
                if isinstance(item, Block):
                    count += len(item.records)
                    yield item
                else:
                    self.first_error = self.first_error or item
                    if isinstance(item, UnsupportedFormatError):
                        entry.unsupported = item.reason
                    elif len(self.damage) < _DAMAGE_LISTED:
                        self.damage.append(damage_of(item))
                if self.done > stop:
                    return
        entry.records = count

    def _advance(self, size: int) -> None:
        self.done += size


def _compression(file: File) -> str | None:
    if file.size is None:  # Detecting the format would consume the start of a pipe.
        return None
    return detect_format(file).replace("plain", "none")
