"""Finding what is wrong with the shard sets among some files: missing shards, and two sets of one name."""

from __future__ import annotations

import fnmatch
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recordio.errors import printable
from recordio.storage.suffixes import CODEC_SUFFIXES, OTHER_COMPRESSIONS, OTHER_FORMATS, RECORD_SUFFIXES

# Some writers put a tag after each shard's numbers, such as a hash, an id or its number of records.
_SHARD = re.compile(
    r"(?P<prefix>(.*[^0-9])?)(?P<index>[0-9]{1,18})-of-(?P<count>[0-9]{1,18})(?![0-9])"
    r"(?P<tag>(-[0-9a-f]{16}(?![0-9a-f])|[-_](?=[^.]*[0-9])[^.]*)?)(?P<suffix>.*)",
    re.DOTALL,
)
_HASH = re.compile(r"-[0-9a-f]{16}")  # Hugging Face's tag, which is never part of a set's name.
# Sets whose names differ only in these parts are copies of the same records.
_FORMATS = (*RECORD_SUFFIXES, *OTHER_FORMATS, *CODEC_SUFFIXES, *OTHER_COMPRESSIONS)
_FORMAT = re.compile(rf"({'|'.join(map(re.escape, _FORMATS))})\b", re.IGNORECASE)
_MAX_LISTED = 100_000  # One file name can claim billions of shards.


class _ShardSet(NamedTuple):
    """What the names of one set's shards have in common. `total` keeps its leading zeros."""

    folder: str
    prefix: str
    total: str
    suffix: str

    @property
    def pattern(self) -> str:
        return f"{self.folder}{self.prefix}*-of-{self.total}{self.suffix}"


def is_shard(path: str) -> bool:
    """Return whether `path` is named like one shard of a set."""
    return bool(_group([path]))


def find_missing(paths: Iterable[str], pattern: str = "*") -> list[str]:
    """Return the paths that would complete the shard sets among `paths`, up to 100,000 for each set.

    Args:
        paths: The files that were found.
        pattern: The glob that their names were matched against. A shard that it leaves out is not missing.
    """
    return [path for shards, found in _group(paths).items() for path in _missing(shards, found, pattern)]


def find_unpicked(paths: Iterable[str], beside: Iterable[str]) -> list[str]:
    """Return the paths that would complete those sets of which `paths` has every shard that exists.

    That is how a shell expands `train-*`. Naming only some of the shards in `beside` is a choice.
    """
    existing = _group(beside)
    return [
        path
        for shards, found in _group(paths).items()
        if len(found) >= len(existing.get(shards, ()))
        for path in _missing(shards, found, "*")
    ]


def find_repeated(paths: Iterable[str]) -> list[str]:
    """Return a glob for each shard set that has the name of another, as after writing it again."""
    by_name = defaultdict(list)
    for shards, found in _group(paths).items():
        name = shards.folder, _FORMAT.sub("", shards.prefix), _FORMAT.sub("", shards.suffix)
        by_name[name].append(shards.pattern)
        if _has_repeats(found):  # They differ in their hashes.
            by_name[name].append(shards._replace(total=f"{shards.total}-*").pattern)
    return [pattern for patterns in by_name.values() if len(patterns) > 1 for pattern in patterns]


def describe_names(names: list[str]) -> str:
    """Join the first few of `names` for a message."""
    return printable(", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else ""))


def describe_missing(names: list[str]) -> str:
    """Return a message that counts missing shards and names the first few."""
    amount = "1 shard is" if len(names) == 1 else f"{len(names):,} shards are"
    return f"{'at least ' * (len(names) >= _MAX_LISTED)}{amount} missing: {describe_names(names)}"


def _group(paths: Iterable[str]) -> dict[_ShardSet, list[re.Match[str]]]:
    """Map each shard set to the parsed names of its shards in `paths`."""
    groups = defaultdict(list)
    for path in dict.fromkeys(paths):
        name = os.path.basename(path)
        shard = "-of-" in name and _SHARD.fullmatch(name)
        if shard and int(shard["index"]) <= int(shard["count"]):
            key = _ShardSet(path.removesuffix(name), shard["prefix"], shard["count"], shard["suffix"])
            groups[key].append(shard)
    for key, found in list(groups.items()):
        # Where a number comes twice, the tags tell sets apart, as the years of "t-0-of-1-2024" do.
        if _has_repeats(found) and not any(_HASH.fullmatch(shard["tag"]) for shard in found):
            for shard in groups.pop(key):
                groups[key._replace(suffix=shard["tag"] + key.suffix)].append(shard)
    return groups


def _has_repeats(found: list[re.Match[str]]) -> bool:
    return len({int(shard["index"]) for shard in found}) < len(found)


def _missing(shards: _ShardSet, found: list[re.Match[str]], pattern: str) -> Iterator[str]:
    present, total = {int(shard["index"]) for shard in found}, int(shards.total)
    width = min(len(shard["index"]) for shard in found)
    first = 1 if total in present and 0 not in present else 0  # Some writers count from 1.
    absent = (index for index in range(first, first + total) if index not in present)
    tag = found[0]["tag"] if found[0]["suffix"] == shards.suffix else ""
    for index in itertools.islice(absent, _MAX_LISTED):
        start = f"{shards.prefix}{index:0{width}d}-of-{shards.total}"
        # The missing shard's tag is unknown, so another's stands in for it.
        if fnmatch.fnmatch(start + tag + shards.suffix, pattern):
            yield shards.folder + start + (tag and f"{tag[0]}*") + shards.suffix
