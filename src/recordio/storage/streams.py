"""The stored bytes of one file, in sequence or by range.

`read` may return less than asked, but is empty only at the true end. A transfer that fails is an OSError:
it is never taken for the end of the file, nor for damage.
"""

from __future__ import annotations

import contextlib
import io
import os
import threading
import time
from collections.abc import Callable
from typing import IO, Any, Protocol

from recordio.storage.stores import RemoteStore

_RETRY_DELAYS = (0.1, 0.5, 2.0)
_REMOTE_READ_BYTES = 8 << 20


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def seek(self, offset: int, /) -> object: ...
    def close(self) -> None: ...


def read_fully(read: Callable[[int], bytes], size: int) -> bytes:
    """`size` bytes, or fewer at the end. Memory follows what arrives, not what `size` claims."""
    parts = []
    while size > 0 and (part := read(min(size, 16 << 20))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _pread(descriptor: int, offset: int, size: int) -> bytes:
    """Leaves alone the position that forked processes share. Windows has neither pread nor fork."""
    data = os.pread(descriptor, size, offset)
    if 0 < len(data) < size:
        data += _pread(descriptor, offset + len(data), size - len(data))
    return data


class HandleStream:
    """A file object from `start` on. Each stream keeps its own position, and none closes the object."""

    _lock = threading.Lock()

    def __init__(self, handle: IO[bytes], start: int | None) -> None:
        self._handle = handle
        self._start = start  # None if the object cannot seek
        self._offset = 0
        raw = handle.raw if type(handle) is io.BufferedReader else handle
        self._on_disk = type(raw) is io.FileIO and hasattr(os, "pread")

    def read(self, size: int) -> bytes:
        if self._start is None:
            return bytes(self._handle.read(size))
        data = self.read_at(self._offset, size)
        self._offset += len(data)
        if self._on_disk:  # The caller may go on from where reading stopped.
            self._handle.seek(self._start + self._offset)
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        assert self._start is not None
        if self._on_disk:
            return _pread(self._handle.fileno(), self._start + offset, size)
        with self._lock:
            self._handle.seek(self._start + offset)
            return read_fully(self._handle.read, size)

    def seek(self, offset: int) -> None:
        self._offset = offset

    def close(self) -> None:
        pass


class Descriptor:
    """A local file read by range. It closes once no thread refers to it."""

    _file = None

    def __init__(self, path: str) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self._number = self._file.fileno()

    def read_at(self, offset: int, size: int) -> bytes:
        if not hasattr(os, "pread"):
            assert self._file is not None
            return HandleStream(self._file, 0).read_at(offset, size)
        return _pread(self._number, offset, size)

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()


class RemoteStream:
    """A file behind fsspec, picked up where it stopped when a connection is cut."""

    def __init__(self, store: RemoteStore, path: str, size: int | None) -> None:
        self._store = store
        self._path = path
        self._size = size
        self._offset = 0
        self._file: Any = None

    def read(self, size: int) -> bytes:
        if self._size is not None and self._offset >= self._size:
            return b""
        data = self._retry(lambda: self._read(size), self._offset)
        self._offset += len(data)
        return data

    def _read(self, size: int) -> bytes:
        try:
            if self._file is None:
                self._file = self._open()
            data = bytes(self._file.read(size))
            if not data and self._size is not None:
                raise EOFError(f"the data stopped short of {self._size:,} bytes")
        except Exception:
            self.close()
            raise
        return data

    def _open(self) -> Any:
        options: dict[str, Any] = {"block_size": _REMOTE_READ_BYTES}
        if self._store.is_http:
            # Without a size fsspec would ask for it, and report a passing failure as a missing file.
            options["size"] = self._size
            if not self._offset:  # One request for the whole file also suits servers that ignore ranges.
                options["block_size"] = 0
        file = self._store.fs.open(self._path, "rb", **options)
        if self._offset:
            file.seek(self._offset)
        return file

    def read_at(self, offset: int, size: int) -> bytes:
        assert self._size is not None
        end = min(offset + size, self._size)

        def fetch() -> bytes:
            data = bytes(self._store.fs.cat_file(self._path, start=offset, end=end))
            if len(data) != end - offset:
                cause = "the server ignores ranges" if len(data) > end - offset else "the reply is short"
                raise EOFError(f"{cause}: asked for {end - offset:,} bytes and got {len(data):,}")
            return data

        return self._retry(fetch, offset) if end > offset else b""

    def _retry(self, attempt: Callable[[], bytes], offset: int) -> bytes:
        delays = list(_RETRY_DELAYS)
        while True:
            try:
                return attempt()
            except (FileNotFoundError, PermissionError):
                raise
            except Exception as error:  # Each client library has its own family of network errors.
                if not delays:
                    name, tries = self._store.name(self._path), len(_RETRY_DELAYS) + 1
                    message = f"{name}: reading at byte {offset:,} failed {tries} times: {error!r}"
                    raise ConnectionError(message) from error
                time.sleep(delays.pop(0))

    def seek(self, offset: int) -> None:
        self.close()
        self._offset = offset

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(Exception):  # A cut connection may fail again on closing.
                file.close()
