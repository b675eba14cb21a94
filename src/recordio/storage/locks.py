"""Locking local files, and syncing them. The system releases a lock if its process is killed."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import IO

from recordio.storage import system


@contextlib.contextmanager
def open_locked(path: str) -> Iterator[IO[bytes]]:
    """Open or create a file for reading and appending, and wait for an exclusive advisory lock on it."""
    while True:
        with open(path, "a+b", buffering=0, opener=system.open_descriptor) as file:
            system.lock(file.fileno())
            try:
                if _is_at(file, path):  # It may have been replaced or removed during the wait.
                    yield file
                    return
            finally:
                system.unlock(file.fileno())  # Closing is not enough if a forked child has a copy.


def _is_at(file: IO[bytes], path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def lock_file(path: str) -> Iterator[None]:
    """Hold a lock on a temporary file at `path`. Where there are no locks, go on without one."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(open_locked(path))
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                system.remove(path)


def sync_file(descriptor: int) -> None:
    """Make what has been written to an open file survive a power cut."""
    # On macOS, fsync leaves the data in the drive's cache. Some of its file systems offer nothing more.
    with contextlib.suppress(ImportError):
        import fcntl

        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            try:
                fcntl.fcntl(descriptor, full_sync)
            except OSError as error:
                if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                    raise
            else:
                return
    os.fsync(descriptor)


def sync_folder(folder: str) -> None:
    """Make the changes to a folder's names survive a power cut, where the file system can."""
    with contextlib.suppress(OSError):  # Windows cannot open a folder so. NTFS logs these changes in order.
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
