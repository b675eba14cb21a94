"""Copying chosen pixels, for flips and nearest-neighbour resizing. Without Numba, indexing does this.

Each row of an image must be contiguous, but the rows may be any distance apart, as in a crop.
"""

from __future__ import annotations

import numpy as np

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.views import flat, gather, plan_gather
from recordio.kernels.words import Array

_DTYPES = ("uint8", "float32")


@kernel(*((reads(dtype, 3, "A"), reads("intp"), reads("intp"), writes(dtype, 3)) for dtype in _DTYPES))
def pick_pixels(image: Array, rows: Array, columns: Array, out: Array) -> None:
    """Copy the given rows and columns of an image."""
    plan = np.empty((2, len(columns) + 1), np.int64)
    plan_gather(columns, image.shape[2], image.shape[1], plan)
    for y in range(len(rows)):
        gather(flat(image[rows[y]]), columns, plan, image.shape[2], flat(out[y]))
