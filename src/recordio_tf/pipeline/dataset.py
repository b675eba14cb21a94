"""`dataset`: the core's options, checked, as a tf.data pipeline."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

import tensorflow as tf

from recordio.arguments import check_callables, check_int
from recordio.errors import OnCorrupt
from recordio.pipeline.options import INTERLEAVE, WINDOW_BYTES, Options, ShardBy, StepsPerEpoch
from recordio.storage.files import Files
from recordio.storage.stores import StorageOptions, StrPath
from recordio_tf.features.parse import Parser
from recordio_tf.graph import checked, graph_ops
from recordio_tf.pipeline.epoch_order import Order
from recordio_tf.pipeline.stages import Stages
from recordio_tf.records.files import find_sources
from recordio_tf.records.reader import skips


def dataset(
    files: Files,
    features: Mapping[str, Any] | None = None,
    *,
    sequence_features: Mapping[str, Any] | None = None,
    transform: Callable[[Any], Any] | None = None,
    random_transform: Callable[[Any, tf.Tensor], Any] | None = None,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    collate: Callable[[list[Any]], Any] | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    shard: tuple[int, int] | tf.distribute.InputContext = (0, 1),
    shard_by: ShardBy = "auto",
    epochs: int | None = 1,
    steps_per_epoch: StepsPerEpoch = None,
    window_bytes: int = WINDOW_BYTES,
    interleave: int = INTERLEAVE,
    num_workers: int | None = None,
    worker_type: Literal["thread", "process"] = "thread",
    on_corrupt: OnCorrupt = "raise",
    index_dir: StrPath | None = None,
    storage_options: StorageOptions = None,
    initial_epoch: int = 0,
    prefetch_to_device: str | None = None,
) -> tf.data.Dataset:
    """`recordio.dataset` as a `tf.data.Dataset`. The transforms are traced, as in `Dataset.map`.

    `random_transform(element, seed)` is given a seed for the `tf.random.stateless_*` functions. Iterating
    again repeats the order and the seeds; `initial_epoch` does what the core's `set_epoch` does. `shard` may
    be a `tf.distribute.InputContext`. `prefetch_to_device` names a device, such as "/GPU:0", to keep the next
    values on. `collate`, `index_dir`, `storage_options` and worker processes are errors here.

    >>> with rio.RecordWriter("squares.tfrecord") as writer:
    ...     writer.write_many(rio.serialize_example({"n": n * n}) for n in range(5))
    >>> for batch in dataset("squares.tfrecord", {"n": rio.FixedLenFeature([], "int64")}, batch_size=3):
    ...     print(batch["n"].numpy())
    [0 1 4]
    [ 9 16]
    """
    if isinstance(shard, tf.distribute.InputContext):
        shard = (shard.input_pipeline_id, shard.num_input_pipelines)
    options = Options(
        batch_size,
        drop_remainder,
        shuffle,
        seed,
        shard,
        shard_by,
        epochs,
        steps_per_epoch,
        window_bytes,
        interleave,
    )
    check_callables(transform=transform, random_transform=random_transform, batch_transform=batch_transform)
    options.check_batching(batch_transform=batch_transform)
    if collate is not None:
        raise ValueError("a graph has no list of elements to collate; use transform and batch_transform")
    if worker_type != "thread":
        raise ValueError(f'tf.data runs on threads, so worker_type must be "thread", not {worker_type!r}')
    if index_dir is not None:
        raise ValueError("TensorFlow reads files in sequence, so it has no use for an index_dir")
    if prefetch_to_device is not None:
        _check_device(prefetch_to_device)
    first = check_int("initial_epoch", initial_epoch, 0)
    calls = tf.data.AUTOTUNE if num_workers is None else check_int("num_workers", num_workers, 0) or None
    skip = skips(on_corrupt)
    parser = None if features is None and sequence_features is None else Parser(features, sequence_features)

    order = Order(find_sources(files, storage_options=storage_options), options, skip, calls)
    recipe = Stages(order, options, parser, transform, random_transform, batch_transform, skip, calls)
    values = _epochs(recipe, first)
    if calls is not None:
        values = values.prefetch(tf.data.AUTOTUNE)
    values = values.with_options(_data_options(options, calls))
    if prefetch_to_device is not None:
        values = values.apply(tf.data.experimental.prefetch_to_device(prefetch_to_device))
    return values


def _epochs(recipe: Stages, first: int) -> tf.data.Dataset:
    options = recipe.options
    if options.epochs == 1 and options.steps_per_epoch is None:
        return recipe.epoch(first)
    stop = tf.int64.max if options.epochs is None else first + options.epochs
    numbers = tf.data.Dataset.range(first, stop)
    if options.epochs is None or options.steps_per_epoch:
        records = recipe.order.dealt(first)
        sample = recipe.elements(records, first) if recipe.skip else records
        numbers = _guard(sample, recipe.order.steps(first), options).concatenate(numbers)
    values = numbers.flat_map(recipe.epoch)
    if options.epochs is None:
        return values.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))
    if isinstance(options.steps_per_epoch, int):  # Keras reads the length from this.
        return values.apply(tf.data.experimental.assert_cardinality(options.epochs * options.steps_per_epoch))
    return values


@graph_ops
def _guard(sample: tf.data.Dataset, steps: Any, options: Options) -> tf.data.Dataset:
    """An empty dataset that fails if `sample` cannot fill a step: empty epochs would go on for ever."""
    needed = (options.batch_size or 1) if options.drop_remainder and steps is None else 1
    has_steps = options.epochs is not None or steps is None or steps > 0
    message = f"shard {options.shard} has too few records for one step"
    found = sample.skip(needed - 1).map(lambda *_: True).concatenate(tf.data.Dataset.from_tensors(False))
    passed = found.take(1).map(lambda enough: checked(tf.zeros([], tf.int64), enough & has_steps, message))
    return passed.filter(lambda _: False)


@graph_ops
def _data_options(options: Options, calls: int | None) -> tf.data.Options:
    settings = tf.data.Options()
    # Left to itself, `tf.distribute` would shard a second time, or take the epochs for files and deal those.
    policy = tf.data.experimental.AutoShardPolicy
    settings.experimental_distribute.auto_shard_policy = policy.OFF if options.shard[1] > 1 else policy.DATA
    if calls is None:
        settings.experimental_optimization.map_parallelization = False
        settings.experimental_optimization.inject_prefetch = False
    return settings


@graph_ops
def _check_device(name: str) -> None:
    """TensorFlow would quietly fall back to the CPU."""
    wanted = tf.DeviceSpec.from_string(name)
    devices = [tf.DeviceSpec.from_string(device.name) for device in tf.config.list_logical_devices()]
    if not any(
        wanted.device_type == device.device_type and wanted.device_index in (None, device.device_index)
        for device in devices
    ):
        known = ", ".join(device.to_string() for device in devices)
        raise ValueError(f"prefetch_to_device={name!r} names no device; there are: {known}")
