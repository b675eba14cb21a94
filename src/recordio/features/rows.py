"""Encodes many rows of one feature at once: a column of a batch, or the steps of a feature list."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from recordio.features.messages import FLOAT, INT64, NO_KIND
from recordio.features.ragged import Array, Ragged, splits_of
from recordio.features.values import flatten, join
from recordio.features.wire import field_head, varints

_SCALARS = (int, float, bytes, str, np.generic)


class Rows(NamedTuple):
    """Each row's payload and its size. The rows numbered in `missing` were None, and have no kind."""

    kind: int
    payloads: list[bytes]
    sizes: Array
    missing: list[int]

    def heads(self, head: Callable[[int, int], bytes]) -> tuple[list[bytes], Array]:
        """`head(kind, size)` of each row, and its size with the payload's."""
        heads, sizes = heads_of(self.sizes, lambda size: head(self.kind, size))
        for row in self.missing:
            heads[row] = head(NO_KIND, 0)
            sizes[row] = len(heads[row])
        return heads, sizes


def heads_of(sizes: Array, head: Callable[[int], bytes]) -> tuple[list[bytes], Array]:
    """`head(size)` for each size, called once for each distinct one, and each size with its head's."""
    if len(sizes) and sizes.max() < 1 << 12:  # counting is quicker than sorting
        seen = np.bincount(sizes) > 0
        distinct, which = np.flatnonzero(seen), (np.cumsum(seen) - 1)[sizes]
    else:
        distinct, which = np.unique(sizes, return_inverse=True)
    heads = [head(size) for size in distinct.tolist()]
    return np.array(heads, object)[which].tolist(), sizes + np.array(list(map(len, heads)), np.int64)[which]


def rows_in(column: Any, key: str) -> Any:
    """`column` as something with a length that slices by row."""
    if isinstance(column, Ragged | list | tuple):
        return column
    if hasattr(column, "__array__") and np.ndim(column):
        return np.asanyarray(column)
    if hasattr(column, "__array__") or isinstance(column, (*_SCALARS, bytearray, Mapping, set)):
        raise TypeError(f'"{key}" must be a list or array of rows, not a single {type(column).__name__}')
    if not isinstance(column, Iterable):
        flatten(column, key)  # words the refusal, where it can
        raise TypeError(f'"{key}" must be a list or array of rows, not {type(column).__name__}')
    return list(column)


def encode_rows(column: Any, key: str) -> Rows:
    """The rows of a result of `rows_in`. All get one kind, so integers among floats become floats."""
    kind, flat, splits, missing = _flatten_rows(column, key)
    if kind == FLOAT:
        data, offsets = flat.tobytes(), splits * 4
    elif kind == INT64:
        data, sizes = varints(flat)
        offsets = splits_of(sizes)[splits]
    else:
        lengths = np.fromiter(map(len, flat), np.int64, len(flat))
        heads, sizes = heads_of(lengths, lambda size: field_head(1, size))
        strings = list(map(bytes.__add__, heads, flat))
        if not np.array_equal(splits, np.arange(len(splits))):
            strings = [b"".join(strings[start:stop]) for start, stop in itertools.pairwise(splits.tolist())]
        return Rows(kind, strings, np.diff(splits_of(sizes)[splits]), missing)
    sizes = np.diff(offsets)
    if data and (sizes == sizes[0]).all():
        return Rows(kind, np.frombuffer(data, f"V{sizes[0]}").tolist(), sizes, missing)
    return Rows(
        kind, [data[start:stop] for start, stop in itertools.pairwise(offsets.tolist())], sizes, missing
    )


def _flatten_rows(column: Any, key: str) -> tuple[int, Any, Array, list[int]]:
    if isinstance(column, Ragged):
        kind, flat = flatten(column.values, key)
        return kind, flat, column.row_splits.astype(np.int64) * (len(flat) // max(len(column.values), 1)), []
    typed = isinstance(column, np.ndarray) and (column.dtype != object or column.ndim > 1)
    if typed or all(issubclass(cls, _SCALARS) for cls in set(map(type, column))):
        kind, flat = flatten(column, key)
        if typed and column.dtype == object and len(flat) != column.size:
            raise TypeError(f'"{key}" has {column.ndim} dimensions, so its items must be single values')
        return kind, flat, np.arange(len(column) + 1) * (len(flat) // max(len(column), 1)), []
    rows = [flatten(row, key) for row in column]
    missing = [number for number, row in enumerate(column) if row is None]
    return *join(rows, key), splits_of([len(flat) for _, flat in rows]), missing
