"""Resizing of an image (H, W, C) or a batch (N, H, W, C). Sizes may be tensors."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.image import options
from recordio_tf.graph import graph_ops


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


def _as_images(images: Any) -> tf.Tensor:
    pixels = tf.convert_to_tensor(images)
    if pixels.shape.rank not in (3, 4) or 0 in pixels.shape[-3:].as_list():
        hint = "; decode with expand_animations=False" if pixels.shape.rank is None else ""
        raise ValueError(
            f"expected shape (height, width, channels), or a batch of those, not {pixels.shape}{hint}"
        )
    return pixels
