"""What one key holds across many records, before any spec shapes it. Both readers produce these."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recordio.features.messages import ABSENT, DTYPES, Held
from recordio.features.ragged import Array, splits_of


class Column(NamedTuple):
    """A row for each record, or for each step of a feature list.

    `kinds` is what each row stores. Only rows of the wanted `kind` have values: row `i`'s are
    `values[splits[i]:splits[i + 1]]`.
    """

    kind: int
    kinds: Array
    values: Array
    splits: Array


class ListColumn(NamedTuple):
    """A feature list: record `i` has the rows `splits[i]:splits[i + 1]` of `steps`, if it is `present`."""

    steps: Column
    splits: Array
    present: Array


def column_of(kind: int, rows: Iterable[Held | None]) -> Column:
    """A column from the (kind, values) of each row; None for a row without the key."""
    empty = np.empty(0, DTYPES[kind])
    kinds, parts = [], []
    for row in rows:
        found, values = row or (ABSENT, None)
        kinds.append(found)
        parts.append(values if found == kind and values is not None else empty)
    splits = splits_of([len(part) for part in parts])
    joined = parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])
    return Column(kind, np.array(kinds, np.int8), joined, splits)
