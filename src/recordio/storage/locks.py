"""Locking and syncing local files and folders."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def locked(descriptor: int) -> Iterator[None]:
    """Hold an exclusive advisory lock on an open file. The system releases it if the process is killed."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing is not enough if a forked child has a copy.


@contextlib.contextmanager
def _opened_folder(folder: str) -> Iterator[int]:
    descriptor = os.open(folder or ".", os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked_folder(folder: str) -> Iterator[None]:
    """Hold a lock on a folder, where that is possible. Windows and NFS cannot lock one."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(locked(stack.enter_context(_opened_folder(folder))))
        yield


def sync_folder(folder: str) -> None:
    """Make the changes to a folder's names survive a power cut, where the file system can."""
    with contextlib.suppress(OSError), _opened_folder(folder) as descriptor:
        os.fsync(descriptor)
