"""The usual case of `classification.Augment` as one kernel, which calls the kernel of each step.

The Python between the steps would take a sixth of the time, under the GIL. The reference version is in
`tasks/classification/training.py`. Load this only where the JPEG decoder is available.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.jpeg.decoder import FILE, WORKSPACES, decode, measure
from recordio.kernels.random import few_words, first_block, sample_crop
from recordio.kernels.resize import bilinear
from recordio.kernels.words import Array

_OPTIONS = (*[types.int64] * 2, *[types.float32] * 5, types.boolean, reads("float32", 2))


@kernel((WORKSPACES, *_OPTIONS, FILE, types.int64, types.int64, writes("float32", 3)))
def augment(
    workspace: Array,
    most_bytes: int,
    attempts: int,
    covered: Any,
    narrowest: Any,
    widest: Any,
    least: Any,
    most: Any,
    flips: bool,
    statistics: Array,
    data: bytes,
    first: int,
    second: int,
    out: Array,
) -> bool:
    """Fill `out` with a random crop of a JPEG, for the int64 seed (`first`, `second`).

    Return False to leave the image to the reference version: if the decoder does not take it, or if the crop
    is the whole image.
    """
    height, width, _ = measure(data, workspace)
    if not 0 < height * width * 3 <= most_bytes:
        return False
    words, whole = np.empty(8, np.uint32), np.array([[0, 0, 1, 1]], np.float32)
    few_words(first, second, 0, words)
    seeds = words.view(np.int64)  # The pair for the crop, then that for the flip.
    top, left, bottom, right = sample_crop(
        seeds[0], seeds[1], height, width, attempts, whole, covered, narrowest, widest, least, most
    )
    rows, columns = bottom - top, right - left
    if (rows, columns) == (height, width):
        return False
    pixels = np.empty((1, rows, columns, 3), np.uint8)
    if not decode(data, workspace, top, left, rows, columns, True, pixels[0]):
        return False
    mirror = flips and first_block(seeds[2], seeds[3])[0] % 2**23 / 2**23 < 0.5
    batch = out.reshape((1, *out.shape))
    bilinear(pixels, out.shape[0], out.shape[1], 0, 0, mirror, np.float32(1), statistics, batch)
    return True
