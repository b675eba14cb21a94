"""Chaining the epochs of an iteration, and choosing the epoch that each iteration starts at."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from recordio_tf.graph import checked, graph_ops
from recordio_tf.pipeline.stages import Stages
from recordio_tf.records.reader import in_sequence

# A shard whose files are reassigned every epoch may get only empty ones by chance. Give up after this many
# empty epochs in a row.
_MAX_EMPTY_EPOCHS = 100


@graph_ops
def from_epoch(stages: Stages, first: Any) -> tf.data.Dataset:
    """Build one iteration, which starts at epoch `first`."""
    options = stages.options
    if options.epochs == 1 and options.steps_per_epoch is None:
        return stages.epoch(first)
    if options.epochs is not None:
        return tf.data.Dataset.range(first, first + options.epochs).flat_map(stages.epoch)
    numbers = _check_not_empty(stages, first).concatenate(tf.data.Dataset.range(first, tf.int64.max))
    return numbers.flat_map(stages.epoch)


@graph_ops
def advancing(build: Callable[[tf.Tensor], tf.data.Dataset], first: int, stride: int) -> tf.data.Dataset:
    """Return a dataset whose n-th iteration yields the elements of `build(first + n * stride)`."""
    # The counter belongs to this input pipeline alone, so a distribution strategy must not replicate it.
    with tf.init_scope(), tf.device("CPU"):
        counter = ResourceVariable(first, dtype=tf.int64, trainable=False)

    def read(_: tf.Tensor) -> tf.Tensor:
        return counter.read_value()

    def iteration(start: tf.Tensor) -> tf.data.Dataset:
        # Restoring an iterator calls this again with the saved `start`, which restores the counter too.
        counter.assign(start + stride)
        return build(start)

    return tf.data.Dataset.range(1).map(read).flat_map(iteration)


def _check_not_empty(stages: Stages, first: Any) -> tf.data.Dataset:
    """Return an empty dataset that fails if epochs yield nothing, since an endless stream would then hang."""
    order, options = stages.order, stages.options
    needed = (options.batch_size or 1) if options.drop_remainder else 1

    def full_step(records: tf.data.Dataset, epoch: Any) -> tf.data.Dataset:
        values = records if stages.one_per_record else stages.elements(records, epoch, shuffle=False)
        return values.skip(needed - 1).map(lambda *_: True)

    def first_step(epoch: tf.Tensor) -> tf.data.Dataset:
        if options.steps_per_epoch is None:
            return full_step(order.assigned(epoch), epoch)
        return tf.data.Dataset.from_tensors(True).take(order.steps(epoch))

    tries = _MAX_EMPTY_EPOCHS if order.reassigns_files else 1
    check = _require_any(
        tf.data.Dataset.range(first, first + tries).flat_map(first_step), stages.empty_message
    )
    if tries == 1 or stages.one_per_record or options.steps_per_epoch is not None:
        return check
    # If the stages drop every record, one pass over all the files shows it sooner than a hundred epochs do.
    everything = in_sequence(order.catalog.sources, order.catalog.skip)
    return _require_any(full_step(everything, first), stages.empty_message).concatenate(check)


def _require_any(trues: tf.data.Dataset, message: str) -> tf.data.Dataset:
    found = trues.concatenate(tf.data.Dataset.from_tensors(False)).take(1)
    passed = found.map(lambda is_found: checked(tf.zeros([], tf.int64), is_found, message))
    return passed.filter(lambda _: False)
