"""A Riegeli file to records, and to errors for whatever cannot be read."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from recordio.errors import CorruptRecordError
from recordio.limit import limit_message
from recordio.records.riegeli.framing import Chunk, chunks, damage
from recordio.records.riegeli.simple import unpack, varint

_Item: TypeAlias = tuple[int, list[bytes]] | CorruptRecordError

# An ArrayRecord file ends with a chunk that is its index, then one with three copies of a postscript:
# a message of the index's offset (field 1) and this number (field 2).
_POSTSCRIPT_END = b"\x10" + varint(0x71930E704FDAE05E)


def read_chunks(read: Callable[[int], bytes]) -> Iterator[_Item]:
    """(offset, records) for each chunk. Errors are yielded, and reading goes on at the next sound chunk.

    `read(n)` gives the file's next n bytes, and fewer only at its end.
    """
    # Only a postscript tells that the chunk before it was an index, so each chunk waits for the next.
    waiting: list[_Item] = []
    waiting_at = origin = 0
    for chunk in chunks(read):
        if isinstance(chunk, CorruptRecordError):
            yield from [*waiting, chunk]
            waiting = []
        elif chunk.kind == b"s":
            origin = chunk.start  # Files may be joined, and each counts offsets from its own signature.
        elif chunk.num_records:
            items = _contents(chunk)
            postscript = _postscript(items)
            if postscript != b"\x08" + varint(max(waiting_at - origin, 0)) + _POSTSCRIPT_END:
                yield from waiting
            waiting, waiting_at = [] if postscript else items, chunk.start
    yield from waiting


def _contents(chunk: Chunk) -> list[_Item]:
    try:
        if chunk.kind == b"t":
            raise CorruptRecordError(
                'transposed Riegeli chunks cannot be read: write the file without the "transpose" option'
            )
        if chunk.kind != b"r":
            raise CorruptRecordError(f"a Riegeli chunk of the unknown type {chunk.kind!r} holds records")
        records = unpack(chunk.data, chunk.num_records, chunk.decoded_size)
    except CorruptRecordError as error:
        return [damage(error.reason, chunk.start, chunk.end)]
    items: list[_Item] = []
    for reason, run in itertools.groupby(
        records, lambda r: limit_message("max_record_bytes", len(r), "a record")
    ):
        if reason:
            items += [CorruptRecordError(reason, offset=chunk.start) for _ in run]
        else:
            items.append((chunk.start, list(run)))
    return items


def _postscript(items: list[_Item]) -> bytes | None:
    match items:
        case [(_, [first, second, third])] if first == second == third and first.endswith(_POSTSCRIPT_END):
            return first
    return None
