"""The map entries of every record in a buffer: their keys, their kinds, and where their values are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recordio.features.messages import BYTES, FLOAT
from recordio.features.parsing.columnar.buffer import FIELD_1, FIELD_2, Buffer, NeedsFallback, expect
from recordio.features.parsing.columnar.strings import group_equal, set_apart
from recordio.features.ragged import Array

_HEAD = 10  # besides its key, an entry of under 128 bytes has five tags and five lengths before its values


class Lists(NamedTuple):
    """The list in each of some Features, which fills `at:stop`.

    If it is `plain`, then `start:stop` is its one string, or its packed numbers. Lists of numbers always are.
    """

    kinds: Array
    at: Array
    start: Array
    stop: Array
    plain: Array


class Entries(NamedTuple):
    """Entry `i` is at `heads[i]`, in record `records[i]`, and has the layout `layouts[i]`.

    A layout is all that an entry's head says. Layout `j` has the key `keys[key_numbers[j]]`, and the list
    `lists[j]`, with positions counted from the head.
    """

    heads: Array
    records: Array
    layouts: Array
    keys: list[str]
    key_numbers: Array
    lists: Lists


def split_records(buffer: Buffer) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Where each record's features start and end, and its feature lists. Either may be left out."""
    at, stop = buffer.starts, buffer.stops
    start, end = buffer.span(at)
    left_out = (buffer.peek(at) != FIELD_1) | (at == stop)
    start, end = np.where(left_out, at, start), np.where(left_out, at, end)
    expect(end <= stop)
    tag, lists = buffer.last_field(end, stop)
    expect((tag == FIELD_2) | (end == stop))
    return (start, end), (lists, stop)


def feature_entries(buffer: Buffer, at: Array, stop: Array) -> Entries:
    """The entries of the Features at each `at:stop`.

    Thousands of records repeat a few hundred heads, byte for byte. So equal heads are grouped, and only one
    of each group is taken apart and checked.
    """
    heads, splits = buffer.walk(at, stop)
    members, layouts = group_equal(buffer, heads, buffer.peek(heads, 3) + np.int64(_HEAD))
    long = buffer.peek(heads[members], 1) > 0x7F  # such a head is longer than what was compared
    if long.any():
        members, layouts = set_apart(members[~long], (np.cumsum(~long) - 1).take(layouts), long.take(layouts))
    origin = heads[members]
    keys, key_numbers, at, stop = read_keys(buffer, origin)
    kinds, at, start, stop, plain = read_lists(buffer, at, stop)
    compared = origin + buffer.peek(origin, 3) + _HEAD
    expect((start <= compared) | (buffer.peek(origin, 1) > 0x7F))  # or it is padded
    records = np.repeat(np.arange(len(splits) - 1), np.diff(splits))
    lists = Lists(kinds, at - origin, start - origin, stop - origin, plain)
    return Entries(heads, records, layouts, keys, key_numbers, lists)


def read_keys(buffer: Buffer, heads: Array) -> tuple[list[str], Array, Array, Array]:
    """The distinct keys of the entries at `heads`; each entry's key's number, and its value's span."""
    at, stop = buffer.span(heads)
    start, end = buffer.span(at)
    expect((buffer.peek(heads) == FIELD_1) & (buffer.peek(at) == FIELD_1) & (end < stop))
    tag, value = buffer.last_field(end, stop)
    expect(tag == FIELD_2)
    members, groups = group_equal(buffer, start, end - start)
    numbers: dict[str, int] = {}
    group_numbers = []
    for first, last in zip(start[members].tolist(), end[members].tolist(), strict=True):
        try:
            group_numbers.append(numbers.setdefault(buffer.data[first:last].decode(), len(numbers)))
        except UnicodeDecodeError:
            raise NeedsFallback from None
    return list(numbers), np.array(group_numbers, np.int64).take(groups), value, stop


def read_lists(buffer: Buffer, at: Array, stop: Array) -> Lists:
    """The lists of the Features at each `at:stop`."""
    tag, inner = buffer.last_field(at, stop)
    expect((tag == 0x0A) | (tag == 0x12) | (tag == 0x1A) | (at == stop))
    kinds = (tag >> 3).view(np.int8)
    start, end = buffer.span(inner)
    empty = inner == stop
    np.minimum(start, stop, out=start)
    single = (buffer.peek(inner) == FIELD_1) & (end == stop)
    plain = np.where(kinds == BYTES, single, single | empty)
    expect((plain | (kinds == BYTES)) & ((kinds != FLOAT) | ((stop - start) & 3 == 0)))
    return Lists(kinds, inner, start, stop, plain)
