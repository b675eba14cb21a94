"""Encoding many rows at once: the columns of a batch, or the steps of a feature list.

Each row is built from pieces. A head is the piece with the tags and lengths, and a payload has the values.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from recordio.features.messages import FLOAT, INT64, NO_KIND
from recordio.features.parsing.columnar.buffer import unaligned
from recordio.features.ragged import Array, Ragged, splits_of
from recordio.features.wire import ONE_STRING, field_head, varints
from recordio.features.writing.nulls import Nullable, split_nulls
from recordio.features.writing.values import SCALARS, collect, flatten, join, rounded, to_array
from recordio.kernels.loader import load

_SMALL = 256  # For pieces of up to this many bytes, copying with NumPy is faster than `bytes.join`.
_CHUNK = 1 << 19  # Bytes of rows to assemble at a time.

Head: TypeAlias = Callable[[int, int], bytes]  # Makes the head for a payload's kind and size.


class Pieces(NamedTuple):
    """One piece of each row: for row `i`, the `sizes[i]` bytes at `data[starts[i]]`.

    For large strings, `data` is instead a list with each row's piece, so that they are not copied twice.
    """

    data: Any
    starts: Array
    sizes: Array


def rows_in(column: Any, key: str) -> Any:
    """Convert a column to a list, tuple, array or `Ragged`, or to a `Nullable` of one if it has null rows."""
    if isinstance(column, Ragged | list | tuple):
        return column
    if hasattr(column, "row_splits"):  # A tf.RaggedTensor.
        return Ragged(rows_in(column.values, key), column.row_splits)
    if getattr(getattr(column, "DESCRIPTOR", None), "name", None) == "FeatureList":  # Ours or tf.train's.
        return list(column.feature)
    if hasattr(column, "__array__") and np.ndim(column):
        if nullable := split_nulls(column):
            return Nullable(rows_in(nullable.rows, key), nullable.present)
        return column if isinstance(column, np.ndarray) else to_array(column, key)
    if hasattr(column, "__array__") or isinstance(column, (*SCALARS, Mapping, set)):
        raise TypeError(f'"{key}" must be a list or array of rows, not a single {type(column).__name__}')
    if not isinstance(column, Iterable):
        flatten(column, key)  # Raises a more helpful error for some types.
        raise TypeError(f'"{key}" must be a list or array of rows, not {type(column).__name__}')
    return list(column)


def encode_rows(column: Any, key: str, head: Head, null_head: bytes = b"") -> list[Pieces]:
    """Encode the head and payload of each row of a column from `rows_in`.

    All rows get the same kind, so integers among floats become floats. A row that is None gets no kind. A
    null row gets only `null_head`.
    """
    if isinstance(column, Nullable):
        null_heads = Pieces(
            null_head, np.zeros(len(column.present), np.int64), ~column.present * len(null_head)
        )
        return [
            null_heads,
            *(spread(pieces, column.present) for pieces in encode_rows(column.rows, key, head)),
        ]
    return encode_values(*_flatten_rows(column, key), head)


def encode_values(
    kind: int, flat: Any, splits: Array, missing: list[int] | Array, head: Head
) -> list[Pieces]:
    """Encode the rows `flat[splits[i]:splits[i + 1]]`. The rows in `missing` are empty, and get no kind.

    `flat` is an int64 or float32 vector, a list of bytes, or `Pieces` with one string in each.
    """
    if kind == FLOAT:
        data, offsets = flat.tobytes(), splits * 4
    elif kind == INT64:
        data, sizes = varints(flat)
        offsets = splits_of(sizes)[splits]
    else:
        strings = flat if isinstance(flat, Pieces) else _string_pieces(flat)
        sizes = strings.sizes
        if np.array_equal(splits, np.arange(len(splits))):
            return [heads_of(sizes, functools.partial(head, ONE_STRING)), strings]
        heads = heads_of(sizes, functools.partial(field_head, 1))
        data = concatenate([heads, strings])
        offsets = splits_of(sizes + heads.sizes)[splits]
    sizes = np.diff(offsets)
    codes = sizes + 1
    codes[missing] = 0
    heads = heads_of(codes, lambda code: head(kind, code - 1) if code else head(NO_KIND, 0))
    return [heads, Pieces(data, offsets[:-1], sizes)]


def _string_pieces(strings: list[bytes]) -> Pieces:
    sizes = np.fromiter(map(len, strings), np.int64, len(strings))
    data = strings if sizes.max(initial=0) > _SMALL else b"".join(strings)
    return Pieces(data, splits_of(sizes)[:-1], sizes)


def row_count(column: Any) -> int:
    """Count the rows of a column from `rows_in`."""
    return len(column.present if isinstance(column, Nullable) else column)


def spread(pieces: Pieces, present: Array) -> Pieces:
    """Insert an empty piece for each row that is not `present`."""
    data, (starts, sizes) = pieces.data, np.zeros((2, len(present)), np.int64)
    starts[present], sizes[present] = pieces.starts, pieces.sizes
    if isinstance(data, list | tuple):
        strings = iter(data)
        data = [next(strings) if has_value else b"" for has_value in present.tolist()]
    return Pieces(data, starts, sizes)


def heads_of(sizes: Array, head: Callable[[int], bytes]) -> Pieces:
    """Return `head(size)` for each size, calling it once per distinct size."""
    if sizes.max(initial=0) < 1 << 12:  # Counting is faster than sorting.
        seen = np.bincount(sizes) > 0
        distinct, which = np.flatnonzero(seen), (np.cumsum(seen) - 1).take(sizes)
    else:
        distinct, which = np.unique(sizes, return_inverse=True)
    heads = [head(size) for size in distinct.tolist()]
    lengths = np.array(list(map(len, heads)), np.int64)
    return Pieces(b"".join(heads), splits_of(lengths).take(which), lengths.take(which))


def join_pieces(columns: Sequence[Pieces]) -> list[bytes]:
    """Concatenate the pieces of each row."""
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


def concatenate(columns: list[Pieces]) -> bytes:
    """Concatenate the pieces of all the rows."""
    short = all(isinstance(pieces.data, bytes) for pieces in columns)
    if short and (kernels := load("serializing", len(columns[0].sizes) * 2e-7)):
        return b"".join(data for data, _, _ in _join_compiled(kernels, columns))
    return b"".join(join_pieces(columns))


def _join_compiled(kernels: Any, columns: list[Pieces]) -> Iterator[Pieces]:
    """Concatenate the short pieces of each row with a compiled kernel, a run of rows at a time."""
    sources = [np.frombuffer(pieces.data, np.uint8) for pieces in columns]
    totals = functools.reduce(np.add, (pieces.sizes for pieces in columns))
    step = max(_CHUNK // int(totals.max(initial=1)), 512)
    for first in range(0, len(totals), step):
        rows = slice(first, first + step)
        bounds = splits_of(totals[rows])
        out, ends = np.empty(bounds[-1], np.uint8), bounds[:-1].copy()
        for pieces, source in zip(columns, sources, strict=True):
            kernels.append_pieces(source, pieces.starts[rows], pieces.sizes[rows], out, ends)
        yield Pieces(out.tobytes(), bounds[:-1], totals[rows])


def _join_small(columns: list[Pieces]) -> list[bytes]:
    """Concatenate the short pieces of each row."""
    if kernels := load("serializing", len(columns) * len(columns[0].sizes) * 1e-7):
        return [row for rows in _join_compiled(kernels, columns) for row in _slices(*rows)]
    # Each piece is copied at the width of the widest in its column. The next piece overwrites the excess.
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
    """Return a column's kind, its values, their row splits, and the numbers of the rows that are None."""
    if isinstance(column, Ragged):
        kind, flat = flatten(column.values, key)
        if len(flat) != column.values.size:
            raise TypeError(f'"{key}": the values of a Ragged must be single numbers or strings')
        return kind, flat, column.row_splits.astype(np.int64) * (len(flat) // max(len(column.values), 1)), []
    is_array = isinstance(column, np.ndarray)
    items = column.ravel().tolist() if is_array and column.dtype == object else () if is_array else column
    if all(issubclass(cls, SCALARS) for cls in set(map(type, items))):
        kind, flat = flatten(items or column, key)
        return kind, flat, np.arange(len(column) + 1) * (len(flat) // max(len(column), 1)), []
    missing = [number for number, row in enumerate(column) if row is None]
    if {list, type(None)} >= set(map(type, column)):  # One pass over all items beats a pass per row.
        items = list(itertools.chain.from_iterable(filter(None, column)))
        if all(issubclass(cls, SCALARS) for cls in set(map(type, items))):
            return *flatten(items, key), splits_of([len(row or ()) for row in column]), missing
    rows = [collect(row, key) for row in column]
    return *rounded(join(rows, key), key), splits_of([len(flat) for _, flat in rows]), missing
