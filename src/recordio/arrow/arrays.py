"""Arrow arrays from the parser's columns. Numbers are not copied, and strings are copied once."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from recordio.features.messages import BYTES
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.ragged import Array, splits_of

_SPARSE = 64  # Strings that fill less than one part in this many of their buffer are copied by NumPy.


def values_of(column: Column) -> pa.Array:
    """Return all the values of a column, as int64, float32 or large_binary."""
    if column.kind != BYTES:
        return numbers(column.values)
    if column.buffer is None or not len(column.values):
        return pa.array(column.values.tolist(), pa.large_binary())
    starts = column.values["start"]
    sizes = column.values["stop"] - starts
    splits = splits_of(sizes)
    if len(column.buffer) > _SPARSE * splits[-1]:  # Arrow's `take` would reserve room for the gaps too.
        positions = np.repeat(starts - splits[:-1], sizes) + np.arange(splits[-1])
        data = np.frombuffer(column.buffer, np.uint8).take(positions)
        return pa.Array.from_buffers(
            pa.large_binary(), len(sizes), [None, pa.py_buffer(splits), pa.py_buffer(data)]
        )
    # The starts and stops cut the buffer into the strings and the gaps between them. Take the strings.
    offsets = np.ascontiguousarray(column.values).view(np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(column.buffer)]
    with_gaps = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    return with_gaps.take(numbers(np.arange(0, len(offsets), 2)))


def numbers(values: Array, valid: Array | None = None) -> pa.Array:
    """Wrap a vector of numbers. `pa.array` would import pandas, which takes longer than most reads."""
    buffers = [_bitmap(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def scalars(values: pa.Array, splits: Array) -> pa.Array:
    """Return the one value of each row, or null for a row with none."""
    if len(values) == len(splits) - 1:
        return values
    return values.take(numbers(splits[:-1], splits[1:] > splits[:-1]))


def lists(values: pa.Array, splits: Array, valid: Array | None = None) -> pa.Array:
    """Return the rows `values[splits[i]:splits[i + 1]]`, which are null where `valid` is False."""
    buffers = [_bitmap(valid), pa.py_buffer(splits.astype(np.int32))]
    return pa.Array.from_buffers(pa.list_(values.type), len(splits) - 1, buffers, children=[values])


def feature_lists(values: pa.Array, column: ListColumn) -> pa.Array:
    """Return the steps of each record. An absent feature list is null, and so is a step with no kind."""
    steps = lists(values, column.steps.splits, column.steps.kinds >= BYTES)
    return lists(steps, column.splits, column.present)


def fixed_size_lists(values: pa.Array, shape: tuple[int, ...]) -> pa.Array:
    """Return the rows of an array of `shape`, given its values in row-major order."""
    for axis in range(len(shape) - 1, 0, -1):
        type, count = pa.list_(values.type, shape[axis]), int(np.prod(shape[:axis]))
        values = pa.Array.from_buffers(type, count, [None], children=[values])
    return values


def _bitmap(valid: Array | None) -> pa.Buffer | None:
    return None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))
