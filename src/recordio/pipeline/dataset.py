"""`dataset`: its arguments, and their checks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, Unpack, overload

import numpy as np

from recordio.arguments import check_int
from recordio.errors import OnCorrupt, error_handler
from recordio.parallel.ordered import usable_cores
from recordio.pipeline import signatures
from recordio.pipeline.declarations.options import (
    GROUP_SIZE,
    INTERLEAVE,
    WINDOW_BYTES,
    Options,
    ShardBy,
    StepsPerEpoch,
)
from recordio.pipeline.engine.workers import Demand
from recordio.pipeline.file_dataset import FileDataset
from recordio.pipeline.iterable import Dataset
from recordio.pipeline.order.catalog import Catalog
from recordio.pipeline.source import Inputs, RecordSource, listed, open_sources
from recordio.pipeline.stages.loader import Features, Loader, distinct
from recordio.pipeline.stages.route import dataset_route
from recordio.records.index import resolve_index_dir
from recordio.storage.files import Files, expand
from recordio.storage.stores import StorageOptions, StrPath

T = TypeVar("T")

# Threads that wait for the GIL slow the others. Photos are fastest on 4, and very large images on 8 to 16.
_MOST_THREADS = 8
_PREFETCH_BYTES = 256 << 20
_PREFETCH_BYTES_PER_PROCESS = 64 << 20


@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    batch_transform: Callable[[Any], T],
    **options: Unpack[signatures.BeforeBatchTransform],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    collate: Callable[[list[Any]], T],
    **options: Unpack[signatures.CollateLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    group: Callable[[list[Any], np.random.Generator], Iterable[T]],
    **options: Unpack[signatures.GroupLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    random_transform: Callable[[Any, np.random.Generator], T],
    **options: Unpack[signatures.RandomTransformLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    random_flat_map: Callable[[Any, np.random.Generator], Iterable[T]],
    **options: Unpack[signatures.RandomFlatMapLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    flat_map: Callable[[Any], Iterable[T]],
    **options: Unpack[signatures.FlatMapLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    transform: Callable[[Any], T],
    **options: Unpack[signatures.TransformLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Inputs,
    features: Mapping[str, Any],
    *,
    sequence_features: None = None,
    batch_size: int | None = None,
    **options: Unpack[signatures.ParsingLast],
) -> Dataset[dict[str, Any]]: ...
@overload
def dataset(  # type: ignore[overload-overlap]
    files: RecordSource[T] | Sequence[RecordSource[T]],
    features: None = None,
    *,
    sequence_features: None = None,
    batch_size: None = None,
    **options: Unpack[signatures.ParsingLast],
) -> Dataset[T]: ...
@overload
def dataset(
    files: Files,
    features: None = None,
    *,
    sequence_features: None = None,
    batch_size: None = None,
    **options: Unpack[signatures.ParsingLast],
) -> Dataset[bytes]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    batch_size: int,
    **options: Unpack[signatures.StackingLast],
) -> Dataset[Any]: ...
@overload
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    sequence_features: Mapping[str, Any] | None = None,
    batch_size: None = None,
    **options: Unpack[signatures.ParsingLast],
) -> Dataset[Any]: ...
def dataset(
    files: Inputs,
    features: Features | None = None,
    *,
    sequence_features: Mapping[str, Any] | None = None,
    filter: Callable[[Any], object] | None = None,
    transform: Callable[[Any], Any] | None = None,
    cache: bool | int = False,
    flat_map: Callable[[Any], Iterable[Any]] | None = None,
    random_flat_map: Callable[[Any, np.random.Generator], Iterable[Any]] | None = None,
    shuffle_buffer: int | None = None,
    random_transform: Callable[[Any, np.random.Generator], Any] | None = None,
    group: Callable[[list[Any], np.random.Generator], Iterable[Any]] | None = None,
    group_size: int = GROUP_SIZE,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    span_epochs: bool = False,
    padded_shapes: Any = None,
    padding_values: Any = None,
    ragged_keys: Collection[str] | None = None,
    collate: Callable[[list[Any]], Any] | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    reshuffle_each_iteration: bool = True,
    shard: tuple[int, int] = (0, 1),
    shard_by: ShardBy = "auto",
    epochs: int | None = 1,
    steps_per_epoch: StepsPerEpoch = None,
    window_bytes: int = WINDOW_BYTES,
    interleave: int = INTERLEAVE,
    num_workers: int | None = None,
    worker_type: Literal["thread", "process"] = "thread",
    prefetch_bytes: int | None = None,
    on_corrupt: OnCorrupt = "raise",
    index_dir: StrPath | None = None,
    storage_options: StorageOptions = None,
) -> Dataset[Any]:
    """Stream records through parsing, transforms and batching, on parallel workers.

    The stages run in a fixed order: read, parse, `filter`, `transform`, `cache`, `flat_map` or
    `random_flat_map`, `shuffle_buffer`, `random_transform`, `group`, batch, `batch_transform`. The output
    depends only on the seed, the epoch and the data, never on the number or type of workers.

    Args:
        files: A path, glob, folder, `name@N` shard set, URL, open binary file or `RecordSource`, or a list of
            these. A source supplies its own items, after its `features` and `transform` if it has them.
        features: The feature specs to parse each record with. With None, an element is the record's bytes.
        sequence_features: The specs of a SequenceExample's feature lists. An element is then a pair of dicts.
        filter: Returns whether to keep an element, which it must not change.
        transform: Turns an element into another, as a task's decoder does.
        cache: Keep what `transform` gave in memory for later epochs: True, or at most this many bytes.
        flat_map: Returns or yields any number of elements for each element.
        random_flat_map: In place of `flat_map`, a function that also gets a `Generator`.
        shuffle_buffer: Shuffle the elements through a buffer that holds this many, to mix those that
            `flat_map` makes from one record.
        random_transform: Called with an element and a NumPy `Generator` that is determined by the seed, the
            epoch and the element's position. Returns the new element.
        group: Called with a list of consecutive elements and a `Generator`. Returns or yields any number of
            elements. `pack` and `bucket` make such functions.
        group_size: How many elements `group` gets at once.
        batch_size: Stack this many elements into each batch.
        drop_remainder: Leave out a last batch that is not full.
        span_epochs: Let batches continue from one of the `epochs` into the next, as `repeat().batch()` does.
            Otherwise each epoch has a last batch of its own.
        padded_shapes: The shapes to pad arrays to, in the structure of an element. A size of None, or a key
            that is left out, means the largest in the batch. A larger array is an error.
        padding_values: What to pad with: one value, or one for each field. The default is 0 or b"". Giving
            either this or `padded_shapes` pads every array, except those in `ragged_keys`.
        ragged_keys: The keys that batch as `Ragged`. All others are stacked into arrays. None means those
            that the specs or the decoder declare to vary in length.
        collate: Builds a batch from a list of elements, in place of stacking.
        batch_transform: Turns a batch into another.
        shuffle: Read the records in a random order. Local uncompressed files and sources are shuffled
            globally, and other files within windows.
        seed: Selects the order and the random numbers. None draws a seed once for the dataset.
        reshuffle_each_iteration: Make each iteration a new epoch. False repeats one until `set_epoch`.
        shard: `(index, count)`, to take one of `count` disjoint parts.
        shard_by: Whether a shard takes every count-th "record", or whole "file"s. "auto" takes files only if
            they are compressed or remote, there are enough of them, and "shortest" would drop little.
        epochs: How many epochs one iteration runs. None never ends.
        steps_per_epoch: Gives every shard the same number of full batches, by stopping early or starting
            over. It is a number, or "shortest" or "longest" for the length of that shard.
        window_bytes: The size of the windows in which compressed or remote files are shuffled.
        interleave: How many files each such window draws from.
        num_workers: How many threads or processes to use. 0 uses only the calling thread. None uses the
            available cores, but at most 8 threads, and fewer of those if that proves faster.
        worker_type: "thread", or "process" for functions that mostly hold the GIL.
        prefetch_bytes: Roughly the most memory for records and results that the workers handle ahead of the
            caller. None means 256 MiB, or 64 MiB for each worker process if that is more.
        on_corrupt: What to do with a `RecordError` from any stage: "raise", "skip" (warn and continue), or
            call this function with it and continue.
        index_dir: A folder in which to look for index files, besides each file's own.
        storage_options: Passed to fsspec for remote files.

    Returns:
        A `Dataset` of elements or, with `batch_size`, of batches.

    Raises:
        FileNotFoundError: Nothing matches `files`.
        TypeError: An option has the wrong type.
        ValueError: An option is out of range, or conflicts with another.

    Example:
        >>> with rio.RecordWriter("squares.tfrecord") as writer:
        ...     writer.write_many(rio.serialize_example({"n": n * n}) for n in range(5))
        >>> features = {"n": rio.FixedLenFeature([], "int64")}
        >>> for batch in rio.dataset("squares.tfrecord", features, filter=lambda e: e["n"] > 0, batch_size=3):
        ...     print(batch["n"])
        [1 4 9]
        [16]
    """
    options = Options(
        batch_size=batch_size,
        drop_remainder=drop_remainder,
        shuffle=shuffle,
        seed=seed,
        shard=shard,
        shard_by=shard_by,
        epochs=epochs,
        steps_per_epoch=steps_per_epoch,
        window_bytes=window_bytes,
        interleave=interleave,
        shuffle_buffer=shuffle_buffer,
        ragged_keys=ragged_keys,
        reshuffle_each_iteration=reshuffle_each_iteration,
        span_epochs=span_epochs,
        cache=cache,
        group_size=group_size,
        padded_shapes=padded_shapes,
        padding_values=padding_values,
    )
    functions: dict[str, Any] = {
        "filter": filter,
        "transform": transform,
        "flat_map": flat_map,
        "random_flat_map": random_flat_map,
        "random_transform": random_transform,
        "group": group,
        "collate": collate,
        "batch_transform": batch_transform,
    }
    options.check_functions(functions)
    if worker_type not in ("thread", "process"):
        raise ValueError(f'worker_type must be "thread" or "process", not {worker_type!r}')
    is_automatic = num_workers is None
    if is_automatic:
        num_workers = usable_cores() if worker_type == "process" else min(usable_cores(), _MOST_THREADS)
    num_workers = check_int("num_workers", num_workers, 0)
    processes = worker_type == "process"
    if prefetch_bytes is None:
        prefetch_bytes = max(_PREFETCH_BYTES, processes * num_workers * _PREFETCH_BYTES_PER_PROCESS)
    prefetch_bytes = check_int("prefetch_bytes", prefetch_bytes, 1)
    error_handler(on_corrupt)

    loader, recover = Loader.parsing(features, sequence_features), on_corrupt != "raise"
    inputs = listed(files)
    file_loaders: list[Loader] = []
    if any(isinstance(item, RecordSource) for item in inputs):
        subset, file_loaders = open_sources(inputs, loader, index_dir, storage_options, keep_damage=recover)
        catalog, loader = Catalog(subset.files, None, recover, subset), Loader()
        if all(map(file_loaders[0].same_as, distinct(file_loaders))):
            loader, file_loaders = file_loaders[0], []
    else:
        catalog = Catalog(
            expand(inputs, storage_options), resolve_index_dir(index_dir, storage_options), recover
        )
    route = dataset_route(loader, file_loaders, functions, options, remote=processes and num_workers > 0)
    demand = Demand(route, num_workers, processes, prefetch_bytes, is_automatic)
    return FileDataset(catalog, demand, options, on_corrupt)
