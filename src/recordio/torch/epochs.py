"""Choosing the epoch of each pass over a DataLoader, so that all of its workers use the same one.

Workers start at different times, and the main process is not told when a pass begins. So the first worker to
begin a pass chooses its epoch and records it in shared memory, where the others look it up.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace

from recordio.torch.callers import Caller
from recordio.torch.shared import SharedWithWorkers

_MOST_TEAMS = 16
_MOST_JUMPS = 16
# Further passes within one of a trainer's epochs take epochs this far apart, which the trainer won't reach.
_LAP = 1 << 20


@dataclass(frozen=True)
class Pass:
    """The epochs of one pass: `epoch` selects its order and random numbers, and `deal` each shard's records.

    Shards are disjoint if their `deal` is the same, so it never follows from a count that one rank keeps. The
    first row that applies decides. The named epoch is the last one given to `set_epoch`, at first 0.

    | The pass | `epoch` | `deal` |
    |---|---|---|
    | has `reshuffle_each_iteration=False` | The named one | The named one |
    | is the first in a trainer's epoch | The trainer's, counted on from the named one | That epoch |
    | is a further one in that epoch | A new one, unless the ranks are in lockstep | That epoch |
    | is the first since `set_epoch` | The named one | The named one |
    | is by workers that outlive the trainer's epoch | The one after their last | The named one |
    | is any other | The one after the dataset's last | The named one |

    Workers that outlive the trainer's epoch take the named deal from their first pass on. Where no other rank
    has a share, `deal` is `epoch`, so that the workers' shares change in each pass.
    """

    epoch: int
    deal: int


@dataclass
class _Team:
    """The passes of the workers that one loader started together. A slow worker may be many passes behind.

    Attributes:
        passes: How many passes the fastest worker has begun.
        jumps: The number and the choice of each pass that does not simply follow the one before.
    """

    passes: int = 0
    jumps: list[tuple[int, Pass]] = field(default_factory=list)

    def get(self, number: int, stride: int) -> Pass:
        start, choice = next(jump for jump in reversed(self.jumps) if jump[0] <= number)
        return replace(choice, epoch=choice.epoch + (number - start) * stride)

    def add(self, number: int, choice: Pass, stride: int) -> None:
        if not self.jumps or self.get(number, stride) != choice:
            self.jumps = [*self.jumps, (number, choice)][-_MOST_JUMPS:]
        self.passes = number + 1


@dataclass
class _State:
    """What the main process and the workers share.

    Attributes:
        next_epoch: The epoch after the last pass.
        named: The epoch that the user last named.
        common: The epoch that finished passes alone have led to since then, or -1 if there is none.
        is_fresh: Whether no pass has begun since then.
        offset: What to add to a trainer's epoch. None makes its next epoch the named one.
        accelerate_epoch: The last epoch that Accelerate gave.
        laps: The latest epoch that came from a trainer, and how many passes have begun in it.
        seeds: The seeds of a loaded state.
        teams: The teams that began a pass most recently, oldest first.
    """

    next_epoch: int
    named: int
    common: int
    offset: int | None
    is_fresh: bool = False
    accelerate_epoch: int | None = None
    laps: tuple[int, int] = (0, 0)
    seeds: list[int] | None = None
    teams: dict[int, _Team] = field(default_factory=dict)


class EpochCounter:
    """The epochs of one `IterableDataset`.

    Args:
        first: The first pass.
        stride: How many epochs each pass moves on.
        shuffles: Whether the order depends on the epoch.
    """

    def __init__(self, first: Pass, stride: int, shuffles: bool) -> None:
        self._shared = SharedWithWorkers(_State(first.epoch, first.deal, first.epoch, first.deal))
        self._stride = stride
        self._shuffles = shuffles
        # These two belong to this process: how many passes it has begun as a worker, and the latest epoch.
        self._passes = 0
        self._last = first.epoch

    def set_by_user(self, epoch: int) -> None:
        with self._shared.edit() as state:
            state.next_epoch, state.named, state.is_fresh = epoch, epoch, True
            state.common, state.offset, state.laps = epoch, None, (0, 0)

    def set_by_accelerate(self, epoch: int) -> None:
        with self._shared.edit() as state:
            state.accelerate_epoch = epoch

    def begin(
        self, caller: Caller, *, in_worker: bool, alone: bool, lockstep: bool
    ) -> tuple[Pass, int, list[int] | None]:
        """Return the pass that this process is beginning, the common epoch, and a loaded state's seeds.

        Args:
            caller: Who is reading.
            in_worker: Whether this is a DataLoader worker.
            alone: Whether no other rank has a share of the records.
            lockstep: Whether other ranks must get the same stream.
        """
        with self._shared.edit() as state:
            if caller.team is None or not self._shared.is_shared:
                choice = self._choose(state, caller, lockstep)
                alone = alone and not in_worker  # This copy was made in a worker, and cannot ask the others.
            else:
                team = state.teams.pop(caller.team, None) or _Team()
                state.teams = dict([*state.teams.items(), (caller.team, team)][-_MOST_TEAMS:])
                if self._passes >= team.passes:
                    team.add(self._passes, self._choose(state, caller, lockstep), self._stride)
                choice = team.get(self._passes, self._stride)
        self._passes += in_worker
        self._last = choice.epoch
        return Pass(choice.epoch, choice.epoch) if alone else choice, state.common, state.seeds

    def finish(self, epoch: int) -> None:
        """Note that the pass which began at `epoch` has come to its end."""
        with self._shared.edit() as state:
            if epoch == state.common:
                state.common += self._stride

    def resume(self, loaded: Pass, replaced: Pass, seeds: list[int], abandoned: bool) -> None:
        """Make later passes follow on from a loaded one, which takes the place of the pass `replaced`."""
        self._last = loaded.epoch
        with self._shared.edit() as state:
            state.seeds, state.laps = seeds, (0, 0)
            if loaded.epoch < replaced.epoch == state.named:
                # The loader restores a finished pass, and then begins the one that `set_epoch` was meant for.
                state.next_epoch = state.named
            elif self._stride:
                state.next_epoch, state.named = loaded.epoch + self._stride, loaded.deal
                state.common = -1 if abandoned else state.next_epoch

    def _choose(self, state: _State, caller: Caller, lockstep: bool) -> Pass:
        """Apply the table of `Pass`, and count the pass."""
        told = state.accelerate_epoch if caller.accelerate else None
        outlives = told is None and caller.epoch is not None and caller.persistent
        trainers = caller.epoch if told is None else told
        if not self._stride:
            choice = Pass(state.named, state.named)
        elif trainers is not None and not (outlives and self._passes):
            choice = self._follow(state, trainers * self._stride, lockstep)
        elif outlives and not state.is_fresh:
            choice = Pass(self._last + self._stride, state.named)
        else:
            choice = Pass(state.next_epoch, state.named)
        state.next_epoch, state.is_fresh = choice.epoch + self._stride, False
        return replace(choice, deal=state.named) if outlives else choice

    def _follow(self, state: _State, trainers: int, lockstep: bool) -> Pass:
        if state.offset is None:
            state.offset = state.named - trainers
        epoch = max(state.offset + trainers, 0)
        laps = state.laps[1] if state.laps[0] == epoch else 0
        state.laps = epoch, laps + 1
        if lockstep and laps == 2 and self._shuffles:  # The second pass may follow a look at a batch.
            warnings.warn(
                "the trainer is still in the same epoch, so this pass repeats the order of the last. "
                "If your loop ends early, call set_epoch on every rank before each pass",
                stacklevel=5,
            )
        return Pass(epoch if lockstep else epoch + laps * _LAP, epoch)
