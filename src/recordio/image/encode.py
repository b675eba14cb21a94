"""Encode arrays as image files, with Pillow's default settings. Values that do not fit are an error."""

from __future__ import annotations

import io
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recordio.image.codecs.png_chunks import SIGNATURE

_CHANNELS = {"JPEG": (1, 3), "PNG": (1, 2, 3, 4), "GIF": (1, 3), "BMP": (1, 3, 4), "WEBP": (1, 3, 4)}
# For each number of channels, Pillow's mode and PNG's colour type.
_PNG_KINDS = {1: ("L", 0), 2: ("LA", 4), 3: ("RGB", 2), 4: ("RGBA", 6)}
_SMALL = 1 << 14  # Pillow puts this many samples in a single chunk, however badly they compress.


def encode_image(image: ArrayLike, format: str, *, quality: int | None = None) -> bytes:
    """Encode pixels as an image file.

    Args:
        image: Pixels of shape (height, width) or (height, width, channels). Values must be whole numbers from
            0 to 255, in any dtype. One channel of uint16 makes a 16-bit PNG.
        format: "JPEG" (or "JPG"), "PNG", "GIF", "BMP" or "WEBP", in any letter case. "RAW" gives the array's
            own bytes.
        quality: 0 to 100, for JPEG (default 75) and WebP (default 80).

    Returns:
        The bytes of the file.

    Raises:
        ValueError: The format is unknown, or cannot hold these values or this shape.
        TypeError: `image` is not an array of numbers.

    Example:
        >>> encode_image(np.zeros((8, 8, 3), np.uint8), "png")[:4]
        b'\\x89PNG'
    """
    pixels = np.asarray(image)
    name = "JPEG" if format.upper() == "JPG" else format.upper()
    if name != "RAW" and name not in _CHANNELS:
        raise ValueError(f"format must be one of {', '.join(_CHANNELS)} or RAW, not {format!r}")
    if quality is not None and name not in ("JPEG", "WEBP"):
        raise ValueError(f"quality is for JPEG and WEBP, not for {name}")
    if quality is not None and quality not in range(101):
        raise ValueError(f"quality must be a whole number from 0 to 100, not {quality!r}")
    if pixels.dtype.kind in "OSU":
        raise TypeError(f"an image must be an array of numbers, not of {pixels.dtype}")
    if name == "RAW":
        return pixels.tobytes()

    from PIL import Image  # Imported here because it is slow to load and decoding does not need it.

    samples = _samples(pixels, name)
    if name == "PNG" and samples.size <= _SMALL and samples.itemsize == 1:
        return _small_png(Image, samples)
    file = io.BytesIO()
    settings: dict[str, Any] = {} if quality is None else {"quality": int(quality)}
    try:
        Image.fromarray(samples).save(file, name, **settings)
    except (OSError, OverflowError, struct.error) as error:  # For example, a side is too long.
        raise ValueError(f"an image of shape {pixels.shape} cannot be encoded as {name}: {error}") from None
    return file.getvalue()


def _small_png(pillow: Any, samples: NDArray[np.uint8]) -> bytes:
    """Return the file that Pillow's `save` writes, without its set-up, which takes a third of the time."""
    height, width = samples.shape[:2]
    mode, colour_type = _PNG_KINDS[samples.size // (height * width)]
    stream = pillow.frombytes(mode, (width, height), samples.tobytes()).tobytes("zip", mode)
    header = struct.pack(">2I5B", width, height, 8, colour_type, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + stream, b"IEND"
    framed = [(len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks]
    return b"".join([SIGNATURE, *framed])


def _samples(pixels: NDArray[Any], format: str) -> NDArray[Any]:
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or not pixels.size or channels not in _CHANNELS[format]:
        raise ValueError(
            f"a {format} needs shape (height, width) or (height, width, channels) with channels in "
            f"{_CHANNELS[format]}, not {pixels.shape}"
        )
    if channels == 1:
        pixels = pixels.reshape(pixels.shape[:2])
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.type is np.uint16 and format == "PNG" and channels == 1:
        return pixels.astype("<u2", copy=False)
    with np.errstate(invalid="ignore"):
        narrowed = pixels.astype(np.uint8)
    if not np.array_equal(narrowed, pixels):
        raise ValueError(
            f"a {format} holds whole numbers from 0 to 255, but this {pixels.dtype} image has values from "
            f"{pixels.min()} to {pixels.max()}: {_advice(pixels)}"
        )
    return narrowed


def _advice(pixels: NDArray[Any]) -> str:
    """Say how to make these values fit, without changing how the image looks."""
    if not np.isfinite(pixels).all():
        return "replace NaN and infinity first, as with np.nan_to_num(image, posinf=0, neginf=0)"
    if pixels.dtype.kind != "f":
        return (
            "use one channel of uint16 for a 16-bit PNG, or convert_image_dtype(image, np.uint8) for uint16"
        )
    # Bicubic and Lanczos resizing overshoot the range a little.
    if pixels.min() >= -0.25 and pixels.max() <= 1.25:
        return "if white is 1, use convert_image_dtype(image, np.uint8, saturate=True)"
    return "if white is 255, as after `resize`, use np.rint(image).clip(0, 255). Undo any normalization first"
