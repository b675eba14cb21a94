"""What one key holds across many records, before any spec shapes it. Both readers produce these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordio.features.messages import ABSENT, FLOAT, FeatureValue, to_vector
from recordio.features.ragged import Array, splits_of


class Column(NamedTuple):
    """A row for each record, or for each step of a feature list.

    `kinds` is what each row stores. Only rows of the wanted `kind` have values: row `i`'s are
    `values[splits[i]:splits[i + 1]]`. If `width` is not 0, every row is known to have that many.
    """

    kind: int
    kinds: Array
    values: Array
    splits: Array
    width: int = 0


class ListColumn(NamedTuple):
    """A feature list: record `i` has the rows `splits[i]:splits[i + 1]` of `steps`, if it is `present`."""

    steps: Column
    splits: Array
    present: Array


def column_of(kind: int, rows: Sequence[FeatureValue | None]) -> Column:
    """A column from the (kind, values) of each row; None for a row without the key."""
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
