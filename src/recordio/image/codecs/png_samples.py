"""Read a PNG's stored samples: inflated, unfiltered and deinterlaced, with no palette or gamma applied."""

from __future__ import annotations

import functools
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.extras import optional
from recordio.image import rgbx
from recordio.image.codecs import pillow
from recordio.image.codecs.png_chunks import (
    ONLY_STREAM,
    PALETTE,
    SAMPLES,
    SIGNATURE,
    Png,
    PngHeader,
    check_sides,
    has_only_pixels,
    read_header,
)
from recordio.kernels.loader import load
from recordio.limit import limits

# For each pass of Adam7: first row, first column, row step, column step.
_PASSES = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
# For each number of bits per pixel, the Pillow mode and raw mode that leave the values unchanged.
_MODES = {
    1: ("P", "P;1"),
    2: ("P", "P;2"),
    4: ("P", "P;4"),
    8: ("L", "L"),
    16: ("I;16", "I;16"),
    24: ("RGB", "RGB"),
    32: ("RGBA", "RGBA"),
}
_BEST_DEFLATE_RATIO = 1032
_SHORT_STREAM, _REPETITIVE = 1000, 64  # In bytes, and as a ratio of compression.
_SIMPLE_BYTES = 1 << 24  # `check_plausible` passes any such image.
_ONE_CALL_BYTES = 1 << 24
_STORED_BLOCK = 0xFFFF
_SECONDS_PER_CALL, _SECONDS_PER_BYTE = 1e-5, 2e-9  # What unfiltering takes without the kernel.
_NONE, _PAETH = 0, 4


def read_simple(data: bytes, channels: int) -> NDArray[np.uint8] | None:
    """Decode a short file, such as a mask, in one compiled call. Return None if it needs any other step."""
    if not ((kernels := load("png", 0)) and (shape := _simple_shape(data, channels))):
        return None
    pixels = np.empty(shape, np.uint8)
    return (
        pixels if kernels.inflate_and_unfilter(np.frombuffer(data[ONLY_STREAM], np.uint8), pixels) else None
    )


def read_simple_stack(files: Sequence[bytes], channels: int) -> NDArray[np.uint8] | None:
    """Do `read_simple` for files of one size, in one call. Other threads then wait less for the GIL."""
    if not ((kernels := load("png", 0)) and all(data.startswith(SIGNATURE) for data in files)):
        return None
    try:
        (shape,) = {_simple_shape(data, channels) for data in files}
    except (ValueError, DecodeError):
        return None
    if shape is None or len(files) * math.prod(shape) > min(_SIMPLE_BYTES, limits.max_image_bytes):
        return None
    streams, stack = [data[ONLY_STREAM] for data in files], np.empty((len(files), *shape), np.uint8)
    sizes = np.array([len(stream) for stream in streams], np.int64)
    return stack if kernels.decode_stack(np.frombuffer(b"".join(streams), np.uint8), sizes, stack) else None


def _simple_shape(data: bytes, channels: int) -> tuple[int, int, int] | None:
    height, width, depth, colour_type, interlaced = header = read_header(data)
    count = SAMPLES[colour_type]
    if depth != 8 or interlaced or colour_type == PALETTE or channels not in (0, count):
        return None
    size = height * (1 + width * count)
    if size > _SIMPLE_BYTES or size > limits.max_image_bytes or not _suits_kernel(len(data) - 57, size):
        return None
    if not has_only_pixels(data):
        return None
    check_sides(header)
    return height, width, count


def read_samples(png: Png) -> NDArray[Any]:
    """Return (H, W, samples) as uint8, or as uint16 for a 16-bit file."""
    header = png.header
    check_sides(header)
    count = SAMPLES[header.colour_type]
    bits = count * header.depth
    size, rows = _filtered_size(header, bits), None
    has_whole_bytes = header.depth >= 8 and not header.interlaced
    if has_whole_bytes and (kernels := load("png", _SECONDS_PER_CALL + size * _SECONDS_PER_BYTE)):
        if not _suits_kernel(len(png.stream), size):
            rows = _inflate(png.stream, size)
        pixels = np.empty((header.height, header.width, bits // 8), np.uint8)
        if (
            kernels.inflate_and_unfilter(np.frombuffer(png.stream, np.uint8), pixels)
            if rows is None
            else kernels.unfilter(np.frombuffer(rows, np.uint8), pixels)
        ):
            return pixels.view(">u2").astype(np.uint16) if header.depth == 16 else pixels
    rows = rows or _inflate(png.stream, size)
    if has_whole_bytes and bits == 8:
        return _unfilter_bytes(rows, header.height, header.width)
    stream = _stored(rows)

    def unfilter(mode: str, raw_mode: str) -> NDArray[np.uint8]:
        pixels = pillow.png(stream, header.height, header.width, mode, raw_mode, header.interlaced)
        return rgbx.narrow(pixels) if mode == "RGB" else pixels

    if bits in _MODES:
        pixels = unfilter(*_MODES[bits])
        return pixels.view(">u2").astype(np.uint16) if header.depth == 16 else pixels
    # Pillow keeps only the high byte of 16-bit colour. Given the wrong byte order, it keeps the low byte.
    mode = "RGB" if count == 3 else "RGBA"
    return unfilter(mode, f"{mode};16B").astype(np.uint16) << 8 | unfilter(mode, f"{mode};16L")


def _suits_kernel(stream_bytes: int, size: int) -> bool:
    """Return whether the kernel inflates a stream faster than the libraries, and it can hold `size`."""
    return stream_bytes <= _SHORT_STREAM + size // _REPETITIVE and size <= _BEST_DEFLATE_RATIO * stream_bytes


def _unfilter_bytes(data: memoryview, height: int, width: int) -> NDArray[np.uint8]:
    """Unfilter one-byte pixels from rows that each start with their filter type."""
    highest = max(data[:: 1 + width])
    if highest > _PAETH:
        raise DecodeError(f"the PNG has a row with filter {highest}; filters go up to {_PAETH}")
    if highest == _NONE:
        return np.ndarray((height, 1 + width), np.uint8, data)[:, 1:, None].copy()
    return pillow.png(_stored(data), height, width, "L", "L", interlaced=False)


@functools.lru_cache(64)
def _filtered_size(header: PngHeader, bits: int) -> int:
    size = 0
    for top, left, down, across in _PASSES if header.interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, header.width, across)):
            size += len(range(top, header.height, down)) * (1 + (columns * bits + 7) // 8)
    return size


def _inflate(stream: bytes, size: int) -> memoryview:
    """Inflate the first `size` bytes. Memory use follows the stream's real size, not the declared one."""
    library = optional("isal.isal_zlib") or zlib
    most = _BEST_DEFLATE_RATIO * len(stream)
    try:
        # This case is typical of masks. Allocate once, since a growing buffer would take the GIL six times.
        if most <= _ONE_CALL_BYTES:
            rows, ended = library.decompress(stream, bufsize=min(size, most) + 1), True
        else:
            inflater = library.decompressobj()
            rows = inflater.decompress(stream, size + 1)
            ended = inflater.eof or len(rows) > size  # libpng ignores surplus rows.
    except library.error:
        ended = False
    if not ended:
        raise DecodeError("the PNG's compressed data is damaged or cut short")
    if len(rows) < size:
        raise DecodeError(f"the PNG's rows are cut short: expected {size:,} bytes, found {len(rows):,}")
    return memoryview(rows)[:size]


def _stored(rows: memoryview) -> bytes:
    """Wrap `rows` in an uncompressed zlib stream, the only input that Pillow's unfilter takes."""
    parts: list[bytes | memoryview] = [b"\x78\x01"]
    for start in range(0, len(rows), _STORED_BLOCK):
        block = rows[start : start + _STORED_BLOCK]
        parts += struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block
    return b"".join(parts)
