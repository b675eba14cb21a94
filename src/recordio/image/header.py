"""The header fields that all formats share, and the size checks to make before allocating pixels."""

from __future__ import annotations

import struct
from typing import NamedTuple

from recordio.errors import DecodeError
from recordio.limit import limit_message, limits

# Images of up to this many pixels skip the file-length check, because trying to decode them is cheap.
_ALWAYS_PLAUSIBLE = 1 << 24
_ORIENTATION_TAG = 0x0112


class ImageInfo(NamedTuple):
    """A description of an image as it is stored, from `image_info`.

    Attributes:
        height: Rows of pixels, before any EXIF rotation.
        width: Columns of pixels, before any EXIF rotation.
        channels: Stored samples per pixel: 1 for a palette image, 4 for CMYK.
        format: "JPEG", "PNG", "GIF", "BMP" or "WEBP".
        bit_depth: Bits per sample.
        orientation: The EXIF orientation, 1 to 8, or 1 if there is none. No decoder applies it.

    Example:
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
    """Reject an image whose decoded size is over `limits.max_image_bytes`."""
    if frames * height * width * pixel_bytes <= limits.max_image_bytes:
        return
    what = f"a {format} of {width}x{height} pixels" + (f" and {frames:,} frames" if frames > 1 else "")
    if reason := limit_message("max_image_bytes", frames * height * width * pixel_bytes, what):
        raise DecodeError(reason)


def check_plausible(format: str, height: int, width: int, file_bytes: int, pixels_per_byte: int) -> None:
    """Reject a large image if its file is too short to hold it at the format's usual best compression.

    A blank image can compress better than that, so raising `limits.max_image_bytes` relaxes this check too.
    """
    if height * width > max(file_bytes * pixels_per_byte, _ALWAYS_PLAUSIBLE, limits.max_image_bytes // 64):
        raise DecodeError(
            f"the {format} declares {width}x{height} pixels, too many for its {file_bytes:,} bytes "
            f"unless recordio.limits.max_image_bytes is at least {64 * height * width:,}"
        )


def exif_orientation(exif: bytes) -> int:
    """Return the orientation in an EXIF block, or 1 if it is damaged, since the pixels are still good."""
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
