"""Chooses a file format that holds an array of pixels exactly."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recordio.image import encode_image
from recordio.tasks.images import save_image


def lossless_files(pixels: NDArray[Any]) -> list[tuple[str, bytes]]:
    """Encode (height, width, channels) as one file, or as one for each channel if no format holds them all.

    Returns:
        The suffix and bytes of each file: PNG for 8 and 16 bits, TIFF for 32, and NumPy's own format for 64.
    """
    channels = pixels.shape[-1]
    dtypes = ["uint8", "uint16", "int32"] if pixels.dtype.kind in "biu" else ["float32"]
    with np.errstate(invalid="ignore", over="ignore"):
        casts = (
            pixels.astype(dtype) for dtype in dtypes if not (dtype == "uint8" and pixels.dtype == np.uint16)
        )
        exact = next((cast for cast in casts if np.array_equal(cast, pixels, equal_nan=True)), None)
    if exact is None:
        np.save(buffer := io.BytesIO(), pixels)
        return [(".npy", buffer.getvalue())]
    if exact.dtype == np.uint8 and channels in (3, 4):
        return [(".png", encode_image(exact, "png"))]
    files = []
    for channel in range(channels):
        plane, name = np.ascontiguousarray(exact[..., channel]), f".c{channel}" * (channels > 1)
        if plane.dtype.kind == "u":
            files.append((f"{name}.png", encode_image(plane, "png")))
        else:
            files.append((f"{name}.tif", save_image(Image.fromarray(plane), "TIFF")))
    return files
