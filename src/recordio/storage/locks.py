"""Locking local files, and syncing folders. The system releases a lock if its process is killed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import IO


@contextlib.contextmanager
def open_locked(path: str) -> Iterator[IO[bytes]]:
    """Open or create a file for reading and appending, and wait for an exclusive advisory lock on it."""
    import fcntl

    while True:
        with open(path, "a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                if _is_at(file, path):  # It may have been replaced or removed during the wait.
                    yield file
                    return
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if a forked child has a copy.


def _is_at(file: IO[bytes], path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def lock_file(path: str) -> Iterator[None]:
    """Hold a lock on a temporary file at `path`. Where there are no locks, go on without one."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            stack.enter_context(open_locked(path))
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.remove(path)


def sync_folder(folder: str) -> None:
    """Make the changes to a folder's names survive a power cut, where the file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
