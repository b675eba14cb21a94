"""Choosing the epoch of each pass over a DataLoader, so that all of its workers use the same one.

Workers take disjoint parts of one epoch's order, so workers in different epochs would lose and repeat
records. They start at different times, and the main process is not told when a pass begins. So the first
worker to begin a pass chooses its epoch and records it in shared memory, where the others look it up.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

import torch

from recordio.torch.shared import SharedWithWorkers

_MOST_GROUPS = 16
_MOST_JUMPS = 16


@dataclass
class _Group:
    """The workers that one loader started together. Persistent workers make many passes.

    Attributes:
        key: The loader's base seed and its number of workers.
        members: The ids of the workers that have begun their first pass.
        passes: How many passes the fastest worker has begun.
        jumps: For each pass whose epoch does not follow from that of the one before: its number, its epoch,
            and how far each later pass advances. A slow worker may be many passes behind.
    """

    key: tuple[int, int]
    members: set[int] = field(default_factory=set)
    passes: int = 0
    jumps: list[tuple[int, int, int]] = field(default_factory=list)

    def epoch_of(self, number: int) -> int:
        start, epoch, stride = max(jump for jump in self.jumps if jump[0] <= number)
        return epoch + (number - start) * stride

    def add_pass(self, number: int, epoch: int, stride: int) -> None:
        if not self.jumps or self.epoch_of(number) != epoch:
            self.jumps = [*self.jumps, (number, epoch, stride)][-_MOST_JUMPS:]
        self.passes = number + 1


@dataclass
class _State:
    """What the main process and the workers share.

    Attributes:
        next_epoch: The epoch of the next pass.
        last_epoch: The epoch of the latest pass, or None if repeating it deserves no warning.
        set_by_user: Whether the user has ever called `set_epoch`.
        set_since_pass: Whether the user has called it since the latest pass began.
        accelerate_epoch: The last epoch that Accelerate gave.
        lightning_epoch: The last epoch that Lightning was seen to be in.
        seeds: The seeds of a loaded state.
        groups: The groups that began a pass most recently, by serial number, oldest first.
        group_count: How many groups there have been.
    """

    next_epoch: int
    last_epoch: int | None = None
    set_by_user: bool = False
    set_since_pass: bool = False
    accelerate_epoch: int = 0
    lightning_epoch: int | None = None
    seeds: list[int] | None = None
    groups: dict[int, _Group] = field(default_factory=dict)
    group_count: int = 0


class EpochCounter:
    """The epochs of one `IterableDataset`.

    Args:
        first_epoch: The epoch of the first pass.
        epochs: How many epochs one pass runs.
        reshuffle: Whether each pass moves on to new epochs. None means that the user has not said.
        shuffles: Whether the order depends on the epoch.
    """

    def __init__(self, first_epoch: int, epochs: int, reshuffle: bool | None, shuffles: bool) -> None:
        self._shared = SharedWithWorkers(_State(first_epoch))
        self._epochs = epochs
        self._reshuffle = reshuffle
        self._warns = shuffles and reshuffle is None
        # These two change only in a worker's copy.
        self._serial = 0
        self._passes = 0

    def set_by_user(self, epoch: int) -> None:
        with self._shared.edit() as state:
            state.next_epoch, state.set_by_user, state.set_since_pass = epoch, True, True

    def set_by_accelerate(self, epoch: int) -> None:
        """Follow Accelerate, which gives its count before every pass, unless the user has set an epoch."""
        with self._shared.edit() as state:
            # Accelerate's count does not advance when a loop ends early, which must not undo reshuffling.
            if epoch != state.accelerate_epoch and not state.set_since_pass:
                state.next_epoch = epoch * self._epochs
            state.accelerate_epoch = epoch

    def begin(self, lightning_epoch: int | None) -> tuple[int, list[int] | None]:
        """Return the epoch of the pass that this process is beginning, and the seeds of any loaded state.

        `lightning_epoch` is Lightning's epoch when it last started this loader, if it is training on it.
        """
        worker = torch.utils.data.get_worker_info()
        with self._shared.edit() as state:
            repeats = False
            if worker is None:
                epoch, repeats = self._choose(state, lightning_epoch)
            else:
                group, number = self._join(state, worker), self._passes
                if number >= group.passes:
                    epoch, repeats = self._choose(state, lightning_epoch)
                    group.add_pass(number, epoch, state.next_epoch - epoch)
                epoch = group.epoch_of(number)
                self._passes += 1
        if repeats and self._warns:
            warnings.warn(
                "this pass over the dataset repeats the order and the random numbers of the last. "
                "Call set_epoch before each pass, or pass reshuffle_each_iteration=True. "
                "If the repeat is intended, pass reshuffle_each_iteration=False",
                stacklevel=3,
            )
        return epoch, state.seeds

    def resume(self, epoch: int, seeds: list[int], lightning_epoch: int | None) -> None:
        """Make later passes follow on from a loaded one, which began at `epoch`."""
        with self._shared.edit() as state:
            state.seeds, state.last_epoch = seeds, None
            if self._advances(state, lightning_epoch):
                state.next_epoch = epoch + self._epochs

    def _advances(self, state: _State, lightning_epoch: int | None) -> bool:
        if self._reshuffle is None:
            return lightning_epoch is not None and not state.set_by_user
        return self._reshuffle

    def _choose(self, state: _State, lightning_epoch: int | None) -> tuple[int, bool]:
        """Return the epoch of a new pass, and whether it repeats the last by what looks like an oversight."""
        epoch, advances = state.next_epoch, self._advances(state, lightning_epoch)
        if advances and lightning_epoch is not None and not state.set_by_user:
            # A run starts at Lightning's epoch, which survives a checkpoint. From there we count passes:
            # persistent workers don't see its later epochs, and it may cycle a loader within one.
            same_run = state.lightning_epoch is not None and lightning_epoch >= state.lightning_epoch
            epoch = max(epoch if same_run else 0, lightning_epoch * self._epochs)
            state.lightning_epoch = lightning_epoch
        repeats = epoch == state.last_epoch and not state.set_by_user and not advances
        state.next_epoch = epoch + self._epochs if advances else epoch
        state.last_epoch, state.set_since_pass = epoch, False
        return epoch, repeats

    def _join(self, state: _State, worker: Any) -> _Group:
        """Return this worker's group, and mark it as the most recent."""
        key = worker.seed - worker.id, worker.num_workers
        if not self._serial:
            # A program that seeds PyTorch before each pass gives many groups the same key.
            newest = max((serial for serial, group in state.groups.items() if group.key == key), default=0)
            if not newest or worker.id in state.groups[newest].members:
                newest = state.group_count = state.group_count + 1
            self._serial = newest
        group = state.groups.pop(self._serial, None) or _Group(key)
        group.members.add(worker.id)
        state.groups = dict([*state.groups.items(), (self._serial, group)][-_MOST_GROUPS:])
        return group
