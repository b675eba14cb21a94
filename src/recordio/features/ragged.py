"""Rows of different lengths, stored as in `tf.RaggedTensor`: all the values, and where each row starts."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def splits_of(lengths: ArrayLike) -> Array:
    """0, then the running total of `lengths`."""
    lengths = np.asarray(lengths)
    splits = np.zeros(len(lengths) + 1, np.int64)
    splits[1:] = lengths  # summing in place avoids cumsum's slow casting loop
    return np.add.accumulate(splits, out=splits)


def as_array(values: Any) -> Array:
    """`np.asarray`, except that strings become objects: NumPy's own string dtypes drop trailing zeros."""
    array = np.asarray(values)
    return np.array(values, object) if array.dtype.kind in "SUT" else array


def filled(shape: Sequence[int], dtype: np.dtype[Any], value: Any = None) -> Array:
    """A new array of `value`, or else of 0 or b""."""
    if value is None and dtype.kind != "O":
        return np.zeros(shape, dtype)
    return np.full(shape, np.array(b"" if value is None else value, dtype), dtype)


class Ragged:
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. `values` is an array or another `Ragged`.

    >>> rows = rio.Ragged([1, 2, 3], row_splits=[0, 2, 2, 3])
    >>> rows[0], rows[1:]
    (array([1, 2]), <Ragged [[], [3]]>)
    >>> rows.to_dense(-1).tolist()
    [[1, 2], [-1, -1], [3, -1]]
    """

    __slots__ = ("row_splits", "values")
    values: Any
    row_splits: Array

    def __init__(self, values: ArrayLike | Ragged, row_splits: ArrayLike) -> None:
        self.values = values if isinstance(values, Ragged) else as_array(values)
        self.row_splits = splits = np.asarray(row_splits)
        if splits.ndim != 1 or not splits.size or splits.dtype.kind != "i":
            raise ValueError("row_splits must be a vector of signed integers that starts with 0")
        if splits[0] != 0 or splits[-1] != len(self.values) or (splits[1:] < splits[:-1]).any():
            raise ValueError(f"row_splits must rise from 0 to the number of values, {len(self.values)}")

    @classmethod
    def from_rows(cls, rows: Iterable[ArrayLike | Ragged]) -> Ragged:
        """Stacks arrays, or Raggeds, along a new first axis. Only their first dimensions may differ."""
        parts = [row if isinstance(row, Ragged) else as_array(row) for row in rows]
        return unchecked(_concatenate(parts), splits_of([len(part) for part in parts]))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.flat_values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """With None for each ragged dimension."""
        return (len(self), None, *self.values.shape[1:])

    @property
    def flat_values(self) -> Array:
        """The array under every level of rows."""
        values: Array = self.values.flat_values if isinstance(self.values, Ragged) else self.values
        return values

    def row_lengths(self) -> Array:
        return self.row_splits[1:] - self.row_splits[:-1]

    def to_list(self) -> list[Any]:
        """Nested lists of Python values."""
        values = self.values.to_list() if isinstance(self.values, Ragged) else self.values.tolist()
        return [values[start:stop] for start, stop in itertools.pairwise(self.row_splits.tolist())]

    def to_dense(self, default_value: Any = None) -> Array:
        """A new array, with each row padded to the longest by `default_value`, or else by 0 or b""."""
        values: Array = (
            self.values.to_dense(default_value) if isinstance(self.values, Ragged) else self.values
        )
        lengths = self.row_lengths()
        shape = (len(self), int(lengths.max(initial=0)), *values.shape[1:])
        if shape[0] * shape[1] == len(values):
            return values.reshape(shape).copy()
        dense = filled(shape, values.dtype, default_value)
        dense[np.arange(shape[1]) < lengths[:, None]] = values
        return dense

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __iter__(self) -> Iterator[Any]:
        values = self.values
        return iter([values[start:stop] for start, stop in itertools.pairwise(self.row_splits.tolist())])

    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Any:
        """One row; or a `Ragged` of the rows in a slice, an array of row numbers or a mask."""
        splits = self.row_splits
        if isinstance(index, slice):
            start, stop, step = index.indices(len(splits) - 1)
            if step == 1:
                splits = splits[start : max(start, stop) + 1]
                first = splits[0]
                return unchecked(self.values[first : splits[-1]], splits - first)
        elif isinstance(index, tuple):
            raise TypeError("a Ragged takes one index at a time: rows[i][j]")
        elif np.ndim(index) == 0:
            row = operator.index(index)  # type: ignore[arg-type]
            if not -len(self) <= row < len(self):
                raise IndexError(f"row {row} is out of range for {len(self)} rows")
            row %= len(self)
            return self.values[splits[row] : splits[row + 1]]
        lengths = self.row_lengths()[index]
        chosen = splits_of(lengths)
        sources = np.repeat(splits[:-1][index] - chosen[:-1], lengths) + np.arange(chosen[-1])
        return unchecked(self.values[sources], chosen.astype(splits.dtype))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ragged):
            return NotImplemented
        if self.shape != other.shape or not np.array_equal(self.row_splits, other.row_splits):
            return False
        return bool(np.all(self.values == other.values))

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        raise TypeError("a Ragged is not an array: use its to_dense(), or its values and row_splits")

    def __repr__(self) -> str:
        if len(self) + self.flat_values.size > 100:
            return f"<Ragged of shape {self.shape}, {self.flat_values.size} {self.dtype} values>"
        return f"<Ragged {self.to_list()}>"


def unchecked(values: Array | Ragged, row_splits: Array) -> Ragged:
    """A `Ragged` from parts known to fit, in a tenth of the constructor's time."""
    ragged = object.__new__(Ragged)
    ragged.values, ragged.row_splits = values, row_splits
    return ragged


def _concatenate(parts: list[Any]) -> Array | Ragged:
    if len({isinstance(part, Ragged) for part in parts}) > 1 or any(part.shape == () for part in parts):
        raise ValueError("rows must all be arrays of at least one dimension, or all be Ragged")
    if parts and isinstance(parts[0], Ragged):
        lengths = np.concatenate([part.row_lengths() for part in parts])
        return unchecked(
            _concatenate([part.values for part in parts]), splits_of(lengths).astype(lengths.dtype)
        )
    # An empty list has no dtype or inner shape of its own, so empty rows get no say in those.
    return np.concatenate([part for part in parts if len(part)] or parts[:1] or [np.empty(0)])
