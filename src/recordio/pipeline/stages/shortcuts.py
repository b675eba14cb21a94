"""Quicker ways to run two of the library's own functions, with the same results.

A class offers one by defining a method. A subclass does not inherit the offer, since it may do more.

| Method         | Offers                                                                              |
|----------------|-------------------------------------------------------------------------------------|
| `_only_parser` | The parser that is all of a `transform`, so that records can be parsed in blocks    |
| `_compiled`    | A `Compiled` form of a `random_transform`, or None if its options or kernels forbid |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordio.features.parsing.parser import Parser
from recordio.pipeline.chunks import PIECE, POSITION, Origins, RngKey
from recordio.pipeline.stages.slots import Slot

Place: TypeAlias = Callable[[str, tuple[int, ...], np.dtype[Any]], NDArray[Any]]
# Takes an element, the two halves of its stateless seed, and `Slot.place`. It returns a new element that
# shares only the fields that it passes on, or None to have the function itself called.
Compiled: TypeAlias = Callable[[Any, int, int, Place], Any]


def only_parser(transform: Any) -> Parser | None:
    """Return the parser that does all that `transform` does, if there is one."""
    offers = "_only_parser" in vars(type(transform)) and "decode" not in vars(transform)
    return transform._only_parser() if offers else None


def compiled(
    random_transform: Any, origins: Origins, key: RngKey, slots: Sequence[Slot]
) -> Callable[[Any, int], Any] | None:
    """Return a function of an element and its row in a chunk that does what `Compiled` says, if there is one.

    It needs no generator, and its arrays need no check of who else refers to them.
    """
    if "_compiled" not in vars(type(random_transform)) or origins[:, PIECE].any():
        return None
    if (function := random_transform._compiled(len(origins))) is None:
        return None
    from recordio.random.generator import epoch_key  # It loads numpy.random, which is slow to import.

    first, indices = epoch_key(key.seed, key.shard, key.epoch), (origins[:, POSITION] // key.stride).tolist()
    return lambda element, row: function(element, first, indices[row], slots[row].place if slots else _new)


def _new(_: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.empty(shape, dtype)
