"""Tensors of any dtype as bytes: serialized tensors, which carry their dtype and shape, and raw values."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import tensorflow as tf

from recordio.features.options import check_exact, check_raw, raw_strings
from recordio_tf.graph import as_dtype, as_strings, graph_ops

# The raw decoders lack these types, so they are read as others of the same size.
_STAND_INS = {tf.uint32: tf.int32, tf.uint64: tf.int64, tf.bool: tf.uint8}


@graph_ops
def serialize_tensor(array: Any) -> tf.Tensor:
    """A tensor as one string. Python numbers are int64 and float64, as in the core.

    >>> serialize_tensor(np.float32(1)).numpy().hex()
    '0801120022040000803f'
    """
    if not any(map(tf.is_tensor, tf.nest.flatten(array))) and np.asarray(array).dtype.kind not in "OSU":
        given, array = array, np.asarray(array)
        check_exact(given, array)
    return tf.io.serialize_tensor(array)


@graph_ops
def parse_tensor(data: Any, out_type: Any = None) -> tf.Tensor:
    """The tensor in a serialized tensor, which must be of `out_type`.

    >>> parse_tensor(serialize_tensor([1, 2]), "int64").numpy().tolist()
    [1, 2]
    """
    if out_type is None:
        raise ValueError("a graph must know its dtypes, so give out_type")
    return tf.io.parse_tensor(as_strings(data), _out_type(out_type))


@graph_ops
def decode_raw(
    data: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> tf.Tensor:
    """The numbers in a string, or in a tensor of strings, along a new last axis.

    The strings must be of one length, unless `fixed_length` cuts them, or pads them with zeros, to that size.

    >>> decode_raw([b"\\x01\\x00\\x02\\x00", b"\\x03\\x00"], "int16", fixed_length=4).numpy().tolist()
    [[1, 2], [3, 0]]
    """
    dtype = _out_type(out_type)
    check_raw(out_type, None if dtype == tf.string else dtype.size, fixed_length)
    strings = as_strings(raw_strings(data), rank=None)
    if fixed_length is not None:
        # TensorFlow's padding decoder knows fewer types, and swaps a short string's bytes wrongly.
        strings = tf.strings.substr(strings + bytes(fixed_length), 0, fixed_length)
    values = tf.io.decode_raw(strings, _STAND_INS.get(dtype, dtype), little_endian)
    if fixed_length is not None:
        values = tf.reshape(values, tf.concat([tf.shape(strings), [fixed_length // dtype.size]], 0))
    if dtype not in _STAND_INS:
        return values
    return values != 0 if dtype == tf.bool else tf.bitcast(values, dtype)


def _out_type(out_type: Any) -> tf.DType:
    if out_type is not int and out_type is not float:  # To TensorFlow, these may mean 32 bits.
        with contextlib.suppress(TypeError):
            return as_dtype(out_type)
    try:
        return as_dtype(np.dtype(out_type).name)
    except TypeError:
        raise ValueError(f"out_type must be a dtype, not {out_type!r}") from None
