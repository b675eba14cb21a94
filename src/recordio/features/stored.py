"""Reads one record through the protobuf library, and columns from records read that way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordio.features.buffer import FIELD_1, read_length
from recordio.features.column import Column, ListColumn, column_of
from recordio.features.messages import BYTES, Example, Held, SequenceExample, read_feature, read_message
from recordio.features.ragged import splits_of
from recordio.features.wire import entry_head, field_head

LARGE = 1 << 17  # bytes in a string, above which going round the library's own copy of it pays


class Stored(NamedTuple):
    """A record's message, and its maps. Features that are one large string are in `large` instead."""

    message: Any
    features: Any
    lists: Any
    large: dict[str, bytes]

    def held(self, key: str) -> Held | None:
        if key in self.large:
            return BYTES, np.array([self.large[key]], object)
        feature = self.features.get(key)
        return None if feature is None else read_feature(feature)

    def feature_keys(self) -> list[str]:
        return sorted([*self.features, *self.large])


def read_stored(record: bytes, sequence: bool) -> Stored:
    if len(record) > LARGE and (parts := _take_large(record)):
        rest, large = parts
        stored = _read(rest, sequence, large)
        if not any(key in stored.features for key in large):  # else the order of the two entries matters
            return stored
    return _read(record, sequence, {})


def feature_columns(records: Sequence[Stored], kinds: Mapping[str, int]) -> dict[str, Column]:
    return {key: column_of(kind, [record.held(key) for record in records]) for key, kind in kinds.items()}


def list_columns(records: Sequence[Stored], kinds: Mapping[str, int]) -> dict[str, ListColumn]:
    columns = {}
    for key, kind in kinds.items():
        found = [record.lists.get(key) for record in records]
        steps = [() if steps is None else steps.feature for steps in found]
        column = column_of(kind, [read_feature(step) for row in steps for step in row])
        present = np.array([steps is not None for steps in found], bool)
        columns[key] = ListColumn(column, splits_of([len(row) for row in steps]), present)
    return columns


def _read(record: bytes, sequence: bool, large: dict[str, bytes]) -> Stored:
    if sequence:
        both = read_message(SequenceExample, record)
        return Stored(both, both.context.feature, both.feature_lists.feature_list, large)
    example = read_message(Example, record)
    return Stored(example, example.features.feature, {}, large)


def _take_large(record: bytes) -> tuple[bytes, dict[str, bytes]] | None:
    """The record without its features that are one large string, and those strings, copied just once."""
    size, at = read_length(record, 1)
    stop, kept, large = at + size, [], {}
    if record[0] != FIELD_1 or not LARGE < stop <= len(record):
        return None
    view, kept_from = memoryview(record), at
    while at < stop and record[at] == FIELD_1:
        size, inside = read_length(record, at + 1)
        end = inside + size
        if size > LARGE and end <= stop and (found := _one_string(record, at, end)):
            large[found[0]] = record[found[1] : end]
            kept.append(view[kept_from:at])
            kept_from = end
        at = end
    if at != stop or not large:
        return None
    kept.append(view[kept_from:stop])
    return b"".join([field_head(1, sum(map(len, kept))), *kept, view[stop:]]), large


def _one_string(record: bytes, at: int, end: int) -> tuple[str, int] | None:
    """The key and the string's start, if `at:end` is exactly what we would write for one string."""
    size, name = read_length(record, read_length(record, at + 1)[1] + 1)
    if size > 1024:
        return None
    key, start = record[name : name + size].decode(errors="replace"), name + size
    for _ in range(3):  # the Feature, its list, its string
        start = read_length(record, start + 1)[1]
    head = field_head(1, end - start)
    head = field_head(BYTES, len(head) + end - start) + head
    return (key, start) if record[at:start] == entry_head(key, len(head) + end - start) + head else None
