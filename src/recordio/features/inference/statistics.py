"""What each key holds over any number of records, and the specs that follow from that."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.messages import KIND_NAMES, NO_KIND, Example, Feature, SequenceExample, read_message
from recordio.features.parsing.columnar.buffer import Buffer, NeedsFallback, expect
from recordio.features.parsing.columnar.entries import feature_entries, read_keys, read_lists, split_records
from recordio.features.parsing.columnar.reader import count_values, lists_of
from recordio.features.ragged import Array


@dataclass
class KeyStats:
    """How one key is used. A row is a record's feature, or one step of its feature list."""

    records: int = 0
    dtypes: Counter[str | None] = field(default_factory=Counter)  # rows of each; None for those with no kind
    fewest: int | None = None  # values in a row
    most: int = 0

    @property
    def dtype(self) -> str | None:
        """The dtype to read it as, or None if its rows disagree. Any will do for a key that is never set."""
        found = [name for name in self.dtypes if name is not None] or ["bytes"]
        return found[0] if len(found) == 1 else None

    @property
    def shape(self) -> list[int] | None:
        """The shape of every row, or None if they vary or are empty."""
        if self.fewest != self.most or not self.most:
            return None
        return [] if self.most == 1 else [self.most]

    def count(self, kind: int, rows: int, fewest: int, most: int) -> None:
        self.dtypes[KIND_NAMES.get(kind)] += rows
        self.fewest = fewest if self.fewest is None else min(self.fewest, fewest)
        self.most = max(self.most, most)


class Survey:
    """The `Usage` of each key among `features` and, with `sequence=True`, among feature `lists`.

    `records` counts all the records, and `with_lists` those that have feature lists.
    """

    def __init__(self, *, sequence: bool) -> None:
        self.sequence = sequence
        self.records = self.with_lists = 0
        self.features: dict[str, KeyStats] = {}
        self.lists: dict[str, KeyStats] = {}

    def add(self, records: Sequence[bytes]) -> list[ParseError]:
        """Counts the valid records, and gives an error for each other, with its index as `record`."""
        with contextlib.suppress(NeedsFallback):
            self._add_columns(Buffer(records))
            return []
        errors = []
        for number, record in enumerate(records):
            try:
                self._add_one(record)
            except ParseError as error:
                error.record = number
                errors.append(error)
        return errors

    def feature_specs(self) -> dict[str, specs.Spec]:
        """Specs that parse every record so far, by sorted key. Keys of several dtypes can have none."""
        found: dict[str, specs.Spec] = {}
        for key, usage in sorted(self.features.items()):
            if usage.dtype and usage.shape is not None and usage.records == self.records:
                found[key] = specs.FixedLenFeature(usage.shape, usage.dtype)
            elif usage.dtype:
                found[key] = specs.VarLenFeature(usage.dtype)
        return found

    def list_specs(self) -> dict[str, specs.Spec]:
        """The same for the feature lists."""
        found: dict[str, specs.Spec] = {}
        for key, usage in sorted(self.lists.items()):
            if usage.dtype and usage.shape is not None:
                found[key] = specs.FixedLenSequenceFeature(
                    usage.shape, usage.dtype, usage.records < self.records
                )
            elif usage.dtype:
                found[key] = specs.VarLenFeature(usage.dtype)
        return found

    def _add_columns(self, buffer: Buffer) -> None:
        count = len(buffer.starts)
        features, (at, stop) = split_records(buffer)
        with_lists = int(np.count_nonzero(at < stop))
        entries = feature_entries(buffer, *features)
        numbers, lists = entries.key_numbers.take(entries.layouts), lists_of(entries, slice(None))
        _require_distinct(numbers * count + entries.records)
        tallies = [(self.features, entries.keys, numbers, numbers, lists.kinds, count_values(buffer, lists))]
        if self.sequence:
            heads, splits = buffer.walk(at, stop)
            keys, numbers, at, stop = read_keys(buffer, heads)
            _require_distinct(numbers * count + np.repeat(np.arange(count), np.diff(splits)))
            at, stop, splits = buffer.repeated(at, stop)
            lists, row_keys = read_lists(buffer, at, stop), np.repeat(numbers, np.diff(splits))
            tallies.append((self.lists, keys, numbers, row_keys, lists.kinds, count_values(buffer, lists)))
        # Nothing is counted until all is known to be ordinary.
        for tally in tallies:
            _tally(*tally)
        self.records += count
        self.with_lists += with_lists

    def _add_one(self, record: bytes) -> None:
        try:
            both = read_message(SequenceExample, record)
            features, lists = both.context.feature, both.feature_lists.feature_list
        except ParseError:
            if self.sequence:
                raise
            both = SequenceExample()
            features, lists = read_message(Example, record).features.feature, both.feature_lists.feature_list
        self.records += 1
        self.with_lists += bool(lists)
        for key in features:
            _count_rows(self.features.setdefault(key, KeyStats()), [features[key]])
        for key in lists if self.sequence else ():
            _count_rows(self.lists.setdefault(key, KeyStats()), lists[key].feature)


def _require_distinct(cells: Array) -> None:
    cells.sort()
    expect(cells[1:] != cells[:-1])


def _tally(
    usages: dict[str, KeyStats],
    keys: list[str],
    entry_keys: Array,
    row_keys: Array,
    kinds: Array,
    counts: Array,
) -> None:
    for key, records in zip(keys, np.bincount(entry_keys, minlength=len(keys)).tolist(), strict=True):
        usages.setdefault(key, KeyStats()).records += records
    cells = row_keys * 4 + kinds
    rows = np.bincount(cells)
    fewest, most = np.full(len(rows), np.iinfo(np.int64).max), np.zeros(len(rows), np.int64)
    np.minimum.at(fewest, cells, counts)
    np.maximum.at(most, cells, counts)
    for cell in np.flatnonzero(rows).tolist():
        usages[keys[cell // 4]].count(cell % 4, int(rows[cell]), int(fewest[cell]), int(most[cell]))


def _count_rows(usage: KeyStats, rows: Iterable[Feature]) -> None:
    usage.records += 1
    for row in rows:
        fields = row.ListFields()
        kind, count = (fields[0][0].number, len(fields[0][1].value)) if fields else (NO_KIND, 0)
        usage.count(kind, 1, count, count)
