"""The `rng` that `dataset` passes to `random_transform`.

It is a NumPy generator that also stands for a stateless seed: the pair that `recordio_tf.dataset` passes for
the same element. That is what lets one `random_transform` give the same result in both backends.
"""

from __future__ import annotations

import functools
import hashlib
import weakref
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recordio.random.distributions import stateless_uniform
from recordio.random.seeds import fold_in

_WORD = 0xFFFFFFFF


class ElementGenerator(np.random.Generator):
    """A NumPy generator that knows which element of a dataset it belongs to."""

    # The arguments of `element_rng`. None in the children that `Generator.spawn` makes.
    element: tuple[int, tuple[int, int], int, int, int | None] | None = None

    @property
    def stateless_seed(self) -> NDArray[np.int64] | None:
        """The element's seed pair. Drawing numbers from the generator does not change it."""
        return None if self.element is None else _stateless_seed(*self.element)

    def __reduce__(self) -> tuple[Any, ...]:
        # NumPy's own method would give back a plain Generator.
        return type(self), (self.bit_generator,), self.__dict__

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state)


class _PendingBits(weakref.ref[np.random.Generator]):
    """Stands for the bit generator of an unseeded generator, and for its lock.

    An unbound call such as `Generator.random(rng)` looks up no attribute of `rng`. But NumPy takes the lock
    before every draw, so that is when such a call seeds it.
    """

    __slots__ = ()
    _unused = np.random.PCG64(0)
    capsule = _unused.capsule

    @property
    def lock(self) -> _PendingBits:
        return self

    def _seeded(self) -> Any:
        return cast("np.random.Generator", self()).bit_generator

    def spawn(self, count: int) -> Any:
        return self._seeded().spawn(count)

    def __enter__(self) -> None:
        self._seeded().lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._seeded().lock.release()


class _UnseededGenerator(ElementGenerator):
    """An element's generator before its first use as one, which seeds it and makes it an `ElementGenerator`.

    Seeding takes as long as augmenting a small image, and the stateless functions never need it.
    """

    spawn_key: tuple[int, ...]

    def __init__(self) -> None:
        np.random.Generator.__init__(self, _PendingBits(self))  # type: ignore[arg-type]

    def __getattribute__(self, name: str) -> Any:
        if name == "stateless_seed":
            return _stateless_seed(*object.__getattribute__(self, "element"))
        fields = object.__getattribute__(self, "__dict__")
        # If two threads get here, both use the first one's bit generator.
        bits = fields.setdefault(
            "bits", np.random.PCG64(_sequence(fields["element"][0], fields["spawn_key"]))
        )
        np.random.Generator.__init__(self, bits)
        self.__class__ = ElementGenerator  # type: ignore[assignment]
        return getattr(self, name)


def element_rng(
    spawn_key: tuple[int, ...],
    *,
    seed: int,
    shard: tuple[int, int],
    epoch: int,
    index: int,
    part: int | None = None,
) -> np.random.Generator:
    """Create the generator for one element of a dataset.

    Args:
        spawn_key: The generator's own methods draw from `SeedSequence(seed, spawn_key=spawn_key)`.
        seed: The dataset's seed.
        shard: The dataset's shard, as (index, count).
        epoch: The epoch's number.
        index: The record's number within this shard's epoch.
        part: With `flat_map`, the element's number among those made from the record.
    """
    rng = _UnseededGenerator()
    rng.element, rng.spawn_key = (seed, shard, epoch, index, part), spawn_key
    return rng


def _sequence(seed: int, spawn_key: tuple[int, ...]) -> np.random.SeedSequence:
    """Return a sequence that gives the numbers and children of `SeedSequence(seed, spawn_key=spawn_key)`."""
    if seed >> 128 or max(spawn_key) >> 32:
        return np.random.SeedSequence(seed, spawn_key=spawn_key)
    # These are the words that NumPy would assemble, in twice the time.
    words = (seed & _WORD, seed >> 32 & _WORD, seed >> 64 & _WORD, seed >> 96, *spawn_key)
    return np.random.SeedSequence(np.array(words, np.uint32))


def _stateless_seed(
    seed: int, shard: tuple[int, int], epoch: int, index: int, part: int | None
) -> NDArray[np.int64]:
    pair = np.array((epoch_key(seed, shard, epoch), index), np.int64)
    return pair if part is None else fold_in(pair, np.int64(part))


@functools.lru_cache(64)
def epoch_key(seed: int, shard: tuple[int, int], epoch: int) -> int:
    """Return the first half of the seed pairs in one shard's epoch, as `recordio_tf.dataset` derives it."""
    digest = hashlib.blake2b(f"elements ({shard[0]}, {shard[1]}) {seed}".encode(), digest_size=8).digest()
    return int(stateless_uniform((), (int.from_bytes(digest, signed=True), epoch), None, None, np.int64))
