"""Resizing and cropping of an image (H, W, C) or a batch (N, H, W, C). Sizes may be tensors."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.image import options
from recordio_tf.graph import graph_ops, size_of


@graph_ops
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> tf.Tensor:
    """Resize to `size`, (height, width), by one of the two methods that both backends have.

    >>> resize(np.array([[[0], [100]]], np.uint8), (1, 4))[0, :, 0].numpy().tolist()
    [0.0, 25.0, 75.0, 100.0]
    """
    options.check_resize_method(method, antialias)
    if not any(map(tf.is_tensor, tf.nest.flatten(size))):
        size = options.check_size(size)
    return tf.image.resize(_as_images(images), size, method, preserve_aspect_ratio)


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


def _as_images(images: Any) -> tf.Tensor:
    pixels = tf.convert_to_tensor(images)
    if pixels.shape.rank not in (3, 4) or 0 in pixels.shape[-3:].as_list():
        hint = "; decode with expand_animations=False" if pixels.shape.rank is None else ""
        raise ValueError(
            f"expected shape (height, width, channels), or a batch of those, not {pixels.shape}{hint}"
        )
    return pixels


def _margin(side: Any, fraction: float) -> Any:
    if not tf.is_tensor(side):
        return int((side - side * fraction) / 2)
    # `tf.image.central_crop` rounds the fraction to float32 here, and so crops some sizes differently.
    length = tf.cast(side, tf.float64)
    return tf.cast((length - length * tf.constant(fraction, tf.float64)) / 2, tf.int32)
