"""Adding records to the end of a local file, which other writers may be appending to as well.

Each write locks the file, verifies whatever others have added since the last one, and adds whole records. The
file is opened by name each time, so records never go to a file that has been rotated away or replaced.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import warnings
from collections.abc import Sequence
from typing import IO

import numpy as np

from recordio.errors import CorruptRecordError, RecordWarning, printable
from recordio.records import formats, framing
from recordio.records.formats import Codec
from recordio.records.framing import OVERHEAD
from recordio.records.index import Bounds, format_index
from recordio.records.outputs import BUFFER_BYTES, check_indexable, compressor
from recordio.records.tail import Tail, find_tail
from recordio.storage import system
from recordio.storage.atomic import AtomicFile, file_mode, is_stream
from recordio.storage.locks import open_locked, sync_file, sync_folder
from recordio.storage.paths import is_url
from recordio.storage.sinks import write_fully
from recordio.storage.stores import LOCAL, resolve
from recordio.storage.suffixes import INDEX_SUFFIX
from recordio.storage.urls import mask_urls


class AppendOutput:
    """The `Output` of `RecordWriter(path, append=True)`. In a gzip file, each write is a whole member."""

    def __init__(self, name: str, compression: str | None, index: bool) -> None:
        if is_url(name.removeprefix("file://")) or is_stream(path := resolve(name)[1]):
            shown = printable(mask_urls(name))
            raise ValueError(f"append=True needs an ordinary local file, which {shown} is not")
        system.check_name(path)
        self._name = name
        self._path = os.path.realpath(path)
        self._indexed = index
        self._codec = _choose_codec(self._path, name, compression)
        check_indexable(self._codec, index)
        self._pending: list[bytes] = []
        self._pending_bytes = 0
        # How much of the file has been verified, and how long the index of that part is.
        self._end = self._index_bytes = 0
        self._identity: tuple[int, bytes] | None = None
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self._write(sync=False)  # Creates the file, or rejects it before any record is accepted.

    def add(self, payloads: Sequence[bytes]) -> None:
        self._pending += payloads
        self._pending_bytes += sum(map(len, payloads)) + OVERHEAD * len(payloads)
        if self._pending_bytes >= BUFFER_BYTES:
            self._write(sync=False)

    def flush(self) -> None:
        self._write(sync=True)

    finish = flush

    def publish(self) -> None:
        """Do nothing: the records are already in place."""

    def discard(self) -> None:
        self._pending = []

    def hidden_files(self) -> list[str]:
        return []

    def _write(self, *, sync: bool) -> None:
        try:
            self._store_pending(sync)
        except Exception as error:
            if self._pending:
                error.add_note(f"The last {len(self._pending):,} of the records written were not stored.")
            raise

    def _store_pending(self, sync: bool) -> None:
        """Add the pending records to the file. If this raises, those still pending are not in it."""
        payloads = self._pending
        data = framing.join(payloads)
        if self._codec and data:
            member = compressor(self._codec)
            data = member.compress(data) + member.flush()
        with open_locked(self._path) as file:
            tail = self._verify(file)
            if file.seek(0, os.SEEK_END) > tail.end:
                self._cut_off(file, tail.end)
            if self._codec and not tail.end and not data:  # An empty file is not valid gzip.
                data = compressor(self._codec).flush()
            if data:
                system.before_append(file.fileno())
            try:
                write_fully(file, data)
                if sync:
                    sync_file(file.fileno())
            except BaseException:
                file.truncate(tail.end)
                raise
            self._pending, self._pending_bytes = [], 0
            self._identity = None  # If the index is left unfinished, the next write makes it anew.
            self._end = tail.end + len(data)
            if self._indexed:
                sizes = [tail.end, *(len(payload) + OVERHEAD for payload in payloads)]
                self._extend_index(np.concatenate([tail.offsets, np.cumsum(sizes)], dtype=np.int64))
            self._identity = self._identify(file)

    def _verify(self, file: IO[bytes]) -> Tail:
        has_index = not self._indexed or os.path.exists(self._path + INDEX_SUFFIX)
        if self._identify(file) == self._identity and has_index:
            with contextlib.suppress(CorruptRecordError):  # Raised again below, with the record's number.
                return find_tail(file, self._name, self._codec, self._end)
        self._index_bytes = 0
        sync_folder(os.path.dirname(self._path))  # The file may be new.
        try:
            return find_tail(file, self._name, self._codec, 0)
        except CorruptRecordError as error:
            error.reason += ". Readers would not reach appended records; `recordio repair` saves the rest"
            raise

    def _identify(self, file: IO[bytes]) -> tuple[int, bytes]:
        """Identify the file by its inode and its last verified bytes. A new file can reuse the inode."""
        file.seek(max(self._end - 64, 0))
        return os.fstat(file.fileno()).st_ino, file.read(min(self._end, 64))

    def _cut_off(self, file: IO[bytes], end: int) -> None:
        """Move the torn bytes after `end` to a hidden file."""
        folder, name = os.path.split(self._path)
        saved = os.path.join(folder, f".{name[:48]}.{os.urandom(6).hex()}.torn")
        size = file.seek(0, os.SEEK_END) - end
        file.seek(end)
        with AtomicFile(saved, check=False, mode=file_mode(LOCAL, self._path)) as copy:
            shutil.copyfileobj(file, copy)
        file.truncate(end)
        message = f"{self._name} ended in {size:,} bytes of an incomplete record; they were moved to {saved}"
        warnings.warn(printable(message), RecordWarning, stacklevel=1)

    def _extend_index(self, bounds: Bounds) -> None:
        """Write the lines for `bounds`. Another appender may have written the very same lines already."""
        path = self._path + INDEX_SUFFIX
        with open(system.open_descriptor(path, os.O_RDWR | os.O_CREAT), "r+b") as index:
            index.seek(self._index_bytes)
            index.writelines(format_index(bounds))
            self._index_bytes = index.truncate()


def _choose_codec(path: str, name: str, compression: str | None) -> Codec | None:
    """Return the codec to append with, which must be the one that the file already has."""
    codec, head = formats.output_codec(compression, name), b""
    with contextlib.suppress(FileNotFoundError), LOCAL.open(path) as file:
        head = file.read(formats.HEAD_BYTES)
    found = formats.detect(head) if len(head) >= len(formats.GZIP_MAGIC) else codec or "plain"
    if found in ("zlib", "riegeli"):  # TensorFlow stops at the end of a zlib file's first stream.
        raise ValueError(f"cannot append to {printable(name)}: only uncompressed and gzip files can grow")
    if formats.check_compression(compression) != "auto" and found != (codec or "plain"):
        what = "gzip-compressed" if found == "gzip" else "not compressed"
        raise ValueError(f"cannot append to {printable(name)} with compression={compression!r}: it is {what}")
    return "gzip" if found == "gzip" else None
