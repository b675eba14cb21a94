"""Decode JPEG to the same uint8 pixels as TensorFlow.

With the `fast` extra, `jpeg_kernel` takes the usual files. The libraries decode the rest, and are its
reference.

TensorFlow, Pillow and simplejpeg all bundle libjpeg-turbo, so the task is to give it the same settings.
simplejpeg exposes all of them, and decodes nearly every file. It refuses unusual samplings and slightly
damaged files, which go to Pillow. Pillow ties the choice of DCT to the choice of upsampling, so it cannot
select TensorFlow's default (fast DCT with fancy upsampling). For that, Pillow decodes the planes without
colour conversion, and `jpeg_planes` does the last steps.
"""

from __future__ import annotations

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordio.errors import DecodeError
from recordio.image import rgbx
from recordio.image.codecs import jpeg_kernel, jpeg_planes, pillow
from recordio.image.codecs.jpeg_header import JpegHeader, has_one_whole_scan, read_header
from recordio.image.declarations.options import JpegOptions
from recordio.image.header import check_limit, check_plausible
from recordio.kernels.loader import load

_PIXELS_PER_BYTE = 512  # Huffman coding spends at least one bit on each 8x8 block.
_MAX_SIDE = 65500  # libjpeg's limit.
_ADOBE_NO_TRANSFORM = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"


def decode(
    data: bytes, channels: int, itemsize: int, options: JpegOptions, out: NDArray[np.uint8] | None = None
) -> NDArray[np.uint8]:
    """Decode the whole image to (H, W, C). The result is `out` if the kernel could write straight into it."""
    pixels = jpeg_kernel.decode(data, channels, itemsize, options, None, out)
    return Jpeg(data, channels, itemsize, options).pixels() if pixels is None else pixels


def shape(data: bytes) -> tuple[int, int, int]:
    """Return the height, width and number of components that the header declares."""
    if found := jpeg_kernel.shape(data):
        return found
    header = read_header(data)
    return header.height, header.width, len(header.sampling)


class Jpeg:
    """A JPEG whose header has been checked, with the settings to decode it with.

    `itemsize` is that of the caller's final dtype, for the size limit. `height` and `width` are those of the
    output, after scaling by `options.ratio`, and `mode` is the colour space that libjpeg is asked for.
    """

    def __init__(self, data: bytes, channels: int, itemsize: int, options: JpegOptions) -> None:
        header = read_header(data)
        channels = channels or min(len(header.sampling), 3)
        # The limit ignores the ratio, because libjpeg holds a progressive image's coefficients at full size.
        check_limit("JPEG", header.height, header.width, channels * itemsize)
        check_plausible("JPEG", header.height, header.width, len(data), _PIXELS_PER_BYTE)
        _check_supported(header, channels)
        self.data, self.header, self.options = data, header, options
        self.height, self.width = -(-header.height // options.ratio), -(-header.width // options.ratio)
        self.mode = "CMYK" if len(header.sampling) == 4 else "L" if channels == 1 else "RGB"
        self._strict = True  # Otherwise simplejpeg fills a truncated image with grey.

    def stop_after(self, rows: int) -> None:
        """Decode only the first `rows` rows, if the file allows it, by lowering the height in its header."""
        if rows >= self.height or self.options.ratio > 1 or not has_one_whole_scan(self.data, self.header):
            return
        at, view = self.header.frame_offset + 3, memoryview(self.data)
        self.data, self.height = b"".join([view[:at], rows.to_bytes(2), view[at + 2 :]]), rows
        # libjpeg will warn of the data that it skips. No warning can hide a truncation: the scan is whole.
        self._strict = False

    def pixels(self) -> NDArray[np.uint8]:
        """Decode the whole image to (H, W, C)."""
        pixels = self._with_simplejpeg(self.data, self.mode, self.options.fancy_upscaling)
        return self.to_output(self._with_pillow() if pixels is None else pixels)

    def planes(self) -> NDArray[np.uint8]:
        """Decode without colour conversion, and with subsampled planes replicated instead of smoothed."""
        unconverted = "CMYK" if self.mode == "CMYK" else "RGB"
        planes = self._with_simplejpeg(self._without_transform(), unconverted, fancy=False)
        if planes is not None:
            return planes
        if not self.options.fast_dct:
            self._check_end_marker()
            setting = "a crop window" if self.options.fancy_upscaling else "fancy_upscaling=False"
            raise ValueError(
                f'dct_method="INTEGER_ACCURATE" with {setting} cannot be matched with TensorFlow '
                "exactly on this subsampled JPEG, which is damaged, tiny or of an unusual sampling; "
                "leave dct_method at its default"
            )
        # Declaring the stored colour space to be the requested one turns conversion off.
        return self._run_pillow(unconverted, unconverted)

    def smoothing_factors(self) -> list[jpeg_planes.Factors]:
        """Return the factors by which fancy upsampling would enlarge each plane that the output uses."""
        factors = jpeg_planes.smoothing_factors(self.header, self.options.ratio)
        is_luma_only = self.mode == "L" and self.header.colour_space != "RGB"
        return factors[:1] if is_luma_only else factors

    def to_output(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Convert pixels in `mode` to grey or RGB. libjpeg cannot convert CMYK, so TensorFlow does it."""
        if self.mode != "CMYK":
            return pixels
        invert = 0 if self.header.has_adobe_marker else 255  # Adobe stores inverted values.
        rgb = np.empty((*pixels.shape[:2], 3), np.uint8)
        if kernels := load("cmyk", rgb.size * 1e-9):
            kernels.to_rgb(pixels.ravel(), invert, rgb.ravel())
            return rgb
        light = ~pixels if invert else pixels
        for channel in range(3):
            rgb[..., channel] = np.multiply(light[..., channel], light[..., 3], dtype=np.uint16) // 255
        return rgb

    def _with_simplejpeg(self, data: bytes, mode: str, fancy: bool) -> NDArray[np.uint8] | None:
        """Decode, or return None to leave the file to Pillow, which alone decides what is too damaged."""
        scaled = self.options.ratio > 1
        # simplejpeg picks the scale from the output size, and below 8 pixels several scales give one size.
        if scaled and max(self.header.height, self.header.width) < 8:
            return None
        try:
            pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
                data,
                colorspace="GRAY" if mode == "L" else mode,
                fastdct=self.options.fast_dct,
                fastupsample=not fancy,
                min_height=self.height if scaled else 0,
                min_width=self.width if scaled else 0,
                strict=self._strict,
            )
        except (ValueError, KeyError):  # Unusual sampling, or a fault that libjpeg would only warn about.
            return None
        return pixels

    def _with_pillow(self) -> NDArray[np.uint8]:
        factors = self.smoothing_factors()
        if self.options.fast_dct != self.options.fancy_upscaling or not any(factors):
            pixels = self._run_pillow(self.mode, "")
            return rgbx.narrow(pixels) if self.mode == "RGB" else pixels
        if not self.options.fancy_upscaling:
            factors = [None] * len(factors)
        return jpeg_planes.finish(self.planes(), factors, self.header.colour_space, self.mode)

    def _run_pillow(self, mode: str, stored: str) -> NDArray[np.uint8]:
        data, options = self.data, self.options
        self._check_end_marker()
        try:
            return pillow.jpeg(data, self.height, self.width, mode, stored, options.ratio, options.fast_dct)
        except pillow.CutShortError:
            raise self._cut_short() from None

    def _check_end_marker(self) -> None:
        """Pillow stops at the last row, whereas TensorFlow reads on to the first byte of the end marker."""
        if self.data.rfind(b"\xff\xd9", self.header.scan_offset) < 0 and not self.data.endswith(b"\xff"):
            raise self._cut_short()

    def _cut_short(self) -> DecodeError:
        reason = f"the JPEG is cut short after {len(self.data):,} bytes"
        if self.options.try_recover_truncated:
            reason += ", and try_recover_truncated=True cannot be matched with TensorFlow exactly"
        return DecodeError(reason)

    def _without_transform(self) -> bytes:
        """Relabel the file as RGB or CMYK, so that libjpeg skips colour conversion."""
        scan_marker = self.header.scan_offset - 2
        markers = bytearray(self.data[:scan_marker])
        for at in self.header.jfif_offsets:
            markers[at] = 0  # JFIF would override the Adobe marker.
        return b"".join([markers, _ADOBE_NO_TRANSFORM, memoryview(self.data)[scan_marker:]])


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
        raise DecodeError(f"channels={channels} is not supported for a JPEG stored as {header.colour_space}")
