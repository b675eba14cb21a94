"""Call Pillow's C decoders directly. Every use of Pillow's undocumented internals is in this file.

`Image.open` cannot select libjpeg's fast DCT, obeys process-wide switches (`LOAD_TRUNCATED_IMAGES`,
`MAX_IMAGE_PIXELS`), and copies the pixels twice while holding the GIL. The C decoders write straight into a
NumPy array with the GIL released. They trust the size that they are given, so callers must read it from the
same header as the decoder. The golden tests fail if a Pillow release changes any of this.
"""

from __future__ import annotations

import functools
import importlib
import os
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError

# Bytes per pixel in Pillow's memory. Three channels are padded to four.
_PIXEL_BYTES = {"L": 1, "P": 1, "I;16": 2, "RGB": 4, "RGBA": 4, "CMYK": 4}
_INSTALL_WHEEL = "install its official wheel, with pip install --force-reinstall --only-binary pillow pillow"

# A 16x16 JPEG with 4:2:0 sampling, and the CRC-32 of TensorFlow's RGB pixels for it, keyed by `draft`.
KNOWN_JPEG = bytes.fromhex(
    f"ffd8ffdb004300{'04' * 64}ffc00011080010001003012200021100031100ffc4003a000000000b{'00' * 13}"
    f"0102030405060708090a100000000b{'00' * 13}0102030405060708090affda000c03010002000300003f00"
    "63118c1c3a307a2908494928e0650d1c68a940a23660f1e182c12514e9e4d06c92528f21921fffd9"
)
_KNOWN_CRCS = {True: 0xA64B450D, False: 0x5465DC84}


class CutShortError(DecodeError):
    """The data ended before the last row."""


def jpeg(
    data: bytes, height: int, width: int, mode: str, stored: str, ratio: int, draft: bool
) -> NDArray[np.uint8]:
    """Decode to colour space `mode`, treating the file as stored in `stored` ("" trusts its markers).

    `height` and `width` are the size after scaling by `ratio`. `draft` both selects the fast DCT and turns
    off fancy upsampling.
    """
    _check_jpeg_library()
    return _run("JPEG", _core().jpeg_decoder(mode, mode, stored, ratio, draft), data, height, width, mode)


@functools.cache
def _check_jpeg_library() -> None:
    """Raise if Pillow's JPEG library does not give TensorFlow's pixels for a known file."""
    if not hasattr(_core(), "jpeg_decoder"):
        raise ImportError(f"this build of Pillow has no JPEG support: {_INSTALL_WHEEL}")
    if os.environ.get("RECORDIO_ANY_JPEG") == "1":  # A variable, so that worker processes inherit it.
        return
    for draft, expected in _KNOWN_CRCS.items():
        decoder = _core().jpeg_decoder("RGB", "RGB", "", 1, draft)
        pixels = _run("JPEG", decoder, KNOWN_JPEG, 16, 16, "RGB")
        if zlib.crc32(pixels[..., :3].tobytes()) != expected:
            # No record is at fault, so this is not an error that `on_corrupt` could skip.
            raise ImportError(
                "JPEG pixels would differ from TensorFlow's, because this build of Pillow uses a JPEG "
                f"library that does not decode as libjpeg-turbo does: {_INSTALL_WHEEL}. To accept the "
                "difference, set the environment variable RECORDIO_ANY_JPEG=1"
            )


def png(
    stream: bytes, height: int, width: int, mode: str, raw_mode: str, interlaced: bool
) -> NDArray[np.uint8]:
    """Decode a zlib stream of filtered rows. Pillow does not notice a stream that ends between two rows."""
    return _run("PNG", _core().zip_decoder(mode, raw_mode, interlaced), stream, height, width, mode)


def gif(blocks: bytes, height: int, width: int, code_bits: int, interlaced: bool) -> NDArray[np.uint8]:
    """Decode one frame's LZW sub-blocks to palette indices."""
    return _run("GIF", _core().gif_decoder("P", code_bits, interlaced, -1), blocks, height, width, "P")


def webp(data: bytes, height: int, width: int, frames: int) -> Iterator[NDArray[np.uint8]]:
    """Yield each composited frame as read-only RGBA. `frames` is the number that the caller found."""
    try:
        decoder_class = importlib.import_module("PIL._webp").WebPAnimDecoder
    except (ImportError, AttributeError):
        raise ImportError(f"this build of Pillow has no WebP support: {_INSTALL_WHEEL}") from None
    try:
        decoder = decoder_class(data)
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
    if consumed >= 0:  # The decoder is asking for more data.
        raise CutShortError(f"the {format} is cut short")
    return pixels
