"""The options of `dataset` that decide order and batching, and their checks. Both backends share them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from recordio.arguments import check_int

ShardBy: TypeAlias = Literal["auto", "file", "record"]
StepsPerEpoch: TypeAlias = int | Literal["shortest", "longest"] | None

WINDOW_BYTES = 128 << 20
INTERLEAVE = 16


def declared_ragged(element: Any, parser: Any, *transforms: object) -> frozenset[str]:
    """The keys that batch as ragged: those of the last transform that declares any, or else the parser's."""
    for transform in reversed(transforms):
        decoder: Any = getattr(transform, "__self__", transform)  # `decoder.decode` is as good as `decoder`.
        if hasattr(decoder, "ragged_keys"):
            return frozenset(decoder.ragged_keys(element))
    return frozenset(parser.ragged_keys if parser else ())


def check_shard(shard: Any) -> tuple[int, int]:
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise TypeError(f"shard must be (index, count), not {shard!r}")
    index, count = check_int("the shard's index", shard[0], 0), check_int("the shard count", shard[1], 1)
    if index >= count:
        raise ValueError(f"the shard's index must be in 0..{count - 1}, not {index}")
    return index, count


@dataclass
class Options:
    """Checked on construction, and plain data afterwards."""

    batch_size: int | None = None
    drop_remainder: bool = False
    shuffle: bool = False
    seed: int | None = None
    shard: tuple[int, int] = (0, 1)
    shard_by: ShardBy = "auto"
    epochs: int | None = 1
    steps_per_epoch: StepsPerEpoch = None
    window_bytes: int = WINDOW_BYTES
    interleave: int = INTERLEAVE

    def __post_init__(self) -> None:
        for name, least in (("batch_size", 1), ("seed", 0), ("epochs", 0)):
            if getattr(self, name) is not None:
                setattr(self, name, check_int(name, getattr(self, name), least))
        self.window_bytes = check_int("window_bytes", self.window_bytes, 1)
        self.interleave = check_int("interleave", self.interleave, 1)
        self.shard = check_shard(self.shard)
        if self.shuffle not in (True, False):
            raise TypeError(
                f"shuffle must be True or False, not {self.shuffle!r}; window_bytes sizes the buffer"
            )
        self.shuffle, self.drop_remainder = bool(self.shuffle), bool(self.drop_remainder)
        if self.shard_by not in ("auto", "file", "record"):
            raise ValueError(f'shard_by must be "auto", "file" or "record", not {self.shard_by!r}')
        if isinstance(self.steps_per_epoch, str):
            if self.steps_per_epoch not in ("shortest", "longest"):
                raise ValueError(
                    f'steps_per_epoch must be a number, "shortest" or "longest", not {self.steps_per_epoch!r}'
                )
        elif self.steps_per_epoch is not None:
            self.steps_per_epoch = check_int("steps_per_epoch", self.steps_per_epoch, 0)
        if self.drop_remainder and self.batch_size is None:
            raise ValueError("drop_remainder needs a batch_size")
        if self.shuffle and self.seed is None and self.shard[1] > 1:
            raise ValueError("sharded shuffling needs a seed, the same on every shard, or the shards overlap")

    def check_batching(self, **functions: object) -> None:
        for name, function in functions.items():
            if function is not None and self.batch_size is None:
                raise ValueError(f"{name} needs a batch_size")

    def shards_by_file(self, file_count: int, random_access: bool) -> bool:
        """Whether each shard takes whole files. With `random_access` it can take records as cheaply."""
        count = self.shard[1]
        if self.shard_by == "file" and file_count < count:
            raise ValueError(
                f'shard_by="file" needs a file for each of {count} shards, and there are {file_count}'
            )
        if self.shard_by == "auto":
            return count > 1 and not random_access and file_count >= count
        return count > 1 and self.shard_by == "file"
