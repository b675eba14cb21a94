"""Cropping of an image (H, W, C) or a batch (N, H, W, C). Sizes may be tensors."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.image import options
from recordio_tf.graph import graph_ops, size_of
from recordio_tf.image.ops.resize import _as_images


@graph_ops
def central_crop(image: Any, central_fraction: float) -> tf.Tensor:
    """The middle `central_fraction` of each side, the same whether or not the image's size is static.

    >>> central_crop(np.zeros((375, 500, 3)), 0.875).shape.as_list()
    [329, 438, 3]
    """
    options.check_central_fraction(central_fraction)
    pixels = _as_images(image)
    height, width = size_of(pixels, -3), size_of(pixels, -2)
    top, left = (_margin(side, float(central_fraction)) for side in (height, width))
    return pixels[..., top : height - top, left : width - left, :]


@graph_ops
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> tf.Tensor:
    """A box that lies within the image.

    >>> crop_to_bounding_box(np.zeros((10, 20, 3)), 2, 5, 8, 6).shape.as_list()
    [8, 6, 3]
    """
    pixels = _as_images(image)
    window = (offset_height, offset_width, target_height, target_width)
    if pixels.shape[-3:-1].is_fully_defined() and not any(map(tf.is_tensor, window)):
        options.check_window(window, (pixels.shape[-3], pixels.shape[-2]))
    return tf.image.crop_to_bounding_box(pixels, *window)


def _margin(side: Any, fraction: float) -> Any:
    if not tf.is_tensor(side):
        return int((side - side * fraction) / 2)
    # `tf.image.central_crop` rounds the fraction to float32 here, and so crops some sizes differently.
    length = tf.cast(side, tf.float64)
    return tf.cast((length - length * tf.constant(fraction, tf.float64)) / 2, tf.int32)
