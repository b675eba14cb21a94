"""A guess at what the candidate does differently, and the test of whether it reproduces the candidate."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Causes: TypeAlias = dict[str, str]  # From the name of each cause to a sentence about it.


class Hypothesis(NamedTuple):
    """The values that the reference would give if `causes` were applied to it."""

    causes: Causes
    values: Array


def reproduces(guess: Array, actual: Array) -> bool:
    """Return whether `guess` equals `actual`: exactly for integers, and up to rounding errors for floats."""
    if guess.shape != actual.shape or not actual.size:
        return False
    if actual.dtype.kind in "iub":
        if guess.dtype.kind != "f":
            return bool(np.array_equal(guess, actual))
        # These are the usual ways to get integers: `round`, `cast` and `convert_image_dtype`.
        conversions = np.rint(guess), np.floor(guess + 1e-3), np.floor(guess), np.floor(guess * (255.5 / 255))
        return any(np.array_equal(converted, actual) for converted in conversions)
    # Eight float32 rounding errors allow for another order of the same arithmetic, and nothing more.
    epsilon = max(8 * np.finfo(np.float32).eps, np.finfo(actual.dtype).eps)
    with np.errstate(all="ignore"):
        error = np.abs(guess.astype(np.float64) - actual).max()
        return bool(np.isfinite(error) and error <= epsilon * np.abs(actual).max())


def simplest(explanations: Iterable[Causes]) -> Causes:
    """Return the first of the explanations with the fewest causes, or an empty one if there are none."""
    best: Causes = {}
    for causes in explanations:
        if len(causes) == 1:
            return causes
        if causes and (not best or len(causes) < len(best)):
            best = causes
    return best
