"""Writing a Riegeli file: a signature, then uncompressed simple chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from recordio.records.riegeli.framing import frame
from recordio.records.riegeli.simple import pack

_CHUNK_BYTES = 1 << 20


def write_records(write: Callable[[bytes], object], records: Iterable[bytes]) -> None:
    """Call `write` with the successive parts of a file that holds `records`."""
    signature = frame(0, b"s")
    write(signature)
    position = len(signature)
    for group in _groups(records):
        chunk = frame(position, b"r", pack(group), len(group), sum(map(len, group)))
        write(chunk)
        position += len(chunk)


def _groups(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for record in records:
        cost = len(record) + 1  # Empty records take room too.
        if group and size + cost > _CHUNK_BYTES:
            yield group
            group, size = [], 0
        group.append(record)
        size += cost
    if group:
        yield group
