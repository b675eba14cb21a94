"""Finding where new records can go in an existing file, without hiding or deleting any that it holds.

A writer that was killed can leave a torn tail: the start of a record or of a gzip member, or zeros. That is
safe to cut off. Any other damage is an error, since readers would stop there and never reach new records.
"""

from __future__ import annotations

import os
import zlib
from array import array
from collections.abc import Callable
from typing import IO, NamedTuple

from recordio.errors import CorruptRecordError
from recordio.limit import limits
from recordio.records import framing
from recordio.records.compression import WBITS
from recordio.records.formats import Codec
from recordio.records.framing import HEADER, OVERHEAD
from recordio.records.reader import count_records
from recordio.records.scanner import Block, Scanner

_READ_BYTES = 64 << 10


class Tail(NamedTuple):
    """The valid data ends at byte `end`. `offsets` are where its records start, if it is uncompressed."""

    end: int
    offsets: array[int]


def find_tail(file: IO[bytes], name: str, codec: Codec | None, start: int) -> Tail:
    """Verify `file` from byte `start` on. Raise `CorruptRecordError` for any damage but a torn tail."""
    file.seek(start)
    tail = _gzip_tail(file, name, start) if codec else _plain_tail(file, name, start)
    if file.seek(0, os.SEEK_END) > tail.end:
        # If bytes were lost from the middle of a record or member, what looks like its tail holds later
        # records.
        file.seek(tail.end)
        if count_records(file, on_corrupt=lambda error: None):
            raise CorruptRecordError("records follow one that is cut short", path=name, offset=tail.end)
    return tail


def _verify(
    read: Callable[[int], bytes], name: str, start: int
) -> tuple[array[int], int, CorruptRecordError | None]:
    """Return the offsets of the records before any damage, where the last of them ends, and the damage."""
    offsets, end = array("q"), start
    for item in Scanner(read, name, offset=start).scan(False):
        if not isinstance(item, Block):
            return offsets, end, item
        offsets.frombytes(item.offsets.tobytes())
        end = offsets[-1] + len(item.records[-1]) + OVERHEAD
    return offsets, end, None


def _plain_tail(file: IO[bytes], name: str, start: int) -> Tail:
    offsets, end, error = _verify(file.read, name, start)
    if error and not _is_zeros(file, end) and not _is_cut_frame(file, end):
        raise error
    return Tail(end, offsets)


def _is_zeros(file: IO[bytes], start: int) -> bool:
    file.seek(start)
    return not any(piece.strip(b"\0") for piece in iter(lambda: file.read(_READ_BYTES), b""))


def _is_cut_frame(file: IO[bytes], start: int) -> bool:
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    head = file.read(HEADER)
    length = int.from_bytes(head[:8], "little")
    is_header = length <= limits.max_record_bytes and framing.header(length).startswith(head)
    return is_header and size < length + OVERHEAD


class _Members:
    """Inflates the gzip members of a file.

    Attributes:
        end: Where the last complete member ends in the file.
        inflated_end: Where it ends in the inflated data.
        is_cut: Whether the file was found to end in the middle of a member.
    """

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file = file
        self._inflater = zlib.decompressobj(WBITS["gzip"])
        self._input = b""
        self._inflated = 0
        self.end, self.inflated_end, self.is_cut = start, 0, False

    def read(self, size: int) -> bytes:
        while True:
            data = self._input or self._file.read(_READ_BYTES)
            try:
                piece = self._inflater.decompress(data, size)
            except zlib.error as error:
                raise CorruptRecordError(f"the gzip stream is damaged ({error})") from None
            self._inflated += len(piece)
            self._input = self._inflater.unconsumed_tail
            if self._inflater.eof:
                self._input = self._inflater.unused_data
                self.end, self.inflated_end = self._file.tell() - len(self._input), self._inflated
                self._inflater = zlib.decompressobj(WBITS["gzip"])
            if piece:
                return piece
            if not data:
                self.is_cut = self._file.tell() > self.end
                return b""


def _gzip_tail(file: IO[bytes], name: str, start: int) -> Tail:
    members = _Members(file, start)
    _, end, error = _verify(members.read, name, 0)
    if end != members.inflated_end:  # Cutting the last member off would lose records that can be read.
        raise error or CorruptRecordError("the gzip stream is cut short", path=name, offset=end)
    if error and not members.is_cut and not _is_zeros(file, members.end):
        raise error
    return Tail(members.end, array("q"))
