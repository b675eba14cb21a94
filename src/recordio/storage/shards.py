"""Naming and publishing sets of shards."""

from __future__ import annotations

import os
import re

from recordio.storage.stores import Store


def shard_name(prefix: str, index: int, count: int) -> str:
    return f"{prefix}-{index:05d}-of-{count:05d}"


def existing_shards(store: Store, prefix: str) -> list[str]:
    """The paths of all shards under this prefix, whatever set they belong to."""
    folder, name = os.path.split(prefix)
    shard = re.compile(re.escape(name) + r"-[0-9]{5,}-of-[0-9]{5,}")
    try:
        names = [os.path.basename(entry.path) for entry in store.listing(folder)]
    except FileNotFoundError:
        return []
    return sorted(prefix + found[len(name) :] for found in names if shard.fullmatch(found))
