"""PyTorch adapters. For random access, `recordio.RecordSource` is already a map-style dataset."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from recordio.arguments import check_int
from recordio.extras import require
from recordio.features.ragged import Ragged
from recordio.features.sparse import Sparse
from recordio.pipeline.collate import children, rebuild
from recordio.pipeline.dataset import dataset
from recordio.pipeline.iterable import Dataset, DatasetIterator
from recordio.storage.files import Files
from recordio.tasks.detection import TfExampleDecoder

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "recordio.torch")

__all__ = ["IterableDataset", "collate"]

_DETECTION = TfExampleDecoder()


class IterableDataset(torch.utils.data.IterableDataset[Any]):
    """`recordio.dataset`, split among distributed ranks and DataLoader workers with no record repeated.

    It takes the options of `dataset`. `shard` stands for (rank, world size) where those are not
    torch.distributed's, and a numbered `steps_per_epoch` is each rank's. With `batch_size` here, give the
    DataLoader `batch_size=None`. Its iterators resume under torchdata's StatefulDataLoader.

    >>> with rio.RecordWriter("letters.tfrecord") as writer:
    ...     writer.write_many([b"a", b"b", b"c"])
    >>> letters = IterableDataset("letters.tfrecord")
    >>> list(torch.utils.data.DataLoader(letters, batch_size=2, collate_fn=collate))
    [[b'a', b'b'], [b'c']]
    """

    def __init__(
        self, files: Files, features: Mapping[str, Any] | None = None, **dataset_options: Any
    ) -> None:
        self._dataset = dataset(files, features, **dataset_options)
        self._has_shard = "shard" in dataset_options
        self._has_workers = dataset_options.get("num_workers") is not None
        self._rank = (0, 1)
        # Shared, so that set_epoch reaches persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._for_rank().prepare()

    def set_epoch(self, epoch: int) -> None:
        """Select the order and `rng` of later iterations."""
        self._epoch.fill_(check_int("epoch", epoch, 0))

    def _for_rank(self) -> Dataset:
        self._note_rank()
        return self._dataset.split(*self._rank)

    def _note_rank(self) -> None:
        if not self._has_shard and torch.distributed.is_available() and torch.distributed.is_initialized():
            self._rank = torch.distributed.get_rank(), torch.distributed.get_world_size()

    def __getstate__(self) -> dict[str, Any]:
        self._note_rank()  # A spawned worker is in no process group.
        return self.__dict__

    def __iter__(self) -> DatasetIterator:
        part = self._for_rank()
        if worker := torch.utils.data.get_worker_info():
            threads = None if self._has_workers else 0  # The DataLoader's processes already use the cores.
            part = part.split(worker.id, worker.num_workers, among="workers", num_workers=threads)
        part.set_epoch(int(self._epoch))
        return iter(part)


def collate(elements: Sequence[Any], ragged_keys: Collection[str] = ()) -> Any:
    """A DataLoader `collate_fn` that gives tensors, through dicts and tuples.

    Bytes and text become lists. So do values whose shapes differ, as a list of tensors. Those under
    `ragged_keys`, and a detection sample's `groundtruth_*` unless it is padded, are always lists.

    >>> collate([{"n": np.int64(1), "ids": np.array([7])}, {"n": np.int64(2), "ids": np.array([8, 9])}])
    {'n': tensor([1, 2]), 'ids': [tensor([7]), tensor([8, 9])]}
    """
    if not len(elements):
        raise ValueError("there are no elements to collate")
    return _collate(elements, "element", ragged_keys, False)


def _collate(values: Sequence[Any], name: str, ragged_keys: Collection[str], ragged: bool) -> Any:
    first = values[0]
    if (fields := children(values, name)) is not None:
        if isinstance(first, Mapping) and "groundtruth_boxes" in first:
            ragged_keys = {*ragged_keys, *_DETECTION.ragged_keys(first)}
        return rebuild(
            first,
            {key: _collate(v, path, ragged_keys, ragged or key in ragged_keys) for key, path, v in fields},
        )
    if all(value is None for value in values):
        return None
    if isinstance(first, Sparse):
        return _convert(Sparse.from_rows(values))
    items = [_convert(value) for value in values]
    if ragged or not all(isinstance(item, torch.Tensor) and item.shape == items[0].shape for item in items):
        return items
    return torch.utils.data.default_collate(items)


def _convert(value: Any) -> Any:
    if isinstance(value, Ragged):
        return [_convert(row) for row in value]
    if isinstance(value, Sparse):
        if value.values.dtype == object:
            return value
        shape = [int(size) for size in value.dense_shape]
        return torch.sparse_coo_tensor(
            _convert(value.indices.T), _convert(value.values), shape, check_invariants=True
        )
    if value is None or isinstance(value, bytes | str | torch.Tensor):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return np.array(value, object).tolist()
    if array.dtype.name == "bfloat16":
        return _convert(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.require(array, requirements=("C", "W")))
