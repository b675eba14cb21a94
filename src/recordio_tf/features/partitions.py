"""Applying a RaggedFeature's partitions, which group each record's values into nested rows.

`tf.io` validates a partition only against the totals of a whole batch, so an invalid one can move values from
one record to the next. These functions validate each record separately. Their `records` argument is a ragged
tensor with one row per record and int64 row splits.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.features import specs
from recordio.limit import limits
from recordio_tf.graph import checked


def partition_uniformly(records: tf.RaggedTensor, length: int, key: str) -> tf.RaggedTensor:
    """Group each record's items into rows of `length`."""
    even = tf.reduce_all(records.row_splits % length == 0)
    splits = checked(records.row_splits, even, f"{key}: expected a multiple of {length} values")
    items = records.values
    with tf.control_dependencies([splits]):
        if isinstance(items, tf.RaggedTensor):
            rows = unchecked(items, tf.range(0, splits[-1] + 1, length))
        else:
            rows = tf.reshape(items, [-1, length, *items.shape[1:]])
    return unchecked(rows, splits // length)


def partition_rows(
    records: tf.RaggedTensor, partition: specs.Partition, numbers: tf.RaggedTensor, key: str
) -> tf.RaggedTensor:
    """Group each record's items into rows. `numbers` holds each record's partition, stored under `key`."""

    def validated(value: tf.Tensor, *conditions: tf.Tensor) -> tf.Tensor:
        valid = tf.reduce_all([tf.reduce_all(condition) for condition in conditions])
        return checked(value, valid, f"{key}: not valid {type(partition).__name__}", numbers.values)

    sizes, counts, owners = records.row_lengths(), numbers.row_lengths(), numbers.value_rowids()
    is_first = tf.range(tf.size(owners, tf.int64)) == tf.gather(numbers.row_splits, owners)
    values = validated(numbers.values, numbers.values >= 0, (counts > 0) | (sizes == 0))

    if isinstance(partition, specs.ValueRowIds):
        most = limits.max_tensor_elements
        values = validated(
            values, counts == sizes, is_first | (values >= tf.roll(values, 1, 0)), values < most
        )
        rows = tf.maximum(tf.math.unsorted_segment_max(values + 1, owners, records.nrows()), 0)
        # The limits apply to each record, so that whether one parses does not depend on its batch.
        starts_row = tf.cast(is_first | (values != tf.roll(values, 1, 0)), tf.int64)
        empty_rows = rows - tf.math.unsorted_segment_sum(starts_row, owners, records.nrows())
        message = f"{key}: the row ids imply more empty rows than limits.max_empty_rows"
        outer = _splits(checked(rows, tf.reduce_all(empty_rows <= limits.max_empty_rows), message))
        row_ids = values + tf.gather(outer, owners)
        inner = _splits(tf.math.unsorted_segment_sum(tf.ones_like(row_ids), row_ids, outer[-1]))
        return unchecked(unchecked(records.values, inner), outer)

    values = validated(values, values <= tf.gather(sizes, owners))  # Keeps the sums below from overflowing.
    positions, outer = values + tf.gather(records.row_splits, owners), numbers.row_splits
    if isinstance(partition, specs.RowLengths):
        inner = _splits(values)
    elif isinstance(partition, specs.RowStarts):
        inner = tf.concat([positions, records.row_splits[-1:]], 0)
    elif isinstance(partition, specs.RowLimits):
        inner = tf.pad(positions, [[1, 0]])
    else:
        outer = _splits(tf.maximum(counts - 1, 0))
        inner = tf.pad(tf.boolean_mask(validated(positions, ~is_first | (values == 0)), ~is_first), [[1, 0]])
    inner = validated(inner, tf.gather(inner, outer) == records.row_splits, inner[1:] >= inner[:-1])
    return unchecked(unchecked(records.values, inner), outer)


def unchecked(values: Any, row_splits: tf.Tensor) -> tf.RaggedTensor:
    """Build a ragged tensor from row splits that are already known to be valid."""
    return tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)


def one_row(values: Any) -> tf.RaggedTensor:
    """Wrap a dense tensor as the only row of a ragged tensor."""
    return unchecked(values, tf.stack([0, tf.shape(values, tf.int64)[0]]))


def _splits(lengths: tf.Tensor) -> tf.Tensor:
    return tf.pad(tf.cumsum(lengths), [[1, 0]])
