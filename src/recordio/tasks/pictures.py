"""Images as Pillow sees them. The writers store modes and sizes by its rules, as upstream's do."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image, UnidentifiedImageError

from recordio.errors import DecodeError


def open_picture(data: bytes) -> Image.Image:
    """`data` as a loaded Pillow image, in its own mode."""
    try:
        picture = Image.open(io.BytesIO(data))
        picture.load()
    except UnidentifiedImageError:
        raise DecodeError(f"expected an image, found {len(data):,} bytes starting {data[:8]!r}") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DecodeError(f"the image cannot be read: {error}") from None
    return picture


def format_of(picture: Image.Image) -> str:
    """The file format, in upper case. Pillow calls a JPEG with a second picture, as cameras save, MPO."""
    return "JPEG" if picture.format == "MPO" else str(picture.format)


def save_picture(picture: Image.Image, image_format: str, **options: Any) -> bytes:
    """`picture` as the bytes of a file."""
    buffer = io.BytesIO()
    picture.save(buffer, image_format, **options)
    return buffer.getvalue()
