"""Conversion between pixel types."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.image.options import check_dtype
from recordio_tf.graph import graph_ops


@graph_ops
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False) -> tf.Tensor:
    """Convert to `dtype`: integers span their range, floats 0 to 1. Floats out of range are always clamped.

    >>> convert_image_dtype(np.float32([0, 0.5, 2]), np.uint8).numpy().tolist()
    [0, 127, 255]
    """
    pixels, target = tf.convert_to_tensor(image), tf.as_dtype(check_dtype(dtype))
    if pixels.dtype == target:
        return pixels
    check_dtype(pixels.dtype)
    if not (pixels.dtype.is_floating and target.is_integer):
        return tf.image.convert_image_dtype(pixels, target, saturate)
    if pixels.dtype == tf.float16 and target.max > float(tf.float16.max):
        pixels = tf.cast(pixels, tf.float32)
    # Unclamped, TensorFlow's cast depends on a value's place in the array.
    return tf.saturate_cast(pixels * (target.max + 0.5), target)
