"""Steps that the training recipes of several tasks share."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.tasks.declarations.recipes import INT32_MAX, WHOLE_IMAGE, normalization
from recordio_tf.graph import graph_ops
from recordio_tf.image import stateless_sample_distorted_bounding_box
from recordio_tf.random import stateless_uniform


def divide(dividend: Any, divisor: Any) -> tf.Tensor:
    """Return the correctly rounded float32 quotient, even if the graph optimizer uses a reciprocal."""
    return tf.cast(tf.cast(dividend, tf.float64) / tf.cast(divisor, tf.float64), tf.float32)


def normalized(image: tf.Tensor, white: int) -> tf.Tensor:
    """Standardize a float32 RGB image, whose values run up to `white`, with ImageNet's statistics."""
    mean, stddev = normalization(white)
    return tf.math.divide_no_nan(image - mean, stddev)


@graph_ops
def flipped(values: tf.Tensor, condition: tf.Tensor, axis: int) -> tf.Tensor:
    """Reverse `values` along `axis` if `condition` holds."""
    return tf.cond(condition, lambda: tf.reverse(values, [axis]), lambda: values)


def random_window(size: tf.Tensor, seed: Any, options: dict[str, Any]) -> tf.Tensor:
    """Draw (top, left, height, width) with a random area and aspect ratio, or else the whole image."""
    shape = tf.concat([size, [3]], 0)
    begin, extent, _ = stateless_sample_distorted_bounding_box(shape, WHOLE_IMAGE, seed, **options)
    return tf.concat([begin[:2], extent[:2]], 0)


def cropped(images: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    """Cut (top, left, height, width) out of an image or a batch."""
    top, left, height, width = tf.unstack(window, 4)
    return images[..., top : top + height, left : left + width, :]


def random_below(limits: Any, seed: Any) -> tf.Tensor:
    """Draw an integer in [0, limit) for each of `limits`."""
    return stateless_uniform(tf.shape(limits), seed, 0, INT32_MAX, tf.int32) % limits
