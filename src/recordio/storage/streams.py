"""The interfaces for reading the stored bytes of a file, and their implementation for file objects.

`read` may return fewer bytes than asked for, but returns none only at the true end. A failed transfer raises
OSError, so it is never mistaken for the end of the file or for damage.
"""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable
from typing import IO, Protocol

from recordio.errors import FileChangedError


class Stream(Protocol):
    """A file that is read in sequence."""

    @property
    def size(self) -> int | None:
        """The file's size when it was opened, if that is known."""

    def read(self, size: int, /) -> bytes: ...
    def seek(self, offset: int, /) -> object: ...
    def close(self) -> None: ...
    def check(self) -> None:
        """Raise FileChangedError unless all the bytes read so far are from one version of the file."""


class RangeReader(Protocol):
    """A file that is read by byte range, from any number of threads."""

    def read_at(self, offset: int, size: int, /) -> bytes: ...
    def check_ranges(self) -> None:
        """Raise FileChangedError unless all the ranges read so far are from one version of the file."""


def changed_error(name: str, detail: str) -> FileChangedError:
    """Return the error for a file that is not the version that was being read."""
    return FileChangedError(
        f"the file has changed since it was indexed or first opened ({detail}); open it again", path=name
    )


def describe_change(old_size: int | None, new_size: int | None) -> str:
    """Return the `detail` for `changed_error`."""
    if old_size is None or new_size is None or old_size == new_size:
        return "it was modified or replaced"
    return f"it had {old_size:,} bytes and has {new_size:,}"


def read_fully(read: Callable[[int], bytes], size: int) -> bytes:
    """Return `size` bytes, or fewer at the end. Memory grows with the data, in case `size` is false."""
    parts = []
    while size > 0 and (part := read(min(size, 16 << 20))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def pread(descriptor: int, offset: int, size: int) -> bytes:
    """Read a range without moving the file's position, which forked processes share."""
    data = os.pread(descriptor, size, offset)
    if 0 < len(data) < size:
        data += pread(descriptor, offset + len(data), size - len(data))
    return data


class HandleStream:
    """The caller's file object. Each stream keeps its own position, and never closes the object.

    Args:
        handle: The file object.
        name: Its name, for messages.
        start: The position of its first byte to read, or None if it cannot seek.
        size: How many bytes follow `start`.
    """

    _lock = threading.Lock()

    def __init__(self, handle: IO[bytes], name: str, start: int | None, size: int | None) -> None:
        self.size = size
        self._handle = handle
        self._name = name
        self._start = start
        self._offset = 0
        raw = handle.raw if type(handle) is io.BufferedReader else handle
        self._on_disk = type(raw) is io.FileIO and hasattr(os, "pread")

    def read(self, size: int) -> bytes:
        if self._start is None:
            return bytes(self._handle.read(size))
        data = self.read_at(self._offset, size)
        self._offset += len(data)
        if self._on_disk:  # The caller may continue from where reading stopped.
            self._handle.seek(self._start + self._offset)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        assert self._start is not None
        if self._on_disk:
            data = pread(self._handle.fileno(), self._start + offset, size)
        else:
            with self._lock:
                self._handle.seek(self._start + offset)
                data = read_fully(self._handle.read, size)
        if len(data) < min(size, (self.size or 0) - offset):
            raise changed_error(self._name, f"it had {self.size:,} bytes and has fewer")
        return data

    def seek(self, offset: int) -> None:
        self._offset = offset

    def check(self) -> None:
        """Do nothing: a file object has no version. `read_at` notices if it gets shorter."""

    check_ranges = check

    def close(self) -> None:
        """Do nothing: the caller owns the object."""
