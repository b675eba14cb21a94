"""Keeping the small arrays that `flat_map` returns whole, on their way to a batch of their rows.

Making an array for each short row, and stacking those, would cost more than the rest of the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.pipeline.stages.owning import LARGE


def is_small_table(value: Any) -> bool:
    """Return whether `value` is a small array of numbers that has rows."""
    return (
        type(value) is np.ndarray and value.ndim > 0 and value.nbytes < LARGE and value.dtype.kind in "biuf"
    )


def concatenated(tables: Sequence[Any]) -> NDArray[Any] | None:
    """Return a new array with the rows of `tables`, or None unless those are arrays with like rows."""
    if {*map(type, tables)} != {np.ndarray} or len({(each.dtype, each.shape[1:]) for each in tables}) > 1:
        return None
    return np.concatenate(tables)


def with_rows(values: list[Any], tables: dict[int, NDArray[Any]]) -> Any:
    """Return `values` with the rows of each table from its index on: as one array, if they make one."""
    parts = list(tables.values())
    if sum(map(len, parts)) == len(values) and (whole := concatenated(parts)) is not None:
        return whole
    for start, table in tables.items():
        values[start : start + len(table)] = table
    return values
