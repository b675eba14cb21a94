"""Splits, and the expressions that select examples from them, such as "train[:80%]+test"."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from recordio.arguments import check_int

_TERM = re.compile(r"(?P<name>[\w-]+)(?:\[(?P<selector>[^\]]+)\])?")
_BOUND = re.compile(r"(?:(?P<number>-?[0-9_.]+)(?P<unit>%|shard)?)?")


class FileInstruction(NamedTuple):
    """The examples that a split takes from one shard: `take` of them, after the first `skip`."""

    filename: str
    skip: int
    take: int
    examples_in_shard: int


@dataclass(frozen=True)
class SplitInfo:
    """A split, or the part of a dataset that a split expression selects.

    Attributes:
        name: The split's name, or the expression.
        file_instructions: For each shard that is read, its `filename` within the folder, how many examples
            to `skip` and `take`, and the `examples_in_shard`.
        num_bytes: The size of a whole split's records, or 0 if it is unknown.

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> builder.info.splits["train"].num_examples, builder.info.splits["train[:75%]"].shard_lengths
        (12, [6, 3])
    """

    name: str
    file_instructions: tuple[FileInstruction, ...] = field(repr=False)
    num_bytes: int = 0

    @property
    def num_examples(self) -> int:
        """The number of examples."""
        return sum(self.shard_lengths)

    @property
    def num_shards(self) -> int:
        """The number of shards that hold them."""
        return len(self.file_instructions)

    @property
    def shard_lengths(self) -> list[int]:
        """The number of examples taken from each shard."""
        return [shard.take for shard in self.file_instructions]

    @property
    def filenames(self) -> list[str]:
        """The name of each shard, relative to the dataset's folder."""
        return [shard.filename for shard in self.file_instructions]

    def __repr__(self) -> str:
        return f"SplitInfo({self.name!r}, num_examples={self.num_examples}, num_shards={self.num_shards})"


@dataclass(frozen=True)
class EvenSplit:
    """Part `index` of `count` nearly equal parts of a split."""

    split: Split
    index: int
    count: int
    drop_remainder: bool

    def cut(self, start: int, stop: int) -> tuple[int, int]:
        size, extra = divmod(max(stop - start, 0), self.count)
        extra = 0 if self.drop_remainder else extra
        first = start + size * self.index + min(self.index, extra)
        return first, first + size + (self.index < extra)


Split: TypeAlias = str | EvenSplit


def even_splits(split: Split, n: int, *, drop_remainder: bool = False) -> list[EvenSplit]:
    """Divide a split into contiguous parts, as `tfds.even_splits` does. Each term of a sum is cut alone.

    Args:
        split: A split expression.
        n: The number of parts.
        drop_remainder: Whether to make all parts equal. Otherwise the first ones are longer by one example.

    Returns:
        The parts. Each is accepted wherever a split expression is.

    Example:
        >>> builder = rio.tfds.builder("bars", data_dir=rio.testing.write_tfds_samples("datasets"))
        >>> [builder.info.splits[part].num_examples for part in rio.tfds.even_splits("train[:50%]", 4)]
        [2, 2, 1, 1]
    """
    count = check_int("n", n, 1)
    return [EvenSplit(split, index, count, drop_remainder) for index in range(count)]


class SplitDict(Mapping[str, SplitInfo]):
    """The splits of a dataset by name, in the metadata's order. A split expression also works as a key."""

    def __init__(self, splits: Iterable[SplitInfo]) -> None:
        self._splits = {split.name: split for split in splits}

    @property
    def total_num_examples(self) -> int:
        """The number of examples in all the splits."""
        return sum(split.num_examples for split in self._splits.values())

    def __getitem__(self, split: Split) -> SplitInfo:
        if isinstance(split, str) and split in self._splits:
            return self._splits[split]
        shards = (shard for term in self._ranges(split) for shard in _shards_in(*term))
        return SplitInfo(str(split), tuple(shards))

    def __contains__(self, name: object) -> bool:
        return name in self._splits

    def __iter__(self) -> Iterator[str]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def __repr__(self) -> str:
        return repr(self._splits)

    def _ranges(self, split: Split) -> list[tuple[SplitInfo, int, int]]:
        """Resolve an expression to a split, a start and a stop for each of its terms."""
        if isinstance(split, EvenSplit):
            return [(info, *split.cut(start, stop)) for info, start, stop in self._ranges(split.split)]
        if not isinstance(split, str):
            raise TypeError(f'split must be a string such as "train[:80%]", not {split!r}')
        if split in self._splits:  # An exact name needs no parsing, so it may hold any characters.
            return [(self._splits[split], 0, self._splits[split].num_examples)]
        ranges = []
        for term in map(str.strip, split.split("+")):
            match = _TERM.fullmatch(term)
            if not match:
                raise ValueError(f'{term!r} is not a split, such as "train", "train[:80%]" or "train[:100]"')
            if match["name"] == "all":
                if match["selector"]:
                    raise ValueError(f'split {term!r}: "all" cannot be sliced')
                ranges += [(info, 0, info.num_examples) for info in self._splits.values()]
            elif (info := self._splits.get(match["name"])) is None:
                raise UnknownSplitError(f"unknown split {match['name']!r}; the splits are {list(self)}")
            else:
                try:
                    ranges.append((info, *_slice(info, match["selector"])))
                except ValueError as error:
                    raise ValueError(f"split {term!r}: {error}") from None
        return ranges


class UnknownSplitError(ValueError, KeyError):
    """TFDS raises ValueError for an unknown split, while `Mapping.get` expects KeyError."""

    __str__ = ValueError.__str__


def _slice(split: SplitInfo, selector: str | None) -> tuple[int, int]:
    """Return the positions that the text between a term's brackets selects."""
    total = split.num_examples
    if selector is None:
        return 0, total
    bounds = [match for part in selector.split(":") if (match := _BOUND.fullmatch(part))]
    if len(bounds) != selector.count(":") + 1 or len(bounds) > 2 or selector == ":":
        raise ValueError("expected a slice with no step, such as [10:20], [:80%] or [2shard:]")
    unit = bounds[0]["unit"] or bounds[-1]["unit"]  # As in TFDS, one unit covers both bounds.
    numbers = [bound["number"] for bound in bounds]
    if unit == "shard":
        return _shard_slice(split.shard_lengths, [None if n is None else int(n) for n in numbers])
    if len(bounds) == 1:
        raise ValueError("only a shard can be selected without a slice, as in [2shard]")
    start, stop = (
        default if number is None else _position(number, total, is_percent=unit == "%")
        for number, default in zip(numbers, (0, total), strict=True)
    )
    return start, stop


def _position(number: str, total: int, *, is_percent: bool) -> int:
    if is_percent and abs(float(number)) > 100:
        raise ValueError("a percentage must be from -100 to 100")
    # As in TFDS, halves round to even, and a negative bound is rounded before it is counted from the end.
    position = round(float(number) * total / 100) if is_percent else int(number)
    if abs(position) > total:
        raise ValueError(f"{position} is out of range for {total} examples")
    return position + total if position < 0 else position


def _shard_slice(lengths: list[int], bounds: list[int | None]) -> tuple[int, int]:
    start = bounds[0] or 0
    stop = bounds[1] if len(bounds) == 2 else start + 1
    if stop is None or stop <= 0:  # TFDS counts a stop of 0 from the end too, so [:0shard] is everything.
        stop = len(lengths) + (stop or 0)
    return sum(lengths[:start]), sum(lengths[:stop])


def _shards_in(split: SplitInfo, start: int, stop: int) -> Iterator[FileInstruction]:
    if (start, stop) == (0, split.num_examples):  # Include empty shards, so that their counts are checked.
        yield from split.file_instructions
        return
    offset = 0
    for shard in split.file_instructions:
        first, last = max(start - offset, 0), min(stop - offset, shard.take)
        if first < last:
            yield shard._replace(skip=first, take=last - first)
        offset += shard.take
