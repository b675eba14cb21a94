"""Decode JPEG with the compiled decoder in `kernels/jpeg`, when it is loaded and takes the file.

Nothing here raises an error for a bad file. The caller then tries the libraries, which decide what it gives.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordio.allocator import output_array
from recordio.image.codecs.pillow import KNOWN_JPEG
from recordio.image.declarations.options import JpegOptions
from recordio.kernels.loader import load
from recordio.limit import limits

Window: TypeAlias = tuple[int, int, int, int]  # Top, left, height and width.

_thread = threading.local()


def decode(
    data: bytes,
    channels: int,
    itemsize: int,
    options: JpegOptions,
    window: Window | None = None,
    out: NDArray[np.uint8] | None = None,
) -> NDArray[np.uint8] | None:
    """Return the image or its `window`, or None to leave it to the libraries.

    `itemsize` is that of the caller's final dtype, for the size limit. If `out` is a contiguous uint8 array
    of the result's shape, it is filled and returned. It may be partly written even if the result is None.
    """
    if options.ratio != 1 or not options.fast_dct or not (kernels := load("jpeg", len(data) * 1e-8)):
        return None
    if (workspace := _workspace(kernels)) is None:
        return None
    if type(data) is not bytes:  # Numba may reject a subclass, such as NumPy's.
        data = bytes(data)
    height, width, components = kernels.measure(data, workspace)
    channels = channels or components
    if not 0 < height * width * channels * itemsize <= limits.max_image_bytes:
        return None
    top, left, rows, columns = window or (0, 0, height, width)
    if not (0 <= top < top + rows <= height and 0 <= left < left + columns <= width):
        return None
    shape = rows, columns, channels
    if out is None or out.shape != shape or out.dtype != np.uint8 or not out.flags.carray:
        out = output_array(shape, np.uint8)
    is_done = kernels.decode(data, workspace, top, left, rows, columns, options.fancy_upscaling, out)
    return out if is_done else None


def decode_part(data: bytes, choose_window: Callable[[int, int], Window]) -> NDArray[np.uint8] | None:
    """Return the RGB image without fancy upsampling, or None, but decode only `choose_window(height, width)`.

    The other pixels are undefined, so the caller must not let them reach a user.
    """
    if not (kernels := load("jpeg", 0)) or (workspace := _workspace(kernels)) is None:
        return None
    height, width, _ = kernels.measure(data, workspace)
    if not 0 < height * width * 3 <= limits.max_image_bytes:
        return None
    out = np.empty((height, width, 3), np.uint8)
    return out if kernels.decode(data, workspace, *choose_window(height, width), False, out) else None


def shape(data: bytes) -> tuple[int, int, int] | None:
    """Return the height, width and number of components, or None to leave the header to `jpeg_header`."""
    if not (kernels := load("jpeg", 0)) or (workspace := _workspace(kernels)) is None:
        return None
    found: tuple[int, int, int] = kernels.measure(bytes(data), workspace)
    return found if found[0] else None


def workspace() -> Any:
    """Return this thread's scratch memory for the decoder, or None unless the decoder is in use."""
    return _workspace(kernels) if (kernels := load("jpeg", 0)) else None


def _workspace(kernels: Any) -> Any:
    """Return this thread's scratch memory, or None if the decoder must not be used."""
    try:
        return _thread.workspace
    except AttributeError:
        _thread.workspace = kernels.new_workspace() if _matches_library(kernels) else None
        return _thread.workspace


@functools.cache
def _matches_library(kernels: Any) -> bool:
    """Return whether the decoder exists here, and overflows as the library does.

    The library overflows differently if it was built or started without its vector code.
    """
    if not kernels.IS_AVAILABLE:
        return False
    extreme = KNOWN_JPEG.replace(bytes([4] * 64), bytes([255] * 64))  # The quantization steps.
    expected = simplejpeg.decode_jpeg(extreme, fastdct=True)
    found = np.empty_like(expected)
    is_done = kernels.decode(extreme, kernels.new_workspace(), 0, 0, *found.shape[:2], True, found)
    return bool(is_done) and np.array_equal(found, expected)
