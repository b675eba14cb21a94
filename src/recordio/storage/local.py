"""Reading a local file, and noticing when it changes.

Appending is not a change, because the bytes that were there stay valid. A checksum of the first and last
bytes of the earlier contents distinguishes it from a rewrite.
"""

from __future__ import annotations

import os
import stat
import time
import zlib
from typing import NamedTuple

from recordio.storage.streams import changed_error, describe_change
from recordio.storage.system import RangeFile

_SAMPLE_BYTES = 1024


class Snapshot(NamedTuple):
    """What identifies one version of a local file."""

    size: int
    mtime_ns: int
    inode: int
    ends_crc: int


class LocalFile(RangeFile):
    """An open file or pipe, read in sequence or by range. It closes once nothing refers to it.

    Args:
        path: The path to open.
        name: The file's name, for messages.
        expected: The version to assume until `check` is called. That saves system calls, which matters
            when random access reopens a file for each record.
        may_grow: Whether appending is allowed. If not, it is a change like any other.

    Attributes:
        snapshot: The file's version when it was opened. None for a pipe or device.
        size: Its size then.
    """

    def __init__(
        self, path: str, name: str, expected: Snapshot | None = None, *, may_grow: bool = True
    ) -> None:
        super().__init__(path)
        self._may_grow = may_grow
        self._name = name
        self.snapshot = expected or self._take_snapshot()
        self.size = self.snapshot.size if self.snapshot else None

    def _take_snapshot(self) -> Snapshot | None:
        status = os.fstat(self._number)
        if not stat.S_ISREG(status.st_mode):
            return None
        return Snapshot(status.st_size, status.st_mtime_ns, status.st_ino, self._ends_crc(status.st_size))

    def __del__(self) -> None:
        self.close()

    def check(self) -> None:
        """Raise FileChangedError if the file was changed after it was opened.

        Renaming another file over it does not count, since this one stays open and whole.
        """
        if (opened := self.snapshot) is not None:
            status = os.fstat(self._number)
            if status.st_mtime_ns != opened[1] or status.st_size != opened[0] or status.st_ino != opened[2]:
                self._require_contents(opened, status.st_size, status.st_mtime_ns)

    check_ranges = check

    def require_version(self, earlier: Snapshot) -> None:
        """Raise FileChangedError unless the file that was opened is `earlier`, perhaps with more appended."""
        if self.snapshot is None:
            raise changed_error(self._name, "it is no longer an ordinary file")
        if self.snapshot != earlier:
            self._require_contents(earlier, self.snapshot.size, self.snapshot.mtime_ns)

    def _require_contents(self, earlier: Snapshot, size: int, mtime_ns: int) -> None:
        # A different inode alone is not a change, since some mounts do not keep their numbers.
        is_unmodified = (size, mtime_ns) == earlier[:2]
        if size == earlier.size and not is_unmodified:
            time.sleep(0.05)  # An append that is under way has set the time, but not yet the size.
            size = os.fstat(self._number).st_size
        is_appended = self._may_grow and size > earlier.size
        if not (is_unmodified or is_appended) or self._ends_crc(earlier.size) != earlier.ends_crc:
            raise changed_error(self._name, describe_change(earlier.size, size))

    def _ends_crc(self, size: int) -> int:
        if size <= 2 * _SAMPLE_BYTES:
            return zlib.crc32(self.read_at(0, size))
        return zlib.crc32(self.read_at(0, _SAMPLE_BYTES) + self.read_at(size - _SAMPLE_BYTES, _SAMPLE_BYTES))
