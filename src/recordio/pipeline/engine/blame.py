"""Finding the values at fault when a function fails on several at once, and going on without them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from recordio.errors import RecordError, release_frames
from recordio.pipeline.parts import Part, singles
from recordio.pipeline.stages.collate import UnfitError

REJECTED: Any = object()


def salvage(
    parts: Sequence[Part],
    failure: Exception,
    attempt: Callable[[list[int]], Any] | None,
    unit: str,
    skips: bool,
) -> tuple[Any, list[RecordError]]:
    """Return the result for the values that do not fail on their own, and the errors of those that do.

    If all of them fail, the result is REJECTED. If none does, or `failure` is no `RecordError`, it is raised.

    Args:
        parts: The values that the function was given.
        failure: What it raised.
        attempt: Calls it again on some rows. It may have changed its input, so this must supply fresh values.
            None means that there are none.
        unit: What the values are called together, for messages.
        skips: Whether the iteration goes on after a `RecordError`.
    """
    values = singles(parts)
    result, errors = REJECTED, []
    if isinstance(failure, RecordError) and len(values) == 1:
        errors = [_located(failure, values, unit)]
    elif isinstance(failure, RecordError) and attempt is not None:
        result, errors = _bisect(values, failure, attempt, unit)
    if not errors:
        raise _located(failure, values, unit)
    if skips:
        for error in (failure, *errors):
            release_frames(error)
    return result, errors


def _bisect(
    values: list[Part], failure: RecordError, attempt: Callable[[list[int]], Any], unit: str
) -> tuple[Any, list[RecordError]]:
    rows = list(range(len(values)))
    # An error from `parse_example` says which record it was, which usually saves the search.
    suspect = failure.record if failure.path is None else None
    pending = [[row for row in rows if row != suspect], [suspect]] if suspect in rows else _halves(rows)
    errors: dict[int, RecordError] = {}
    passed: list[int] = []
    result = REJECTED
    while pending:
        subset = pending.pop()
        try:
            result, passed = attempt(subset), subset
        except RecordError as error:
            if len(subset) > 1:
                pending += _halves(subset)
            else:
                errors[subset[0]] = _located(error, [values[subset[0]]], unit)
        except Exception as error:
            _located(error, [values[row] for row in subset], unit)
            raise
    if errors and (valid := [row for row in rows if row not in errors]) != passed:
        try:
            result = attempt(valid)
        except Exception as error:
            _located(error, [values[row] for row in valid], unit)
            raise
    return result, [errors[row] for row in sorted(errors)]


def _halves(rows: list[int]) -> list[list[int]]:
    """Split `rows` for a stack, from which the first half is taken first."""
    return [rows[len(rows) // 2 :], rows[: len(rows) // 2]]


def _located(error: Any, values: Sequence[Part], unit: str) -> Any:
    row = error.row if isinstance(error, UnfitError) and error.row in range(len(values)) else None
    source, start, _ = values[row or 0]
    source.trail.locate(error, start)
    if row is None and len(values) > 1:
        error.add_note(f"That is the first record of the {unit} that failed.")
    return error
