"""Records of many uncompressed files, by number. Safe across threads, fork and pickle."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.allocator import warm_heap
from recordio.errors import CorruptRecordError, RecordCountError
from recordio.limit import limits
from recordio.parallel.ordered import map_files
from recordio.records import framing
from recordio.records.formats import HEAD_BYTES
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.records.index import Bounds, require_plain, scan_bounds, stored_bounds
from recordio.records.scanner import diagnose
from recordio.records.selection import count_error
from recordio.storage.files import File
from recordio.storage.stores import Store

MAX_OPEN_FILES = 64


class Table:
    """Holds 8 bytes a record. `firsts[i]` is the number of file i's first record; the last is the total."""

    def __init__(
        self,
        files: Sequence[File],
        index_dir: tuple[Store, str] | None = None,
        *,
        keep_damage: bool = False,
        max_open_files: int = MAX_OPEN_FILES,
    ) -> None:
        self.files = list(files)
        self._index_dir = index_dir
        self._keep_damage = keep_damage
        self._remote = any(file.is_remote for file in files)
        self._max_open_files = max_open_files
        self._starts = np.array([file.record_range.start if file.record_range else 0 for file in files])
        self._loaded = np.array([file.num_records is None for file in files])
        for file in files:
            if file.size is not None and (file.num_records or 0) > file.size:  # Before allocating for them.
                reason = f"{file.size:,} bytes cannot hold the {file.num_records:,} records that are declared"
                raise RecordCountError(reason, path=file.name)

        def initial_bounds(file: File) -> Bounds:
            count = file.num_selected
            return self._find_bounds(file) if count is None else np.zeros(count + 1, np.int64)

        scan_now = self._remote and bool(self._loaded.any())
        parts = map_files(initial_bounds, self.files, True) if scan_now else map(initial_bounds, self.files)
        # Joined as they come, and a lone file's not copied, so that the bounds are never held twice.
        joined, counts = array("q"), [0]
        for part in parts:
            counts.append(len(part) - 1)
            if len(files) > 1:
                joined.frombytes(part.data.cast("B"))
        self._bounds = np.frombuffer(joined, np.int64) if len(files) > 1 else part
        self.firsts = np.cumsum(counts, dtype=np.int64)

    def _find_bounds(self, file: File) -> Bounds:
        require_plain(file)
        bounds = stored_bounds(file, self._index_dir)
        return scan_bounds(file, keep_damage=self._keep_damage) if bounds is None else bounds

    def _load(self, index: int) -> None:
        """Fill in the bounds of a file with a declared count. Threads that race write the same values."""
        file = self.files[index]
        bounds = self._find_bounds(file)
        if len(bounds) - 1 != file.num_records:
            raise count_error(file, len(bounds) - 1)
        start, at, count = self._starts[index], self.firsts[index] + index, file.num_selected or 0
        self._bounds[at : at + count + 1] = bounds[start : start + count + 1]
        self._loaded[index] = True

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_reader"}

    @property
    def _open(self) -> Callable[[int], Callable[[int, int], bytes]]:
        # lru_cache takes no lock that a fork could inherit, and an evicted file closes after its last read.
        if "_reader" not in self.__dict__:
            files = self.files
            self._reader = functools.lru_cache(self._max_open_files)(lambda i: files[i].range_reader())
        return self._reader

    def close(self) -> None:
        """Close the open files. A later read opens them again."""
        self.__dict__.pop("_reader", None)

    def locate(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """A row for each record: its file, its number there, its offset and its frame's size."""
        files = self.firsts.searchsorted(indices, "right") - 1
        if not (loaded := self._loaded[files]).all():
            map_files(self._load, np.unique(files[~loaded]).tolist(), self._remote)
        offsets = self._bounds[indices + files]
        sizes = self._bounds[indices + files + 1] - offsets
        return np.stack([files, indices - self.firsts[files] + self._starts[files], offsets, sizes], axis=1)

    def read(self, places: NDArray[np.int64]) -> list[bytes | CorruptRecordError]:
        """The record, or the error, at each row of `locate`."""
        warm_heap()
        reader = self._open

        def read_one(place: list[int]) -> bytes | CorruptRecordError:
            file, _, offset, size = place
            if size - OVERHEAD <= limits.max_record_bytes:
                frame = reader(file)(offset, size)
                if len(frame) == size and framing.is_valid(frame):
                    return frame[HEADER:-FOOTER]
            return self._error(*place)

        if len(places) < 2:
            return [read_one(place) for place in places.tolist()]
        order = np.lexsort((places[:, 2], places[:, 0]))  # Each file once, front to back.
        results = map_files(read_one, places[order].tolist(), self._remote)
        return [results[i] for i in order.argsort().tolist()]

    def _error(self, file: int, number: int, offset: int, size: int) -> CorruptRecordError:
        read_at = self._open(file)
        head = read_at(offset, min(size, HEAD_BYTES))
        length = framing.declared_length(head[:HEADER])
        changed = not read_at(offset + size - 1, 1) or (length is not None and length + OVERHEAD < size)
        reason = "the file has changed since it was indexed" if changed else diagnose(head, offset, size)
        error = CorruptRecordError(reason, path=self.files[file].name, record=number, offset=offset)
        error.length = size
        return error
