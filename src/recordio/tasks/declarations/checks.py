"""Argument checks that several tasks share."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

from recordio.arguments import check_int


def check_image_size(name: str, size: Any) -> tuple[int, int]:
    """Return (height, width) from a pair of integers, or from one integer for a square."""
    sides = [size] * 2 if isinstance(size, Integral) else list(size)
    if len(sides) != 2:
        raise ValueError(f"{name} must be one integer or (height, width), not {size!r}")
    return check_int(name, sides[0], 1), check_int(name, sides[1], 1)


def check_number(name: str, value: Any, minimum: float = 0, maximum: float = math.inf) -> float:
    """Return `value` as a float, if it is a finite number from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (minimum <= float(value) <= maximum and math.isfinite(value)):
        bounds = f"at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be {bounds}, not {value}")
    return float(value)


def check_range(names: str, bounds: Any, maximum: float = math.inf) -> tuple[float, float]:
    """Return `bounds` as (low, high), if 0 < low <= high <= `maximum`."""
    values = [check_number(names, bound, 0, maximum) for bound in bounds]
    if len(values) != 2 or not 0 < values[0] <= values[1]:
        raise ValueError(f"{names} must be two positive numbers, the smaller first, not {bounds!r}")
    return values[0], values[1]
