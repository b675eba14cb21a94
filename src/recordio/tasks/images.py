"""Images as Pillow sees them. The writers store modes and sizes by its rules, as upstream's do."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image, UnidentifiedImageError

from recordio.errors import DecodeError
from recordio.image import image_info
from recordio.image.codecs.png import PIXELS_PER_BYTE
from recordio.image.header import check_limit, check_plausible


def open_image(data: bytes) -> Image.Image:
    """`data` as a loaded Pillow image, in its own mode. Pillow reads more formats than the decoders do."""
    unknown = "the image's header is damaged"
    try:
        info = image_info(data)
    except DecodeError as error:
        unknown = error.reason
    else:  # Pillow allocates whatever size is declared.
        check_limit(info.format, info.height, info.width, info.channels * -(-info.bit_depth // 8))
        check_plausible(info.format, info.height, info.width, len(data), PIXELS_PER_BYTE)
    try:
        picture = Image.open(io.BytesIO(data))
        if picture.format == "EPS":  # Loading it would run it, in Ghostscript.
            raise DecodeError("expected an image, found a PostScript program")
        picture.load()
    except UnidentifiedImageError:
        raise DecodeError(unknown) from None
    except Image.DecompressionBombError:
        limit = f"twice PIL.Image.MAX_IMAGE_PIXELS = {Image.MAX_IMAGE_PIXELS:,}"
        raise DecodeError(f"the image has more pixels than Pillow's limit, {limit}") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise DecodeError(f"the image cannot be read: {error}") from None
    return picture


def format_of(picture: Image.Image) -> str:
    """The file format, in upper case. Pillow calls a JPEG with a second picture, as cameras save, MPO."""
    return "JPEG" if picture.format == "MPO" else str(picture.format)


def save_image(picture: Image.Image, image_format: str, **options: Any) -> bytes:
    """`picture` as the bytes of a file."""
    buffer = io.BytesIO()
    picture.save(buffer, image_format, **options)
    return buffer.getvalue()
