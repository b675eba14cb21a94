"""An array that lists only some of its elements, stored as in `tf.SparseTensor`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recordio.features.ragged import Array, as_array, filled


class Sparse:
    """`values[i]` is the element at `indices[i]` in an array of shape `dense_shape`.

    >>> rio.Sparse(indices=[[0, 1], [1, 0]], values=[7, 8], dense_shape=[2, 2]).to_dense().tolist()
    [[0, 7], [8, 0]]
    """

    __slots__ = ("dense_shape", "indices", "values")

    def __init__(self, indices: ArrayLike, values: ArrayLike, dense_shape: ArrayLike) -> None:
        self.indices: Array = np.asarray(indices, np.int64)
        self.values: Array = as_array(values)
        self.dense_shape: Array = np.array(dense_shape, np.int64)
        shape = (len(self.values), len(self.dense_shape))
        if not self.indices.size and not self.values.size:
            self.indices = self.indices.reshape(shape)
        if self.indices.shape != shape:
            raise ValueError(
                f"indices must have shape {shape}, a row for each value, not {self.indices.shape}"
            )

    @classmethod
    def from_rows(cls, rows: Iterable[Sparse]) -> Sparse:
        """Stacks one or more rows along a new first axis."""
        parts = list(rows)
        values = np.concatenate([part.values for part in parts])
        numbers = np.repeat(np.arange(len(parts)), [len(part.values) for part in parts])
        indices = np.column_stack([numbers, np.concatenate([part.indices for part in parts])])
        return cls(indices, values, [len(parts), *np.max([part.dense_shape for part in parts], axis=0)])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dense_shape.tolist())

    def to_dense(self, default_value: Any = None) -> Array:
        """A new array with `default_value`, or else 0 or b"", where no value is listed.

        An index that repeats or lies outside the shape is a ValueError, since a value would be lost.
        """
        outside = ((self.indices < 0) | (self.indices >= self.dense_shape)).any(axis=1)
        if outside.any():
            raise ValueError(f"index {self.indices[outside][0].tolist()} is outside shape {list(self.shape)}")
        places = np.ravel_multi_index(tuple(self.indices.T), self.shape)
        _, first, counts = np.unique(places, return_index=True, return_counts=True)
        if len(first) < len(places):
            raise ValueError(f"index {self.indices[first[counts.argmax()]].tolist()} is repeated")
        dense = filled(self.shape, self.dtype, default_value)
        dense.reshape(-1)[places] = self.values
        return dense

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sparse):
            return NotImplemented
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in self.__slots__)

    def __repr__(self) -> str:
        return f"<Sparse of shape {self.shape}, {len(self.values)} {self.dtype} values>"
