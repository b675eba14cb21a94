"""Making glibc's allocator reuse large buffers."""

from __future__ import annotations

import functools

import numpy as np


@functools.cache
def warm_heap() -> None:
    """Allocate and free one large array, which under glibc saves up to half the time of reading and parsing.

    glibc returns each buffer over a threshold size to the system, so the next block of records pays for page
    faults again. Freeing a large buffer raises the threshold, up to 32 MiB, for the whole process. See
    M_MMAP_THRESHOLD in mallopt(3). The array is never written, so it uses no memory.
    """
    np.empty(31 << 20, np.uint8)
