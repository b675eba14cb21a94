"""Finding out from the call stack which loader or trainer is using a dataset.

PyTorch gives a dataset no reference to its loader, and the trainers have no hook for one. Yet the right
records, epoch and length depend on them. Whether a package is imported is not enough to go by: a program may
hand one loader to Accelerate and keep another for itself. A forked worker inherits its parent's stack.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

_ACCELERATE = "accelerate.data_loader"
_LIGHTNING_LOOPS = ("lightning.pytorch.loops", "pytorch_lightning.loops")


def is_starting_worker() -> bool:
    """Return whether a DataLoader or a StatefulDataLoader is starting a worker process."""
    return any(f.f_code.co_qualname.endswith("MultiProcessingDataLoaderIter.__init__") for _, f in _stack())


def measured_loader() -> torch.utils.data.DataLoader[Any] | None:
    """Return the DataLoader whose `len` is being computed, if there is one."""
    loader: torch.utils.data.DataLoader[Any] | None = _instance(
        "torch.utils.data.dataloader", "DataLoader.__len__"
    )
    return loader


def is_accelerate() -> bool:
    """Return whether the caller is a loader that Accelerate has prepared."""
    return any(module == _ACCELERATE for module, _ in _stack())


def accelerate_dispatcher() -> Any:
    """Return the loader with which Accelerate reads on one rank and sends slices to the others, or None."""
    return _instance(_ACCELERATE, "DataLoaderDispatcher.")


def accelerate_shard() -> Any:
    """Return the wrapper through which Accelerate reads on every rank and keeps that rank's part, or None."""
    return _instance(_ACCELERATE, "IterableDatasetShard.")


def accelerate_sizes_last_batch() -> bool:
    """Return whether Accelerate is computing the size of the last batch of a loader with several workers."""
    loader = _instance(_ACCELERATE, "DataLoaderStateMixin.begin")
    return loader is not None and loader.num_workers > 1


def lightning_epoch() -> int | None:
    """Return the epoch for which Lightning is iterating its training loader, or None if it is not."""
    fetching = False
    for module, frame in _stack():
        package, _, name = module.rpartition(".")
        if package not in _LIGHTNING_LOOPS:
            continue
        if name == "fetchers":
            fetching = True
        elif fetching and name in ("fit_loop", "training_epoch_loop"):
            return _coming_epoch(frame.f_locals["self"].trainer.fit_loop)
        else:
            break  # This is validation, or a loop in the user's own hook.
    return None


def _coming_epoch(fit_loop: Any) -> int:
    # On resuming, Lightning iterates the loader before it brings `current_epoch` up to date.
    epochs, batches = fit_loop.epoch_progress.current, fit_loop.epoch_loop.batch_progress
    saved_in_last_batch = batches.is_last_batch and batches.total.completed < batches.total.processed
    return int(epochs.started if saved_in_last_batch else epochs.processed)


def _instance(module: str, method_prefix: str) -> Any:
    for name, frame in _stack():
        if name == module and frame.f_code.co_qualname.startswith(method_prefix):
            return frame.f_locals["self"]
    return None


def _stack() -> Iterator[tuple[str, FrameType]]:
    """Yield the module name and the frame of each caller, innermost first."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield str(frame.f_globals.get("__name__")), frame
