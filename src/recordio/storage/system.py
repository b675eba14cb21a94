"""The operations on local files that differ between systems. `windows` makes them act as they do on POSIX."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable

from recordio.storage.streams import pread

if sys.platform == "win32":
    from recordio.storage.windows import (
        RangeFile,
        before_append,
        check_name,
        lock,
        open_descriptor,
        remove,
        replace,
        require_replaceable,
        unlock,
    )
else:
    import fcntl

    class RangeFile(io.FileIO):
        """A file that one thread reads in sequence, while any others read ranges of it."""

        def __init__(self, path: str) -> None:
            super().__init__(path)
            self._number = self.fileno()

        def read_at(self, offset: int, size: int) -> bytes:
            data = os.pread(self._number, size, offset)
            if len(data) == size:
                return data
            return data + pread(self._number, offset + len(data), size - len(data))

    def open_descriptor(path: str, flags: int, mode: int = 0o666) -> int:
        """Open a file in a way that lets others rename, replace or remove it. It suits `open(opener=...)`."""
        return os.open(path, flags, mode)

    def replace(source: str, target: str) -> None:
        os.replace(source, target)

    def remove(path: str) -> None:
        os.remove(path)

    def lock(descriptor: int) -> None:
        """Wait for an exclusive lock on a file. It keeps out only those who ask for the same lock."""
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def require_replaceable(paths: Iterable[str]) -> None:
        """Raise PermissionError if a program keeps one of these files from being replaced. None can here."""

    def check_name(path: str) -> None:
        """Raise OSError for a name that the system would misread, or reject too late. There is none here."""

    def before_append(descriptor: int) -> None:
        """Make the modification time change no later than the size, as it does here in any case."""


__all__ = [
    "RangeFile",
    "before_append",
    "check_name",
    "lock",
    "open_descriptor",
    "remove",
    "replace",
    "require_replaceable",
    "unlock",
]
