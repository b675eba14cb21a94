"""Encodes many rows at once: the columns of a batch, or the steps of a feature list."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from recordio.features.messages import FLOAT, INT64, NO_KIND
from recordio.features.parsing.columnar.buffer import unaligned
from recordio.features.ragged import Array, Ragged, splits_of
from recordio.features.wire import ONE_STRING, field_head, varints
from recordio.features.writing.values import flatten, join

_SCALARS = (int, float, bytes, str, np.generic)
_SMALL = 256  # bytes in a piece, up to which NumPy copies it into place sooner than Python joins it
_CHUNK = 1 << 20  # bytes of rows put together at a time

Head: TypeAlias = Callable[[int, int], bytes]  # what precedes a payload of some kind and size


class Pieces(NamedTuple):
    """A piece of each row: the `sizes[i]` bytes at `data[starts[i]]`. Large strings stay in their list."""

    data: Any
    starts: Array
    sizes: Array


def rows_in(column: Any, key: str) -> Any:
    """`column` as a list, a tuple, an array or a `Ragged`."""
    if isinstance(column, Ragged | list | tuple):
        return column
    if hasattr(column, "row_splits"):  # TensorFlow's
        return Ragged(rows_in(column.values, key), column.row_splits)
    if getattr(getattr(column, "DESCRIPTOR", None), "name", None) == "FeatureList":  # ours or TensorFlow's
        return list(column.feature)
    if hasattr(column, "__array__") and np.ndim(column):
        return np.asanyarray(column)
    if hasattr(column, "__array__") or isinstance(column, (*_SCALARS, bytearray, Mapping, set)):
        raise TypeError(f'"{key}" must be a list or array of rows, not a single {type(column).__name__}')
    if not isinstance(column, Iterable):
        flatten(column, key)  # words the refusal, where it can
        raise TypeError(f'"{key}" must be a list or array of rows, not {type(column).__name__}')
    return list(column)


def encode_rows(column: Any, key: str, head: Head) -> list[Pieces]:
    """The head and the payload of each row of a result of `rows_in`.

    All get one kind, so integers among floats become floats. A row that is None gets no kind.
    """
    kind, flat, splits, missing = _flatten_rows(column, key)
    if kind == FLOAT:
        data, offsets = flat.tobytes(), splits * 4
    elif kind == INT64:
        data, sizes = varints(flat)
        offsets = splits_of(sizes)[splits]
    else:
        sizes = np.fromiter(map(len, flat), np.int64, len(flat))
        strings = Pieces(
            flat if sizes.max(initial=0) > _SMALL else b"".join(flat), splits_of(sizes)[:-1], sizes
        )
        if np.array_equal(splits, np.arange(len(splits))):
            return [heads_of(sizes, functools.partial(head, ONE_STRING)), strings]
        heads = heads_of(sizes, functools.partial(field_head, 1))
        data = b"".join(join_pieces([heads, strings]))
        offsets = splits_of(sizes + heads.sizes)[splits]
    sizes = np.diff(offsets)
    codes = sizes + 1
    codes[missing] = 0
    heads = heads_of(codes, lambda code: head(kind, code - 1) if code else head(NO_KIND, 0))
    return [heads, Pieces(data, offsets[:-1], sizes)]


def heads_of(sizes: Array, head: Callable[[int], bytes]) -> Pieces:
    """`head(size)` for each size, called once for each distinct one."""
    if sizes.max(initial=0) < 1 << 12:  # counting is quicker than sorting
        seen = np.bincount(sizes) > 0
        distinct, which = np.flatnonzero(seen), (np.cumsum(seen) - 1).take(sizes)
    else:
        distinct, which = np.unique(sizes, return_inverse=True)
    heads = [head(size) for size in distinct.tolist()]
    lengths = np.array(list(map(len, heads)), np.int64)
    return Pieces(b"".join(heads), splits_of(lengths).take(which), lengths.take(which))


def join_pieces(columns: Sequence[Pieces]) -> list[bytes]:
    """Each row's pieces, end to end."""
    parts: list[Sequence[bytes | memoryview]] = []
    for small, run in itertools.groupby(columns, lambda pieces: pieces.sizes.max(initial=0) <= _SMALL):
        if small:
            parts.append(_join_small(list(run)))
        else:
            parts += [
                data if isinstance(data, list | tuple) else _slices(memoryview(data), *at)
                for data, *at in run
            ]
    if len(parts) == 1 and small:
        return parts[0]  # type: ignore[return-value]
    return list(map(b"".join, zip(*parts, strict=True)))


def _join_small(columns: list[Pieces]) -> list[bytes]:
    """Copies each piece as wide as its column's widest. The row's next piece covers the excess."""
    widths = [max(1, int(pieces.sizes.max(initial=0))) for pieces in columns]
    windows = [
        unaligned(pieces.data + bytes(width), f"V{width}")
        for pieces, width in zip(columns, widths, strict=True)
    ]
    count, stride = len(columns[0].sizes), sum(widths)
    step = max(_CHUNK // stride, 512)
    joined: list[bytes] = []
    for first in range(0, count, step):
        rows = slice(first, first + step)
        starts = np.arange(min(step, count - first)) * stride
        out, at = np.empty(len(starts) * stride, np.uint8), starts.copy()
        for pieces, source in zip(columns, windows, strict=True):
            unaligned(out, source.dtype)[at] = source[pieces.starts[rows]]
            at += pieces.sizes[rows]
        joined += _slices(out.tobytes(), starts, at - starts)
    return joined


def _slices(data: Any, starts: Array, sizes: Array) -> list[Any]:
    return [data[start:end] for start, end in zip(starts.tolist(), (starts + sizes).tolist(), strict=True)]


def _flatten_rows(column: Any, key: str) -> tuple[int, Any, Array, list[int]]:
    """The column's kind, its values, their row splits, and the rows that are None."""
    if isinstance(column, Ragged):
        kind, flat = flatten(column.values, key)
        if len(flat) != column.values.size:
            raise TypeError(f'"{key}": the values of a Ragged must be single numbers or strings')
        return kind, flat, column.row_splits.astype(np.int64) * (len(flat) // max(len(column.values), 1)), []
    is_array = isinstance(column, np.ndarray)
    items = column.ravel().tolist() if is_array and column.dtype == object else () if is_array else column
    if all(issubclass(cls, _SCALARS) for cls in set(map(type, items))):
        kind, flat = flatten(items or column, key)
        return kind, flat, np.arange(len(column) + 1) * (len(flat) // max(len(column), 1)), []
    missing = [number for number, row in enumerate(column) if row is None]
    if {list, type(None)} >= set(map(type, column)):  # one pass over all the items beats one for each row
        items = list(itertools.chain.from_iterable(filter(None, column)))
        if all(issubclass(cls, _SCALARS) for cls in set(map(type, items))):
            return *flatten(items, key), splits_of([len(row or ()) for row in column]), missing
    rows = [flatten(row, key) for row in column]
    return *join(rows, key), splits_of([len(flat) for _, flat in rows]), missing
