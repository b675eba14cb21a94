"""What a set of files holds, at a cost that does not depend on its size.

Two budgets apply. Past one of bytes, only the starts of some files are read, and the count is an estimate.
Past one of features, a seeded sample of the records read is looked into.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from recordio.errors import CorruptRecordError
from recordio.features.inference.statistics import Survey
from recordio.parallel.ordered import map_files
from recordio.records.reader import detect_format, scan
from recordio.records.scanner import Block
from recordio.storage.files import File
from recordio.storage.meter import metered
from recordio.tools.damage import Damage, damage_of
from recordio.tools.inspect.value_stats import Tally
from recordio.tools.record import Record, Values, open_record

LOCAL_BYTES = 512 << 20
REMOTE_BYTES = 64 << 20
FEATURES = 400_000
_FILES_SAMPLED = 16
_DAMAGE_LISTED = 10


@dataclass
class FileSummary:
    """`compression` is None for a file that was not opened, `records` for one not read to its end."""

    path: str
    bytes: int | None
    compression: str | None = None
    records: int | None = None


@dataclass
class Summary:
    """The tallies are of `examined` records. `other` tallies the payloads that are no kind of Example."""

    files: list[FileSummary]
    records: int = 0
    estimated: bool = False
    examined: int = 0
    payloads: Counter[str] = field(default_factory=Counter)
    features: dict[str, Tally] = field(default_factory=dict)
    feature_lists: dict[str, Tally] = field(default_factory=dict)
    other: Tally = field(default_factory=lambda: Tally("payload"))
    damage: list[Damage] = field(default_factory=list)
    first: Record | None = None
    survey: Survey = field(default_factory=lambda: Survey(sequence=True))

    @property
    def sampled(self) -> bool:
        return self.estimated or self.examined < self.records

    def add(self, records: list[Record]) -> None:
        self.first = self.first or next(iter(records), None)
        self.examined += len(records)
        self.payloads.update(record.kind for record in records)
        if examples := [record.payload for record in records if record.kind != "other"]:
            self.survey.add(examples)
        features: defaultdict[str, list[Values]] = defaultdict(list)
        lists: defaultdict[str, list[list[Values]]] = defaultdict(list)
        for record in records:
            for key, values in record.features.items():
                features[key].append(values)
            for key, steps in record.lists.items():
                lists[key].append(steps)
        for key, column in features.items():
            self.features.setdefault(key, Tally(key)).add_features(column)
        for key, rows in lists.items():
            self.feature_lists.setdefault(key, Tally(key)).add_lists(rows)
        self.other.add_features([np.array([r.payload], object) for r in records if r.kind == "other"])


def summarize(files: Sequence[File], *, everything: bool = False) -> Summary:
    """Damage is listed and passed over, unless there is nothing else: then it is raised."""
    summary = Summary([FileSummary(file.name, file.size) for file in files])
    reader = _Reader(files, summary, everything)
    rng, work = np.random.default_rng(0), 0
    for block in reader.blocks():
        summary.records += len(block.records)
        # The first record is always taken, and tells what the others will cost.
        sample = [] if work else [open_record(block.path, block.first, block.records[0])]
        work += sum(map(_cost, sample))
        expected = work / (summary.examined or 1) * summary.records / reader.progress()
        taken = rng.random(len(block.records)) < (1 if everything else FEATURES / expected)
        taken[: len(sample)] = False
        more = [
            open_record(block.path, block.first + i, block.records[i]) for i in np.flatnonzero(taken).tolist()
        ]
        work += sum(map(_cost, more))
        summary.add(sample + more)
    if reader.first_error and not summary.records:
        raise reader.first_error
    summary.estimated = any(file.records is None for file in summary.files)
    if summary.estimated:
        summary.records = round(summary.records * reader.total / max(reader.done, 1))
    summary.features = dict(sorted(summary.features.items()))
    summary.feature_lists = dict(sorted(summary.feature_lists.items()))
    return summary


def _cost(record: Record) -> int:
    """Roughly in features: a step of a list counts as one, and so do 2 KiB."""
    return 1 + len(record.features) + sum(map(len, record.lists.values())) + len(record.payload) // 2048


class _Reader:
    """Reads as much as the budget of bytes allows, noting in `summary` what it learns of each file."""

    def __init__(self, files: Sequence[File], summary: Summary, everything: bool) -> None:
        self._remote = any(file.is_remote for file in files)
        self._summary = summary
        self._chosen = list(zip(files, summary.files, strict=True))
        self._share = math.inf
        self.total = self._planned = sum(file.size or 0 for file in files)
        self.done = 0
        self.first_error: CorruptRecordError | None = None
        budget = REMOTE_BYTES if self._remote else LOCAL_BYTES
        if self.total > budget and not everything:
            filled = [pair for pair in self._chosen if pair[0].size != 0]
            self._chosen = filled[:: math.ceil(len(filled) / _FILES_SAMPLED)]
            self._share = budget // len(self._chosen)
            self._planned = sum(min(file.size or 0, self._share) for file, _ in self._chosen)

    def progress(self) -> float:
        return min(self.done / self._planned, 1) if self._planned else 1

    def blocks(self) -> Iterator[Block]:
        formats = map_files(_compression, [file for file, _ in self._chosen], self._remote)
        for (file, entry), compression in zip(self._chosen, formats, strict=True):
            entry.compression = compression
            yield from self._file_blocks(file, entry)

    def _file_blocks(self, file: File, entry: FileSummary) -> Iterator[Block]:
        stop, count = self.done + self._share, 0
        with closing(scan(metered(file, self._advance), recover=True, threads=False)) as items:
            for item in items:
                if isinstance(item, Block):
                    count += len(item.records)
                    yield item
                else:
                    self.first_error = self.first_error or item
                    if len(self._summary.damage) < _DAMAGE_LISTED:
                        self._summary.damage.append(damage_of(item))
                if self.done > stop:
                    return
        entry.records = count

    def _advance(self, size: int) -> None:
        self.done += size


def _compression(file: File) -> str | None:
    if file.size is None:  # Looking would use up the start of a pipe.
        return None
    return detect_format(file).replace("plain", "none")
