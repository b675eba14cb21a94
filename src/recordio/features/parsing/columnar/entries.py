"""Finding the map entries of every record in a buffer: their keys, kinds and the positions of their values.

An entry's head is the bytes before its values: the key, and the nested tags and lengths. Its layout is what
those bytes mean.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from recordio.features.messages import BYTES, FLOAT
from recordio.features.parsing.columnar.buffer import Buffer, NeedsFallback, expect
from recordio.features.parsing.columnar.strings import group_equal, set_apart
from recordio.features.ragged import Array
from recordio.features.wire import FIELD_1, FIELD_2

_HEAD = 10  # Besides its key, the head of an entry under 128 bytes has five tags and five one-byte lengths.


class Lists(NamedTuple):
    """Where the values of many Feature messages are.

    Feature `i` has a list of kind `kinds[i]`, whose encoding fills `at[i]:stop[i]`. It is `plain` if it holds
    exactly one string or holds numbers. Then `start[i]:stop[i]` is that string, or the packed numbers.
    """

    kinds: Array
    at: Array
    start: Array
    stop: Array
    plain: Array


class Entries(NamedTuple):
    """The map entries of many records.

    Entry `i` is at position `heads[i]`, in record `records[i]`, and has layout number `layouts[i]`. Layout
    `j` has the key `keys[key_numbers[j]]`, and row `j` of `lists`, whose positions are relative to the head.
    """

    heads: Array
    records: Array
    layouts: Array
    keys: list[str]
    key_numbers: Array
    lists: Lists


def split_records(buffer: Buffer) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Return the byte ranges of each record's features and of its feature lists. Either may be empty."""
    at, stop = buffer.starts, buffer.stops
    start, end = buffer.span(at)
    left_out = (buffer.peek(at) != FIELD_1) | (at == stop)
    start, end = np.where(left_out, at, start), np.where(left_out, at, end)
    expect(end <= stop, at)
    tag, lists = buffer.last_field(end, stop)
    expect((tag == FIELD_2) | (end == stop), at)
    return (start, end), (lists, stop)


def feature_entries(buffer: Buffer, at: Array, stop: Array) -> Entries:
    """Find the entries of the Features message at each `at:stop`.

    Thousands of records repeat a few hundred heads byte for byte. So equal heads are grouped, and only one
    head of each group is parsed and checked.
    """
    heads, splits = buffer.walk(at, stop)
    members, layouts = group_equal(buffer, heads, buffer.peek(heads, 3) + np.int64(_HEAD))
    # The head of an entry of 128 bytes or more is longer than what was compared, so it cannot be shared.
    long = buffer.peek(heads[members], 1) > 0x7F
    if long.any():
        members, layouts = set_apart(members[~long], (np.cumsum(~long) - 1).take(layouts), long.take(layouts))
    origin = heads[members]
    keys, key_numbers, at, stop = read_keys(buffer, origin)
    kinds, at, start, stop, plain = read_lists(buffer, at, stop)
    compared = origin + buffer.peek(origin, 3) + _HEAD
    # A length that is padded to more bytes than it needs would also make the head longer.
    expect((start <= compared) | (buffer.peek(origin, 1) > 0x7F), origin)
    records = np.repeat(np.arange(len(splits) - 1), np.diff(splits))
    lists = Lists(kinds, at - origin, start - origin, stop - origin, plain)
    return Entries(heads, records, layouts, keys, key_numbers, lists)


def read_keys(buffer: Buffer, heads: Array) -> tuple[list[str], Array, Array, Array]:
    """Return the distinct keys of the entries at `heads`, then each entry's key number and value range."""
    at, stop = buffer.span(heads)
    start, end = buffer.span(at)
    expect((buffer.peek(heads) == FIELD_1) & (buffer.peek(at) == FIELD_1) & (end < stop), heads)
    tag, value = buffer.last_field(end, stop)
    expect(tag == FIELD_2, heads)
    members, groups = group_equal(buffer, start, end - start)
    numbers: dict[str, int] = {}
    group_numbers = []
    for first, last in zip(start[members].tolist(), end[members].tolist(), strict=True):
        try:
            group_numbers.append(numbers.setdefault(buffer.data[first:last].decode(), len(numbers)))
        except UnicodeDecodeError:
            raise NeedsFallback([first]) from None
    return list(numbers), np.array(group_numbers, np.int64).take(groups), value, stop


def read_lists(buffer: Buffer, at: Array, stop: Array) -> Lists:
    """Find the values of the Feature message at each `at:stop`."""
    tag, inner = buffer.last_field(at, stop)
    expect((tag == 0x0A) | (tag == 0x12) | (tag == 0x1A) | (at == stop), at)
    kinds = (tag >> 3).view(np.int8)
    start, end = buffer.span(inner)
    empty = inner == stop
    np.minimum(start, stop, out=start)
    single = (buffer.peek(inner) == FIELD_1) & (end == stop)
    plain = np.where(kinds == BYTES, single, single | empty)
    expect((plain | (kinds == BYTES)) & ((kinds != FLOAT) | ((stop - start) & 3 == 0)), at)
    return Lists(kinds, inner, start, stop, plain)
