"""Running one function on both backends. The comparison is independent of `crosscheck`."""

import numpy as np
import tensorflow as tf

import recordio as rio
import recordio_tf

REJECTED = "rejected"
TF_ERRORS = (tf.errors.OpError, UnicodeDecodeError)  # The second, if the message quotes binary data.
CALLBACKS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def plain(value):
    """Either backend's output as data that is equal only for equal types, shapes and bits."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, rio.Ragged | tf.RaggedTensor):
        return "ragged", plain(value.row_splits), plain(value.values)
    if isinstance(value, rio.Sparse | tf.SparseTensor):
        return "sparse", plain(value.indices), plain(value.values), plain(value.dense_shape)
    value = value.numpy() if tf.is_tensor(value) else value
    if value is None or isinstance(value, bytes):
        return value
    array = np.asarray(value)
    listed = array.dtype == object or (array.dtype.kind in "iu" and array.size < 50)
    return array.dtype.name, array.shape, array.tolist() if listed else array.tobytes()


def attempt(error, function, *arguments):
    try:
        return plain(function(*arguments))
    except error:
        return REJECTED


def in_numpy(build, inputs):
    function = build(rio)
    return [attempt(rio.RecordError, function, each) for each in inputs]


def eagerly(build, inputs):
    function = build(recordio_tf)
    return [attempt(TF_ERRORS, function, each) for each in inputs]


def in_function(build, inputs):
    spec = tf.TensorSpec([None] if isinstance(inputs[0], list) else [], tf.string)
    function = tf.function(build(recordio_tf), autograph=False).get_concrete_function(spec)
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    assert not CALLBACKS & {node.op for node in nodes}
    return [attempt(TF_ERRORS, function, tf.constant(each, tf.string)) for each in inputs]


def in_map(build, inputs):
    values = tf.ragged.constant(inputs, tf.string) if isinstance(inputs[0], list) else tf.constant(inputs)
    source = tf.data.Dataset.range(len(inputs)).map(unconverted(lambda number: values[number]))
    outputs = iter(source.map(unconverted(build(recordio_tf))))
    return [attempt(TF_ERRORS, next, outputs) for _ in inputs]


def unconverted(function):
    """AutoGraph would take most of the tests' time."""
    return tf.autograph.experimental.do_not_convert(lambda *arguments: function(*arguments))
