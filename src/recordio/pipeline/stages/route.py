"""`Route`: how a dataset runs, decided once from its arguments."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from recordio.features.parsing.block import ParsedBlock
from recordio.pipeline.chunks import PIECE, POSITION, Origins, RngKey
from recordio.pipeline.declarations.options import Options
from recordio.pipeline.declarations.stages import STAGES, given, rewriting
from recordio.pipeline.stages.cache import Cached
from recordio.pipeline.stages.leg import Leg, Outcome, Task
from recordio.pipeline.stages.loader import Loader, distinct
from recordio.pipeline.stages.owning import memory_of, own
from recordio.pipeline.stages.rows import concatenated
from recordio.pipeline.stages.stacker import Stacker
from recordio.pipeline.stages.watch import Watch

Range: TypeAlias = tuple[Any, int, int]  # Some values, a start and a stop.


@dataclass(frozen=True, eq=False)
class Route:
    """Everything that is done to the records of one dataset. It is picklable, and workers call its methods.

    Workers take a chunk through one leg at a time. A stage that holds elements, the cache or the shuffle
    buffer, ends a leg. If that stage can hold serialized records, which are smaller and parse in blocks, the
    leg before it only filters, and parsing moves to the leg after it. Each leg has a form:

    | Form       | When                                                        | A worker returns          |
    |------------|-------------------------------------------------------------|---------------------------|
    | "raw"      | There is nothing to do                                      | No worker is called       |
    | "columns"  | Batches are sliced, or the leg only filters parsed records  | A block, or rows that pass|
    | "parsed"   | It only parses                                              | Elements                  |
    | "elements" | It decodes, or calls a function on each element             | Elements, made one by one |

    The last leg's values become batches in one of these ways:

    | `batches`  | When                                                        | How                       |
    |------------|-------------------------------------------------------------|---------------------------|
    | None       | There is no `batch_size`                                    |                           |
    | "slice"    | No function or option needs single elements                 | Views of a parsed block   |
    | "collate"  | There is a `collate`                                        | By that function          |
    | "stack"    | Otherwise                                                   | By `stacker`, or `fill`   |

    If each input of the last leg gives one element of a stack, workers write large arrays into their batch:

    | `fill`     | Workers                                                     | Each one writes           |
    |------------|-------------------------------------------------------------|---------------------------|
    | "slots"    | Threads, or the caller's own                                | Rows of any batch         |
    | "segments" | Processes                                                   | Whole batches, shared     |

    Attributes:
        functions: The caller's functions, by the names of their options.
        legs: The legs, in order. A mixture has none.
        whole: If a rejected batch can be made again from its records, all the stages as one leg.
    """

    functions: Mapping[str, Any]
    stacker: Stacker
    batches: Literal["slice", "collate", "stack"] | None
    legs: Sequence[Leg] = ()
    fill: Literal["slots", "segments"] | None = None
    whole: Leg | None = None

    @property
    def may_reject_batches(self) -> bool:
        """Whether a function of the caller's gets batches, and so can raise a `RecordError` for one."""
        return any(stage.takes == "batch" for stage, _ in given(self.functions))

    def process(self, leg: int, task: Task) -> Outcome:
        return self.legs[leg].process(task)

    def gather(self, ranges: Sequence[Range]) -> Any:
        """Build one batch."""
        if self.batches == "slice":
            block, start, stop = ranges[0]
            if len(ranges) > 1:
                block = ParsedBlock.join(ranges)
                start, stop = 0, len(block)
            decoding = self.legs[-1].loader.decoding
            return block.batch(start, stop) if decoding is None else decoding.batch(block.batch(start, stop))
        if self.batches == "stack" and (batch := self._gather_cached(ranges)) is not None:
            return batch
        if self.batches == "stack" and type(ranges[0][0]) is np.ndarray and not self.stacker.options.pads:
            batch = concatenated([values[start:stop] for values, start, stop in ranges])
            if batch is not None:
                return batch
        elements = [element for values, start, stop in ranges for element in values[start:stop]]
        if self.batches == "stack":
            return self.stacker.stack(elements)
        box = [self.functions["collate"](elements)]
        if type(box[0]) is not list:  # The elements of a list are the caller's own already.
            own(box, memory_of(elements))
        return box[0]

    def _gather_cached(self, ranges: Sequence[Range]) -> Any:
        """Return the batch straight from the cache's columns, or None if that would not be a plain stack."""
        if self.stacker.options.pads or any(type(values) is not Cached for values, _, _ in ranges):
            return None
        batch = ranges[0][0].cache.batch(np.concatenate([v.entries[start:stop] for v, start, stop in ranges]))
        return None if batch is None or self.stacker.ragged_keys(ranges[0][0][ranges[0][1]]) else batch

    def finish(self, box: list[Any], watch: Watch | None) -> Any:
        """Return the `batch_transform` of the batch in `box`, which is all that refers to that batch."""
        lent = list(memory_of(box[0]))
        with contextlib.nullcontext() if watch is None else watch.turn():
            box[0] = self.functions["batch_transform"](box[0])
            own(box, lent, watch)
        return box[0]

    def remake(self, records: Sequence[bytes], origins: Origins, key: RngKey) -> Any:
        """Make the values with these origins again, in place of ones that a function may have changed."""
        assert self.whole is not None
        if self.whole.is_one_to_one:
            outcome = self.whole.process(Task(records, origins, key))
            for failure in outcome.failures:
                raise failure.error
            return outcome.values
        wanted = [(position, piece) for position, piece in origins[:, POSITION : PIECE + 1].tolist()]
        needed, values = set(wanted), []
        made: dict[tuple[int, int], Any] = {}
        for row, name in enumerate(wanted):
            if name not in made:
                origin = origins[row : row + 1].copy()
                origin[:, PIECE] = 0
                outcome = self.whole.process(Task([records[row]], origin, key))
                names = ((name[0], piece) for piece in outcome.pieces or ())
                made.update(pair for pair in zip(names, outcome.values, strict=True) if pair[0] in needed)
            if name not in made:
                raise ValueError("flat_map must give the same elements whenever it gets the same record")
            values.append(made.pop(name))
        return values


def mixture_route(sources: Sequence[Route], functions: Mapping[str, Any], options: Options) -> Route:
    """Return the route of the elements that a mixture has drawn."""
    stackers = [Loader() if source.batches else source.stacker for source in sources]
    return Route(functions, Stacker(stackers, rewriting(functions), options), _batches(functions, options))


def dataset_route(
    loader: Loader,
    file_loaders: Sequence[Loader],
    functions: Mapping[str, Any],
    options: Options,
    remote: bool,
) -> Route:
    """Return the route of a dataset's records. `remote` says whether the workers are processes."""
    batches = "slice" if _can_slice(loader, functions, options) else _batches(functions, options)
    into = batches if batches in ("slice", "stack") and functions.get("group") is None else None
    steps = [(stage, function) for stage, function in given(functions) if stage.takes == "element"]
    whole = Leg(loader, file_loaders, steps, into or "caller")
    legs = [leg.parsing_in_blocks() for leg in _legs(whole, options)]
    last = legs[-1]
    fills = last.into == "stack" and last.form == "elements" and last.is_one_to_one and not options.pads
    keeps_records = functions.get("group") is None and (not options.cache or batches == "slice")
    return Route(
        functions,
        Stacker(list(distinct(file_loaders or [loader])), rewriting(functions), options),
        batches,
        legs,
        ("segments" if remote else "slots") if fills else None,
        whole.without_filter() if keeps_records else None,
    )


def _batches(functions: Mapping[str, Any], options: Options) -> Literal["collate", "stack"] | None:
    if options.batch_size is None:
        return None
    return "stack" if functions.get("collate") is None else "collate"


def _can_slice(loader: Loader, functions: Mapping[str, Any], options: Options) -> bool:
    if loader.parser is None or _batches(functions, options) != "stack":
        return False
    if rewriting(functions) or loader.transforms or options.ragged_keys is not None or options.pads:
        return False
    if loader.decoding is not None and (functions.get("filter") is not None or not loader.decoding.columnar):
        return False
    # If stacking gives the same batches, the cache can keep parsed values, and not just records.
    return not (options.cache and loader.is_fixed)


def _legs(rest: Leg, options: Options) -> list[Leg]:
    """Cut the stages into legs, at each stage that holds elements."""
    holders = {
        stage.option: stage for stage in STAGES if stage.takes is None and getattr(options, stage.option)
    }
    legs = []
    if rest.into == "slice" and "cache" in holders:
        legs.append(Leg(into=holders.pop("cache").option, passes_records=True))
    if "shuffle_buffer" in holders:
        early = rest.split(holders["shuffle_buffer"])[0]
        # A filter needs its records in each epoch, so a cache of elements must come before the buffer.
        if not early.without_filter().steps and not (early.steps and (rest.decodes or "cache" in holders)):
            loader = rest.loader if early.steps else Loader()
            legs.append(
                Leg(loader, (), early.steps, holders.pop("shuffle_buffer").option, passes_records=True)
            )
            rest = rest.without_filter()
    for holder in holders.values():
        before, rest = rest.split(holder)
        legs.append(before)
    return [*legs, rest]
