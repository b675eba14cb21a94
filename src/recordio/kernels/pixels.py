"""Copying chosen pixels, for flips and nearest-neighbour resizing. Without Numba, indexing does this.

Each row of an image must be contiguous, but the rows may be any distance apart, as in a crop.
"""

from __future__ import annotations

import numpy as np

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.views import flat, gather, plan_gather
from recordio.kernels.words import Array

_DTYPES = ("uint8", "float32")


@kernel(*((reads(dtype, 4, "A"), reads("intp"), reads("intp"), writes(dtype, 4)) for dtype in _DTYPES))
def pick_pixels(images: Array, rows: Array, columns: Array, out: Array) -> None:
    """Copy the given rows and columns of each image in a batch."""
    plan = np.empty((2, len(columns) + 1), np.int64)
    plan_gather(columns, images.shape[3], images.shape[2], plan)
    for index in range(len(images)):
        for y in range(len(rows)):
            gather(flat(images[index, rows[y]]), columns, plan, images.shape[3], flat(out[index, y]))
