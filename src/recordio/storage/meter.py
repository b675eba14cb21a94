"""Files that report how many of their stored bytes have been read, for progress bars and estimates."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from recordio.storage.files import File
from recordio.storage.streams import Stream


def metered(file: File, on_read: Callable[[int], object]) -> File:
    """Return a copy of `file` that calls `on_read` with the size of each sequential read."""
    fields = {field.name: getattr(file, field.name) for field in dataclasses.fields(File)}
    return _MeteredFile(**fields, inner=file, on_read=on_read)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _MeteredFile(File):
    inner: File
    on_read: Callable[[int], object]

    def open(self) -> Stream:
        return _MeteredStream(self.inner.open(), self.on_read)


class _MeteredStream:
    def __init__(self, stream: Stream, on_read: Callable[[int], object]) -> None:
        self.size = stream.size
        self._stream = stream
        self._on_read = on_read

    def read(self, size: int, /) -> bytes:
        data = self._stream.read(size)
        self._on_read(len(data))
        return data

    def seek(self, offset: int, /) -> object:
        return self._stream.seek(offset)

    def check(self) -> None:
        self._stream.check()

    def close(self) -> None:
        self._stream.close()
