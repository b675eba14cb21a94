"""Splitting a job's inputs into units of work, each of which becomes one shard.

A local file is cut where a scan of its headers finds records. A remote file is too slow to scan, so it is cut
by its index or by `split_files`. Those cuts are tentative, since damage or nested frames can make one wrong.
Each is verified by the unit before it, which must end exactly there. If one fails, the file is scanned.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recordio.errors import RecordError
from recordio.records.boundaries import part_span, split_error
from recordio.records.index import scan_bounds, stored_bounds
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.records.split import split_files
from recordio.storage.files import File


class Unit(NamedTuple):
    """The records of `file`, which may be a part, that start from byte `offset` up to byte `stop`.

    Attributes:
        size: About how many bytes the records take.
        number: The number of the first record.
        stop: None for the end of `file`.
        tentative: Whether the unit comes from tentative cuts.
        scanned_from: If `rescan` made this unit, the shard at which it began.
    """

    file: File
    size: int
    offset: int = 0
    number: int = 0
    stop: int | None = None
    tentative: bool = False
    scanned_from: int | None = None

    @property
    def cut(self) -> int:
        """The byte at which the file was cut for this unit."""
        return self.offset if self.file.byte_range is None else self.file.byte_range.start

    @property
    def needs_previous(self) -> bool:
        """Whether this unit's result means nothing until the unit before it has succeeded."""
        return self.tentative and self.cut > 0


def split_file(file: File, split_bytes: int, *, needs_index: bool = False) -> list[Unit]:
    """Cut an uncompressed file into units of about `split_bytes`. Any other input is one unit.

    With `needs_index`, a remote file that has no index stays whole.
    """
    if file.store is None or (file.size is None and not file.is_remote):
        raise ValueError(f"a job reads its inputs from other processes, so {file.name} must be a file's path")
    size = file.num_bytes or 0
    is_part = file.record_range is not None or file.byte_range is not None
    if size <= split_bytes or is_part or detect_format(file) != "plain":
        return [Unit(file, size)]
    # A local file is scanned even if it has an index, because the index knows nothing of damage.
    bounds = scan_bounds(file, keep_damage=True) if file.is_local else stored_bounds(file, None)
    if bounds is None:
        parts = [file] if needs_index else split_files(file, split_bytes)
        return [Unit(part, part.num_bytes or 0, tentative=len(parts) > 1) for part in parts]
    targets = np.linspace(0, size, -(-size // split_bytes) + 1)
    numbers = np.unique(np.append(bounds.searchsorted(targets[:-1]), len(bounds) - 1)).tolist()
    return [
        Unit(file, int(bounds[b] - bounds[a]), int(bounds[a]), a, int(bounds[b]), tentative=file.is_remote)
        for a, b in itertools.pairwise(numbers)
    ]


def rescan(units: list[Unit], first: int) -> None:
    """Replace the tentative unit `first`, whose start is verified, and its file's later ones by a scan."""
    doubtful = [units[first], *itertools.takewhile(lambda unit: unit.needs_previous, units[first + 1 :])]
    part = doubtful[0].file
    start = doubtful[0].offset if part.byte_range is None else part_span(part).start
    file = dataclasses.replace(part, byte_range=None)
    bounds = scan_bounds(file, keep_damage=True)
    cuts = np.maximum([*(unit.cut for unit in doubtful), bounds[-1]], start)
    for shard, (a, b) in enumerate(itertools.pairwise(bounds.searchsorted(cuts).tolist()), first):
        units[shard] = Unit(file, units[shard].size, int(bounds[a]), a, int(bounds[b]), scanned_from=first)


def unit_records(unit: Unit, recover: bool) -> Iterator[tuple[int, int, bytes] | RecordError]:
    """Yield the number, offset and payload of each record in `unit`, and the errors between them.

    Raises:
        SplitError: No record or damaged range starts where the unit should stop.
    """
    if unit.offset == unit.stop:
        return
    # The last unit reads to the end, so that the reader checks a declared number of records.
    stop = None if unit.stop == unit.file.size else unit.stop
    with contextlib.closing(
        scan(unit.file, recover=recover, offset=unit.offset, number=unit.number)
    ) as items:
        for item in items:
            if isinstance(item, Block):
                count = len(item.records) if stop is None else int(item.offsets.searchsorted(stop))
                yield from zip(itertools.count(item.first), item.offsets[:count].tolist(), item.records)
                following = int(item.offsets[count]) if count < len(item.records) else 0
            else:
                following = item.offset or 0
                if stop is None or following < stop:
                    yield item
            if stop is not None and following >= stop:
                if following > stop:
                    raise split_error(unit.file, stop)
                return
    if stop is not None:
        raise split_error(unit.file, stop)
