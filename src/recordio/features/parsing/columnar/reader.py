"""Reading the columns of many records at once with NumPy, whatever their keys and the keys' order.

This accepts a record only if the protobuf library would read the same values from it. So it checks every
feature, requested or not, and raises `NeedsFallback` for any unusual wire form, valid or not.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from recordio.allocator import warm_heap
from recordio.features.messages import ABSENT, BYTES, FLOAT, INT64
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.parsing.columnar.buffer import Buffer, NeedsFallback
from recordio.features.parsing.columnar.entries import (
    Entries,
    Lists,
    feature_entries,
    read_keys,
    read_lists,
    split_records,
)
from recordio.features.parsing.columnar.packed import read_floats, read_int64s
from recordio.features.parsing.columnar.strings import read_strings
from recordio.features.ragged import Array, splits_of

_LARGE = 64  # A key with lists of more bytes than this is read on its own, not grouped with other keys.


def read_columns(
    records: Sequence[bytes],
    kinds: Mapping[str, int],
    list_kinds: Mapping[str, int] | None,
    *,
    spans: bool = False,
    strict: bool = False,
) -> tuple[dict[str, Column], dict[str, ListColumn]]:
    """Read Examples or, given `list_kinds`, SequenceExamples. Both maps give the requested kind by key.

    With `spans`, strings stay in the buffer. With `strict`, any other key raises `NeedsFallback`.
    """
    warm_heap()
    buffer = Buffer(records, spans)
    try:
        features, lists = split_records(buffer)
        columns = _feature_columns(buffer, feature_entries(buffer, *features), kinds, strict)
        return columns, {} if list_kinds is None else _list_columns(buffer, *lists, list_kinds, strict)
    except NeedsFallback as fallback:
        fallback.rows = np.unique(buffer.starts.searchsorted(fallback.positions, "right") - 1).tolist()
        raise


def count_values(buffer: Buffer, lists: Lists) -> Array:
    """Check each list and count its values, without copying strings or floats."""
    kinds, at, start, stop, plain = lists
    counts: Array = np.where(kinds == FLOAT, (stop - start) >> 2, kinds == BYTES)
    if len(rows := np.flatnonzero(kinds == INT64)):
        counts[rows] = np.diff(read_int64s(buffer, start[rows], stop[rows] - start[rows])[1])
    if len(rows := np.flatnonzero(~plain)):
        counts[rows] = np.diff(buffer.repeated(at[rows], stop[rows])[2])
    return counts


def lists_of(entries: Entries, chosen: Array | slice) -> Lists:
    """Return the lists of some entries, with positions counted from the start of the buffer."""
    heads, layouts = entries.heads[chosen], entries.layouts[chosen]
    kinds, at, start, stop, plain = (part.take(layouts) for part in entries.lists)
    return Lists(kinds, heads + at, heads + start, heads + stop, plain)


def _feature_columns(
    buffer: Buffer, entries: Entries, wanted: Mapping[str, int], strict: bool
) -> dict[str, Column]:
    count, lists = len(buffer.starts), entries.lists
    rows = _rows(entries.keys, wanted, strict).take(entries.key_numbers)
    unrequested = rows == len(wanted)
    lists = _without_values(
        lists, ~unrequested & (lists.kinds != np.array([*wanted.values(), 0], np.int8)[rows])
    )
    # Unrequested lists must be valid too. Checking the head was enough for floats and for a single string.
    unchecked = unrequested & (~lists.plain | (lists.kinds == INT64))
    if unchecked.any():
        count_values(buffer, lists_of(entries, np.flatnonzero(unchecked.take(entries.layouts))))

    # Pack each entry's position and layout into one number. An extra layout stands for an absent key.
    bits = len(rows).bit_length()
    places = entries.heads << bits
    places |= entries.layouts
    table = _tabulate(places, rows, entries.layouts, entries.records, (len(wanted), count), absent=len(rows))
    kinds = np.append(lists.kinds, np.int8(ABSENT))
    ats, starts, stops = (np.append(part, 0) for part in (lists.at, lists.start, lists.stop))
    sizes = stops - starts

    columns: dict[str, Column] = {}
    keys = list(wanted)
    for kind, plain, group in _group_keys(wanted, rows, lists):
        head = table[group].reshape(-1)
        layout = head & (1 << bits) - 1
        head >>= bits
        found = kinds.take(layout)
        if plain:
            values, splits = _read_plain(buffer, kind, found, head + starts.take(layout), sizes.take(layout))
        else:
            values, splits = _read_several(buffer, head + ats.take(layout), head + stops.take(layout))
        parts = _split_column(Column(kind, found, values, splits, buffer=_kept(buffer)), len(group))
        columns.update(zip([keys[row] for row in group], parts, strict=True))
    return columns


def _kept(buffer: Buffer) -> bytes | None:
    return buffer.data if buffer.spans else None


def _split_column(joint: Column, parts: int) -> list[Column]:
    """Split a column that holds `parts` keys one after another, with few NumPy calls per key."""
    kind, kinds, values, splits, _, buffer = joint
    count = len(kinds) // parts
    if not count:
        return [joint] * parts
    bounds = splits[::count]
    width = int(splits[1])
    if np.array_equal(splits[1:] - width, splits[:-1]):
        own = [splits[: count + 1]] * parts
    else:
        width, own = 0, list(sliding_window_view(splits, count + 1)[::count] - bounds[:-1, None])
    # Copied, so that keeping one column does not keep the others alive.
    pieces = [values[a:b].copy() for a, b in itertools.pairwise(bounds.tolist())] if parts > 1 else [values]
    return [
        Column(kind, *part, width, buffer)
        for part in zip(kinds.reshape(parts, count), pieces, own, strict=True)
    ]


def _group_keys(wanted: Mapping[str, int], rows: Array, lists: Lists) -> list[tuple[int, bool, list[int]]]:
    """Group the keys to read together, so that NumPy calls are fewer and longer.

    Return each group's kind, whether all its lists are plain, and the keys' indices in `wanted`. Keys with
    single values are grouped apart from lists, since the readers have shortcuts for them.
    """
    longest, plain = np.zeros(len(wanted) + 1, np.int64), np.ones(len(wanted) + 1, bool)
    np.maximum.at(longest, rows, lists.stop - np.where(lists.plain, lists.start, lists.at))
    plain[rows[~lists.plain]] = False
    groups = defaultdict(list)
    for row, (kind, size, simple) in enumerate(
        zip(wanted.values(), longest.tolist(), plain.tolist(), strict=False)
    ):
        single = kind == BYTES or size <= (4 if kind == FLOAT else 10)
        groups[kind, simple, single, row if size > _LARGE else None].append(row)
    return [(kind, simple, group) for (kind, simple, *_), group in groups.items()]


def _list_columns(
    buffer: Buffer, at: Array, stop: Array, wanted: Mapping[str, int], strict: bool
) -> dict[str, ListColumn]:
    count = len(at)
    heads, splits = buffer.walk(at, stop)
    keys, key_numbers, at, stop = read_keys(buffer, heads)
    rows = _rows(keys, wanted, strict)
    if (unrequested := rows.take(key_numbers) == len(wanted)).any():
        count_values(buffer, read_lists(buffer, *buffer.repeated(at[unrequested], stop[unrequested])[:2]))
    records = np.repeat(np.arange(count), np.diff(splits))
    table = _tabulate(np.arange(len(heads)), rows, key_numbers, records, (len(wanted), count), absent=-1)
    at, stop = np.append(at, 0), np.append(stop, 0)
    columns = {}
    for cells, (key, kind) in zip(table, wanted.items(), strict=True):
        *steps, splits = buffer.repeated(at[cells], stop[cells])
        lists = read_lists(buffer, *steps)
        lists = _without_values(lists, lists.kinds != kind)
        if lists.plain.all():
            values = _read_plain(buffer, kind, lists.kinds, lists.start, lists.stop - lists.start)
        else:
            values = _read_several(buffer, lists.at, lists.stop)
        columns[key] = ListColumn(
            Column(kind, lists.kinds, *values, buffer=_kept(buffer)), splits, cells >= 0
        )
    return columns


def _rows(keys: list[str], wanted: Mapping[str, int], strict: bool) -> Array:
    """Return each key's index in `wanted`, or `len(wanted)` if it was not requested."""
    rows = {key: row for row, key in enumerate(wanted)}
    if strict and not rows.keys() >= set(keys):
        raise NeedsFallback
    return np.array([rows.get(key, len(rows)) for key in keys], np.int64)


def _tabulate(
    values: Array, rows: Array, which: Array, records: Array, shape: tuple[int, int], absent: int
) -> Array:
    """Build a table with a row for each requested key and a column for each record.

    `values[i]` goes in row `rows[which[i]]` and column `records[i]`. A row past the last discards the value.
    """
    keys, count = shape
    stride = count | 8  # Rows that are a power of two apart would evict each other from the CPU cache.
    cells = (rows * stride).take(which)
    cells += records
    table = np.full((keys + 1) * stride, absent)
    table[cells] = values
    kept = table[: keys * stride]
    if np.count_nonzero(kept != absent) < np.count_nonzero(cells < len(kept)):
        raise NeedsFallback  # Some record has a key twice.
    return kept.reshape(keys, stride)[:, :count]


def _without_values(lists: Lists, wrong: Array) -> Lists:
    """Empty the lists marked `wrong`, which have another kind than was requested. The specs reject those."""
    if not wrong.any():
        return lists
    at, start = np.where(wrong, lists.stop, lists.at), np.where(wrong, lists.stop, lists.start)
    return Lists(lists.kinds, at, start, lists.stop, lists.plain | wrong)


def _read_plain(buffer: Buffer, kind: int, kinds: Array, start: Array, size: Array) -> tuple[Array, Array]:
    """Read lists that each hold numbers or one string. Return the values and their row splits."""
    if kind != BYTES:
        return (read_floats if kind == FLOAT else read_int64s)(buffer, start, size)
    has_string = kinds == BYTES
    if has_string.all():
        return read_strings(buffer, start, size), np.arange(len(has_string) + 1)
    return read_strings(buffer, start[has_string], size[has_string]), splits_of(has_string)


def _read_several(buffer: Buffer, at: Array, stop: Array) -> tuple[Array, Array]:
    """Read lists that hold any number of strings. Return the strings and their row splits."""
    start, end, splits = buffer.repeated(at, stop)
    return read_strings(buffer, start, end - start), splits
