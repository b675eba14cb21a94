"""`group`: calling a function on each run of consecutive elements.

A run depends only on where it starts. So a state holds that point and how many of the run's results have been
delivered, and resuming makes the run again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from recordio.errors import RecordError
from recordio.pipeline.engine.blame import REJECTED, salvage
from recordio.pipeline.engine.drought import Drought
from recordio.pipeline.parts import Part, Parts, Processed, Trail
from recordio.pipeline.stages.leg import check_results, owned_results
from recordio.pipeline.stages.memory import size_in_bytes
from recordio.pipeline.stages.owning import copied
from recordio.pipeline.stages.pack import Pack

_GROUP_STREAM = 0x67726F75  # Sets a run's random numbers apart from those of its first element.


class _RunTrail(NamedTuple):
    """The trail of a run's results.

    Attributes:
        start: The cursor before the run.
        end: The cursor after it.
        inputs: For each result, the trail and row of the element that it is, or else of the run's first.
        lap: The lap of the run's last element.
    """

    start: Any
    end: Any
    inputs: list[tuple[Trail, int]]
    lap: int

    def after(self, row: int) -> Any:
        return self.end if row + 1 == len(self.inputs) else self.start._replace(grouped=row + 1)

    def locate(self, error: Exception, row: int) -> None:
        trail, at = self.inputs[row]
        trail.locate(error, at)

    def entropy(self, row: int) -> tuple[int, ...]:
        trail, at = self.inputs[row]
        return *trail.entropy(at), row


def grouped(
    parts: Iterable[Part | RecordError],
    start: Any,
    group: Callable[..., Any],
    size: int,
    *,
    skips: bool,
    drought: Drought,
) -> Parts:
    """Yield the results of `group` on each run of `parts`.

    Args:
        parts: The elements after `start`.
        start: A cursor, whose `grouped` says how many results of the first run to leave out.
        group: The caller's function.
        size: How many elements make a run.
        skips: Whether the iteration goes on after a `RecordError`.
        drought: Says when to give up, if runs give no results.
    """
    delivered = start.grouped
    for run in _runs(parts, size, getattr(group, "batch_size", 1)):
        if isinstance(run, RecordError):
            if not delivered:  # Otherwise it was reported before the state was saved.
                yield run
            continue
        results, inputs, errors = _call(group, run, skips)
        if not delivered:
            yield from errors
        last = run[-1].source.trail
        trail = _RunTrail(start, last.after(run[-1].stop - 1), inputs, last.lap)
        if delivered < len(results):
            drought.end()
            yield Part(
                Processed(results, trail, size_in_bytes(results) / len(results)), delivered, len(results)
            )
        elif drought.is_final(size, trail.lap):
            return
        start, delivered = trail.end, 0
        del run, results


def _runs(
    parts: Iterable[Part | RecordError], size: int, multiple: int
) -> Iterator[list[Part] | RecordError]:
    """Yield runs of `size` elements. The end of a lap ends a run too, at the next `multiple` of elements."""
    run: list[Part] = []
    count, wanted = 0, size
    for part in parts:
        if isinstance(part, RecordError):
            yield part
            continue
        source, start, stop = part
        if run and source.trail.lap != run[0].source.trail.lap:
            wanted = count + -count % multiple
        while start < stop:
            if (end := min(stop, start + wanted - count)) > start:
                run.append(Part(source, start, end))
            count, start = count + end - start, end
            if count == wanted:
                yield run
                run, count, wanted = [], 0, size
    if run:
        yield run


def _call(
    group: Callable[..., Any], run: list[Part], skips: bool
) -> tuple[list[Any], list[tuple[Trail, int]], list[RecordError]]:
    """Return the results for a run, where each came from, and the errors of the elements left out."""
    sources = [(source.trail, row) for source, start, stop in run for row in range(start, stop)]
    seed, *spawn_key = run[0].source.trail.entropy(run[0].start)
    elements = [element for part in run for element in part.values()]
    spares = list(map(copied, elements)) if skips else []

    def call(elements: list[Any], rows: Iterable[int]) -> tuple[list[Any], list[tuple[Trail, int]]]:
        known = {id(element): sources[row] for element, row in zip(elements, rows, strict=True)}
        inputs: list[tuple[Trail, int]] = []
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*spawn_key, _GROUP_STREAM)))

        def results() -> Iterator[Any]:
            for result in check_results("group", group(elements.copy(), rng)):
                inputs.append(known.get(id(result), sources[0]))
                yield result

        return (list if type(group) is Pack else owned_results)(results()), inputs

    try:
        return *call(elements, range(len(elements))), []
    except Exception as error:
        failure = error
    retry = (lambda rows: call([copied(spares[row]) for row in rows], rows)) if skips else None
    result, errors = salvage(run, failure, retry, "group", skips)
    return ([], [], errors) if result is REJECTED else (result[0], result[1], errors)
