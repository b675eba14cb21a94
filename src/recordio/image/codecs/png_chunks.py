"""Parse a PNG's chunks, accepting, ignoring or rejecting each as libpng does.

Damage to a chunk that the pixels depend on is an error. A damaged or misplaced ancillary chunk is ignored.
"""

from __future__ import annotations

import contextlib
import functools
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from recordio.errors import DecodeError
from recordio.extras import optional
from recordio.image.header import ImageInfo, exif_orientation

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
_DEPTHS = {GREY: (1, 2, 4, 8, 16), RGB: (8, 16), PALETTE: (1, 2, 4, 8), GREY_ALPHA: (8, 16), RGBA: (8, 16)}
_COLOUR_CHUNKS = (b"gAMA", b"sRGB", b"iCCP", b"sBIT")
_MAX_SIDE = 1_000_000  # libpng's limit.
_CHUNK_START = struct.Struct(">I4s")
SIGNATURE = b"\x89PNG\r\n\x1a\n"
ONLY_STREAM = slice(41, -16)  # The compressed rows of a file that `has_only_pixels`.
_END_CHUNK = b"\0\0\0\0IEND\xae\x42\x60\x82"


class PngHeader(NamedTuple):
    height: int
    width: int
    depth: int
    colour_type: int
    interlaced: bool


class Png(NamedTuple):
    header: PngHeader
    palette: bytes  # RGB triples. Empty unless the colour type is PALETTE.
    transparency: bytes  # The payload of a valid tRNS chunk, or empty.
    colour_chunks: list[tuple[bytes, bytes]]  # (type, payload) of chunks that affect conversion to grey.
    stream: bytes  # The joined payloads of the IDAT chunks.


def info(data: bytes) -> ImageInfo:
    header = read_header(data)
    exif = b""
    with contextlib.suppress(DecodeError):  # Only the header has to be valid here.
        exif = next((data[start:end] for kind, start, end in _chunks(data) if kind == b"eXIf"), b"")
    channels = SAMPLES[header.colour_type]
    return ImageInfo(header.height, header.width, channels, "PNG", header.depth, exif_orientation(exif))


def is_16_bit(data: bytes) -> bool:
    """Return whether `data` is a 16-bit PNG. No other supported format has more than 8 bits."""
    return data[24:25] == b"\x10" and data.startswith(b"\x89PNG")


def read_header(data: bytes) -> PngHeader:
    return _parse_header(data[:33])


@functools.lru_cache(64)  # The small images of a dataset usually all have one header.
def _parse_header(data: bytes) -> PngHeader:
    if len(data) < 33:
        raise DecodeError(f"the PNG is cut short: its {len(data)} bytes end within the header")
    if data[8:16] != b"\0\0\0\x0dIHDR":
        hint = " (it is in Apple's CgBI variant)" if data[12:16] == b"CgBI" else ""
        raise DecodeError(f"the PNG does not start with an IHDR chunk{hint}")
    if not _crc_matches(data, 16, 29):
        raise DecodeError("the PNG's IHDR chunk fails its CRC")
    width, height, depth, colour_type, methods, interlace = struct.unpack_from(">IIBBHB", data, 16)
    if depth not in _DEPTHS.get(colour_type, ()):
        raise DecodeError(f"the PNG declares colour type {colour_type} at {depth} bits, which does not exist")
    if methods or interlace > 1:
        raise DecodeError("the PNG declares an unknown compression, filter or interlace method")
    if not (height and width):
        raise DecodeError(f"the PNG declares {width}x{height} pixels")
    return PngHeader(height, width, depth, colour_type, bool(interlace))


def read_png(data: bytes) -> Png:
    header = read_header(data)
    if header.colour_type != PALETTE and has_only_pixels(data):
        return Png(header, b"", b"", [], data[ONLY_STREAM])
    palette, transparency, colour_chunks = b"", b"", []
    parts: list[memoryview] = []
    stream_ended = False
    for kind, start, end in _chunks(data):
        stream_ended |= bool(parts) and kind != b"IDAT"
        if kind[:1].isupper():  # A critical chunk.
            if not _crc_matches(data, start, end):
                raise DecodeError(f"the PNG's {kind.decode()} chunk at byte {start - 8:,} fails its CRC")
            if kind == b"IDAT":
                if not stream_ended:
                    parts.append(memoryview(data)[start:end])
            elif kind == b"PLTE" and not palette:
                palette = b"" if parts else data[start:end]
            elif kind != b"IEND":
                raise DecodeError(f"the PNG has an unexpected {kind.decode()} chunk at byte {start - 8:,}")
        elif parts:
            continue
        elif kind == b"tRNS":
            if (
                not transparency
                and _transparency_fits(header, palette, end - start)
                and _crc_matches(data, start, end)
            ):
                transparency = data[start:end]
        elif kind in _COLOUR_CHUNKS and not palette and _crc_matches(data, start, end):
            colour_chunks.append((kind, data[start:end]))

    if header.colour_type != PALETTE:
        palette = b""
    elif not palette or len(palette) % 3 or len(palette) > 768:
        raise DecodeError("the PNG's palette is missing or damaged")
    return Png(header, palette[: 3 << header.depth], transparency, colour_chunks, b"".join(parts))


def has_only_pixels(data: bytes) -> bool:
    """Return whether the header is followed by just one valid IDAT chunk and IEND, as in most small files."""
    return (
        data.endswith(_END_CHUNK, 45)
        and _CHUNK_START.unpack_from(data, 33) == (len(data) - 57, b"IDAT")
        and _crc_matches(data, 41, len(data) - 16)
    )


def check_sides(header: PngHeader) -> None:
    if header.height > _MAX_SIDE or header.width > _MAX_SIDE:
        raise DecodeError(
            f"the PNG declares {header.width}x{header.height} pixels; a side can be {_MAX_SIDE}"
        )


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type, payload start and payload end of each chunk after IHDR, up to and including IEND."""
    position = 33
    while position + 12 <= len(data):
        length, kind = _CHUNK_START.unpack_from(data, position)
        if not kind.isalpha():
            raise DecodeError(f"the PNG is damaged at byte {position:,}: {kind!r} is not a chunk type")
        position += 12 + length
        if position > len(data):
            break
        yield kind, position - 4 - length, position - 4
        if kind == b"IEND":
            return
    raise DecodeError(f"the PNG is cut short: its {len(data):,} bytes end before the IEND chunk does")


def _crc_matches(data: bytes, start: int, end: int) -> bool:
    library = optional("isal.isal_zlib") or zlib
    crc: int = library.crc32(data[start - 4 : end])
    return crc == int.from_bytes(data[end : end + 4])


def _transparency_fits(header: PngHeader, palette: bytes, length: int) -> bool:
    """Return whether a tRNS chunk of `length` bytes is valid for this image."""
    if header.colour_type == PALETTE:
        return length <= min(len(palette) // 3, 1 << header.depth)
    return header.colour_type in (GREY, RGB) and length == 2 * SAMPLES[header.colour_type]
