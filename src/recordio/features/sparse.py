"""`Sparse`: an array that stores only some of its elements, as `tf.SparseTensor` does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recordio.features.ragged import Array, as_array, filled


class Sparse:
    """A sparse array. Each argument is also an attribute, as a NumPy array.

    Args:
        indices: The position of each value, as an array of shape (values, dimensions).
        values: The stored elements.
        dense_shape: The shape of the whole array.

    Raises:
        ValueError: `indices` does not have one row per value and one column per dimension.

    Example:
        >>> rio.Sparse(indices=[[0, 1], [1, 0]], values=[7, 8], dense_shape=[2, 2])
        <Sparse of shape (2, 2), 2 int64 values>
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
        """Stack sparse arrays along a new first axis.

        Args:
            rows: One or more sparse arrays with the same number of dimensions.

        Returns:
            A `Sparse` whose other dimensions are the largest among `rows`.

        Example:
            >>> rows = [rio.Sparse([[1]], [7], [2]), rio.Sparse([[0]], [8], [2])]
            >>> rio.Sparse.from_rows(rows).indices.tolist()
            [[0, 1], [1, 0]]
        """
        parts = list(rows)
        values = np.concatenate([part.values for part in parts])
        numbers = np.repeat(np.arange(len(parts)), [len(part.values) for part in parts])
        indices = np.column_stack([numbers, np.concatenate([part.indices for part in parts])])
        return cls(indices, values, [len(parts), *np.max([part.dense_shape for part in parts], axis=0)])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """`dense_shape` as a tuple."""
        return tuple(self.dense_shape.tolist())

    def to_dense(self, default_value: Any = None) -> Array:
        """Convert to an ordinary array.

        Args:
            default_value: The value of the elements that are not stored. None means 0, or `b""` for strings.

        Returns:
            A new array of shape `dense_shape`.

        Raises:
            ValueError: An index is repeated or is outside the shape, so a value would be lost.

        Example:
            >>> rio.Sparse([[0, 1], [1, 0]], [7, 8], [2, 2]).to_dense().tolist()
            [[0, 7], [8, 0]]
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
