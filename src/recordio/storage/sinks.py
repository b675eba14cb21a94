"""The kinds of file that `AtomicFile` writes to: local, remote, remote through a local copy, or a stream."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any, Protocol

from recordio.storage.locks import sync_file
from recordio.storage.stores import LOCAL, RemoteStore
from recordio.storage.system import open_descriptor


class ByteSink(Protocol):
    def write(self, data: bytes) -> None: ...

    def sync(self) -> None:
        """Store what has been written so far, as durably as this kind of file allows."""

    def close(self) -> None: ...

    def discard(self) -> None:
        """Delete what has been written, if that is possible."""


def write_fully(file: IO[bytes], data: bytes) -> None:
    """Write all of `data` to an unbuffered file, which may accept only part of it in one call."""
    view = memoryview(data)
    while view:
        view = view[file.write(view) :]


class LocalSink:
    """A new local file. It is unbuffered, so a forked child holds no data that it could write again."""

    def __init__(self, path: str, mode: int = 0o666) -> None:
        self.path = path
        self._file: IO[bytes] | None = open(  # noqa: SIM115
            path, "xb", buffering=0, opener=lambda name, flags: open_descriptor(name, flags, mode | 0o600)
        )
        # Keep the file open if possible, because a mounted bucket uploads it at each close. But a writer may
        # have thousands of shards, so close it if half the descriptors are in use. A new descriptor gets the
        # lowest free number, which shows how many are.
        if self._file.fileno() > (os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 512) // 2:
            self._release()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self._file is not None:
            yield self._file
            return
        with open(self.path, "r+b", buffering=0, opener=open_descriptor) as file:
            file.seek(0, os.SEEK_END)
            yield file

    def _release(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def write(self, data: bytes) -> None:
        with self._opened() as file:
            write_fully(file, data)

    def sync(self) -> None:
        with self._opened() as file:
            sync_file(file.fileno())

    def close(self) -> None:
        self.sync()
        self._release()

    def discard(self) -> None:
        try:
            self._release()
        finally:
            LOCAL.remove(self.path)


class RemoteSink:
    """A new remote file, uploaded while it is written. The client buffers a block: 50 MiB on S3."""

    def __init__(self, store: RemoteStore, path: str) -> None:
        self._store = store
        self._path = path
        self._file: Any = store.create(path)

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def sync(self) -> None:
        """Do nothing: an object does not exist until it is closed."""

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        # Closing alone would upload the buffer. Not every fsspec file supports these two steps.
        with contextlib.suppress(Exception):
            self._file.discard()
        with contextlib.suppress(Exception):
            self._file.closed = True
        try:
            self._file.close()
        finally:
            self._store.remove(self._path)


class SpooledSink(LocalSink):
    """A new remote file that waits in the temporary folder, and is uploaded on `close`."""

    def __init__(self, store: RemoteStore, path: str) -> None:
        super().__init__(os.path.join(tempfile.gettempdir(), f"recordio-{os.urandom(8).hex()}"), 0o600)
        self._store = store
        self._remote_path = path
        self._upload: RemoteSink | None = None

    def close(self) -> None:
        self._release()
        self._upload = RemoteSink(self._store, self._remote_path)
        with open(self.path, "rb") as file:
            shutil.copyfileobj(file, self._upload, 1 << 20)
        self._upload.close()
        os.remove(self.path)

    def discard(self) -> None:
        super().discard()
        if self._upload:
            self._upload.discard()


class StreamSink:
    """A pipe, a device or a descriptor. What is written to it cannot be hidden or taken back."""

    def __init__(self, target: str | int) -> None:
        self._file = open(target, "wb", buffering=0, closefd=isinstance(target, str))  # noqa: SIM115

    def write(self, data: bytes) -> None:
        write_fully(self._file, data)

    def sync(self) -> None:
        """Do nothing: the stream is unbuffered."""

    def close(self) -> None:
        self._file.close()

    discard = close
