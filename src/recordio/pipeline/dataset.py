"""`dataset`, and its iterator with the state that resumes it."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal, Self

import numpy as np

from recordio.arguments import check_callables, check_int
from recordio.errors import OnCorrupt, error_handler
from recordio.features.parsing.parse import make_parser
from recordio.parallel.ordered import usable_cores
from recordio.pipeline.options import INTERLEAVE, WINDOW_BYTES, Options, ShardBy, StepsPerEpoch
from recordio.pipeline.order.catalog import Catalog
from recordio.pipeline.order.epoch_order import Order
from recordio.pipeline.stages import Stages
from recordio.pipeline.stream import Cursor, Stream
from recordio.records.index import resolve_index_dir
from recordio.storage.files import Files, expand
from recordio.storage.stores import StorageOptions, StrPath

_STATE_VERSION = 1
_MOST_THREADS = 8  # Beyond this they mostly wait for the GIL.


def dataset(
    files: Files,
    features: Mapping[str, Any] | None = None,
    *,
    sequence_features: Mapping[str, Any] | None = None,
    transform: Callable[[Any], Any] | None = None,
    random_transform: Callable[[Any, np.random.Generator], Any] | None = None,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    collate: Callable[[list[Any]], Any] | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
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
) -> Dataset:
    """An iterable that reads, parses, transforms and batches records on parallel workers.

    Each record is parsed if there is a spec, then goes through `transform(element)` and
    `random_transform(element, rng)`. With `batch_size`, elements are stacked, or given to `collate` as a
    list, and the batch goes through `batch_transform`. No batch spans two epochs.

    Order and `rng` depend only on the seed, the epoch and the data. Local uncompressed files shuffle
    globally; others through a window of `window_bytes`, drawn from `interleave` files at a time.

    `shard=(index, count)` takes one of `count` disjoint parts, made of files or of records (`shard_by`).
    `steps_per_epoch` gives every shard the same number of full batches: a number, "shortest" (longer shards
    stop early) or "longest" (shorter ones start over).

    >>> with rio.RecordWriter("squares.tfrecord") as writer:
    ...     writer.write_many(rio.serialize_example({"n": n * n}) for n in range(5))
    >>> for batch in rio.dataset("squares.tfrecord", {"n": rio.FixedLenFeature([], "int64")}, batch_size=3):
    ...     print(batch["n"])
    [0 1 4]
    [ 9 16]
    """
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
    check_callables(
        transform=transform,
        random_transform=random_transform,
        collate=collate,
        batch_transform=batch_transform,
    )
    options.check_batching(collate=collate, batch_transform=batch_transform)
    if worker_type not in ("thread", "process"):
        raise ValueError(f'worker_type must be "thread" or "process", not {worker_type!r}')
    if num_workers is None:
        num_workers = usable_cores() if worker_type == "process" else min(usable_cores(), _MOST_THREADS)
    error_handler(on_corrupt)
    parser = (
        None if features is None and sequence_features is None else make_parser(features, sequence_features)
    )
    found = expand(files, storage_options)
    catalog = Catalog(found, resolve_index_dir(index_dir, storage_options), recover=on_corrupt != "raise")
    names = [file.name for file in found]
    recipe = Stages(
        names, parser, transform, random_transform, collate, batch_transform, batch_size is not None
    )
    workers = check_int("num_workers", num_workers, 0)
    return Dataset(catalog, recipe, options, on_corrupt, workers, worker_type == "process")


class Dataset:
    """What `dataset` returns. Iterating again repeats the same order until `set_epoch`."""

    def __init__(
        self,
        catalog: Catalog,
        recipe: Stages,
        options: Options,
        on_corrupt: OnCorrupt,
        workers: int,
        processes: bool,
    ) -> None:
        self._catalog = catalog
        self._recipe = recipe
        self._options = options
        self._on_corrupt = on_corrupt
        self._workers = workers
        self._processes = processes
        self._seed = int.from_bytes(os.urandom(6)) if options.seed is None else options.seed
        self._epoch = 0
        self._pipes = [file for file in catalog.files if file.size is None and not file.is_remote]
        self._drained = False
        self._spare = False  # Whether other parts of this rank may have left it no records.
        if self._pipes and options.epochs != 1:
            raise ValueError(f"{self._pipes[0].name} can be read only once, so epochs must be 1")
        self._order(self._seed)  # Refuses what cannot be sharded now, not at the first step.

    def set_epoch(self, epoch: int) -> None:
        """Start later iterations at this epoch, which selects their order and their `rng`."""
        self._epoch = check_int("epoch", epoch, 0)

    def __iter__(self) -> DatasetIterator:
        if self._pipes and self._drained:
            raise ValueError(f"{self._pipes[0].name} can be read only once")
        self._drained = True
        return DatasetIterator(self)

    def _order(self, seed: int) -> Order:
        return Order(self._catalog, self._options, seed, threads=self._workers > 0)

    def _prepare(self) -> None:
        """Learn now what every forked or spawned copy would otherwise learn again."""
        order = self._order(self._seed)
        order.steps(0)
        if order.by_number:
            self._catalog.table.close()

    def _share(self, index: int, count: int, *, across_ranks: bool) -> Dataset:
        """One of `count` parts of this shard. Parts within a rank share its drawn seed and its steps."""
        part = copy.copy(self)
        options = self._options
        shard, shards = options.shard
        steps = options.steps_per_epoch
        part._options = dataclasses.replace(
            options,
            shard=(shard + shards * index, shards * count),
            seed=options.seed if across_ranks else self._seed,
            steps_per_epoch=len(range(index, steps, count))
            if isinstance(steps, int) and not across_ranks
            else steps,
        )
        part._spare = index > 0 and not across_ranks
        part._options.seed = options.seed  # A drawn seed gives way to a loaded state's.
        return part


class DatasetIterator:
    """An iteration under way. Its workers and files are released when it ends, is closed or is dropped.

    >>> with rio.RecordWriter("letters.tfrecord") as writer:
    ...     writer.write_many([b"a", b"b", b"c"])
    >>> first, second = iter(rio.dataset("letters.tfrecord")), iter(rio.dataset("letters.tfrecord"))
    >>> next(first)
    b'a'
    >>> second.load_state_dict(first.state_dict())
    >>> list(second)
    [b'b', b'c']
    """

    def __init__(self, source: Dataset) -> None:
        self._dataset = source
        self._start(source._seed, source._epoch, (source._epoch, 0, None, 0))

    def _start(self, seed: int, first_epoch: int, cursor: Cursor) -> None:
        source = self._dataset
        options = source._options
        self._seed, self._first_epoch, self._cursor = seed, first_epoch, cursor
        handle = error_handler(source._on_corrupt)
        stream = Stream(source._order(seed), source._recipe, options, seed, handle, source._workers)
        stop_epoch = None if options.epochs is None else first_epoch + options.epochs
        self._values: Generator[tuple[Any, Cursor], None, None] = stream.values(
            cursor, stop_epoch, processes=source._processes, spare=source._spare
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        value, self._cursor = next(self._values)
        return value

    def close(self) -> None:
        """Stop the workers and close the files."""
        self._values.close()

    def state_dict(self) -> dict[str, Any]:
        """Small JSON-able data that resumes after the last value delivered."""
        epoch, steps, mark, position = self._cursor
        return {
            "version": _STATE_VERSION,
            "files": self._dataset._catalog.fingerprint,
            "settings": self._settings(),
            "seed": self._seed,
            "first_epoch": self._first_epoch,
            "epoch": epoch,
            "steps": steps,
            "mark": copy.deepcopy(mark),
            "position": position,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`. ValueError if the files, or a setting that decides the order, have changed."""
        version = state.get("version") if isinstance(state, Mapping) else None
        if version != _STATE_VERSION:
            raise ValueError(
                f"expected an iterator state of version {_STATE_VERSION}, found version {version!r}"
            )
        if missing := sorted(self.state_dict().keys() - state.keys()):
            raise ValueError(f"the iterator state lacks {', '.join(missing)}")
        for name, value in self._settings().items():
            if (saved := state["settings"].get(name)) != value:
                raise ValueError(f"the state was saved with {name}={saved!r}, but this dataset has {value!r}")
        if state["files"] != self._dataset._catalog.fingerprint:
            raise ValueError(
                "the files have changed since the state was saved: in name, order, size or contents"
            )
        self.close()
        cursor = state["epoch"], state["steps"], copy.deepcopy(state["mark"]), state["position"]
        self._start(state["seed"], state["first_epoch"], cursor)

    def _settings(self) -> dict[str, Any]:
        options = self._dataset._options
        by_number = self._dataset._order(self._seed).by_number
        settings = dict(list(dataclasses.asdict(options).items())[:10])
        return {**settings, "shard": list(options.shard), "random_access": by_number}
