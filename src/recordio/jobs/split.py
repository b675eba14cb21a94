"""Splitting a job's inputs into units of work."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recordio.errors import RecordError
from recordio.records.index import scan_bounds, stored_bounds
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.files import File


class Unit(NamedTuple):
    """The records of `file` from the one with this `offset` and `number`, up to the one numbered `stop`."""

    file: File
    offset: int
    number: int
    stop: int | None
    size: int


def split_file(file: File, split_bytes: int) -> list[Unit]:
    if file.store is None or (file.size is None and not file.is_remote):
        raise ValueError(f"a job reads its inputs from other processes, so {file.name} must be a file's path")
    size = file.size or 0
    bounds = None
    if size > split_bytes and detect_format(file) == "plain":
        bounds = stored_bounds(file, None)
        if bounds is None and file.is_local:
            bounds = scan_bounds(file, keep_damage=True)
    if bounds is None:
        return [Unit(file, 0, 0, None, size)]
    parts = -(-size // split_bytes)
    cuts = np.unique(np.append(bounds.searchsorted(np.linspace(0, size, parts + 1)[:-1]), len(bounds) - 1))
    spans = zip(cuts.tolist(), cuts[1:].tolist(), strict=False)
    return [Unit(file, int(bounds[a]), a, b, int(bounds[b] - bounds[a])) for a, b in spans]


def unit_records(unit: Unit, recover: bool) -> Iterator[tuple[int, int, bytes] | RecordError]:
    with contextlib.closing(
        scan(unit.file, recover=recover, offset=unit.offset, number=unit.number)
    ) as items:
        for item in items:
            if isinstance(item, Block):
                rows = zip(itertools.count(item.first), item.offsets.tolist(), item.records)
                yield from itertools.takewhile(lambda row: row[0] != unit.stop, rows)
                following = item.first + len(item.records)
            else:
                yield item
                following = (item.record or 0) + 1
            if unit.stop is not None and following >= unit.stop:
                return
