"""Turning what `flat_map` returns for each record into one stream of elements.

Making a dataset and an iterator for each record costs far more than most functions do. So where the elements
are the rows of tensors, the tensors go through the pipeline whole, and `unbatch` splits them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.from_tensor_slices_op import _TensorSliceDataset
from tensorflow.python.data.util.structure import normalize_element, type_spec_from_value

from recordio_tf.graph import graph_ops
from recordio_tf.pipeline.light import unbatched

# Where an element came from: its record's index in the epoch and, after `flat_map`, its index in the record.
# It is empty if no later stage needs a seed.
Origin = tuple[tf.Tensor, ...]


@graph_ops
def as_parts(result: Any, origin: Origin, option: str) -> Any:
    """Pair the elements in one record's `result` with their origins: as rows of tensors, or as a dataset."""
    parts = _rows_or_dataset(result, option)
    if not isinstance(parts, tf.data.Dataset):
        if not origin:
            return (), parts
        count = tf.shape(tf.nest.flatten(parts)[0], tf.int64)[0]
        return (tf.fill([count], origin[0]), tf.range(count)), parts
    if not origin:
        return tf.data.experimental.from_variant(
            tf.data.experimental.to_variant(parts), ((), parts.element_spec)
        )
    return parts.enumerate().map(graph_ops(lambda piece, part: ((*origin, piece), part)))


@graph_ops
def flattened(parts: tf.data.Dataset) -> tf.data.Dataset:
    """Chain the pairs of origin and element in each result of `as_parts`."""
    if isinstance(parts.element_spec, tf.data.DatasetSpec):
        return parts.flat_map(graph_ops(lambda pairs: pairs))
    return unbatched(parts)


def _rows_or_dataset(result: Any, option: str) -> Any:
    """Convert a function's result to what the NumPy backend gets by iterating over it.

    That is dense tensors whose rows are the elements if possible, since even an unused dataset op takes time.
    """
    if isinstance(result, tf.Tensor) and result.shape.rank:
        return result
    if tf.is_tensor(result) or hasattr(result, "__array__"):
        result = tf.data.Dataset.from_tensor_slices(result)
    if isinstance(result, tf.data.Dataset):
        is_dense = all(isinstance(spec, tf.TensorSpec) for spec in tf.nest.flatten(result.element_spec))
        if isinstance(result, _TensorSliceDataset) and is_dense:
            return tf.nest.pack_sequence_as(result.element_spec, result._tensors)
        return result
    is_sequence = isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes)
    elements = list(result) if is_sequence else []
    if not elements:
        raise TypeError(
            f"{option} must return a tf.data.Dataset, a tensor of rows or a non-empty list of elements, not "
            f"{type(result).__name__}. tf.data.Dataset.from_tensor_slices splits a dict into rows"
        )
    elements = list(map(normalize_element, elements))
    spec, *others = map(type_spec_from_value, elements)
    is_static = all(
        isinstance(s, tf.TensorSpec) and s.shape.is_fully_defined() for s in tf.nest.flatten(spec)
    )
    if is_static and all(other == spec for other in others):
        columns = [tf.stack(column) for column in zip(*map(tf.nest.flatten, elements), strict=True)]
        return tf.nest.pack_sequence_as(spec, columns)
    return functools.reduce(tf.data.Dataset.concatenate, map(tf.data.Dataset.from_tensors, elements))
