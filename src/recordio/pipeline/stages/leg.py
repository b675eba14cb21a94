"""A leg of a route: the stages that a worker runs on a chunk, in one call."""

from __future__ import annotations

import contextlib
import functools
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordio.allocator import this_thread
from recordio.errors import RecordError, release_frames
from recordio.features.parsing.block import ParsedBlock
from recordio.pipeline.chunks import FILE, PIECE, POSITION, Origins, RngKey
from recordio.pipeline.declarations.stages import STAGES, Stage
from recordio.pipeline.stages import shortcuts
from recordio.pipeline.stages.loader import Loader
from recordio.pipeline.stages.memory import size_in_bytes
from recordio.pipeline.stages.owning import LARGE, detach, memory_of, own
from recordio.pipeline.stages.rows import is_small_table, with_rows
from recordio.pipeline.stages.slots import Slot
from recordio.pipeline.stages.watch import Watch

Step: TypeAlias = tuple[Stage, Callable[..., Any]]
Form: TypeAlias = Literal["raw", "columns", "parsed", "elements"]
_Rows: TypeAlias = NDArray[np.int64]

SOURCE_TRANSFORM = "the transform of a RecordSource"
_UNWATCHED = contextlib.nullcontext()


class Task(NamedTuple):
    """What a worker is given.

    Attributes:
        inputs: Records or, after a stage that holds elements, elements.
        origins: A row for each input. `flat_map` skips as many results as a row's PIECE says.
        key: Selects the random numbers.
        allowance: Stop early once the values take about this many bytes.
        slots: If given, where in a batch each input's element is expected to go.
        watches: If threads share the functions, a `Watch` for each option.
        skips: Whether the iteration goes on after a `RecordError`.
    """

    inputs: Sequence[Any]
    origins: Origins
    key: RngKey
    allowance: float = float("inf")
    slots: Sequence[Slot] = ()
    watches: Mapping[str, Watch] | None = None
    skips: bool = False


class Failure(NamedTuple):
    """An error, the row of its input, and how many values that input gave before it."""

    row: int
    after: int
    error: Exception


class Outcome(NamedTuple):
    """What a worker made of a task. Skipped, filtered and flattened records all show in `rows`.

    Attributes:
        values: A sequence of elements, or a `ParsedBlock` if batches are sliced from columns.
        done: How many inputs were handled. The others did not fit in the allowance, or follow a fatal error.
        rows: The index of the input that each value came from. None means that each gave one value.
        pieces: With `flat_map`, which of its record's results each value is, counted from 1.
        failures: The errors, in order.
        seconds: How long the work took.
        size: Roughly how many bytes the values take.
    """

    values: Any
    done: int
    rows: _Rows | None = None
    pieces: Sequence[int] | None = None
    failures: Sequence[Failure] = ()
    seconds: float = 0.0
    size: int = 0


@dataclass(frozen=True, eq=False)
class Leg:
    """Consecutive stages with no holder between them. `Route` says how the fields are chosen.

    Attributes:
        loader: Turns a record into an element.
        file_loaders: If sources with different loaders were concatenated, the loader of each file instead.
        steps: The caller's functions, in order.
        into: Where the values go: to the stage that holds them, into a "slice" or "stack" of a batch, or
            one by one to the "caller", or to a function of the caller's.
        passes_records: Whether the records that pass the filter go on, and not what was parsed from them.
    """

    loader: Loader = Loader()  # noqa: RUF009
    file_loaders: Sequence[Loader] = ()
    steps: Sequence[Step] = ()
    into: str = "caller"
    passes_records: bool = False

    @property
    def decodes(self) -> bool:
        return self.loader.decodes or bool(self.file_loaders)

    @property
    def is_one_to_one(self) -> bool:
        return all(stage.gives == "one" for stage, _ in self.steps)

    @functools.cached_property
    def form(self) -> Form:
        if self.loader.parser is not None and (self.into == "slice" or self.passes_records):
            return "columns"
        if self.steps or self.decodes:
            return "elements"
        return "raw" if self.loader.parser is None else "parsed"

    def split(self, holder: Stage) -> tuple[Leg, Leg]:
        """Return the legs before and after a stage that holds elements."""
        count = sum(STAGES.index(stage) < STAGES.index(holder) for stage, _ in self.steps)
        before = replace(self, steps=self.steps[:count], into=holder.option)
        return before, Leg(steps=self.steps[count:], into=self.into)

    def without_filter(self) -> Leg:
        return replace(self, steps=[step for step in self.steps if step[0].gives != "verdict"])

    def parsing_in_blocks(self) -> Leg:
        """Return an equal leg, which is faster if this one starts with a decoder that only parses."""
        if self.loader != Loader() or self.file_loaders or len(self.steps) < 2:
            return self
        (stage, function), *later = self.steps
        parser = shortcuts.only_parser(function) if stage.option == "transform" else None
        return self if parser is None else replace(self, loader=Loader(parser), steps=later)

    def process(self, task: Task) -> Outcome:
        """Run the stages. An error does not raise, but becomes one of the outcome's failures."""
        start, done = time.perf_counter(), len(task.inputs)
        failures: list[Failure] = []
        values: Any = task.inputs
        rows, pieces = np.arange(done), None
        if self.loader.parser is not None:
            values, errors = self.loader.parser.parse_valid(values)
            if errors:
                failures += [Failure(row, 0, error) for row, error in errors]
                rows = np.delete(rows, [row for row, _ in errors])
            if self.form != "columns":
                values = values.elements()
        if self.form == "columns" and self.steps:
            values, rows = self._filter_block(values, rows, failures)
        elif self.form == "parsed" and self.into != "stack":
            values = detach(values)
        elif self.form == "elements":
            values = list(values)
            values, rows, pieces, done = _Elements(self, task, failures).run(values, rows)
        for failure in failures:
            if task.skips and isinstance(failure.error, RecordError):
                release_frames(failure.error)
        return Outcome(
            () if self.passes_records else values,
            done,
            None if pieces is None and len(rows) == done else rows,
            pieces,
            sorted((failure for failure in failures if failure.row < done), key=lambda failure: failure.row),
            time.perf_counter() - start,
            0 if self.passes_records else size_in_bytes(values),
        )

    def _filter_block(
        self, block: ParsedBlock, rows: _Rows, failures: list[Failure]
    ) -> tuple[ParsedBlock, _Rows]:
        ((_, accepts),) = self.steps
        kept = bytearray(len(block))
        for at, view in enumerate(block.views()):
            try:
                if accepts(view):
                    kept[at] = 1
            except Exception as error:
                failures.append(Failure(int(rows[at]), 0, error))
                if not isinstance(error, RecordError):
                    break
        chosen = np.flatnonzero(np.frombuffer(kept, np.bool_))
        return block if self.passes_records or len(chosen) == len(block) else block.take(chosen), rows[chosen]


class _Elements:
    """Takes the inputs of one task through a leg's steps, one at a time.

    An element travels in a box, a list that holds the only reference to it. That is how `own` can tell which
    of a function's results need no copy.
    """

    def __init__(self, leg: Leg, task: Task, failures: list[Failure]) -> None:
        self._leg, self._task, self._failures = leg, task, failures
        self._watches = dict(task.watches or {})  # Unless it takes turns, each is used once for a task.
        # An element that is stacked at once may go on viewing its block. Any other must end up alone.
        self._stacks, self._slots = leg.into == "stack", task.slots
        self._final = leg.steps[-1] if leg.steps and not self._stacks else None
        self._decodes = leg.decodes
        self._lent: list[object] = []
        self._values: list[Any] = []
        self._tables: dict[int, NDArray[Any]] = {}  # Arrays whose rows are the values from that index on.
        self._rows, self._pieces = array("q"), array("q")  # NumPy reads these without converting each number.

    def run(self, inputs: list[Any], rows: _Rows) -> tuple[Any, _Rows, Sequence[int] | None, int]:
        """Empty `inputs`. Return the values, the row and piece number of each, and how many rows are done."""
        leg, task, values = self._leg, self._task, self._values
        if inputs and leg.loader.parser is not None:
            self._lent = list(memory_of(inputs[0]))  # All the elements of a block view the same columns.
        inputs.reverse()
        done, measure_at = len(task.inputs), 1
        compiled = None
        if not leg.decodes and [stage.option for stage, _ in leg.steps] == ["random_transform"]:
            compiled = shortcuts.compiled(leg.steps[0][1], task.origins, task.key, task.slots)
        for row in rows.tolist():
            if len(values) >= measure_at:
                fitting = task.allowance / max(size_in_bytes(values[-1]), 1)
                if len(values) >= fitting:
                    done = row
                    break
                measure_at = int(min(4 * len(values), fitting + 1))
            box, first = [inputs.pop()], len(values)
            try:
                if not (compiled and self._try_compiled(compiled, box, row)):
                    self._make(box, row)
            except Exception as error:
                self._failures.append(Failure(row, len(values) - first, error))
                if not isinstance(error, RecordError):
                    done = row + 1
                    break
        for watch in (task.watches or {}).values():
            watch.check()
        flattens = any(stage.gives == "many" for stage, _ in leg.steps)
        values = with_rows(values, self._tables) if self._tables else values
        return values, np.array(self._rows, np.int64), self._pieces if flattens else None, done

    def _make(self, box: list[Any], row: int) -> None:
        """Take the input in `box` through the whole leg. Large results are allocated in their batch."""
        if self._slots:
            allocate, this_thread.allocate = this_thread.allocate, self._slots[row].allocate
        try:
            if self._decodes:
                self._decode(box, row)
            self._follow(self._leg.steps, box, row, 0)
        finally:
            if self._slots:
                this_thread.allocate = allocate

    def _try_compiled(self, compiled: Callable[[Any, int], Any], box: list[Any], row: int) -> bool:
        if (value := compiled(box[0], row)) is None:
            return False
        box[0], value = value, None
        if not self._stacks:
            own(box)  # The fields that were passed on may view their block.
        self._values.append(box[0])
        self._rows.append(row)
        return True

    def _decode(self, box: list[Any], row: int) -> None:
        loaders = self._leg.file_loaders
        loader = loaders[self._task.origins[row, FILE]] if loaders else self._leg.loader
        decode = loader.load if loaders else loader.decode
        if loader.transforms:
            self._call(SOURCE_TRANSFORM, decode, box, (), self._lent)
        else:
            box[0] = decode(box[0])

    def _call(
        self,
        option: str,
        function: Callable[..., Any],
        box: list[Any],
        rng: tuple[np.random.Generator, ...],
        lent: list[object] | None,
    ) -> None:
        """Replace the element in `box` with the function's result, and make that own its arrays."""
        if option not in self._watches:
            box[0] = function(box[0], *rng)
            own(box, lent)
            return
        with self._turn(option) as watch:
            box[0] = function(box[0], *rng)
            own(box, lent, watch)

    @contextlib.contextmanager
    def _turn(self, option: str) -> Iterator[Watch]:
        watch = self._watches[option]
        with watch.turn():
            yield watch
        if not watch.takes_turns:
            del self._watches[option]

    def _follow(self, steps: Sequence[Step], box: list[Any], row: int, piece: int) -> None:
        """Apply `steps` to the element in `box`, and keep what comes out."""
        is_final = piece > 0
        for step in steps:
            stage, function = step
            if stage.gives == "verdict":
                if function(box[0]):
                    continue
                return
            option, rng = stage.option, (self._rng(stage, row, piece),) if stage.random else ()
            if stage.gives == "many":
                later = () if step is steps[-1] else steps[steps.index(step) + 1 :]
                with self._turn(option) if option in self._watches else _UNWATCHED as watch:
                    box[0] = function(box[0], *rng)
                    if self._stacks and not later and is_small_table(box[0]):
                        if watch is not None:
                            own(box, self._lent, watch)
                        self._keep_table(box[0], row)
                        return
                    if type(box[0]) is np.ndarray and self._stacks and not later:
                        own(box, self._lent, watch)  # Its rows do not overlap, and the stack copies them.
                        results = list(box.pop())
                    else:
                        results = owned_results(check_results(option, box.pop()), watch)
                self._flatten(later, results, row)
                return
            is_final = step is self._final
            self._call(option, function, box, rng, None if is_final else self._lent)
        if not (is_final or self._stacks):
            own(box)
        self._values.append(self._slots[row].fill(box[0]) if self._slots else box[0])
        self._rows.append(row)
        self._pieces.append(piece)

    def _keep_table(self, table: NDArray[Any], row: int) -> None:
        skipped = self._task.origins.item(row, PIECE)
        if (count := len(table) - skipped) > 0:
            self._tables[len(self._values)] = table = (table[skipped:] if skipped else table).copy()
            self._values += [table[0]] * count  # Stand-ins of the right size.
            self._rows += array("q", (row,)) * count
            self._pieces += _numbers(skipped + 1, count)

    def _flatten(self, steps: Sequence[Step], results: list[Any], row: int) -> None:
        first, pieces = len(self._values), range(self._task.origins.item(row, PIECE) + 1, len(results) + 1)
        if not steps:
            self._values += results[pieces.start - 1 :]
            self._rows += array("q", (row,)) * len(pieces)
            self._pieces.extend(pieces)
            return
        for piece in pieces:
            box, results[piece - 1] = [results[piece - 1]], None
            try:
                self._follow(steps, box, row, piece)
            except RecordError as error:
                self._failures.append(Failure(row, len(self._values) - first, error))

    def _rng(self, stage: Stage, row: int, piece: int) -> np.random.Generator:
        seed, epoch, stream, shard, stride = self._task.key
        position = self._task.origins.item(row, POSITION)
        if stage.gives != "many":  # The record may have been flattened in an earlier leg.
            piece = piece or self._task.origins.item(row, PIECE)
        spawn_key = (epoch, stream, position, piece) if piece else (epoch, stream, position)
        part = piece - 1 if piece else None
        return _element_rng()(
            spawn_key, seed=seed, shard=shard, epoch=epoch, index=position // stride, part=part
        )


@functools.lru_cache(64)
def _numbers(first: int, count: int) -> array[int]:
    return array("q", range(first, first + count))


@functools.cache
def _element_rng() -> Callable[..., np.random.Generator]:
    from recordio.random.generator import element_rng  # It loads numpy.random, which is slow to import.

    return element_rng


def check_results(option: str, results: Iterable[Any]) -> Iterable[Any]:
    # Iterating over a dict or a string would work, and give its keys or characters.
    if results is None or (type(results) is not list and isinstance(results, Mapping | str | bytes)):
        raise TypeError(f"{option} must return or yield a sequence of elements, not {type(results).__name__}")
    return results


def owned_results(results: Iterable[Any], watch: Watch | None = None) -> list[Any]:
    """Return all results of one call, so that a failure part-way drops them all, each with its own arrays."""
    owned: list[Any] = []
    for result in results:
        if type(result) is np.ndarray and result.nbytes < LARGE and watch is None:
            owned.append(result.copy())  # As `own` would, in a third of the time.
            continue
        box = [result]
        own(box, watch=None if owned else watch)
        owned.append(box[0])
    return owned
