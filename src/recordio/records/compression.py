"""Inflating joined gzip or zlib streams in bounded pieces.

Every byte that precedes damage comes out, then the error. A stream that stops before its trailer is damage.
"""

from __future__ import annotations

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


class _Damage(Exception):
    pass


def inflate(
    stream: Stream, head: bytes, codec: Codec, *, seekable: bool
) -> Generator[bytes | CorruptRecordError, None, None]:
    """The contents of `stream`, of which `head` is already read. After an error, any later gzip members."""
    source = _Source(stream, head, seekable)
    # ISA-L is faster, but loses what it inflated in the call that fails. zlib then goes over it again.
    # Gzip only: up to 1.8, it can swallow the bytes that follow a zlib stream.
    library = (optional("isal.isal_zlib") if seekable and codec == "gzip" else None) or zlib
    delivered = 0  # of the current member
    searching = False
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
                yield _salvage(checkpoint, data)
            raise _Damage(str(error).rpartition(": ")[2]) from None
        source.advance(len(data) - len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail))
        if not data and not piece and not inflater.eof:
            raise _Damage("the file ends before the stream does")
        yield piece


def _salvage(inflater: Any, data: memoryview) -> bytes:
    """What `data` inflates to before it fails. zlib drops a failing call's output, so go byte by byte."""
    pieces = []
    try:
        for at in range(len(data)):
            pieces.append(inflater.decompress(data[at : at + 1]))
    except zlib.error:
        pass
    return b"".join(pieces)


class _Source:
    """Compressed input that is consumed a little at a time."""

    def __init__(self, stream: Stream, head: bytes, seekable: bool) -> None:
        self._stream = stream
        self._data = memoryview(head)
        self._seekable = seekable
        self.offset = 0

    def peek(self) -> memoryview:
        if not self._data:
            self._data = memoryview(self._stream.read(_INPUT_BYTES))
        return self._data

    def advance(self, size: int) -> None:
        self._data = self._data[size:]
        self.offset += size

    def rewind(self, offset: int) -> None:
        self._stream.seek(offset)
        self._data, self.offset = memoryview(b""), offset

    def find(self, magic: bytes, start: int) -> None:
        """Move to the first `magic` from `start` on, or to the end."""
        if start > self.offset:
            self.advance(start - self.offset)
        elif self._seekable:  # A cut member runs on into the next before it fails.
            self.rewind(start)
        data = bytes(self._data)
        while (at := data.find(magic)) < 0 and (more := self._stream.read(_INPUT_BYTES)):
            kept = data[1 - len(magic) :]
            self.offset += len(data) - len(kept)
            data = kept + more
        self._data = memoryview(data)
        self.advance(len(data) if at < 0 else at)
