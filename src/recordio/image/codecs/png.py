"""Decode PNG, with the channel and depth conversions that TensorFlow asks libpng for."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.image import rgbx
from recordio.image.codecs.png_chunks import PALETTE, SAMPLES, Png, read_png
from recordio.image.codecs.png_grey import check_grey, to_grey
from recordio.image.codecs.png_samples import read_samples, read_simple
from recordio.image.declarations.options import LABEL_IN_ALPHA, LABEL_NEEDS_UINT16
from recordio.image.header import check_limit, check_plausible

PIXELS_PER_BYTE = 8 * 1032  # One bit per pixel, at deflate's best compression ratio.


def decode(data: bytes, channels: int, itemsize: int) -> NDArray[Any]:
    """Decode to (H, W, C): uint8 if `itemsize`, that of the caller's final dtype, is 1, else uint16."""
    if itemsize == 1 and (pixels := read_simple(data, channels)) is not None:
        return pixels
    return _pixels(read_png(data), channels, itemsize)


def decode_label(data: bytes, dtype: np.dtype[Any], keep_indices: bool) -> NDArray[Any]:
    png = read_png(data)
    if png.header.depth == 16 and dtype != np.uint16:
        raise DecodeError(LABEL_NEEDS_UINT16)
    if keep_indices and not png.palette[0::3] == png.palette[1::3] == png.palette[2::3]:
        return _samples(png, dtype.itemsize).astype(dtype, copy=False)
    if keep_indices and SAMPLES[png.header.colour_type] >= 3:
        check_grey(samples := _samples(png, dtype.itemsize))
        label = _convert(samples, png, 1, dtype.itemsize == 1)
    else:
        label = _pixels(png, 1, dtype.itemsize)
    has_alpha = png.transparency or SAMPLES[png.header.colour_type] in (2, 4)
    if keep_indices and has_alpha and not np.ptp(label) and np.ptp(_pixels(png, 4, dtype.itemsize)[..., 3]):
        raise DecodeError(LABEL_IN_ALPHA)
    return label


def _samples(png: Png, output_pixel_bytes: int) -> NDArray[Any]:
    header = png.header
    stored_pixel_bytes = SAMPLES[header.colour_type] * (2 if header.depth == 16 else 1)
    check_limit("PNG", header.height, header.width, max(output_pixel_bytes, stored_pixel_bytes))
    check_plausible("PNG", header.height, header.width, len(png.stream), PIXELS_PER_BYTE)
    return read_samples(png)


def _pixels(png: Png, channels: int, itemsize: int) -> NDArray[Any]:
    if png.header.colour_type != PALETTE:
        channels = channels or SAMPLES[png.header.colour_type]
        return _convert(_samples(png, channels * itemsize), png, channels, itemsize == 1)
    channels = channels or (4 if png.transparency else 3)
    # Converting the 256 palette colours is cheaper than converting every pixel.
    colours = _convert(_palette_colours(png), png, channels, itemsize == 1)
    indices = _samples(png, channels * itemsize)[..., 0]
    if colours[0].nbytes == 3:  # NumPy copies words faster.
        words = rgbx.widen(colours.reshape(1, -1)).take(indices, mode="wrap")
        return rgbx.narrow(words).reshape(*indices.shape, 3)
    return colours.take(indices, axis=0)


def _palette_colours(png: Png) -> NDArray[np.uint8]:
    """Return the palette as (256, 3), or (256, 4) with transparency. Missing entries are opaque black."""
    colours = np.frombuffer(png.palette.ljust(768, b"\0"), np.uint8).reshape(256, 3)
    if not png.transparency:
        return colours
    return np.column_stack([colours, np.frombuffer(png.transparency.ljust(256, b"\xff"), np.uint8)])


def _convert(samples: NDArray[Any], png: Png, channels: int, to_8_bits: bool) -> NDArray[Any]:
    header, count = png.header, samples.shape[-1]
    pixels = samples
    if header.depth < 8 and header.colour_type != PALETTE:
        pixels = pixels * np.uint8(255 // ((1 << header.depth) - 1))
    if channels == 1 and count > 1:
        pixels = to_grey(pixels, png, to_8_bits) if count >= 3 else np.ascontiguousarray(pixels[..., :1])
    elif channels != count:
        planes = [pixels[..., index if count >= 3 else 0] for index in range(3)]
        pixels = np.stack(planes if channels == 3 else [*planes, _alpha(samples, png)], axis=-1)
    if pixels.itemsize == 1:
        return pixels if to_8_bits else np.multiply(pixels, 257, dtype=np.uint16)
    return (pixels >> 8).astype(np.uint8) if to_8_bits else pixels


def _alpha(samples: NDArray[Any], png: Png) -> NDArray[Any]:
    if samples.shape[-1] == 2:
        return samples[..., 1]
    top = (1 << png.header.depth) - 1
    if not png.transparency:
        # TensorFlow fills alpha with the largest value of the file's depth: 1, 3 or 15 below 8 bits.
        return np.full(samples.shape[:-1], top, samples.dtype)
    key = np.frombuffer(png.transparency, ">u2") & top
    return np.where((samples == key).all(axis=-1), 0, np.iinfo(samples.dtype).max).astype(samples.dtype)
