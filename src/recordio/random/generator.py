"""The `rng` that `dataset` passes to `random_transform`.

It is a NumPy generator that also stands for a stateless seed: the pair that `recordio_tf.dataset` passes for
the same element. That is what lets one `random_transform` give the same result in both backends.
"""

from __future__ import annotations

import functools
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.random.distributions import stateless_uniform
from recordio.random.seeds import fold_in


class ElementGenerator(np.random.Generator):
    """A NumPy generator that knows which element of a dataset it belongs to."""

    # The arguments of `element_rng`. None in the children that `Generator.spawn` makes.
    element: tuple[int, tuple[int, int], int, int, int | None] | None = None

    @property
    def stateless_seed(self) -> NDArray[np.int64] | None:
        """The element's seed pair. Drawing numbers from the generator does not change it."""
        if self.element is None:
            return None
        seed, shard, epoch, index, part = self.element
        pair = np.array([_epoch_key(seed, shard, epoch), index], np.int64)
        return pair if part is None else fold_in(pair, np.int64(part))

    def __reduce__(self) -> tuple[Any, ...]:
        # NumPy's own method would give back a plain Generator.
        return type(self), (self.bit_generator,), self.__dict__

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state)


def element_rng(
    sequence: np.random.SeedSequence,
    *,
    seed: int,
    shard: tuple[int, int],
    epoch: int,
    index: int,
    part: int | None = None,
) -> np.random.Generator:
    """Create the generator for one element of a dataset.

    Args:
        sequence: Seeds the generator's own methods, which draw what `np.random.default_rng(sequence)` draws.
        seed: The dataset's seed.
        shard: The dataset's shard, as (index, count).
        epoch: The epoch's number.
        index: The record's number within this shard's epoch.
        part: With `flat_map`, the element's number among those made from the record.
    """
    rng = ElementGenerator(np.random.PCG64(sequence))
    rng.element = (seed, shard, epoch, index, part)
    return rng


@functools.lru_cache(64)
def _epoch_key(seed: int, shard: tuple[int, int], epoch: int) -> int:
    """Return the first half of the seed pairs in one shard's epoch, as `recordio_tf.dataset` derives it."""
    digest = hashlib.blake2b(f"elements ({shard[0]}, {shard[1]}) {seed}".encode(), digest_size=8).digest()
    return int(stateless_uniform((), (int.from_bytes(digest, signed=True), epoch), None, None, np.int64))
