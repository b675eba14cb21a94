"""Files that appear whole or not at all.

Data goes to a hidden name beside the target, which readers pass over, and is renamed on success.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import IO, Any, Self

from recordio.storage.stores import LOCAL, RemoteStore, StorageOptions, StrPath, resolve


class AtomicFile:
    """A new file at `path`, and its folder. As a context manager it commits unless the block raises."""

    def __init__(self, path: StrPath, storage_options: StorageOptions = None) -> None:
        self.store, self.path = resolve(path, storage_options)
        self._file: Any = None
        existing = self.store.info(self.path) if self.store is LOCAL else None
        if existing and existing.is_folder:
            raise IsADirectoryError(f"{self.path} is a folder; give a file's name")
        if existing and existing.size is None:  # A pipe or device can be neither hidden nor replaced.
            self.hidden = self.path
            self._file = open(self.path, "wb")  # noqa: SIM115
            return
        if self.store is LOCAL:
            self.path = os.path.realpath(self.path)  # Write through a link, as open() does.
        name = os.path.basename(self.path)
        self.hidden = f"{self.path.removesuffix(name)}.{name[:48]}.{os.urandom(6).hex()}.partial"
        if isinstance(self.store, RemoteStore):
            self._file = self.store.create(self.hidden)
        else:
            os.makedirs(os.path.dirname(self.hidden), exist_ok=True)
            open(self.hidden, "xb").close()

    def write(self, data: bytes) -> None:
        if self._file is not None:
            self._file.write(data)
            return
        # Opened for each write, so that thousands of shards need no descriptors and a fork inherits none.
        with self._reopen() as file:
            file.write(data)

    def _reopen(self) -> IO[bytes]:
        file = open(self.hidden, "r+b")  # noqa: SIM115
        file.seek(0, os.SEEK_END)
        return file

    def finish(self) -> None:
        """Make the data durable under the hidden name."""
        if self._file is not None:
            self._file.close()
            return
        with self._reopen() as file:
            os.fsync(file.fileno())

    def publish(self, suffix: str = "") -> None:
        """Give a finished file its name, with `suffix` for a part of it that was unknown at the start."""
        if self.hidden == self.path:
            return
        self.path += suffix
        if self.store is LOCAL:
            with contextlib.suppress(OSError):  # A file that is replaced keeps its permissions.
                shutil.copymode(self.path, self.hidden)
        self.store.rename(self.hidden, self.path)

    def discard(self) -> None:
        # An error here would hide the one that made the caller give up.
        with contextlib.suppress(Exception):
            if self._file is not None:
                self._file.close()
        with contextlib.suppress(Exception):
            if self.hidden != self.path:
                self.store.remove(self.hidden)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.finish()
                self.publish()
        except BaseException:
            self.discard()
            raise
        if kind is not None:
            self.discard()
