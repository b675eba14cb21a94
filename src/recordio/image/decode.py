"""The decoding functions. Each takes any supported format, told from the bytes, and gives a new array."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recordio.errors import DecodeError
from recordio.image import options
from recordio.image.codecs import bmp, gif, jpeg, jpeg_header, png, png_chunks, webp
from recordio.image.dtypes import convert_image_dtype
from recordio.image.header import ImageInfo
from recordio.image.options import JpegOptions

Encoded: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]

_SUPPORTED = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG\r\n\x1a\n)|(?P<GIF>GIF8)|(?P<BMP>BM)|(?P<WEBP>RIFF....WEBP)",
    re.DOTALL,
)
# What else turns up in an image feature, so that the error can name it.
_UNSUPPORTED = {
    rb"II[*+]\0|MM\0[*+]": "a TIFF",
    rb"\xff\x0a|....JXL ": "a JPEG XL",
    rb"\xff\x4f\xff\x51|....jP  ": "a JPEG 2000",
    rb"....ftyp": "an AVIF, HEIF or MP4 file",
    rb"\x93NUMPY": "a NumPy .npy file",
    rb"/9j/|_9j_|iVBORw0KGgo|data:image/": "an image as base64 text",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"\s*<(?i:!doctype|html|\?xml|svg)": "HTML or XML text",
}
_INFO = {
    "JPEG": jpeg_header.info,
    "PNG": png_chunks.info,
    "GIF": gif.info,
    "BMP": bmp.info,
    "WEBP": webp.info,
}
_DEFAULT_JPEG = JpegOptions()


def decode_image(
    contents: Encoded,
    channels: int | None = None,
    dtype: DTypeLike = np.uint8,
    *,
    expand_animations: bool = True,
) -> NDArray[Any]:
    """Decode a JPEG, PNG, GIF, BMP or WebP to (height, width, channels), as `tf.io.decode_image` does.

    `channels` is 1, 3 or 4, or None for the image's own. A float `dtype` gives values from 0 to 1. GIF and
    WebP, even a still, give (frames, height, width, channels), unless `expand_animations=False` asks for the
    first frame alone.

    >>> data = rio.image.encode_image(np.full((4, 6), 255, np.uint8), "png")
    >>> image = decode_image(data, channels=3, dtype=np.float32)
    >>> image.shape, float(image.max())
    ((4, 6, 3), 1.0)
    """
    target = options.check_dtype(dtype)
    data, format = _identify(contents)
    # TensorFlow reaches every type but these two through uint16.
    direct = target in (np.uint8, np.float32)
    itemsize = target.itemsize if direct else max(target.itemsize, 2)
    pixels = _decode(data, format, channels, itemsize, _DEFAULT_JPEG, expand_animations)
    if pixels.ndim == 4 and not expand_animations:
        pixels = pixels[0]
    return convert_image_dtype(pixels if direct else convert_image_dtype(pixels, np.uint16), target)


def decode_jpeg(
    contents: Encoded,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
) -> NDArray[np.uint8]:
    """Decode a JPEG to uint8 (height, width, channels), as `tf.io.decode_jpeg` does.

    `ratio` (1, 2, 4 or 8) scales down while decoding. `dct_method` is "INTEGER_FAST", the default, or
    "INTEGER_ACCURATE". Other formats are decoded too, without these settings. A truncated file is an error
    whatever `try_recover_truncated` and `acceptable_fraction` say: TensorFlow's recovery cannot be matched.

    >>> data = rio.image.encode_image(np.zeros((40, 60, 3), np.uint8), "jpeg")
    >>> decode_jpeg(data, ratio=4).shape
    (10, 15, 3)
    """
    settings = options.check_jpeg_options(ratio, fancy_upscaling, try_recover_truncated, dct_method)
    return _decode_still(contents, channels, 1, settings)


def decode_png(contents: Encoded, channels: int = 0, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
    """Decode a PNG to uint8 or uint16 (height, width, channels), as `tf.io.decode_png` does.

    Other formats are decoded too. For class maps use `decode_label`, which keeps a palette's indices.

    >>> data = rio.image.encode_image(np.array([[1000, 65535]], np.uint16), "png")
    >>> decode_png(data, dtype=np.uint16).tolist()
    [[[1000], [65535]]]
    """
    target = options.check_sample_dtype(dtype)
    return convert_image_dtype(_decode_still(contents, channels, target.itemsize, _DEFAULT_JPEG), target)


def decode_label(data: Encoded, dtype: DTypeLike = np.uint8, palette: str = "indices") -> NDArray[Any]:
    """Decode a class map to (height, width, 1): `decode_image` with one channel, but safe for labels.

    A PNG whose palette has any colour that is not grey gives its indices, unless `palette="luminance"` asks
    for the grey of each colour, as TensorFlow gives. A 16-bit PNG needs `dtype=np.uint16`, and is otherwise
    an error.

    >>> data = rio.image.encode_image(np.array([[0, 1, 255]], np.uint8), "png")
    >>> decode_label(data)[..., 0].tolist()
    [[0, 1, 255]]
    """
    target = options.check_sample_dtype(dtype)
    options.check_palette(palette)
    data, format = _identify(data)
    if format == "PNG":
        return png.decode_label(data, target, keep_indices=palette == "indices")
    return decode_image(data, 1, target)


def image_info(data: Encoded) -> ImageInfo:
    """The size, channels, format, bit depth and EXIF orientation of an image, from its headers alone.

    >>> image_info(rio.image.encode_image(np.zeros((40, 60, 3), np.uint8), "jpg"))
    ImageInfo(height=40, width=60, channels=3, format='JPEG', bit_depth=8, orientation=1)
    """
    data, format = _identify(data)
    return _INFO[format](data)


def _decode_still(contents: Encoded, channels: int, itemsize: int, settings: JpegOptions) -> NDArray[Any]:
    data, format = _identify(contents)
    pixels = _decode(data, format, channels, itemsize, settings, all_frames=True)
    if format != "GIF":
        return pixels  # a WebP keeps its axis of frames, as in TensorFlow
    if len(pixels) > 1:
        raise DecodeError(f"the image is a GIF of {len(pixels)} frames, which only decode_image takes")
    return pixels.squeeze(0)


def _decode(
    data: bytes, format: str, channels: int | None, itemsize: int, settings: JpegOptions, all_frames: bool
) -> NDArray[Any]:
    channels = options.check_channels(channels)
    if format == "JPEG":
        return jpeg.decode(data, channels, itemsize, settings)
    if format == "PNG":
        return png.decode(data, channels, itemsize)
    if format == "BMP":
        return bmp.decode(data, channels, itemsize)
    return (gif if format == "GIF" else webp).decode(data, channels, itemsize, all_frames)  # type: ignore[no-any-return]


def _identify(contents: Encoded) -> tuple[bytes, str]:
    data = _as_bytes(contents)
    if (found := _SUPPORTED.match(data)) and found.lastgroup:
        return data, found.lastgroup
    if not data:
        raise DecodeError("the image is empty")
    kinds = (kind for pattern, kind in _UNSUPPORTED.items() if re.match(pattern, data, re.DOTALL))
    kind = next(kinds, f"{len(data):,} bytes that start with {data[:12]!r}")
    raise DecodeError(f"expected a JPEG, PNG, GIF, BMP or WebP image, found {kind}")


def _as_bytes(contents: object) -> bytes:
    if isinstance(contents, np.ndarray):
        if contents.dtype == object and contents.ndim == 0:
            contents = contents.item()
        elif contents.dtype == np.uint8 and contents.ndim == 1:
            contents = contents.tobytes()
    if not isinstance(contents, bytes | bytearray | memoryview):
        raise TypeError(f"expected the bytes of one encoded image, not {type(contents).__name__}")
    return bytes(contents)
