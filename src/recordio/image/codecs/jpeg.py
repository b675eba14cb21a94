"""JPEG to uint8 pixels, equal to TensorFlow's.

TensorFlow, Pillow and simplejpeg all hold libjpeg-turbo, so the work is to reach the same settings.
simplejpeg exposes them all. Pillow ties the DCT to the upsampling, so TensorFlow's default (fast DCT, fancy
upsampling) is had there by decoding unconverted planes and finishing in `jpeg_planes`.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.extras import optional
from recordio.image import rgbx
from recordio.image.codecs import jpeg_planes, pillow
from recordio.image.codecs.jpeg_header import JpegHeader, read_header
from recordio.image.header import check_limit, check_plausible
from recordio.image.options import JpegOptions

_PIXELS_PER_BYTE = 512  # Huffman coding spends at least one bit on each 8x8 block
_MAX_SIDE = 65500  # libjpeg's


def decode(data: bytes, channels: int, itemsize: int, options: JpegOptions) -> NDArray[np.uint8]:
    """Pixels as (H, W, C). `itemsize` is that of the dtype they are bound for."""
    header = read_header(data)
    channels = channels or min(len(header.sampling), 3)
    # Whatever the ratio: libjpeg holds a progressive image's coefficients at full size.
    check_limit("JPEG", header.height, header.width, channels * itemsize)
    check_plausible("JPEG", header.height, header.width, len(data), _PIXELS_PER_BYTE)
    _check_supported(header, channels)

    height, width = -(-header.height // options.ratio), -(-header.width // options.ratio)
    mode = "CMYK" if len(header.sampling) == 4 else "L" if channels == 1 else "RGB"
    pixels = _with_simplejpeg(data, header, height, width, mode, options)
    if pixels is None:
        try:
            pixels = _with_pillow(data, header, height, width, mode, options)
        except pillow.CutShortError:
            reason = f"the JPEG is cut short after {len(data):,} bytes"
            if options.try_recover_truncated:
                reason += ", and try_recover_truncated=True cannot be matched with TensorFlow exactly"
            raise DecodeError(reason) from None
    return _cmyk_to_rgb(pixels, header.has_adobe_marker) if mode == "CMYK" else pixels


def _check_supported(header: JpegHeader, channels: int) -> None:
    if not header.is_dct:
        raise DecodeError("lossless and hierarchical JPEGs are not supported")
    if header.precision != 8:
        raise DecodeError(f"the JPEG has {header.precision}-bit samples; only 8-bit ones are supported")
    if not header.colour_space:
        raise DecodeError(f"the JPEG has {len(header.sampling)} components; expected 1, 3 or 4")
    if max(header.height, header.width) > _MAX_SIDE:
        raise DecodeError(
            f"the JPEG declares {header.width}x{header.height} pixels; a side can be {_MAX_SIDE}"
        )
    if channels == 4 or (channels == 1 and len(header.sampling) == 4):
        raise DecodeError(f"channels={channels} cannot be had from a JPEG stored as {header.colour_space}")


def _with_simplejpeg(
    data: bytes, header: JpegHeader, height: int, width: int, mode: str, options: JpegOptions
) -> NDArray[np.uint8] | None:
    """None leaves the file to Pillow, which alone decides what is too damaged to decode."""
    simplejpeg = optional("simplejpeg")
    scaled = options.ratio > 1
    # A scale is chosen by the size that it gives, and below 8 pixels several give the same.
    if simplejpeg is None or (scaled and max(header.height, header.width) < 8):
        return None
    try:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            data,
            colorspace="GRAY" if mode == "L" else mode,
            fastdct=options.fast_dct,
            fastupsample=not options.fancy_upscaling,
            min_height=height if scaled else 0,
            min_width=width if scaled else 0,
            strict=True,  # otherwise it fills a truncated image with grey
        )
    except (ValueError, KeyError):  # unusual sampling, or any fault that libjpeg would only warn of
        return None
    return pixels


def _with_pillow(
    data: bytes, header: JpegHeader, height: int, width: int, mode: str, options: JpegOptions
) -> NDArray[np.uint8]:
    # Pillow stops at the last row, where TensorFlow goes on to (the first byte of) the end marker.
    if data.rfind(b"\xff\xd9", header.scan_offset) < 0 and not data.endswith(b"\xff"):
        raise pillow.CutShortError("the JPEG has no end marker")

    factors = jpeg_planes.smoothing_factors(header, options.ratio)
    if mode == "L" and header.colour_space != "RGB":
        factors = factors[:1]  # only the luma is used
    if options.fast_dct != options.fancy_upscaling or not any(factors):
        pixels = pillow.jpeg(data, height, width, mode, "", options.ratio, draft=options.fast_dct)
        return rgbx.narrow(pixels) if mode == "RGB" else pixels
    if not options.fast_dct:
        raise ValueError(
            'dct_method="INTEGER_ACCURATE" with fancy_upscaling=False cannot be matched with TensorFlow '
            "exactly on this subsampled JPEG: that takes simplejpeg (pip install simplejpeg), and a sound "
            "file with one of the usual samplings"
        )
    # Declaring the stored colour space to be the one asked for turns conversion off.
    unconverted = "CMYK" if mode == "CMYK" else "YCbCr"
    pixels = pillow.jpeg(data, height, width, unconverted, unconverted, options.ratio, draft=True)
    return jpeg_planes.finish(pixels, factors, header.colour_space, mode)


def _cmyk_to_rgb(cmyk: NDArray[np.uint8], inverted: bool) -> NDArray[np.uint8]:
    light = cmyk if inverted else ~cmyk
    rgb = np.empty((*cmyk.shape[:2], 3), np.uint8)
    for channel in range(3):
        rgb[..., channel] = np.multiply(light[..., channel], light[..., 3], dtype=np.uint16) // 255
    return rgb
