"""Pillow's C decoders, called directly. All that we use of Pillow beyond its manual is in this file.

`Image.open` cannot choose libjpeg's fast DCT, obeys process-wide switches (`LOAD_TRUNCATED_IMAGES`,
`MAX_IMAGE_PIXELS`), and copies the pixels twice with the GIL held. The decoders beneath it do none of that:
they write into a NumPy array with the GIL released. They trust the size that they are given, so callers read
it from the same header that the decoder will. The golden tests fail if a release of Pillow changes any of
this.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError

# The bytes that a pixel takes in Pillow's memory. Three channels are padded to four.
_PIXEL_BYTES = {"L": 1, "P": 1, "I;16": 2, "RGB": 4, "YCbCr": 4, "RGBA": 4, "CMYK": 4}


class CutShortError(DecodeError):
    """The data ended before the last row."""


def jpeg(
    data: bytes, height: int, width: int, mode: str, stored: str, ratio: int, draft: bool
) -> NDArray[np.uint8]:
    """libjpeg's output in colour space `mode`, for a file read as being in `stored` ("" for what it says).

    `height` and `width` are those after scaling by `ratio`. `draft` both picks the fast DCT and turns fancy
    upsampling off.
    """
    return _run("JPEG", _core().jpeg_decoder(mode, mode, stored, ratio, draft), data, height, width, mode)


def png(
    stream: bytes, height: int, width: int, mode: str, raw_mode: str, interlaced: bool
) -> NDArray[np.uint8]:
    """The pixels of a zlib stream of filtered rows. A stream that ends between rows is not noticed."""
    return _run("PNG", _core().zip_decoder(mode, raw_mode, interlaced), stream, height, width, mode)


def gif(blocks: bytes, height: int, width: int, code_bits: int, interlaced: bool) -> NDArray[np.uint8]:
    """The palette indices of one frame, from its LZW sub-blocks."""
    return _run("GIF", _core().gif_decoder("P", code_bits, interlaced, -1), blocks, height, width, "P")


def webp(data: bytes, height: int, width: int, frames: int) -> Iterator[NDArray[np.uint8]]:
    """Each frame, composed, as read-only RGBA. `frames` is how many the caller found in the file."""
    try:
        decoder = importlib.import_module("PIL._webp").WebPAnimDecoder(data)
        if decoder.get_info()[-2] != frames:
            raise DecodeError("the WebP's frames are damaged")
        for _ in range(frames):
            pixels, _timestamp = decoder.get_next()
            yield np.frombuffer(pixels, np.uint8).reshape(height, width, 4)
    except (OSError, ValueError):
        raise DecodeError("the WebP's image data is damaged") from None


@functools.cache
def _core() -> Any:
    return importlib.import_module("PIL._imaging")


def _run(format: str, decoder: Any, data: bytes, height: int, width: int, mode: str) -> NDArray[np.uint8]:
    pixels = np.empty((height, width, _PIXEL_BYTES[mode]), np.uint8)
    target = _core().map_buffer(pixels, (width, height), "raw", 0, (mode, 0, 1))
    try:
        decoder.setimage(target, (0, 0, width, height))
        consumed, error = decoder.decode(data)
    finally:
        decoder.cleanup()
    if error < 0:
        raise DecodeError(f"the {format}'s image data is damaged")
    if consumed >= 0:  # the decoder wants more
        raise CutShortError(f"the {format} is cut short")
    return pixels
