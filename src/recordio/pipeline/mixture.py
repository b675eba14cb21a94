"""The kind of `Dataset` that draws from other datasets."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recordio.pipeline import state as states
from recordio.pipeline.declarations.options import NO_RECORDS, Options
from recordio.pipeline.declarations.stages import resizing
from recordio.pipeline.engine.delivery import Delivery
from recordio.pipeline.engine.workers import Demand, Pool, Workers
from recordio.pipeline.iterable import Dataset, Handover
from recordio.pipeline.order.permutation import uniform
from recordio.pipeline.parts import Gathered, Part, Parts, Processed, Run, cursor_of
from recordio.pipeline.stages.route import mixture_route

_DRAWS_AT_ONCE = 256
_STATE_KEYS = ("settings", "seed", "epoch", "draws", "sources")
# What version 3 adds to the settings, with the values that they have in version 2.
_SETTINGS_3 = {"group_size": None, "steps_per_epoch": None}


class _Cursor(NamedTuple):
    """How many elements have been drawn, and the progress of each source. See `Cursor` for the last two."""

    seed: int
    epoch: int
    draws: int
    sources: tuple[Any, ...]
    steps: int = 0
    grouped: int = 0


class _DrawTrail(NamedTuple):
    """The trail of the draws that follow `start`. For each, it has the source's index and its progress."""

    start: _Cursor
    drawn: list[tuple[int, Any]]
    worker: tuple[int, ...]
    lap: int = 0

    def after(self, row: int) -> _Cursor:
        seed, epoch, draws, sources, *_ = self.start
        latest = list(sources)
        for choice, progress in self.drawn[: row + 1]:
            latest[choice] = progress
        return _Cursor(seed, epoch, draws + row + 1, tuple(latest))

    def locate(self, error: Exception, row: int) -> None:
        trail, at, _ = self.drawn[row][1]
        trail.locate(error, at)

    def entropy(self, row: int) -> tuple[int, ...]:
        return self.start.seed, self.start.epoch, self.start.draws + row, *self.worker


class Mixture(Dataset[Any]):
    """What `mix` returns. The sources do the prefetching, and the mixture's own stages run in the caller."""

    def __init__(
        self,
        sources: list[Dataset[Any]],
        weights: list[float],
        stop_on_empty: bool,
        functions: Mapping[str, Any],
        options: Options,
    ) -> None:
        self._sources = [source for source, weight in zip(sources, weights, strict=True) if weight]
        super().__init__(options.seed, max(source._epoch_stride for source in self._sources))
        self._weights = weights
        self._shares = np.array([weight for weight in weights if weight]) / sum(weights)
        self._options = options
        self._stop_on_empty = stop_on_empty
        self._route = mixture_route([source._route for source in self._sources], functions, options)
        first, *others = (source._on_corrupt for source in self._sources)
        self._on_corrupt = first if all(other == first for other in others) else "raise"
        # Part of the random key, so that each worker of a data loader makes different draws.
        self._worker: tuple[int, ...] = ()

    def _set_pass(self, epoch: int, named_epoch: int, common_epoch: int) -> None:
        super()._set_pass(epoch, named_epoch, common_epoch)
        for source in self._sources:
            source._set_pass(epoch, named_epoch, common_epoch)

    def _repeating(self) -> Self:
        same = super()._repeating()
        same._sources = [source._repeating() for source in self._sources]
        return same

    def prepare(self) -> None:
        for source in self._sources:
            source.prepare()

    def _length(self) -> int:
        if isinstance(self._options.steps_per_epoch, int):
            return self._options.steps_per_epoch
        if self._stop_on_empty and len(self._sources) > 1:
            raise TypeError("the mixture has no length: with stop_on_empty_dataset, chance decides its end")
        if resizing(self._route.functions):
            raise TypeError(
                "the mixture has no length: group can change it. Give steps_per_epoch as a number"
            )
        return self._options.count_batches(sum(map(len, self._sources)))

    def __repr__(self) -> str:
        shown = self._sources if len(self._sources) <= 3 else f"{len(self._sources)} datasets"
        batches = f", batch_size={self._options.batch_size}" if self._options.batch_size else ""
        return f"Mixture({shown}, weights={self._shares.round(4).tolist()}{batches})"

    def _split(self, index: int, count: int, among_ranks: bool, num_workers: int | None) -> Self:
        part = copy.copy(self)
        part._sources = [source._split(index, count, among_ranks, num_workers) for source in self._sources]
        if not among_ranks and count > 1:
            part._worker = (*self._worker, index)
            if isinstance(steps := self._options.steps_per_epoch, int):
                part._options = dataclasses.replace(
                    self._options, steps_per_epoch=len(range(index, steps, count))
                )
        return part

    def _begin(self) -> _Cursor:
        starts = [source._begin() for source in self._sources]
        for at, source in enumerate(self._sources):
            if isinstance(starts[at], states.Cursor):  # A source that is listed twice has abandoned no pass.
                starts[at] = starts[at]._replace(abandoned=starts[self._sources.index(source)].abandoned)
        return _Cursor(self._seed[0], self._next_epoch(), 0, tuple(starts))

    def _finish(self, progress: Any) -> None:
        for source, own in zip(self._sources, cursor_of(progress).sources, strict=True):
            source._finish(own)

    def _rewind(self, progress: Any, unsharded: bool) -> _Cursor:
        seed, epoch, _, sources, *_ = cursor_of(progress)
        starts = (source._rewind(own, unsharded) for source, own in zip(self._sources, sources, strict=True))
        return _Cursor(seed, epoch, 0, tuple(starts))

    def _demands(self) -> list[Demand]:
        return [demand for source in self._sources for demand in source._demands()]

    def _runs(self, progress: Any, pool: Pool, share: float) -> Generator[Run, None, None]:
        start, limit = cursor_of(progress), self._options.steps_per_epoch
        assert not isinstance(limit, str)
        if limit is not None and start.steps >= limit:
            return
        if limit is None and self._options.batch_size is None and self._route.functions.get("group") is None:
            with closing(self._draw(start, pool, share)) as draws:  # One run, which is twice as fast.
                yield draws
            return
        workers = Workers(pool, Demand(self._route), share, self._on_corrupt)
        delivery = Delivery(self._options, workers, self._on_corrupt)
        parts = self._parts(start, pool, share)
        is_unbounded = any(source._is_endless() for source in self._sources)
        steps = yield from delivery.steps(parts, start, limit, is_unbounded=is_unbounded)
        if limit is not None and steps < limit:
            raise ValueError(NO_RECORDS)

    def _parts(self, start: _Cursor, pool: Pool, share: float) -> Parts:
        """Yield the elements after `start`. To fill `steps_per_epoch`, the sources start over."""
        end = yield from self._lap(start, 0, pool, share)
        if self._options.steps_per_epoch is None or not self._can_restart():
            return
        for number in itertools.count(1):
            # As in a dataset, a shard that has no elements of its own fills its steps from all the data.
            for unsharded in (False, True):
                start = self._rewind(end, unsharded)._replace(draws=end.draws)
                if (end := (yield from self._lap(start, number, pool, share))).draws > start.draws:
                    break
            else:
                return

    def _lap(self, start: _Cursor, number: int, pool: Pool, share: float) -> Generator[Part, None, _Cursor]:
        """Yield elements until the sources run out, and return the cursor at that point."""
        group = self._route.functions.get("group")
        size = (self._options.batch_size or 1) if group is None else self._options.run_size(group)
        last: Any = start
        with closing(self._draw(start, pool, share)) as draws:
            while drawn := list(itertools.islice(draws, size)):
                values, progress = zip(*drawn, strict=True)
                yield Part(Processed(values, Gathered(progress, number)), 0, len(values))
                last = progress[-1]
        end: _Cursor = cursor_of(last)
        return end

    def _draw(self, start: _Cursor, pool: Pool, share: float) -> Generator[tuple[Any, Any], None, None]:
        """Yield each element with its progress.

        Each draw gives every source a random waiting time, shorter for a larger weight, and takes the first
        source that has an element. So a state need not say which sources are known to be exhausted.
        """
        with ExitStack() as stack:
            streams: list[Iterator[Any]] = []
            for source, own, part in zip(self._sources, start.sources, self._shares.tolist(), strict=True):
                runs = stack.enter_context(closing(source._runs(own, pool, share * part)))
                streams.append(itertools.chain.from_iterable(runs))
            exhausted = np.zeros(len(streams), bool)
            while not exhausted.all():
                trail = _DrawTrail(start, [], self._worker)
                for row, choice in enumerate(self._choices(start, exhausted)):
                    if (drawn := next(streams[choice], None)) is None:
                        if self._stop_on_empty:
                            return
                        exhausted[choice] = True
                        break
                    trail.drawn.append((choice, drawn[1]))
                    yield drawn[0], (trail, row, 0)
                start = trail.after(len(trail.drawn) - 1)

    def _choices(self, start: _Cursor, exhausted: NDArray[np.bool_]) -> list[int]:
        """Return the source of each of the next draws, as long as no more sources run out."""
        count = len(exhausted)
        indices = np.arange(start.draws * count, (start.draws + _DRAWS_AT_ONCE) * count).reshape(-1, count)
        with np.errstate(over="ignore", divide="ignore"):
            waits = -np.log(uniform(indices, "mix", start.seed, start.epoch, *self._worker)) / self._shares
        # A tiny weight can make a wait infinite, but only an exhausted source may wait for ever.
        waits = np.where(exhausted, np.inf, np.minimum(waits, sys.float_info.max))
        return list(waits.argmin(axis=1).tolist())

    def _is_endless(self) -> bool:
        return self._options.steps_per_epoch is None and any(source._is_endless() for source in self._sources)

    def _can_restart(self) -> bool:
        return all(source._can_restart() for source in self._sources)

    def _settings(self) -> dict[str, Any]:
        options, group = self._options, self._route.functions.get("group")
        return {
            "weights": list(self._weights),
            "seed": options.seed,
            "batch_size": options.batch_size,
            "drop_remainder": options.drop_remainder,
            "stop_on_empty_dataset": self._stop_on_empty,
            "group_size": None if group is None else options.run_size(group),
            "steps_per_epoch": options.steps_per_epoch,
        }

    def _save(self, progress: Any) -> dict[str, Any]:
        cursor, settings = cursor_of(progress), self._settings()
        sources = [source._save(own) for source, own in zip(self._sources, cursor.sources, strict=True)]
        state = {"version": 3, "settings": settings, **cursor._asdict(), "sources": sources}
        if not _SETTINGS_3.items() <= settings.items():
            return state
        earlier = {name: value for name, value in settings.items() if name not in _SETTINGS_3}
        return {"version": 2, **{key: state[key] for key in _STATE_KEYS}, "settings": earlier}

    def _load(self, state: Mapping[str, Any], handover: Handover = "alone") -> _Cursor:
        version = states.check_version(state)
        if "files" in state:
            raise ValueError("the state was saved by a single dataset, but this one is a mixture")
        states.check_keys(state, _STATE_KEYS if version < 3 else (*_STATE_KEYS, "steps", "grouped"))
        states.check_settings(state["settings"], self._settings())
        # Only if all ranks make the same draws are their sources equally far on.
        in_step = handover != "never" and self._options.seed is not None and version < 3
        sources = tuple(
            source._load(own, "mixed" if in_step else "never")
            for source, own in zip(self._sources, state["sources"], strict=True)
        )
        steps, grouped = state.get("steps", 0), state.get("grouped", 0)
        return _Cursor(state["seed"], state["epoch"], state["draws"], sources, steps, grouped)

    def _adopt(self, progress: _Cursor) -> None:
        self._continue_from(progress.seed, progress.epoch)
        for source, own in zip(self._sources, progress.sources, strict=True):
            source._adopt(own)
