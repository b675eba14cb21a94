"""Elements of one structure and shape, stored as an array for each field, so that a batch is one gather."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.parallel.shared_arrays import is_plain

_PYTHON_SCALARS = (int, float, bool, bytes, str)


def layout_of(value: Any, leaves: list[Any]) -> Any:
    """Return a value that is equal for elements that can share columns, and add the fields to `leaves`.

    It is the type, then the keys and layouts of the fields, or the dtype and shape. None means no columns.
    """
    kind = type(value)
    if kind is dict or kind is tuple:
        keys = tuple(value) if kind is dict else range(len(value))
        layouts = [layout_of(value[key], leaves) for key in keys]
        return (kind, keys, layouts) if layouts and None not in layouts else None
    leaves.append(value)
    if is_plain(value) or isinstance(value, np.number | np.bool_):
        return kind, value.dtype, value.shape
    return (kind, np.dtype(object), ()) if kind in _PYTHON_SCALARS else None


def _leaf_layouts(layout: Any) -> Iterator[Any]:
    if layout[0] is dict or layout[0] is tuple:
        yield from itertools.chain.from_iterable(map(_leaf_layouts, layout[2]))
    else:
        yield layout


class Columns:
    """A growing table of the elements that have one layout. Everything that it returns is a copy."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        self._arrays = [np.empty((0, *shape), dtype) for _, dtype, shape in _leaf_layouts(layout)]
        self._count = 0

    def append(self, leaves: Sequence[Any], most_to_come: int) -> int:
        """Add an element's fields, and return its row."""
        row = self._count
        if row == len(self._arrays[0]):
            for array in self._arrays:  # In place, so that the memory is never needed twice.
                array.resize((row + 1 + min(row // 8, most_to_come), *array.shape[1:]), refcheck=False)
        for array, leaf in zip(self._arrays, leaves, strict=True):
            array[row] = leaf
        self._count += 1
        return row

    def batch(self, rows: NDArray[np.int64]) -> Any:
        """Return what stacking these elements gives."""
        return _batch(self.layout, (array.take(rows, axis=0) for array in self._arrays))

    def elements(self, rows: NDArray[np.int64]) -> list[Any]:
        return _elements(self.layout, iter(self._arrays), rows)


# These are not closures: one that calls itself is a reference cycle, which would keep the columns alive.
def _batch(layout: Any, columns: Iterator[NDArray[Any]]) -> Any:
    kind, keys, layouts = layout
    if kind is dict or kind is tuple:
        fields = [_batch(field, columns) for field in layouts]
        return dict(zip(keys, fields, strict=True)) if kind is dict else tuple(fields)
    return np.array(next(columns).tolist()) if kind in (int, float, bool) else next(columns)


def _elements(layout: Any, arrays: Iterator[NDArray[Any]], rows: NDArray[np.int64]) -> list[Any]:
    kind, keys, layouts = layout
    if kind is dict or kind is tuple:
        fields = zip(*[_elements(field, arrays, rows) for field in layouts], strict=True)
        return [dict(zip(keys, own, strict=True)) for own in fields] if kind is dict else list(fields)
    array = next(arrays)
    return [array[row, ...].copy() for row in rows.tolist()] if kind is np.ndarray else list(array[rows])
