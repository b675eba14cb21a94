"""Decompressing concatenated gzip or zlib streams, in pieces of bounded size.

Every byte that precedes damage is yielded, then the error. A stream that stops before its trailer is damaged.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Generator
from typing import Any

from recordio.errors import CorruptRecordError
from recordio.extras import optional
from recordio.records.formats import GZIP_MAGIC, Codec
from recordio.storage.streams import Stream

WBITS: dict[Codec, int] = {"gzip": 31, "zlib": 15}

_INPUT_BYTES = 256 << 10
_OUTPUT_BYTES = 1 << 20
# Each false gzip header makes recovery read some bytes again. It gives up after this many, plus a multiple
# of the bytes passed.
_FREE_REWORK_BYTES = 4 << 20
_REWORK_FACTOR = 4


class _Damage(Exception):
    """A gzip member or zlib stream cannot be decompressed."""


def inflate(
    stream: Stream, head: bytes, codec: Codec, *, seekable: bool
) -> Generator[bytes | CorruptRecordError, None, None]:
    """Yield the contents of `stream`, whose `head` was already read. After an error, try later members."""
    source = _Source(stream, head, seekable)
    # ISA-L is faster, but loses the output of a call that fails, so zlib then reads that member again.
    # It is used only for gzip: up to version 1.8, it can drop the bytes that follow a zlib stream.
    library = (optional("isal.isal_zlib") if seekable and codec == "gzip" else None) or zlib
    delivered = 0  # Bytes of the current member.
    searching = False  # Whether damage was reported, and nothing has been decompressed since.
    rework = 0
    while source.peek():
        start, produced = source.offset, 0
        try:
            for piece in _member(source, library, WBITS[codec]):
                produced += len(piece)
                if produced > delivered:
                    yield piece[len(piece) - (produced - delivered) :]
                    delivered, searching = produced, False
        except _Damage as damage:
            if library is not zlib:
                library = zlib
                source.rewind(start)
                continue
            if not searching:
                what = (
                    "is damaged" if produced or not start else "is followed by bytes that are not more of it"
                )
                yield CorruptRecordError(f"the {codec} stream {what} ({damage})")
            if codec != "gzip":
                return
            searching = True
            rework += source.offset - start
            if rework > _FREE_REWORK_BYTES + _REWORK_FACTOR * source.offset:
                yield CorruptRecordError(
                    f"too many false gzip headers follow; the file is skipped from stored byte {start:,} on"
                )
                return
            source.find(GZIP_MAGIC, start + 1)
        delivered = 0


def _member(source: _Source, library: Any, wbits: int) -> Generator[bytes, None, None]:
    inflater = library.decompressobj(wbits)
    while not inflater.eof:
        data = source.peek()
        checkpoint = inflater.copy() if library is zlib else None
        try:
            piece = inflater.decompress(data, _OUTPUT_BYTES)
        except library.error as error:
            if checkpoint is not None:
                yield _salvage(checkpoint, source)
            raise _Damage(str(error).rpartition(": ")[2]) from None
        source.advance(len(data) - len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail))
        if not data and not piece and not inflater.eof:
            raise _Damage("the file ends before the stream does")
        yield piece


def _salvage(inflater: Any, source: _Source) -> bytes:
    """Return the output before the failure. zlib drops a failing call's output, so feed it byte by byte."""
    data, pieces = source.peek(), []
    with contextlib.suppress(zlib.error):
        for at in range(len(data)):
            pieces.append(inflater.decompress(data[at : at + 1]))
    source.advance(len(pieces))
    return b"".join(pieces)


class _Source:
    """Compressed input that is consumed a little at a time."""

    def __init__(self, stream: Stream, head: bytes, seekable: bool) -> None:
        self._stream = stream
        self._seekable = seekable
        self._buffer = head
        self._buffer_start = 0
        self.offset = 0

    def peek(self) -> memoryview:
        """Return some unread bytes, or none at the end."""
        if self.offset == self._buffer_start + len(self._buffer) and (
            data := self._stream.read(_INPUT_BYTES)
        ):
            self._buffer, self._buffer_start = data, self.offset
        return memoryview(self._buffer)[self.offset - self._buffer_start :]

    def advance(self, size: int) -> None:
        self.offset += size

    def rewind(self, offset: int) -> None:
        """Go back to `offset`, or in a pipe as far towards it as the buffer reaches."""
        if offset < self._buffer_start and self._seekable:
            self._stream.seek(offset)
            self._buffer, self._buffer_start = b"", offset
        self.offset = max(offset, self._buffer_start)

    def find(self, magic: bytes, start: int) -> None:
        """Move to the first `magic` from `start` on, or to the end."""
        self.rewind(start)  # A cut member runs on into the next one before it fails.
        while (at := self._buffer.find(magic, self.offset - self._buffer_start)) < 0:
            end = self._buffer_start + len(self._buffer)
            if not (more := self._stream.read(_INPUT_BYTES)):
                self.offset = end
                return
            kept = self._buffer[self.offset - self._buffer_start :][1 - len(magic) :]
            self._buffer, self._buffer_start = kept + more, end - len(kept)
            self.offset = self._buffer_start
        self.offset = self._buffer_start + at
