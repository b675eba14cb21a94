"""Finding where a part of a split file really starts and ends, without reading the file from its start.

A cut moves forward to the first offset that starts a long, unbroken chain of valid headers. Frames nested in
a payload rarely qualify, since their chain breaks where the payload ends. Whether an offset qualifies does
not depend on where the search began, so the parts on both sides of a cut always agree on it.

Reading the part before a cut verifies the cut: its last record must end exactly there. By induction from
offset 0, if every part ends at its cut, the parts give the same records as one reader of the whole file.
"""

from __future__ import annotations

from collections.abc import Iterator

from recordio.errors import SplitError
from recordio.records import framing
from recordio.records.framing import HEADER, OVERHEAD
from recordio.storage.files import File

# How far a chain must reach, unless it ends with the file. It is shorter in a remote file, where reads cost
# more.
_LOCAL_CHAIN_BYTES = 1 << 20
_REMOTE_CHAIN_BYTES = 256 << 10


def part_span(file: File) -> range:
    """Return the bytes of the records that belong to a part. They are empty if no record starts in it."""
    assert file.byte_range is not None
    assert file.size is not None
    finder = _Finder(file, file.size)
    start, stop = file.byte_range.start, file.byte_range.stop
    first = finder.boundary(start, stop) if start else 0
    return range(first, finder.boundary(stop, file.size) if first < stop else first)


def split_error(file: File, offset: int) -> SplitError:
    """Return the error for a part whose records run past `offset`, where the next part starts."""
    return SplitError(
        f"the file cannot be split at byte {offset:,}: what looks like a record there lies inside another, "
        "so the part that starts there is wrong. Discard the parts' results, and read the file whole",
        path=file.name,
        offset=offset,
    )


class _Finder:
    def __init__(self, file: File, size: int) -> None:
        self._read_at = file.range_reader()
        self._size = size
        self._chain_bytes = _REMOTE_CHAIN_BYTES if file.is_remote else _LOCAL_CHAIN_BYTES
        self._window_bytes = _REMOTE_CHAIN_BYTES + (64 << 10) if file.is_remote else 64 << 10
        self._window, self._window_start = b"", 0

    def boundary(self, start: int, stop: int) -> int:
        """Return the first offset from `start` up to `stop` that qualifies, or else `stop`."""
        broken: set[int] = set()  # Headers on chains that were seen to break, so that none is followed twice.
        for offset in self._headers(start, stop):
            if self._chain_holds(offset, broken):
                return offset
            broken.discard(offset)
        return stop

    def _headers(self, start: int, stop: int) -> Iterator[int]:
        while start < min(stop, self._size - HEADER + 1):
            data = self._bytes(start, min(16 << 10, stop - start + HEADER - 1))
            yield from (start + framing.find_headers(data)).tolist()
            start += len(data) - HEADER + 1

    def _chain_holds(self, start: int, broken: set[int]) -> bool:
        chain, at = [], start
        while at < self._size and at not in broken:
            if (length := framing.declared_length(self._bytes(at, HEADER))) is None:
                break
            if at - start >= self._chain_bytes:
                return True
            chain.append(at)
            at += length + OVERHEAD
        if at == self._size:
            return True
        broken.update(chain)
        return False

    def _bytes(self, offset: int, size: int) -> bytes:
        size = min(size, self._size - offset)
        at = offset - self._window_start
        if at < 0 or at + size > len(self._window):
            self._window, self._window_start, at = self._read_at(offset, self._window_bytes), offset, 0
        return self._window[at : at + size]
