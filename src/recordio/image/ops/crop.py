"""Cropping of an image (H, W, C) or a batch (N, H, W, C)."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, NDArray

from recordio.image import options
from recordio.image.ops.resize import _as_images


def central_crop(image: ArrayLike, central_fraction: float) -> NDArray[Any]:
    """A view of the middle `central_fraction` of each side, as `tf.image.central_crop` picks it.

    >>> central_crop(np.zeros((375, 500, 3)), 0.875).shape
    (329, 438, 3)
    """
    options.check_central_fraction(central_fraction)
    pixels = _as_images(image)
    height, width = pixels.shape[-3:-1]
    top, left = (int((side - side * float(central_fraction)) / 2) for side in (height, width))
    return pixels[..., top : height - top, left : width - left, :]


def crop_to_bounding_box(
    image: ArrayLike, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> NDArray[Any]:
    """A view of a box that lies within the image, as in `tf.image.crop_to_bounding_box`.

    >>> crop_to_bounding_box(np.zeros((10, 20, 3)), 2, 5, 8, 6).shape
    (8, 6, 3)
    """
    pixels = _as_images(image)
    top, left = offset_height, offset_width
    options.check_window((top, left, target_height, target_width), (pixels.shape[-3], pixels.shape[-2]))
    return pixels[..., top : top + target_height, left : left + target_width, :]
