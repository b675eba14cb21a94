"""libjpeg's last two steps, fancy upsampling and colour conversion, in NumPy with the same rounding."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordio.image.codecs.jpeg_header import JpegHeader

Factors: TypeAlias = tuple[int, int] | None
Plane: TypeAlias = NDArray[Any]

_BAND_PIXELS = 1 << 16  # Pixels converted at a time, so that the 32-bit intermediates stay small.


def smoothing_factors(header: JpegHeader, ratio: int) -> list[Factors]:
    """Return each component's (horizontal, vertical) upsampling factors, or None if it is not smoothed."""
    return list(_smoothing_factors(header.sampling, ratio, is_wide=header.width > 4 * ratio))


@functools.lru_cache(64)
def _smoothing_factors(sampling: tuple[tuple[int, int], ...], ratio: int, is_wide: bool) -> list[Factors]:
    widest, tallest = map(max, zip(*sampling, strict=True))
    result: list[Factors] = []
    for horizontal, vertical in sampling:
        across, down, remaining = widest / horizontal, tallest / vertical, ratio
        # When scaling down, libjpeg shrinks a subsampled plane less in the DCT, to avoid upsampling it.
        while remaining > 1 and across % 2 == down % 2 == 0:
            across, down, remaining = across / 2, down / 2, remaining // 2
        smooth = (across, down) == (1, 2) or (across == 2 and down in (1, 2) and is_wide)
        result.append((int(across), int(down)) if smooth and ratio < 8 else None)
    return result


def finish(pixels: NDArray[np.uint8], factors: list[Factors], stored: str, mode: str) -> NDArray[np.uint8]:
    """Smooth and convert `pixels`, whose subsampled planes were only replicated, from `stored` to `mode`."""
    planes = [_smooth(pixels[..., index], by) for index, by in enumerate(factors)]
    result = np.empty((*pixels.shape[:2], 1 if mode == "L" else len(planes)), np.uint8)
    band = -(-_BAND_PIXELS // pixels.shape[1])
    for top in range(0, len(pixels), band):
        for index, plane in enumerate(_convert([plane[top : top + band] for plane in planes], stored, mode)):
            result[top : top + band, :, index] = plane
    return result


def _convert(planes: list[Plane], stored: str, mode: str) -> list[Plane]:
    if stored == "YCbCr" and mode == "RGB":
        return _to_rgb(*planes)
    if stored == "YCCK":
        return [*(255 - plane for plane in _to_rgb(*planes[:3])), planes[3]]
    if stored == "RGB" and mode == "L":
        red, green, blue = (plane.astype(np.int32) for plane in planes)
        return [(19595 * red + 38470 * green + 7471 * blue + 32768) >> 16]
    return planes


def _smooth(replicated: Plane, factors: Factors) -> Plane:
    if factors is None:
        return replicated.astype(np.int16)
    across, down = factors
    plane = replicated[::down, ::across].astype(np.int16)
    if factors == (2, 2):
        plane = _double_columns(_double_rows(plane, 0, 0), 8, 7)
    else:
        plane = _double_columns(plane, 1, 2) if across == 2 else _double_rows(plane, 1, 2)
    plane >>= across * down
    return plane[: replicated.shape[0], : replicated.shape[1]]


def _double_rows(plane: Plane, upper_bias: int, lower_bias: int) -> Plane:
    """Make two rows from each: three times the row, plus its neighbour on that side, plus a rounding bias."""
    padded = np.concatenate([plane[:1], plane, plane[-1:]])
    result = np.empty((len(plane), 2, plane.shape[1]), np.int16)
    tripled = 3 * plane
    np.add(tripled + upper_bias, padded[:-2], out=result[:, 0])
    np.add(tripled + lower_bias, padded[2:], out=result[:, 1])
    return result.reshape(-1, plane.shape[1])


def _double_columns(plane: Plane, left_bias: int, right_bias: int) -> Plane:
    """Do `_double_rows` for columns. Transposing instead would cost more than the arithmetic."""
    padded = np.concatenate([plane[:, :1], plane, plane[:, -1:]], axis=1)
    result = np.empty((*plane.shape, 2), np.int16)
    tripled = 3 * plane
    result[..., 0] = tripled + left_bias + padded[:, :-2]
    result[..., 1] = tripled + right_bias + padded[:, 2:]
    return result.reshape(len(plane), -1)


def _to_rgb(luma: Plane, cb: Plane, cr: Plane) -> list[Plane]:
    cb, cr = (cb - 128).astype(np.int32), (cr - 128).astype(np.int32)
    planes = []
    for total in (91881 * cr, -22554 * cb - 46802 * cr, 116130 * cb):
        total += 32768
        total >>= 16
        plane = total.astype(np.int16)
        plane += luma
        planes.append(plane.clip(np.int16(0), np.int16(255), out=plane))
    return planes
