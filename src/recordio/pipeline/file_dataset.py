"""The kind of `Dataset` that reads files or a `RecordSource`."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Generator, Mapping
from typing import Any, Self

from recordio.errors import OnCorrupt
from recordio.pipeline import state as states
from recordio.pipeline.declarations.options import MAX_SUMMED_EPOCHS, Options
from recordio.pipeline.declarations.stages import given, resizing
from recordio.pipeline.describe import describe_files, function_name
from recordio.pipeline.engine.delivery import Delivery
from recordio.pipeline.engine.epochs import Epochs
from recordio.pipeline.engine.laps import Laps
from recordio.pipeline.engine.workers import Demand, Pool, Workers
from recordio.pipeline.iterable import Dataset, Handover
from recordio.pipeline.order.catalog import Catalog
from recordio.pipeline.order.epoch_order import Order
from recordio.pipeline.order.handover import refuse, take_over
from recordio.pipeline.order.outlines import Outlines
from recordio.pipeline.parts import Run, cursor_of
from recordio.pipeline.stages.cache import Cache
from recordio.pipeline.state import Cursor

# What may differ between the ranks that saved a state and those that take it over.
_SHARDING = ("shard", "shard_by", "batch_size")


class FileDataset(Dataset[Any]):
    """What `dataset` returns."""

    def __init__(self, catalog: Catalog, demand: Demand, options: Options, on_corrupt: OnCorrupt) -> None:
        super().__init__(options.seed, options.epoch_stride)
        self._catalog = catalog
        self._demand, self._route = demand, demand.route
        self._cache = Cache(options.cache) if options.cache else None
        self._outlines = None if self._cache is None else Outlines(self._cache.holds)
        self._options = options
        self._on_corrupt = on_corrupt
        self._ranks = options.shard[1]
        self._allow_empty = False
        self._pipes = [file.name for file in catalog.files if file.size is None and not file.is_remote]
        self._iterated = False
        if self._pipes and options.epochs != 1:
            raise ValueError(f"{self._pipes[0]} can be read only once, so epochs must be 1")
        self._order()  # Reject impossible sharding here, so that the error does not wait for the first step.

    def _order(self, start: Cursor | None = None) -> Order:
        return Order(self._catalog, self._options, start or self._start())

    def _start(self) -> Cursor:
        """Return the cursor at which the next iteration starts."""
        is_sharded = self._options.shard[1] > 1
        shift = self._epoch - self._named_epoch if is_sharded and self._options.shuffle else 0
        abandoned = self._ranks > 1 and self._epoch not in (self._named_epoch, self._common_epoch)
        return Cursor(self._seed[0], self._epoch, self._epoch, shift=shift, abandoned=abandoned)

    def prepare(self) -> None:
        order = self._order()
        order.steps(self._epoch)
        if order.by_number:
            self._catalog.table.close()

    def _length(self) -> int:
        options = self._options
        if options.epochs is None:
            raise TypeError("the dataset has no length: it is endless, since epochs=None")
        if isinstance(options.steps_per_epoch, int) or not options.epochs:
            return options.epochs and options.epochs * options.count_steps([])
        if options.steps_per_epoch is None and (names := self._unpredictable()):
            raise TypeError(
                f"the dataset has no length: {names[0]} can change the number of elements. "
                "Give steps_per_epoch as a number"
            )
        order = self._order()
        needs_table = order.by_number or (options.steps_per_epoch is not None and self._catalog.random_access)
        self._catalog.count_quickly(with_table=needs_table)
        if options.steps_per_epoch is None and not order.by_number:
            self._catalog.check_not_grown()

        def count(epoch: int) -> int:
            sizes = order.shard_sizes(epoch)
            return sizes[options.shard[0]] if options.span_epochs else options.count_steps(sizes)

        if not order.reassigns_files or len(set(self._catalog.counts)) == 1:
            total = options.epochs * count(self._epoch)
        elif options.epochs > MAX_SUMMED_EPOCHS:
            raise TypeError(
                "the dataset has no length: the shard's size differs between epochs, and there are more than "
                f"{MAX_SUMMED_EPOCHS:,} to add up. Give steps_per_epoch as a number"
            )
        else:
            total = sum(map(count, range(self._epoch, self._epoch + options.epochs)))
        return options.count_batches(total) if options.span_epochs else total

    def _unpredictable(self) -> list[str]:
        """Return the options that can change the number of elements."""
        return resizing(self._route.functions) + ([] if self._on_corrupt == "raise" else ["on_corrupt"])

    def __repr__(self) -> str:
        parts = [describe_files(self._catalog.files)]
        if self._catalog.subset is not None:
            parts.append(f"records={len(self._catalog.subset)}")
        if keys := max(leg.loader.keys for leg in self._route.legs):
            parts.append(f"features={list(keys)}")
        parts += [
            f"{stage.option}={function_name(function)}" for stage, function in given(self._route.functions)
        ]
        for field in dataclasses.fields(self._options):
            if repr(value := getattr(self._options, field.name)) != repr(field.default):
                parts.append(f"{field.name}={list(value) if isinstance(value, frozenset) else value!r}")
        return f"Dataset({', '.join(parts)})"

    def _split(self, index: int, count: int, among_ranks: bool, num_workers: int | None) -> Self:
        part, options = copy.copy(self), self._options
        shard, shards = options.shard
        steps = options.steps_per_epoch
        if isinstance(steps, int) and not among_ranks:
            steps = len(range(index, steps, count))
        part._options = dataclasses.replace(
            options,
            shard=(shard + shards * index, shards * count),
            # `Options` rejects sharded shuffling without a seed, but workers share the one that was drawn.
            seed=options.seed if among_ranks and (count > 1 or shards == 1) else self._seed[0],
            steps_per_epoch=steps,
        )
        # Restore the caller's seed: a state saves that option, and must load whatever seed was drawn.
        part._options.seed = options.seed
        if among_ranks:
            part._ranks *= count
        elif index > 0:
            part._allow_empty = True
        if num_workers is not None:
            part._demand = self._demand._replace(num_workers=num_workers, is_automatic=False)
        part._order()
        return part

    def _begin(self) -> Cursor:
        if self._pipes and self._iterated:
            raise ValueError(f"{self._pipes[0]} can be read only once")
        self._iterated = True
        start = self._start()
        self._next_epoch()
        return start

    def _finish(self, progress: Any) -> None:
        if cursor_of(progress).first_epoch == self._common_epoch:
            self._common_epoch += self._epoch_stride

    def _rewind(self, progress: Any, unsharded: bool) -> Cursor:
        cursor: Cursor = cursor_of(progress).next_epoch()
        return cursor._replace(epoch=cursor.first_epoch, unsharded=unsharded and self._options.shard[1] > 1)

    def _demands(self) -> list[Demand]:
        return [self._demand]

    def _runs(self, progress: Any, pool: Pool, share: float) -> Generator[Run, None, None]:
        options, start, mixed = self._options, cursor_of(progress), share < 1
        # In a mixture, threads that read ahead for every source would add up.
        threads = self._demand.num_workers > 0 and not mixed
        order = Order(self._catalog, options, start, threads=threads, mixed=mixed, cached=self._outlines)
        workers = Workers(pool, self._demand, share, self._on_corrupt)
        laps = Laps(options, workers, self._cache, [file.name for file in self._catalog.files])
        delivery, resizers = Delivery(options, workers, self._on_corrupt), resizing(self._route.functions)
        by_chance = "random_flat_map" in resizers
        epochs = Epochs(
            order, options, laps, delivery, bool(resizers), by_chance, self._ranks, self._allow_empty
        )
        return epochs.runs(start)

    def _is_endless(self) -> bool:
        return self._options.epochs is None

    def _can_restart(self) -> bool:
        return not self._pipes

    def _settings(self, options: Options) -> dict[str, Any]:
        stages, group = given(self._route.functions), self._route.functions.get("group")
        return {
            **vars(options),
            "random_access": Order(self._catalog, options, self._start()).by_number,
            "flat_map": any((stage.takes, stage.gives) == ("element", "many") for stage, _ in stages),
            "group_size": None if group is None else options.run_size(group),
        }

    def _save(self, progress: Any) -> dict[str, Any]:
        cursor = cursor_of(progress)
        cursor = cursor._replace(evened=self._order(cursor).evened)
        return states.save(cursor, self._catalog.fingerprint, self._settings(self._options))

    def _load(self, state: Mapping[str, Any], handover: Handover = "alone") -> Cursor:
        states.check_version(state)
        new, saved = self._options, state.get("settings", {})
        is_rank = self._ranks == new.shard[1]  # A data loader's workers are never at the same step.
        if handover == "never" or not is_rank or tuple(saved.get("shard", new.shard)) == new.shard:
            return states.load(state, self._catalog.has_fingerprint, self._settings(new))
        old = copy.copy(new)
        vars(old).update(
            {name: saved[name] for name in _SHARDING}, shard=tuple(saved["shard"]), epochs=saved.get("epochs")
        )
        cursor = states.load(
            state, self._catalog.has_fingerprint, self._settings(old) | {"epochs": new.epochs}
        )
        holders = {"shuffle_buffer": new.shuffle_buffer, "group": self._route.functions.get("group")}
        if names := self._unpredictable() + [name for name, value in holders.items() if value is not None]:
            refuse(old, new, f"{names[0]} makes each rank's progress unknown to the others")
        return take_over(cursor, old, new, self._catalog, is_mixed=handover == "mixed")

    def _adopt(self, progress: Cursor) -> None:
        self._continue_from(progress.seed, progress.first_epoch, progress.shift)
        self._common_epoch = -1 if progress.abandoned else self._epoch
