"""What every format's header says, and whether to believe it before allocating."""

from __future__ import annotations

import struct
from typing import NamedTuple

from recordio.errors import DecodeError
from recordio.limit import limit_message, limits

# Up to this many pixels, a file is decoded however short it is: the attempt costs little.
_ALWAYS_PLAUSIBLE = 1 << 24
_ORIENTATION_TAG = 0x0112


class ImageInfo(NamedTuple):
    """An image as it is stored.

    `channels` counts stored samples: 1 for a palette, 4 for CMYK. `bit_depth` is that of one sample.
    `format` is "JPEG", "PNG", "GIF", "BMP" or "WEBP". `orientation` is the EXIF value, 1 to 8, and 1 if there
    is none; neither the size here nor any decoder applies it.

    >>> rio.image.image_info(rio.image.encode_image(np.zeros((2, 5), np.uint16), "png")).bit_depth
    16
    """

    height: int
    width: int
    channels: int
    format: str
    bit_depth: int
    orientation: int


def check_limit(format: str, height: int, width: int, pixel_bytes: int, frames: int = 1) -> None:
    """Refuse an image whose decoded size is over `limits.max_image_bytes`."""
    what = f"a {format} of {width}x{height} pixels" + (f" and {frames:,} frames" if frames > 1 else "")
    if reason := limit_message("max_image_bytes", frames * height * width * pixel_bytes, what):
        raise DecodeError(reason)


def check_plausible(format: str, height: int, width: int, file_bytes: int, pixels_per_byte: int) -> None:
    """Refuse a large image that its file is too short to hold, at the format's usual best compression.

    A blank image can do better still, so a caller who raises the limit raises this bar too.
    """
    if height * width > max(file_bytes * pixels_per_byte, _ALWAYS_PLAUSIBLE, limits.max_image_bytes // 64):
        raise DecodeError(
            f"the {format} declares {width}x{height} pixels, too many for its {file_bytes:,} bytes "
            f"unless recordio.limits.max_image_bytes is at least {64 * height * width:,}"
        )


def exif_orientation(exif: bytes) -> int:
    """The orientation in an EXIF block. Damaged metadata counts as none: the pixels are still good."""
    tiff = exif.removeprefix(b"Exif\0\0")
    order = {b"II": "<", b"MM": ">"}.get(tiff[:2])
    if order is None:
        return 1
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == _ORIENTATION_TAG:
                # The standard says SHORT, but some writers use LONG (4) or SLONG (9).
                (value,) = struct.unpack_from(order + ("I" if kind in (4, 9) else "H"), tiff, entry + 8)
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1
