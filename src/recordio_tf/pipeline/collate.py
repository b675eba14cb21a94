"""Batching fields that are declared variable-length as ragged, and all others as dense.

`Dataset.ragged_batch` decides by static shape, so it would make every image ragged. Instead a declared field
travels through `Dataset.batch` as a ragged tensor of one row, and the batch's rows are joined afterwards.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from recordio_tf.features.partitions import one_row, unchecked
from recordio_tf.graph import graph_ops


class _Row(NamedTuple):
    rows: tf.RaggedTensor


@graph_ops
def to_rows(element: Any, ragged_keys: Collection[str], ragged: bool = False) -> Any:
    """`element`, with whatever is under one of `ragged_keys` ready to be batched."""
    if isinstance(element, Mapping):
        return {key: to_rows(v, ragged_keys, ragged or key in ragged_keys) for key, v in element.items()}
    if isinstance(element, tuple):
        return _like(element, [to_rows(value, ragged_keys, ragged) for value in element])
    if ragged and isinstance(element, tf.Tensor) and element.shape.rank:
        return _Row(one_row(element))
    return element


@graph_ops
def from_rows(batch: Any) -> Any:
    """A batch of the results of `to_rows`, with one ragged tensor for each declared field."""
    if isinstance(batch, _Row):
        rows, size = batch.rows.values, batch.rows.shape[0]
        splits = rows.row_splits if size is None else tf.ensure_shape(rows.row_splits, [size + 1])
        return unchecked(rows.values, splits)
    if isinstance(batch, Mapping):
        return {key: from_rows(value) for key, value in batch.items()}
    return _like(batch, [from_rows(value) for value in batch]) if isinstance(batch, tuple) else batch


def has_rows(spec: Any) -> bool:
    """Whether a dataset with this `element_spec` needs `from_rows`."""
    if isinstance(spec, Mapping):
        return any(map(has_rows, spec.values()))
    return isinstance(spec, _Row) or (isinstance(spec, tuple) and any(map(has_rows, spec)))


def _like(example: Any, values: list[Any]) -> Any:
    return type(example)(*values) if hasattr(example, "_fields") else tuple(values)
