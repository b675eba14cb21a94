"""`Ragged`: rows of different lengths, stored as in `tf.RaggedTensor`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def splits_of(lengths: ArrayLike) -> Array:
    """Return the row splits for these row lengths: 0, followed by their running total."""
    lengths = np.asarray(lengths)
    splits = np.zeros(len(lengths) + 1, np.int64)
    splits[1:] = lengths  # Summing in place avoids the slow casting loop of cumsum.
    return np.add.accumulate(splits, out=splits)


def as_array(values: Any) -> Array:
    """Like `np.asarray`, but strings become objects, since NumPy's string dtypes drop trailing zeros."""
    array = np.asarray(values)
    return np.array(values, object) if array.dtype.kind in "SUT" else array


def filled(shape: Sequence[int], dtype: np.dtype[Any], value: Any = None) -> Array:
    """Return a new array filled with `value`, or with 0 or b"" if that is None."""
    if value is None and dtype.kind != "O":
        return np.zeros(shape, dtype)
    return np.full(shape, np.array(b"" if value is None else value, dtype), dtype)


class Ragged:
    """Rows of different lengths. Row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    Index it with a row number, a slice, an array of row numbers or a boolean mask. Each argument is also an
    attribute.

    Args:
        values: The concatenated rows: an array, or another `Ragged` for nested rows.
        row_splits: The start of each row, followed by the number of values.

    Raises:
        ValueError: `row_splits` does not rise from 0 to the number of values.

    Example:
        >>> rows = rio.Ragged([1, 2, 3], row_splits=[0, 2, 2, 3])
        >>> rows[0], rows[1:]
        (array([1, 2]), <Ragged [[], [3]]>)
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
        """Stack rows along a new first axis.

        Args:
            rows: Arrays, or `Ragged`s. They may differ only in their first dimension.

        Returns:
            A `Ragged` with one row for each.

        Example:
            >>> rio.Ragged.from_rows([[1, 2], [], [3]])
            <Ragged [[1, 2], [], [3]]>
        """
        parts = [row if isinstance(row, Ragged) else as_array(row) for row in rows]
        return unchecked(_concatenate(parts), splits_of([len(part) for part in parts]))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values."""
        return self.flat_values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The shape, with None for each ragged dimension."""
        return (len(self), None, *self.values.shape[1:])

    @property
    def flat_values(self) -> Array:
        """The array of values below all levels of rows."""
        values: Array = self.values.flat_values if isinstance(self.values, Ragged) else self.values
        return values

    def row_lengths(self) -> Array:
        """Count the items in each row.

        Returns:
            A vector with the dtype of `row_splits`.

        Example:
            >>> rio.Ragged.from_rows([[1, 2], [], [3]]).row_lengths()
            array([2, 0, 1])
        """
        return self.row_splits[1:] - self.row_splits[:-1]

    def to_list(self) -> list[Any]:
        """Convert the rows to Python values.

        Returns:
            Nested lists.

        Example:
            >>> rio.Ragged.from_rows([[1, 2], [], [3]]).to_list()
            [[1, 2], [], [3]]
        """
        values = self.values.to_list() if isinstance(self.values, Ragged) else self.values.tolist()
        return [values[start:stop] for start, stop in itertools.pairwise(self.row_splits.tolist())]

    def to_dense(self, default_value: Any = None, shape: Sequence[int | None] | None = None) -> Array:
        """Pad the rows into one array, as `tf.RaggedTensor.to_tensor` does.

        Args:
            default_value: The value to pad with. None means 0, or `b""` for strings.
            shape: The shape of the result, with a size for every dimension, the first included. Each
                dimension is padded or truncated to its size. A size of None or -1, or no `shape` at all,
                means the length of the longest row.

        Returns:
            A new array.

        Raises:
            ValueError: `shape` has the wrong number of dimensions, or a size below -1.

        Example:
            >>> rows = rio.Ragged.from_rows([[1, 2], [], [3]])
            >>> rows.to_dense(-1).tolist()
            [[1, 2], [-1, -1], [3, -1]]
            >>> rows.to_dense(0, shape=[None, 1]).tolist()
            [[1], [0], [3]]
        """
        bounds = _bounding_shape(self)
        if shape is None:
            return _padded(self, bounds, default_value)
        sizes = [-1 if size is None else operator.index(size) for size in shape]
        if len(sizes) != len(bounds) or min(sizes) < -1:
            raise ValueError(
                f"shape must have {len(bounds)} sizes, each None or at least 0, not {list(shape)}"
            )
        sizes = [bound if size == -1 else size for size, bound in zip(sizes, bounds, strict=True)]
        return _padded(self, sizes, default_value)

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __iter__(self) -> Iterator[Any]:
        values = self.values
        return iter([values[start:stop] for start, stop in itertools.pairwise(self.row_splits.tolist())])

    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Any:
        """Return one row, or a `Ragged` of the rows that a slice, row numbers or a mask select."""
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
    """Build a `Ragged` from parts that are known to be consistent, in a tenth of the constructor's time."""
    ragged = object.__new__(Ragged)
    ragged.values, ragged.row_splits = values, row_splits
    return ragged


def _bounding_shape(values: Array | Ragged) -> list[int]:
    if not isinstance(values, Ragged):
        return list(values.shape)
    return [len(values), int(values.row_lengths().max(initial=0)), *_bounding_shape(values.values)[1:]]


def _padded(values: Array | Ragged, shape: Sequence[int], default_value: Any) -> Array:
    """Return a new array of `shape`, which holds the part of `values` that fits and is padded after that."""
    if not isinstance(values, Ragged):
        dense = filled(shape, values.dtype, default_value)
        overlap = tuple(map(slice, map(min, shape, values.shape)))
        dense[overlap] = values[overlap]
        return dense
    rows = values[: shape[0]]
    lengths, items = rows.row_lengths(), rows.values
    if lengths.max(initial=0) > shape[1]:
        items = items[np.arange(len(items)) - np.repeat(rows.row_splits[:-1], lengths) < shape[1]]
    if items.shape[1:] != tuple(shape[2:]):
        items = _padded(items, [len(items), *shape[2:]], default_value)
    if shape[0] * shape[1] == len(items):
        return np.array(items).reshape(shape)
    dense = filled(shape, items.dtype, default_value)
    dense[: len(rows)][np.arange(shape[1]) < lengths[:, None]] = items
    return dense


def _concatenate(parts: list[Any]) -> Array | Ragged:
    if len({isinstance(part, Ragged) for part in parts}) > 1 or any(part.shape == () for part in parts):
        raise ValueError("rows must all be arrays of at least one dimension, or all be Ragged")
    if parts and isinstance(parts[0], Ragged):
        lengths = np.concatenate([part.row_lengths() for part in parts])
        return unchecked(
            _concatenate([part.values for part in parts]), splits_of(lengths).astype(lengths.dtype)
        )
    # An empty list has no dtype or inner shape of its own, so leave empty rows out of the result's type.
    return np.concatenate([part for part in parts if len(part)] or parts[:1] or [np.empty(0)])
