"""Encoding the rows of an Arrow record batch as records, straight from the arrays' buffers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordio.arrow.schema import Layout, is_list
from recordio.errors import printable
from recordio.features.messages import BYTES, FLOAT
from recordio.features.ragged import Array, splits_of
from recordio.features.wire import entry_head, feature_entry_head, field_head
from recordio.features.writing.rows import Pieces, concatenate, encode_values, heads_of, join_pieces, spread
from recordio.features.writing.serialize import step_head

_EXACT_INTEGERS = 1 << 53  # Above this, every float64 is a whole number, so being one says nothing.


class UnstorableError(ValueError):
    """A value cannot be stored. The message names its column and row."""


class _BadValue(Exception):
    """A value cannot be stored. Each level of lists turns `index` into that of the list which holds it."""

    def __init__(self, index: int, reason: str) -> None:
        self.index, self.reason = index, reason


def encode(batch: pa.RecordBatch, layouts: list[Layout], first_row: int) -> list[bytes]:
    """Return a record for each row, with its keys in sorted order. Errors count rows from `first_row`."""
    features: list[Pieces] = []
    lists: list[Pieces] = []
    for number, layout in sorted(enumerate(layouts), key=lambda item: item[1]):
        try:
            (lists if layout.is_feature_list else features).extend(_entries(batch.column(number), layout))
        except _BadValue as error:
            place = f'column "{batch.schema.names[number]}", row {first_row + error.index}'
            raise UnstorableError(printable(f"{place}: {error.reason}")) from None
    pieces = _field(1, features, len(batch))
    return join_pieces(pieces + _field(2, lists, len(batch)) if lists else pieces)


def _field(number: int, entries: list[Pieces], count: int) -> list[Pieces]:
    sizes = sum((pieces.sizes for pieces in entries), np.zeros(count, np.int64))
    return [heads_of(sizes, functools.partial(field_head, number)), *entries]


def _entries(array: pa.Array, layout: Layout) -> list[Pieces]:
    """Encode each row's entry in the map of features or of feature lists. A null row has none."""
    array, head = _plain(array), functools.partial(feature_entry_head, layout.key)
    if is_list(array.type) or not array.null_count:
        if layout.is_feature_list:
            heads, payloads = _feature_lists(array, layout)
        else:
            heads, payloads = encode_values(layout.kind, *_flatten(array, layout.kind), [], head)
        # A null list was encoded as an empty one, which is only a head.
        return [heads._replace(sizes=heads.sizes * _valid(array)) if array.null_count else heads, payloads]
    present = _valid(array)
    try:
        pieces = encode_values(layout.kind, *_flatten(array.drop_null(), layout.kind), [], head)
    except _BadValue as error:
        error.index = int(np.flatnonzero(present)[error.index])
        raise
    return [spread(part, present) for part in pieces]


def _feature_lists(rows: pa.Array, layout: Layout) -> list[Pieces]:
    steps, splits = _peel(rows)
    try:
        flat, step_splits = _flatten(steps, layout.kind)
    except _BadValue as error:
        error.index = _row_of(error.index, splits)
        raise
    pieces = encode_values(layout.kind, flat, step_splits, np.flatnonzero(~_valid(steps)), step_head)
    offsets = splits_of(pieces[0].sizes + pieces[1].sizes)[splits]
    sizes = np.diff(offsets)
    return [
        heads_of(sizes, functools.partial(entry_head, layout.key)),
        Pieces(concatenate(pieces), offsets[:-1], sizes),
    ]


def _flatten(rows: pa.Array, kind: int) -> tuple[Any, Array]:
    """Return the values of all the rows as `encode_values` takes them, and their row splits."""
    values, splits = rows, np.arange(len(rows) + 1)
    try:
        while is_list(values.type):
            values, inner = _peel(values)
            splits = inner[splits]
            if values.null_count:
                raise _BadValue(int(_valid(values).argmin()), "a list holds a null; fill or drop it")
        if kind == BYTES:
            return _strings(values), splits
        return _floats(values) if kind == FLOAT else _integers(values), splits
    except _BadValue as error:
        error.index = _row_of(error.index, splits)
        raise


def _peel(lists: pa.Array) -> tuple[pa.Array, Array]:
    """Return the items of the lists, and their row splits. A null list has none."""
    lengths = pc.list_value_length(lists)
    return _plain(lists.flatten()), splits_of(
        _vector(lengths.fill_null(0) if lengths.null_count else lengths)
    )


def _plain(array: pa.Array) -> pa.Array:
    """Undo the encodings that do not change an array's values."""
    if isinstance(array, pa.ExtensionArray):
        return _plain(array.storage)
    if pa.types.is_dictionary(array.type):
        return _plain(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return _plain(pc.run_end_decode(array))
    if array.type in (pa.string_view(), pa.binary_view(), pa.null()):
        return array.cast(pa.large_binary())
    return array


def _strings(values: pa.Array) -> Pieces:
    if not len(values):
        return Pieces(b"", np.empty(0, np.int64), np.empty(0, np.int64))
    values = values.cast(pa.large_binary())
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, 8 * values.offset)
    start, stop = int(offsets[0]), int(offsets[-1])
    return Pieces(
        data[start:stop].to_pybytes() if stop > start else b"", offsets[:-1] - start, np.diff(offsets)
    )


def _integers(values: pa.Array) -> Array:
    numbers = _vector(values)
    if numbers.dtype == np.uint64 and (large := numbers >= np.uint64(1 << 63)).any():
        index = int(large.argmax())
        raise _BadValue(index, f"{numbers[index]} does not fit int64; cast the column to a string")
    return numbers.astype(np.int64, copy=False)


def _floats(values: pa.Array) -> Array:
    numbers = _vector(values)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = numbers.astype("<f4", copy=False)
        if numbers.dtype != np.float64:
            return rounded
        # pandas keeps an integer column with nulls as float64. Rounding would corrupt its ids.
        is_integer = (np.abs(numbers) <= _EXACT_INTEGERS) & (numbers == np.floor(numbers))
        changed = (rounded != numbers) & (is_integer | np.isinf(rounded))
    if changed.any():
        index = int(changed.argmax())
        number, stored = float(numbers[index]), float(rounded[index])
        remedy = "int64 to keep it, or to float32 to round it" if math.isfinite(stored) else "a string"
        raise _BadValue(index, f"{number!r} would be stored as {stored!r}; cast the column to {remedy}")
    return rounded


def _vector(values: pa.Array) -> Array:
    vector: Array = values.to_numpy(zero_copy_only=False)
    return vector


def _valid(array: pa.Array) -> Array:
    return _vector(array.is_valid())


def _row_of(index: int, splits: Array) -> int:
    return int(splits.searchsorted(index, "right")) - 1
