"""Letting worker threads put each element's large arrays straight into its batch.

An array is copied there in parallel, and while it is still in the CPU's cache. One that comes from
`output_array` is made there in the first place, once an earlier element has shown which field it becomes.

`collate` finds the arrays end to end, and returns a view of them. Where a skipped record has shifted the
batches, it stacks them as usual. So a guess at an array's place affects speed, and not the result.
"""

from __future__ import annotations

import math
import weakref
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recordio.parallel.shared_arrays import SHARE_FROM, Joinable, is_plain
from recordio.pipeline.stages.spares import Spares

_LARGEST_BUFFER = 1 << 30  # A `batch_size` may be far larger than the dataset.

_Path: TypeAlias = tuple[Any, ...]  # The keys that lead to a field of an element.
_Shape: TypeAlias = tuple[int, ...]
_Call: TypeAlias = tuple[int | None, np.dtype[Any]]  # The number of a call of `output_array`, and its dtype.


class Slot:
    """One element's place in its batch. The slots of a batch share `buffers`, keyed by field."""

    __slots__ = ("_lent", "_made", "_source", "buffers", "row")

    def __init__(self, source: Slots, buffers: dict[_Path, Joinable], row: int) -> None:
        self._source, self.buffers, self.row = source, buffers, row
        # References are weak, since `own` would copy an array that something else refers to.
        self._made: list[weakref.ref[NDArray[Any]]] = []
        self._lent: dict[_Path, weakref.ref[NDArray[Any]]] = {}

    def allocate(self, shape: _Shape, dtype: DTypeLike) -> NDArray[Any]:
        """Do the work of `output_array` for this element."""
        if (paths := self._source.expected.get(shape)) is None:
            return np.empty(shape, dtype)
        path = paths.get((len(self._made), np.dtype(dtype)))
        if path is None or path in self._lent or (array := self._reserve(path, shape, dtype)) is None:
            array = np.empty(shape, dtype)
        else:
            self._lent[path] = weakref.ref(array)
        self._made.append(weakref.ref(array))
        return array

    def place(self, key: str, shape: _Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return an empty array for a key of a dict, in the batch if it fits. `fill` is then not needed."""
        array = self._reserve((key,), shape, dtype)
        return np.empty(shape, dtype) if array is None else array

    def fill(self, value: Any, path: _Path = ()) -> Any:
        """Return an equal element, whose large arrays are views of the batch's buffers."""
        kind = type(value)
        if kind is dict:
            return {key: self.fill(field, (*path, key)) for key, field in value.items()}
        if kind is tuple:
            return tuple([self.fill(field, (*path, key)) for key, field in enumerate(value)])
        if kind is not np.ndarray or value.nbytes < SHARE_FROM:
            return value
        lent = self._lent.get(path)
        if (lent and lent() is value) or not is_plain(value):
            return value
        call = next((call for call, made in enumerate(self._made) if made() is value), None)
        self._source.expect(path, value.shape, (call, value.dtype))
        # If the place was lent for another array, that may still be in use.
        if lent or (view := self._reserve(path, value.shape, value.dtype)) is None:
            return value
        view[...] = value
        return view

    def _reserve(self, path: _Path, shape: _Shape, dtype: DTypeLike) -> NDArray[Any] | None:
        """Return this element's part of the batch for one field, or None if the array does not fit there."""
        if (buffer := self.buffers.get(path)) is None:
            if math.prod(shape) * np.dtype(dtype).itemsize * self._source.batch_size > _LARGEST_BUFFER:
                return None
            others = sum(other.nbytes for other in self.buffers.copy().values())
            buffer = self._source.spares.empty((self._source.batch_size, *shape), np.dtype(dtype), others)
            buffer = self.buffers.setdefault(path, buffer)  # If two threads get here, both use the first's.
        if buffer.shape[1:] != shape or buffer.dtype != dtype:
            return None
        return np.ndarray(shape, dtype, buffer, self.row * buffer.strides[0])


class Slots:
    """Hands out the slots of consecutive batches, each slot only once.

    Attributes:
        expected: The shapes of the large fields. An element's calls of `output_array` with such shapes are
            numbered, and each shape has the field that a call with each number and dtype last became.
    """

    def __init__(self, batch_size: int, spare_bytes: int = 0) -> None:
        self.batch_size, self.spares, self._next_row = batch_size, Spares(spare_bytes), 0
        self.expected: dict[_Shape, dict[_Call, _Path]] = {}
        self._makers: dict[_Path, tuple[_Shape, _Call]] = {}
        self._buffers: dict[_Path, Joinable] = {}

    def take(self, first: int, count: int) -> list[Slot]:
        """Return slots for `count` elements, starting at the epoch's element number `first`."""
        slots = []
        for number in range(first, first + count):
            row = number % self.batch_size
            if row != self._next_row:  # A new batch, or the scheduler has corrected its guess.
                self._buffers = {}
            slots.append(Slot(self, self._buffers, row))
            self._next_row = row + 1
        return slots

    def expect(self, path: _Path, shape: _Shape, call: _Call) -> None:
        """Note a field's shape, and the call that made it. The number is None if no call did."""
        if self._makers.get(path) != (shape, call):
            self._makers[path] = shape, call
            expected: dict[_Shape, dict[_Call, _Path]] = {}
            for field, (its_shape, its_call) in self._makers.copy().items():
                expected.setdefault(its_shape, {})[its_call] = field
            self.expected = expected
