"""One feature's bytes to a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from recordio_tf.features.tensor import decode_raw
from recordio_tf.graph import checked, graph_ops
from recordio_tf.image import decode_image


@graph_ops
def rgb_field(data: tf.Tensor) -> tf.Tensor:
    """An image of any format, or its first frame, as uint8 (H, W, 3)."""
    return decode_image(data, 3, expand_animations=False)


def stacked(
    decode: Callable[[tf.Tensor], tf.Tensor], encoded: tf.Tensor, shape: Sequence[int | None]
) -> tf.Tensor:
    """The uint8 images of a vector of strings, which must all be of one size."""
    # With `infer_shape`, unequal sizes would be a ValueError when run eagerly, not an error about data.
    images = tf.map_fn(decode, encoded, infer_shape=False, fn_output_signature=tf.uint8)
    images.set_shape([None, *shape])
    return images


def raw_field(data: tf.Tensor, key: str, dtype: tf.DType, shape: Sequence[Any]) -> tf.Tensor:
    """Little-endian `data`, which must fill `shape` exactly. The sizes are ints or int64 tensors."""
    sizes = tf.convert_to_tensor(shape, tf.int64)
    # In float64, which a damaged size cannot overflow.
    found, expected = tf.strings.length(data), tf.reduce_prod(tf.cast(sizes, tf.float64)) * dtype.size
    fits = (tf.cast(found, tf.float64) == expected) & (tf.reduce_min(sizes) > 0)
    message = f"{key} holds this many bytes:", found, f"; expected {dtype.name} of shape", sizes
    values = tf.reshape(decode_raw(checked(data, fits, *message), dtype), sizes)
    values.set_shape([size if isinstance(size, int) else None for size in shape])
    return values
