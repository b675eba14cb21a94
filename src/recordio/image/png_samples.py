"""A PNG's samples as stored: inflated, unfiltered and deinterlaced, but not yet given any meaning."""

from __future__ import annotations

import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.extras import optional
from recordio.image import pillow
from recordio.image.png_chunks import SAMPLES, Png, PngHeader, check_sides

# For each pass of Adam7: first row, first column, row step, column step.
_PASSES = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
# By bits per pixel, a mode and raw mode of Pillow's that leave the values alone.
_MODES = {
    1: ("P", "P;1"),
    2: ("P", "P;2"),
    4: ("P", "P;4"),
    8: ("L", "L"),
    16: ("I;16", "I;16"),
    24: ("RGB", "RGB"),
    32: ("RGBA", "RGBA"),
}
_STORED_BLOCK = 0xFFFF


def read_samples(png: Png) -> NDArray[Any]:
    """(H, W, samples) as uint8, or as uint16 for a 16-bit file."""
    header = png.header
    check_sides(header)
    count = SAMPLES[header.colour_type]
    bits = count * header.depth
    stream = _stored(_inflate(png.stream, _filtered_size(header, bits)))

    def unfilter(mode: str, raw_mode: str) -> NDArray[np.uint8]:
        pixels = pillow.png(stream, header.height, header.width, mode, raw_mode, header.interlaced)
        return pillow.drop_padding(pixels) if mode == "RGB" else pixels

    if bits in _MODES:
        pixels = unfilter(*_MODES[bits])
        return pixels.view(">u2").astype(np.uint16) if header.depth == 16 else pixels
    # Pillow keeps one byte of each sample of 16-bit colour. Told the wrong byte order, it keeps the other.
    mode = "RGB" if count == 3 else "RGBA"
    return unfilter(mode, f"{mode};16B").astype(np.uint16) << 8 | unfilter(mode, f"{mode};16L")


def _filtered_size(header: PngHeader, bits: int) -> int:
    size = 0
    for top, left, down, across in _PASSES if header.interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, header.width, across)):
            size += len(range(top, header.height, down)) * (1 + (columns * bits + 7) // 8)
    return size


def _inflate(stream: bytes, size: int) -> memoryview:
    """The first `size` bytes. Memory grows with what the stream really holds, not with what was declared."""
    library = optional("isal.isal_zlib") or zlib
    inflater = library.decompressobj()
    try:
        rows = inflater.decompress(stream, size + 1)
    except library.error:
        raise DecodeError("the PNG's compressed data is damaged") from None
    if len(rows) < size:
        raise DecodeError(f"the PNG's rows are cut short: expected {size:,} bytes, found {len(rows):,}")
    if len(rows) == size and not inflater.eof:  # libpng passes over surplus rows, but not a missing end
        raise DecodeError("the PNG's compressed data is cut short")
    return memoryview(rows)[:size]


def _stored(rows: memoryview) -> bytes:
    """`rows` as the start of an uncompressed zlib stream, which is how Pillow's unfilter can be fed."""
    parts: list[bytes | memoryview] = [b"\x78\x01"]
    for start in range(0, len(rows), _STORED_BLOCK):
        block = rows[start : start + _STORED_BLOCK]
        parts += struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block
    return b"".join(parts)
