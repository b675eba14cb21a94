"""Using the memory of old batches again. The system takes longer to provide new pages than to fill them."""

from __future__ import annotations

import math
import threading
import weakref
from typing import Any

import numpy as np

from recordio.parallel.shared_arrays import Joinable

_LEAST_BATCHES = 2  # The memory of this many batches is kept, however large they are.


class Spares:
    """Buffers of which no view is left. Batches arrive in bursts, so the latest `limit` bytes are kept."""

    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, threading.Lock()
        self._unused: list[Joinable] = []  # Oldest first. A finalizer may append at any time, with no lock.

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any], others: int) -> Joinable:
        """Return an array for one field of a batch, whose other fields so far take `others` bytes."""
        size = math.prod(shape) * dtype.itemsize
        with self._lock:
            self._limit = max(self._limit, _LEAST_BATCHES * (others + size))
            while sum(map(len, self._unused)) > self._limit:
                del self._unused[0]
            fitting = [index for index, unused in enumerate(self._unused) if len(unused) == size]
            # If new memory were a plain array, views would skip `buffer`.
            memory = self._unused.pop(fitting[-1]) if fitting else Joinable(size, np.uint8)
        buffer = Joinable(shape, dtype, memory)
        weakref.finalize(buffer, _give_back, weakref.ref(self), memory).atexit = False
        return buffer


def _give_back(owner: weakref.ref[Spares], memory: Joinable) -> None:
    if (spares := owner()) is not None:
        spares._unused.append(memory)
