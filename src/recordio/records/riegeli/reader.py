"""Reading a Riegeli file in sequence."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from recordio.errors import CorruptRecordError, UnsupportedFormatError
from recordio.limit import limit_message
from recordio.records.riegeli.framing import Chunk, chunks
from recordio.records.riegeli.simple import unpack
from recordio.records.varint import varint

_Item: TypeAlias = tuple[int, list[bytes]] | CorruptRecordError

# Field 2 of an ArrayRecord postscript, the magic number. Field 1 is the offset of the index. See index.py.
_POSTSCRIPT_END = b"\x10" + varint(0x71930E704FDAE05E)


def read_chunks(read: Callable[[int], bytes]) -> Iterator[_Item]:
    """Yield the offset and records of each chunk. After yielding an error, continue at the next valid chunk.

    `read(n)` returns the file's next n bytes, and fewer only at its end.
    """
    # An ArrayRecord index looks like data until the postscript after it, so each chunk waits for the next.
    waiting: list[_Item] = []
    waiting_at = origin = 0
    for chunk in chunks(read):
        if isinstance(chunk, CorruptRecordError):
            yield from [*waiting, chunk]
            waiting = []
        elif chunk.kind == b"s":
            origin = chunk.start  # Files may be concatenated, and each counts offsets from its own signature.
        elif chunk.num_records:
            try:
                records = decode(chunk)
                items, message = _within_limit(chunk.start, records), postscript(records)
            except CorruptRecordError as error:
                items, message = [error.with_traceback(None)], None
            if message != b"\x08" + varint(max(waiting_at - origin, 0)) + _POSTSCRIPT_END:
                yield from waiting
            waiting, waiting_at = [] if message else items, chunk.start
    yield from waiting


def decode(chunk: Chunk) -> list[bytes]:
    """Return the records of `chunk`, or raise a CorruptRecordError that gives the chunk's place."""
    try:
        if chunk.kind == b"r":
            return unpack(chunk.data, chunk.num_records, chunk.decoded_size)
        kind = "transposed chunks" if chunk.kind == b"t" else f"chunks of the unknown type {chunk.kind!r}"
        raise UnsupportedFormatError(
            f"Riegeli files with {kind} are unsupported; "
            'read it with Riegeli, and write it again without the "transpose" option'
        )
    except CorruptRecordError as error:
        error.offset, error.length = chunk.start, chunk.end - chunk.start
        raise


def postscript(records: list[bytes]) -> bytes | None:
    """Return the ArrayRecord postscript, if these records are its three copies."""
    match records:
        case [first, second, third] if first == second == third and first.endswith(_POSTSCRIPT_END):
            return first
    return None


def _within_limit(offset: int, records: list[bytes]) -> list[_Item]:
    """Return runs of `records`, with an error in the place of each record that is over the size limit."""
    items: list[_Item] = []
    for reason, run in itertools.groupby(
        records, lambda record: limit_message("max_record_bytes", len(record), "a record")
    ):
        if reason:
            items += [CorruptRecordError(reason, offset=offset) for _ in run]
        else:
            items.append((offset, list(run)))
    return items
