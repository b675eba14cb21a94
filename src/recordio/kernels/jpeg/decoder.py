"""The two kernels, and the walk over the rows of MCUs.

Only the strip of MCU columns that the window touches becomes samples. `samples` holds the last `_RING` rows
of that strip for each component, and a row of pixels is written as soon as its samples are there.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types

from recordio.kernels.compiler import kernel, routine, writes
from recordio.kernels.jpeg import color
from recordio.kernels.jpeg.bits import room_for_bits, unstuff
from recordio.kernels.jpeg.coefficients import read_mcus, skip_mcus, start_scan
from recordio.kernels.jpeg.header import read_header
from recordio.kernels.jpeg.huffman import build_tables
from recordio.kernels.jpeg.idct import scale_steps, transform
from recordio.kernels.jpeg.vectors import LANES
from recordio.kernels.jpeg.workspace import BLUE, RED, WORKSPACE
from recordio.kernels.views import flat
from recordio.kernels.words import Array, copy_bytes, i64

FILE, WORKSPACES = numba.typeof(b""), numba.from_dtype(WORKSPACE)[::1]
_RING = 32


@kernel((FILE, WORKSPACES), release_gil=False)
def measure(data: bytes, workspace: Array) -> tuple[int, int, int]:
    """Return the height, width and number of components, or zeros if the header is not one to take."""
    work = workspace[0]
    if not read_header(work, data):
        work.height = work.width = work.components = 0
    return work.height, work.width, work.components


@routine
def _row(component: int, y: int, stride: int) -> int:
    """Return where a row of a component starts in `samples`."""
    return (component * _RING + (y & _RING - 1)) * stride


@routine
def _read_row(
    work: Any, bits: Array, row: int, count: int, has_color: bool, samples: Array, stride: int
) -> bool:
    """Turn the next `count` MCUs, of MCU row `row`, into samples."""
    across, down = work.across, work.down
    for start in range(0, count, LANES):
        size = min(count - start, LANES)
        if not read_mcus(work, bits, size):
            return False
        for y in range(down):
            at = _row(i64(0), 8 * (down * row + y), stride) + 8 * across * start
            for x in range(0, size * across, LANES):
                transform(work, 2 * LANES * y + x, i64(0), samples, at + 8 * x, stride)
        for component in range(1, 3 if has_color else 1):
            at = _row(component, 8 * row, stride) + 8 * start
            transform(work, i64(BLUE if component == 1 else RED), component, samples, at, stride)
    return True


@routine
def _convert_row(
    work: Any, samples: Array, stride: int, sums: Array, y: int, skipped: int, width: int, out: Array, at: int
) -> None:
    """Write row `y` of the strip as RGB, from the even column `skipped` to `width` or a little further.

    `sums` is empty unless the chroma is to be smoothed.
    """
    groups, near = -(-(width - skipped) // color.GROUP), y >> work.down - 1
    luma = _row(i64(0), y, stride) + skipped
    blue, red = _row(i64(1), near, stride), _row(i64(2), near, stride)
    if work.components == 1:
        color.convert_grey(samples, luma, groups, out, at)
    elif work.across == 1:
        color.convert_full(samples, luma, blue + skipped, red + skipped, groups, out, at)
    elif not len(sums):
        color.convert_repeated(samples, luma, blue + skipped // 2, red + skipped // 2, groups, out, at)
    else:
        # As in TensorFlow, the ends of the strip count as the edges of the image.
        far = min(max(near + (1 if y & 1 else -1), 0), work.height - 1 >> 1) if work.down == 2 else near
        second = LANES + len(sums) // 2
        color.blend_rows(samples, blue, _row(i64(1), far, stride), width + 1 >> 1, sums, i64(LANES))
        color.blend_rows(samples, red, _row(i64(2), far, stride), width + 1 >> 1, sums, second)
        blue, red = LANES + skipped // 2, second + skipped // 2
        color.convert_smoothed(samples, luma, sums, blue, red, work.down, groups, out, at)


@routine
def _decode_window(
    work: Any, bits: Array, samples: Array, sums: Array, line: Array, window: Any, out: Array
) -> bool:
    top, left, height, width = window
    pixels, channels, stride = flat(out), out.shape[2], len(samples) // (3 * _RING)
    first_pixel = 0 if out.shape[:2] == (height, width) else top * work.width + left
    mcu_height, mcu_width = 8 * work.down, 8 * work.across
    margin = i64(len(sums) > 0 and work.down == 2)  # Smoothing reads the chroma above and below.
    first_row = max(top - margin, 0) // mcu_height
    last_row = min(top + height - 1 + margin, work.height - 1) // mcu_height
    first_column, stop_column = left // mcu_width, -(-(left + width) // mcu_width)
    columns, skipped = -(-work.width // mcu_width), left % mcu_width
    work.mcus_needed = last_row * columns + stop_column
    y, has_color = top, channels == 3 and work.components == 3
    for row in range(first_row, last_row + 1):
        if not skip_mcus(work, bits, row * columns + first_column - work.mcus_done):
            return False
        if not _read_row(work, bits, row, stop_column - first_column, has_color, samples, stride):
            return False
        while y < top + height and (row == last_row or y + margin < (row + 1) * mcu_height):
            at = (first_pixel + (y - top) * out.shape[1]) * channels
            if channels == 1:
                copy_bytes(pixels, at, samples, _row(i64(0), y, stride) + skipped, width)
            elif skipped % 2 == 0 and at + 3 * (width + color.GROUP) <= len(pixels):
                _convert_row(work, samples, stride, sums, y, skipped, skipped + width, pixels, at)
            else:  # The conversion would write before this row, or past the last one.
                _convert_row(work, samples, stride, sums, y, skipped & ~1, skipped + width, line, i64(0))
                copy_bytes(pixels, at, line, 3 * (skipped & 1), 3 * width)
            y += 1
    # If the last value ran into a restart marker, only the next MCU shows it.
    return skip_mcus(work, bits, i64(work.restart_interval > 0 and work.mcus_done < work.mcus))


@kernel((FILE, WORKSPACES, *[types.int64] * 4, types.boolean, writes("uint8", 3)))
def decode(
    data: bytes, workspace: Array, top: int, left: int, height: int, width: int, fancy: bool, out: Array
) -> bool:
    """Decode a window into `out`, which has 1 or 3 channels. Return False to leave the file to the libraries.

    `out` has the size of the window, or that of the image. In the second case, the window is written at its
    place, and the other pixels are undefined. So are all pixels after a result of False.
    """
    work, channels = workspace[0], out.shape[2]
    if not (read_header(work, data) and channels in (1, 3) and height > 0 and width > 0):
        return False
    if not (0 <= top <= work.height - height and 0 <= left <= work.width - width):
        return False
    if out.shape[:2] != (height, width) and out.shape[:2] != (work.height, work.width):
        return False
    strip = left % (8 * work.across) + width
    smooths = fancy and work.across == 2 and channels == 3
    if smooths and strip <= 4:  # libjpeg has special rules for so few samples.
        return False
    bits = np.empty(room_for_bits(work, data), np.uint8)
    if not (build_tables(work, data) and unstuff(work, data, bits)):
        return False
    scale_steps(work, data)
    start_scan(work)
    stride = -(-strip // 128) * 128 + 64  # The inverse DCT writes 128 samples at a time.
    samples, line = np.empty(3 * _RING * stride, np.uint8), np.empty(3 * stride, np.uint8)
    sums = np.empty(stride + 4 * LANES if smooths else 0, np.int16)
    return _decode_window(work, bits, samples, sums, line, (top, left, height, width), out)
