"""Where a writer's payloads go: the interface, and the output that is one new file."""

from __future__ import annotations

import io
import zlib
from collections.abc import Sequence
from typing import IO, Protocol

import numpy as np

from recordio.errors import printable
from recordio.records import framing
from recordio.records.compression import WBITS
from recordio.records.formats import Codec
from recordio.records.framing import OVERHEAD
from recordio.records.index import format_index
from recordio.storage.atomic import AtomicFile
from recordio.storage.sinks import write_fully
from recordio.storage.stores import LOCAL, StorageOptions
from recordio.storage.suffixes import INDEX_SUFFIX

BUFFER_BYTES = 1 << 20


class Output(Protocol):
    """What a `Writer` writes to. It calls `add`, and then either `finish` and `publish`, or `discard`."""

    def add(self, payloads: Sequence[bytes]) -> None: ...

    def flush(self) -> None:
        """Store the records so far, as durably as this kind of output allows."""

    def finish(self) -> None:
        """Store every record durably."""

    def publish(self) -> None:
        """Make the finished output visible to readers. If this fails, the records stay where they are."""

    def discard(self) -> None:
        """Delete whatever readers cannot see yet."""

    def hidden_files(self) -> list[str]:
        """Return the temporary files that hold the records until `publish`."""


def check_indexable(codec: Codec | None, index: bool) -> None:
    if index and codec:
        raise ValueError("a compressed file cannot have an index; pass compression=None or index=False")


def compressor(codec: Codec) -> zlib._Compress:
    """Return a compressor with TensorFlow's settings, so that the same records give the same bytes."""
    return zlib.compressobj(wbits=WBITS[codec], memLevel=9)


class FileOutput:
    """Frames and compresses payloads into one new file, or into the caller's open file.

    Attributes:
        size: The bytes that the records take when framed, before compression.
        file: The new file, or None for the caller's own.
        index: The new file's index, if it has one.
    """

    def __init__(
        self,
        target: AtomicFile | IO[bytes],
        codec: Codec | None,
        *,
        buffer_bytes: int = BUFFER_BYTES,
        remove_index: bool = False,
    ) -> None:
        self.size = 0
        self.file = target if isinstance(target, AtomicFile) else None
        self.index: AtomicFile | None = None
        self._target = target
        self._compressor = compressor(codec) if codec else None
        self._buffer_bytes = buffer_bytes
        self._remove_index = remove_index
        self._pending: list[bytes] = []
        self._written = 0
        self._finished = False

    @classmethod
    def create(
        cls,
        path: str,
        codec: Codec | None,
        index: bool,
        storage_options: StorageOptions,
        *,
        remove_index: bool = False,
    ) -> FileOutput:
        """Start a file at `path`. `remove_index` deletes an older file's index even if `index` is false."""
        check_indexable(codec, index)
        file = AtomicFile(path, storage_options)
        output = cls(file, codec, remove_index=(index or remove_index) and not file.is_stream)
        try:
            if index and file.is_stream:
                raise ValueError(f"an index needs an ordinary file, which {printable(path)} is not")
            if index:  # A link's index goes beside the file that it points to.
                name = file.path if file.store is LOCAL else path
                output.index = AtomicFile(name + INDEX_SUFFIX, storage_options)
        except BaseException:
            output.discard()
            raise
        return output

    def add(self, payloads: Sequence[bytes]) -> None:
        self._pending += payloads
        self.size += sum(map(len, payloads)) + OVERHEAD * len(payloads)
        if self.size - self._written >= self._buffer_bytes:
            self._drain()

    def _drain(self) -> None:
        payloads, self._pending = self._pending, []
        frames = framing.join(payloads)
        self._write(self._compressor.compress(frames) if self._compressor else frames)
        if self.index:
            sizes = [self._written, *(len(payload) + OVERHEAD for payload in payloads)]
            self.index.write(b"".join(format_index(np.cumsum(sizes, dtype=np.int64))))
        self._written = self.size

    def _write(self, data: bytes) -> None:
        if isinstance(self._target, io.RawIOBase):
            write_fully(self._target, data)
        elif data:
            self._target.write(data)

    def flush(self) -> None:
        if self._finished:
            return
        self._drain()
        if self._compressor:
            self._write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
        if self.file:
            self.file.sync()
        elif hasattr(self._target, "flush"):
            self._target.flush()

    def finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        self._drain()
        if self._compressor:
            self._write(self._compressor.flush())
            self._compressor = None
        for file in filter(None, (self.file, self.index)):
            file.finish()

    def publish(self) -> None:
        if self.file is None:
            return
        # Delete the old index first and rename the new one last, so that an index never sits beside a file
        # that it does not describe.
        if self._remove_index and self.file.store.info(old_index := self.file.path + INDEX_SUFFIX):
            self.file.store.require_replaceable([self.file.path])
            self.file.store.remove(old_index)
        self.file.publish()
        if self.index:
            self.index.publish()

    def discard(self) -> None:
        for file in filter(None, (self.file, self.index)):
            file.discard()

    def hidden_files(self) -> list[str]:
        return [self.file.store.name(self.file.hidden)] if self.file and not self.file.is_stream else []
