"""What all graph code here shares: inputs as tensors, sizes that stay static, and checks on data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import tensorflow as tf

from recordio.features.specs import dtype_name

F = TypeVar("F", bound=Callable[..., Any])


def graph_ops(function: F) -> F:
    """Marks a function that never branches on a tensor in Python, which spares AutoGraph's slow rewrite."""
    return cast(F, tf.autograph.experimental.do_not_convert(function))


def as_dtype(dtype: Any) -> tf.DType:
    """The TensorFlow dtype for any spelling that the core takes."""
    return tf.string if dtype_name(dtype) == "bytes" else tf.as_dtype(dtype)


def as_strings(value: Any, rank: int | None = 0) -> tf.Tensor:
    """`value` as a string tensor of this rank, or of any if that is None."""
    if isinstance(value, bytearray | memoryview):
        value = bytes(value)
    elif isinstance(value, list | tuple):  # TensorFlow would read a buffer as numbers.
        value = [bytes(item) if isinstance(item, bytearray | memoryview) else item for item in value]
    tensor = tf.convert_to_tensor(value, dtype_hint=tf.string)
    if tensor.dtype != tf.string or (rank is not None and tensor.shape.rank not in (rank, None)):
        wanted = {0: "one string", 1: "a vector of strings", None: "strings"}[rank]
        raise TypeError(f"expected {wanted}, not {tensor.dtype.name} of shape {tensor.shape}")
    if rank is not None and tensor.shape.rank is None:
        return tf.ensure_shape(tensor, [None] * rank)
    return tensor


def size_of(tensor: tf.Tensor, axis: int = 0) -> Any:
    """The size of one axis: an int if it is known, else an int32 tensor."""
    size = tensor.shape[axis]
    return tf.shape(tensor)[axis] if size is None else size


def checked(value: tf.Tensor, condition: Any, *message: Any) -> tf.Tensor:
    """`value`, once the scalar `condition` holds. Otherwise an InvalidArgumentError that shows `message`."""
    # The bare op: `tf.debugging.Assert` wraps it in a conditional, which costs more than the check.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=message, summarize=12)]):
        return tf.identity(value)
