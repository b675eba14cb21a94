"""Records of many uncompressed files, by number. Safe across threads, fork and pickle."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.allocator import warm_heap
from recordio.errors import CorruptRecordError
from recordio.limit import limits
from recordio.parallel.ordered import map_files
from recordio.records import framing
from recordio.records.formats import HEAD_BYTES
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.records.index import Bounds, require_plain, scan_bounds, stored_bounds
from recordio.records.scanner import diagnose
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
        def bounds_of(file: File) -> Bounds:
            require_plain(file)
            bounds = stored_bounds(file, index_dir)
            return scan_bounds(file, keep_damage=keep_damage) if bounds is None else bounds

        self.files = list(files)
        self._remote = any(file.is_remote for file in files)
        self._max_open_files = max_open_files
        parts = map_files(bounds_of, self.files, True) if self._remote else map(bounds_of, self.files)
        # Joined as they come, and a lone file's not copied, so that the bounds are never held twice.
        joined, counts = array("q"), [0]
        for part in parts:
            counts.append(len(part) - 1)
            if len(files) > 1:
                joined.frombytes(part.data.cast("B"))
        self._bounds = np.frombuffer(joined, np.int64) if len(files) > 1 else part
        self.firsts = np.cumsum(counts, dtype=np.int64)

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
        offsets = self._bounds[indices + files]
        sizes = self._bounds[indices + files + 1] - offsets
        return np.stack([files, indices - self.firsts[files], offsets, sizes], axis=1)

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
