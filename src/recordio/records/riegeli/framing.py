"""How chunks lie in a Riegeli file. Integers are little-endian, and each header starts with its own hash.

    chunk header, 40 bytes   hash, data size, data hash, type (1 byte), record count (7), decoded size
    block header, 24 bytes   hash, distance back to the chunk's start, distance to its end

A block header stands at every multiple of 64 KiB, interrupting whatever is there. It is what lets a reader
find the next chunk after damage.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from recordio.errors import CorruptRecordError
from recordio.limit import limit_message
from recordio.records.riegeli.highway import highway_hash

_BLOCK = 1 << 16
_BLOCK_HEADER = 24
_CHUNK_HEADER = 40

# A chunk is held whole, so a large one answers to the limit on records. A limit below this size is meant for
# single records, and must not refuse a chunk of many small ones.
_ORDINARY_CHUNK = 64 << 20


class Chunk(NamedTuple):
    """One chunk, from byte `start` of its file up to `end`."""

    start: int
    end: int
    kind: bytes
    num_records: int
    decoded_size: int
    data: bytes


def frame(start: int, kind: bytes, data: bytes = b"", num_records: int = 0, decoded_size: int = 0) -> bytes:
    """The bytes of a chunk that begins at offset `start`."""
    end = _chunk_end(start, len(data), num_records)
    header = _seal(len(data), highway_hash(data), num_records << 8 | kind[0], decoded_size)
    content = memoryview(header + data)
    framed = bytearray()
    while (position := start + len(framed)) < end:
        if position % _BLOCK == 0:
            framed += _seal(position - start, end - position)
        else:
            room = min(-position % _BLOCK, end - position)
            framed += bytes(content[:room]).ljust(room, b"\0")
            content = content[room:]
    return bytes(framed)


def chunks(read: Callable[[int], bytes]) -> Iterator[Chunk | CorruptRecordError]:
    """Every sound chunk of a file, with an error in the place of each stretch that is not one."""
    cursor = _Cursor(read)
    while True:
        start = cursor.start
        reason = "the file ends inside a Riegeli chunk"
        try:
            header = _unseal(cursor.content(_CHUNK_HEADER))
            if header is None:
                reason = "a Riegeli chunk header does not match its hash"
                cursor.recover()
                yield damage(reason, start, cursor.start)
            else:
                yield from _rest_of_chunk(cursor, *header)
        except EOFError:
            if cursor.position > start:
                yield damage(reason, start, cursor.position)
            return


def damage(reason: str, start: int, end: int) -> CorruptRecordError:
    """The error for passing over the bytes from `start` up to `end`."""
    error = CorruptRecordError(reason, offset=start)
    error.length = end - start
    return error


class _Cursor:
    """Reads forwards. Raises EOFError at the file's end, with `position` there."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.position = 0
        self.start = 0  # Of the chunk being read.
        self.block_headers: dict[int, bytes] = {}  # Those met in it, by offset.

    def content(self, size: int) -> bytes:
        """The next `size` bytes that are no block header."""
        pieces = []
        while size:
            if (position := self.position) % _BLOCK == 0:
                self.block_headers[position] = self._take(_BLOCK_HEADER)
            pieces.append(self._take(min(size, -self.position % _BLOCK)))
            size -= len(pieces[-1])
        return b"".join(pieces)

    def start_at(self, start: int) -> None:
        """Passes over everything before the chunk at `start`."""
        self._skip_to(start)
        self.start, self.block_headers = start, {}

    def recover(self) -> None:
        """Moves to the first chunk that a sound block header points out."""
        while True:
            self._skip_to(block := self.position + -self.position % _BLOCK)
            header = self._take(_BLOCK_HEADER)
            match _unseal(header):
                case (0, _):
                    self.start, self.block_headers = block, {block: header}
                    return
                case (_, ahead) if ahead > _BLOCK_HEADER and _boundary(block + ahead) == block + ahead:
                    self.start_at(block + ahead)
                    return

    def _skip_to(self, position: int) -> None:
        while self.position < position:
            self._take(min(position - self.position, _BLOCK))

    def _take(self, size: int) -> bytes:
        data = self._read(size)
        self.position += len(data)
        if len(data) < size:
            raise EOFError
        return data


def _rest_of_chunk(
    cursor: _Cursor, size: int, data_hash: int, count_and_kind: int, decoded_size: int
) -> Iterator[Chunk | CorruptRecordError]:
    num_records, kind = divmod(count_and_kind, 256)
    start, block_headers = cursor.start, cursor.block_headers
    end = _chunk_end(start, size, num_records)
    held = max(size, decoded_size)
    if held > _ORDINARY_CHUNK and (reason := limit_message("max_record_bytes", held, "a Riegeli chunk")):
        yield damage(reason, start, end)
        cursor.start_at(end)
        return
    data = cursor.content(size)
    cursor.start_at(end)
    for position, header in block_headers.items():
        if header != _seal(position - start, end - position):
            yield damage("a Riegeli block header is damaged", position, position + _BLOCK_HEADER)
    if highway_hash(data) == data_hash:
        yield Chunk(start, end, bytes([kind]), num_records, decoded_size, data)
    else:
        yield damage(f"a Riegeli chunk of {num_records:,} records does not match its hash", start, end)


def _chunk_end(start: int, data_size: int, num_records: int) -> int:
    """Where a chunk ends. It is padded to span at least a byte for each record."""
    size = _CHUNK_HEADER + data_size
    usable = _BLOCK - _BLOCK_HEADER
    interruptions = (size + (start + usable - 1) % _BLOCK) // usable
    return max(start + size + interruptions * _BLOCK_HEADER, _boundary(start + num_records))


def _boundary(position: int) -> int:
    """The first offset from `position` on where a chunk may start: not in or just after a block header."""
    inside = position % _BLOCK
    return position - inside + _BLOCK_HEADER + 1 if 0 < inside <= _BLOCK_HEADER else position


def _seal(*fields: int) -> bytes:
    body = struct.pack(f"<{len(fields)}Q", *fields)
    return struct.pack("<Q", highway_hash(body)) + body


def _unseal(header: bytes) -> tuple[int, ...] | None:
    words = struct.unpack(f"<{len(header) // 8}Q", header)
    return words[1:] if words[0] == highway_hash(header[8:]) else None
