"""Reading an image at chosen positions, so that a recipe resizes, crops, flips and scales in one step."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.image.ops.arrays import kernel_input, round_half_away
from recordio.image.ops.bilinear import blend
from recordio.image.ops.resize import pick_pixels
from recordio.kernels.loader import load

Floats = NDArray[np.float32]


class Finish(NamedTuple):
    """Each value becomes `(value - subtrahend) / divisor * factor + addend`. The defaults change no bit."""

    subtrahend: float = 0.0
    divisor: float = 1.0
    factor: float = 1.0
    addend: float = -0.0

    def apply(self, values: Floats) -> None:
        operations = (np.subtract, np.divide, np.multiply, np.add)
        for operation, number, default in zip(operations, self, Finish(), strict=True):
            if number != default:
                operation(values, np.float32(number), out=values)


def sample_nearest(image: NDArray[Any], rows: Floats, columns: Floats) -> NDArray[Any]:
    """Return the pixels nearest to these positions."""
    ys, xs = (
        round_half_away(positions).astype(np.intp).clip(0, size - 1)
        for positions, size in zip((rows, columns), image.shape, strict=False)
    )
    return pick_pixels(image, ys, xs)


def sample_bilinear(
    image: NDArray[Any], rows: Floats, columns: Floats, out: Floats, finish: Finish, truncate: bool = False
) -> None:
    """Interpolate horizontally and then vertically, as TensorFlow does. Edge pixels extend outwards.

    Args:
        image: An image (H, W, C).
        rows: The position in the image of each output row, in rising order.
        columns: The same for the columns, in any order.
        out: Takes the result. Each of its rows must be contiguous.
        finish: The arithmetic to do on the result.
        truncate: Whether to drop each value's fraction before that.
    """
    if kernels := load("sampling", out.size * 5e-9):
        numbers = np.array([*finish], np.float32)
        kernels.sample(kernel_input(image), rows, np.ascontiguousarray(columns), numbers, truncate, out)
        return
    height, width, channels = image.shape
    (aboves, belows), (lefts, rights) = _neighbours(rows, height), _neighbours(columns, width)
    source = image[aboves[0] : belows[-1] + 1]
    source = source.reshape(len(source), -1)  # NumPy is faster on flat rows.

    def gather(xs: NDArray[np.intp]) -> Floats:
        values: NDArray[Any] = source.take((xs[:, None] * channels + np.arange(channels)).ravel(), 1)
        return values.astype(np.float32, copy=False)

    across = blend(gather(lefts), gather(rights), (columns - np.floor(columns)).repeat(channels))
    above, below = (across.take(ys - aboves[0], 0) for ys in (aboves, belows))
    values = blend(above, below, (rows - np.floor(rows))[:, None])
    finish.apply(np.trunc(values, out=values) if truncate else values)
    out[...] = values.reshape(out.shape)


def _neighbours(positions: Floats, size: int) -> NDArray[np.intp]:
    return np.array([np.floor(positions), np.ceil(positions)], np.intp).clip(0, size - 1)
