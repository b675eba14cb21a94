"""Checks that the options of several tasks share."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


def positive(name: str, value: object) -> int:
    """`value` as an int of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return int(value)


def one_of(name: str, value: T, choices: Sequence[T]) -> T:
    """`value`, if it is among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
