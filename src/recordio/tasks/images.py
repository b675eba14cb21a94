"""Open and save images with Pillow. As upstream, the writers store the modes and sizes that it reports."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image, UnidentifiedImageError

from recordio.errors import DecodeError
from recordio.image import image_info
from recordio.image.codecs.png import PIXELS_PER_BYTE
from recordio.image.header import check_limit, check_plausible


def open_image(data: bytes) -> Image.Image:
    """Load `data` as a Pillow image in its stored mode. Pillow reads more formats than our decoders do."""
    unknown = "the image's header is damaged"
    try:
        info = image_info(data)
    except DecodeError as error:
        unknown = error.reason
    else:  # Pillow would allocate whatever size the file declares.
        check_limit(info.format, info.height, info.width, info.channels * -(-info.bit_depth // 8))
        check_plausible(info.format, info.height, info.width, len(data), PIXELS_PER_BYTE)
    try:
        image = Image.open(io.BytesIO(data))
        if image.format == "EPS":  # Loading it would run it in Ghostscript.
            raise DecodeError("expected an image, found a PostScript program")
        image.load()
    except UnidentifiedImageError:
        raise DecodeError(unknown) from None
    except Image.DecompressionBombError:
        limit = f"twice PIL.Image.MAX_IMAGE_PIXELS = {Image.MAX_IMAGE_PIXELS:,}"
        raise DecodeError(f"the image has more pixels than Pillow's limit, {limit}") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise DecodeError(f"the image cannot be read: {error}") from None
    return image


def format_of(image: Image.Image) -> str:
    """Return the file format in upper case. Pillow reports a multi-image JPEG from a camera as "MPO"."""
    return "JPEG" if image.format == "MPO" else str(image.format)


def save_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    """Return `image` encoded as a file."""
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()
