"""Letting worker threads copy each element's large arrays straight into its batch.

The copy is then made in parallel, and while the element is still in the CPU's cache. `collate` finds the
arrays end to end, and returns a view of them. Where a skipped record has shifted the batches, it stacks them
as usual. So the scheduler's guess at an element's place affects speed, and not the result.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from recordio.parallel.shared_arrays import SHARE_FROM, Joinable, is_plain

_LARGEST_BUFFER = 1 << 30  # A `batch_size` may be far larger than the dataset.


class Slot(NamedTuple):
    """One element's place in its batch. The slots of a batch share `buffers`, keyed by field."""

    buffers: dict[tuple[Any, ...], Joinable]
    batch_size: int
    row: int

    def fill(self, value: Any, path: tuple[Any, ...] = ()) -> Any:
        """Return an equal element, whose large arrays are views of the batch's buffers."""
        if type(value) is dict:
            return {key: self.fill(field, (*path, key)) for key, field in value.items()}
        if type(value) is tuple:
            return tuple([self.fill(field, (*path, key)) for key, field in enumerate(value)])
        if type(value) is not np.ndarray or value.nbytes < SHARE_FROM:
            return value
        if (buffer := self.buffers.get(path)) is None:
            if not is_plain(value) or value.nbytes * self.batch_size > _LARGEST_BUFFER:
                return value
            # If two threads get here, both use the first one's buffer.
            buffer = self.buffers.setdefault(path, Joinable((self.batch_size, *value.shape), value.dtype))
        if buffer.shape[1:] != value.shape or buffer.dtype != value.dtype:
            return value
        view = np.ndarray(value.shape, value.dtype, buffer, self.row * value.nbytes)
        view[...] = value
        return view


class Slots:
    """Hands out the slots of consecutive batches, each slot only once."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size, self._next_row = batch_size, 0
        self._buffers: dict[tuple[Any, ...], Joinable] = {}

    def take(self, first: int, count: int) -> list[Slot]:
        """Return slots for `count` elements, starting at the epoch's element number `first`."""
        slots = []
        for number in range(first, first + count):
            row = number % self._batch_size
            if row != self._next_row:  # A new batch, or the scheduler has corrected its guess.
                self._buffers = {}
            slots.append(Slot(self._buffers, self._batch_size, row))
            self._next_row = row + 1
        return slots
