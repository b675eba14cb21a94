"""One hint to the C allocator."""

from __future__ import annotations

import functools

import numpy as np


@functools.cache
def warm_heap() -> None:
    """Free one large, untouched array, which under glibc takes up to half off all later work on blocks.

    Until it has freed something so large, glibc returns each block's buffers to the system, and the next
    block faults their pages in again. See M_MMAP_THRESHOLD in mallopt(3); it adapts up to 32 MiB.
    """
    np.empty(31 << 20, np.uint8)
