"""Where large arrays get their memory: from buffers that glibc reuses, or from their place in a batch."""

from __future__ import annotations

import ctypes
import functools
import mmap
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_WRITABLE = 0x200  # PyBUF_WRITE


class _Thread(threading.local):
    def __init__(self) -> None:
        self.allocate: Callable[[tuple[int, ...], Any], NDArray[Any]] = np.empty


this_thread = _Thread()  # A dataset sets `allocate` while it makes an element that has a place in a batch.


def output_array(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return an empty array for a result. In a dataset it may be part of the batch, which saves a copy.

    It is C-contiguous, and no other array uses its memory. So the caller can treat it as `np.empty`.
    """
    return this_thread.allocate(shape, dtype)


@functools.cache
def warm_heap() -> None:
    """Allocate and free one large array, which under glibc saves up to half the time of reading and parsing.

    glibc returns each buffer over a threshold size to the system, so the next block of records pays for page
    faults again. Freeing a large buffer raises the threshold, up to 32 MiB, for the whole process. See
    M_MMAP_THRESHOLD in mallopt(3). The array is never written, so it uses no memory.
    """
    np.empty(31 << 20, np.uint8)


def empty_bytes(size: int) -> tuple[bytes, memoryview]:
    """Return a large new `bytes` object, and a view through which to fill it before anything else sees it.

    That is how C code makes one. It lets another thread do the filling, and lets the memory be asked for in
    huge pages, as NumPy's is. In small pages, getting new memory takes three times as long as filling it.
    """
    api = ctypes.pythonapi
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)
    data: bytes = new(("PyBytes_FromStringAndSize", api))(None, size)
    address = np.frombuffer(data, np.uint8).ctypes.data
    if hasattr(mmap, "MADV_HUGEPAGE"):
        advise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
        skipped = -address % mmap.PAGESIZE
        advise(("madvise", api))(address + skipped, size - skipped, mmap.MADV_HUGEPAGE)
    view = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
    return data, view(("PyMemoryView_FromMemory", api))(address, size, _WRITABLE)
