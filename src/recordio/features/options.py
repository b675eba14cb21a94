"""Checks of the arguments that are not specs. Declarations only, shared by both backends."""

from __future__ import annotations

from typing import Any

import numpy as np


def check_batch(serialized: Any) -> None:
    if isinstance(serialized, np.ndarray) and serialized.dtype.kind == "S":
        raise TypeError(
            "an array of dtype S has lost its records' trailing zeros: use a list, or dtype=object"
        )


def raw_strings(data: Any) -> Any:
    """`data`, unless it is an array of dtype S: then its items as objects, with their trailing zeros."""
    if isinstance(data, np.ndarray) and data.dtype.kind == "S":
        return data.view(f"V{data.itemsize}").astype(object)
    return data


def check_raw(out_type: Any, itemsize: int | None, fixed_length: int | None) -> None:
    """`decode_raw`'s options. `itemsize` is None for strings."""
    if itemsize is None or out_type is None:
        raise ValueError("out_type must be a numeric dtype")
    if str(out_type).startswith(">"):
        raise ValueError(f"out_type {out_type} has a byte order of its own; use little_endian=False instead")
    if fixed_length is not None and (fixed_length < 1 or fixed_length % itemsize):
        raise ValueError(f"fixed_length must be a positive multiple of {itemsize}, not {fixed_length}")


def check_exact(given: Any, array: Any) -> None:
    """Refuses an `array` that NumPy made from `given` by dropping a mask or by rounding integers."""
    if np.ma.is_masked(given):
        raise ValueError("a tensor cannot hold masked values; fill or drop them first")
    rounded = isinstance(given, list | tuple) and array.dtype == np.float64 and array.max(initial=0) >= 2**63
    if rounded and all(isinstance(item, int | np.integer) for item in np.array(given, object).flat):
        raise ValueError("an integer does not fit int64; for unsigned values give an array of uint64")
