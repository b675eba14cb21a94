"""Columns: the stored values of one key across many records, before any spec is applied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordio.features.messages import ABSENT, FLOAT, FeatureValue, to_vector
from recordio.features.ragged import Array, splits_of

SPAN = np.dtype([("start", np.int64), ("stop", np.int64)])


class Column(NamedTuple):
    """One key's values, with a row for each record, or for each step of a feature list.

    `kinds` has the kind that each row stores. Only rows of the requested `kind` have values: those of row `i`
    are `values[splits[i]:splits[i + 1]]`. If `width` is not 0, every row is known to have that many values.

    Strings are `bytes` objects, unless there is a `buffer`. Then each is a `SPAN` of that, in rising order.
    """

    kind: int
    kinds: Array
    values: Array
    splits: Array
    width: int = 0
    buffer: bytes | None = None

    def without(self, rows: Array) -> Column:
        """Return the column without the rows that have these distinct numbers."""
        values = np.delete(self.values, _ranges(self.splits, rows))
        splits = _splits_without(self.splits, rows)
        return Column(self.kind, np.delete(self.kinds, rows), values, splits, buffer=self.buffer)


class ListColumn(NamedTuple):
    """One feature list across many records.

    Record `i` has the rows `splits[i]:splits[i + 1]` of `steps`. `present[i]` says whether it has the list.
    """

    steps: Column
    splits: Array
    present: Array

    def without(self, rows: Array) -> ListColumn:
        """Return the column without the records that have these distinct numbers."""
        steps = self.steps.without(_ranges(self.splits, rows))
        return ListColumn(steps, _splits_without(self.splits, rows), np.delete(self.present, rows))


def _ranges(splits: Array, rows: Array) -> Array:
    """Return the indices of all the items in these rows."""
    starts = splits[rows]
    counts = splits[1:][rows] - starts
    own = splits_of(counts)
    indices: Array = np.repeat(starts - own[:-1], counts) + np.arange(own[-1])
    return indices


def _splits_without(splits: Array, rows: Array) -> Array:
    return splits_of(np.delete(splits[1:] - splits[:-1], rows))


def column_of(kind: int, rows: Sequence[FeatureValue | None]) -> Column:
    """Build a column from each row's kind and values. A row is None if it lacks the key."""
    kinds = np.array([ABSENT if row is None else row[0] for row in rows], np.int8)
    parts = [row[1] if row is not None and row[0] == kind else b"" for row in rows]
    splits = splits_of([len(part) for part in parts])
    if kind == FLOAT:
        return Column(kind, kinds, to_vector(kind, b"".join(parts)), splits // 4)
    if any(isinstance(part, np.ndarray) for part in parts):
        return Column(
            kind, kinds, np.concatenate([to_vector(kind, part) for part in parts if len(part)]), splits
        )
    return Column(kind, kinds, to_vector(kind, [value for part in parts for value in part]), splits)
