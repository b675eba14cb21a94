"""TensorFlow's parse functions, taking our specs and giving our types."""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

import recordio as rio
from recordio.features.specs import dtype_name
from tests.features.cases import exact


def tf_spec(spec):
    fields = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
    for name, value in fields.items():
        if name.endswith("dtype"):
            fields[name] = tf.as_dtype(dtype_name(value).replace("bytes", "string"))
        elif isinstance(value, tuple):
            fields[name] = [tf_spec(item) if name == "partitions" else item for item in value]
    owner = tf.io if type(spec).__name__.endswith("Feature") else tf.io.RaggedFeature
    return getattr(owner, type(spec).__name__)(**fields)


def ours(value, spec=None):
    if isinstance(value, tf.RaggedTensor):
        return rio.Ragged(ours(value.values), value.row_splits.numpy())
    if not isinstance(value, tf.SparseTensor):
        return value.numpy()
    indices, values, shape = value.indices.numpy(), value.values.numpy(), value.dense_shape.numpy()
    if isinstance(spec, rio.SparseFeature):
        return rio.Sparse(indices, values, shape)
    if len(shape) == 1:
        return values
    cells = np.ravel_multi_index(indices[:, :-1].T, shape[:-1]) if len(values) else np.empty(0, int)
    return rio.Ragged(values, np.cumsum([0, *np.bincount(cells, minlength=shape[:-1].prod())]))


def _parse(function, serialized, *specs):
    try:
        parts = function(serialized, *({key: tf_spec(spec) for key, spec in part.items()} for part in specs))
    except tf.errors.InvalidArgumentError as error:
        raise rio.ParseError(error.message) from None
    parts = [parts] if len(specs) == 1 else parts
    results = [
        {key: ours(value, part_specs.get(key)) for key, value in part.items()}
        for part, part_specs in zip(parts, [*specs, {}], strict=False)
    ]
    return results[0] if len(specs) == 1 else results


parse_single_example = functools.partial(_parse, tf.io.parse_single_example)
parse_example = functools.partial(_parse, tf.io.parse_example)
parse_single_sequence_example = functools.partial(_parse, tf.io.parse_single_sequence_example)


def parse_sequence_example(records, context_specs, list_specs):
    context, lists, lengths = _parse(tf.io.parse_sequence_example, records, context_specs, list_specs)
    # TensorFlow's sparse result pads every record to the most steps, and so forgets how many each had.
    for key, spec in list_specs.items():
        if isinstance(spec, rio.VarLenFeature):
            ragged = rio.RaggedFeature(spec.dtype, row_splits_dtype="int64")
            rows = _parse(tf.io.parse_sequence_example, records, {}, {key: ragged})[1][key]
            assert exact(rows.flat_values) == exact(lists[key].values)
            lists[key] = rows
    return context, lists, lengths
