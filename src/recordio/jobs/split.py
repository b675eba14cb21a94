"""Splitting a job's inputs into units of work, each of which becomes one shard."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recordio.errors import RecordError
from recordio.parallel.ordered import map_files
from recordio.records import framing
from recordio.records.index import Bounds, scan_bounds, stored_bounds
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.files import File


class Unit(NamedTuple):
    """The records of `file` that start from byte `offset` up to byte `stop`, or to the end if that is None.

    The first has the number `number`, and together they take `size` bytes.
    """

    file: File
    offset: int
    number: int
    stop: int | None
    size: int


def split_file(file: File, split_bytes: int) -> list[Unit]:
    """Cut an uncompressed file into units of about `split_bytes`. Any other file is one unit."""
    if file.store is None or (file.size is None and not file.is_remote):
        raise ValueError(f"a job reads its inputs from other processes, so {file.name} must be a file's path")
    size = file.size or 0
    if size <= split_bytes or file.record_range is not None or detect_format(file) != "plain":
        return [Unit(file, 0, 0, None, size)]
    # A local file's headers are read even if it has an index, because the index knows nothing of damage.
    bounds = scan_bounds(file, keep_damage=True) if file.is_local else stored_bounds(file, None)
    if bounds is None:
        return [Unit(file, 0, 0, None, size)]
    cuts = _choose_cuts(file, bounds, -(-size // split_bytes))
    return [
        Unit(file, int(bounds[a]), a, int(bounds[b]) if b < cuts[-1] else None, int(bounds[b] - bounds[a]))
        for a, b in itertools.pairwise(cuts)
    ]


def _choose_cuts(file: File, bounds: Bounds, count: int) -> list[int]:
    """Return the number of each unit's first record, and then the number of records."""
    last = len(bounds) - 1
    cuts = np.unique(bounds.searchsorted(np.linspace(0, bounds[-1], count + 1)[1:-1])).tolist()
    read_at = file.range_reader()

    def is_header(number: int) -> bool:
        return framing.declared_length(read_at(int(bounds[number]), framing.HEADER)) is not None

    # After damage a reader resumes at a valid header, so only such a place can be common to two units.
    valid = map_files(is_header, cuts, file.is_remote)
    return [0, *itertools.compress(cuts, valid), last]


def unit_records(unit: Unit, recover: bool) -> Iterator[tuple[int, int, bytes] | RecordError]:
    """Yield the number, offset and payload of each record in `unit`, and the errors between them."""
    items = scan(unit.file, recover=recover, offset=unit.offset, number=unit.number)
    with contextlib.closing(items):
        for item in items:
            if isinstance(item, Block):
                count = len(item.records) if unit.stop is None else int(item.offsets.searchsorted(unit.stop))
                yield from zip(itertools.count(item.first), item.offsets[:count].tolist(), item.records)
                if count == len(item.records):
                    continue
                following = int(item.offsets[count])
            elif unit.stop is None or (following := item.offset or 0) < unit.stop:
                yield item
                if unit.stop is None or (following := following + (item.length or 0)) < unit.stop:
                    continue
            if following != unit.stop:
                raise ValueError(
                    f"{unit.file.name}: its index does not fit the data at byte {unit.stop:,}. "
                    "Build the index again, or pass a split_bytes larger than the file"
                )
            return
