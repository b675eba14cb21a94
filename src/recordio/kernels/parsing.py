"""Reading Examples and SequenceExamples into columns. The NumPy version is `features/parsing/columnar`.

`scan` checks each record and fills a table of cells, with a row for each record and a column for each
requested key. `measure` then sizes the output, and `fill` decodes the values, trusting what `scan` checked.

A cell is two numbers. The first is the position of the values, or the value itself if it is a single number.
The second is `count << 8 | kind - ABSENT`, so that zero means absent.
"""

from __future__ import annotations

from typing import Any

from numba import types

from recordio.kernels.compiler import helper, kernel, reads, writes
from recordio.kernels.wire import (
    ABSENT,
    BYTES,
    FIELD_1,
    FIELD_2,
    FLOAT,
    INT64,
    NO_KIND,
    UNUSUAL,
    check_feature,
    field,
    hash_bytes,
    is_utf8,
    read_varints,
    same_bytes,
)
from recordio.kernels.words import Array, i64, u32_at, u64

_DATA, _NUMBERS, _CELLS = reads("uint8"), reads("int64"), writes("int64", 3)
# The keys' bytes end to end, where each key starts, and a hash table of their numbers.
_KEYS = types.Tuple((_DATA, _NUMBERS, reads("int32")))
_TILE = 16  # Records to fill at a time: their cells stay in the CPU cache while each column gets a run.
_SHORT = 64  # Equal strings up to this size share one `bytes` object.


@kernel((_DATA, _NUMBERS, writes("int32")))
def hash_keys(names: Array, bounds: Array, slots: Array) -> None:
    """Fill the hash table of the keys. `slots` must hold -1 throughout, and have a power of two as size."""
    for key in range(len(bounds) - 1):
        slot = i64(hash_bytes(names, bounds[key], bounds[key + 1]))
        while slots[slot & len(slots) - 1] >= 0:
            slot += 1
        slots[slot & len(slots) - 1] = key


@helper
def _find_key(data: Array, at: int, stop: int, names: Array, bounds: Array, slots: Array) -> Any:
    """Return the number of the key in `data[at:stop]`, or -1 if it was not requested."""
    slot = hash_bytes(data, at, stop)
    while True:
        key = i64(slots[slot & u64(len(slots) - 1)])
        if key < 0:
            return key
        start = bounds[u64(key)]
        if bounds[u64(key + 1)] - start == stop - at and same_bytes(data, at, names, start, stop - at):
            return key
        slot += u64(1)


@helper
def _count_steps(data: Array, at: int, stop: int) -> tuple[int, int, int]:
    """Do for a FeatureList what `check_feature` does for a Feature. Its values are steps."""
    end, count = at, 0
    while end < stop:
        start, end = field(data, end, stop, FIELD_1)
        if end < 0 or check_feature(data, start, end)[0] == UNUSUAL:
            return UNUSUAL, at, 0
        count += 1
    return NO_KIND, at, count


@helper
def _clear(cells: Array, row: int) -> None:
    for key in range(cells.shape[1]):
        cells[row, key, 0] = cells[row, key, 1] = 0


@kernel((_DATA, _NUMBERS, _NUMBERS, types.boolean, types.boolean, _KEYS, _CELLS, writes("boolean")))
def scan(
    data: Array,
    starts: Array,
    stops: Array,
    of_lists: bool,
    strict: bool,
    keys: Any,
    cells: Array,
    unusual: Array,
) -> None:
    """Fill the cells of each record's features or, if `of_lists`, of its feature lists.

    A record that cannot be read here is marked in `unusual`, and so, if `strict`, is one with a key that was
    not requested.
    """
    names, bounds, slots = keys
    for row in range(len(starts)):
        first, last = starts[row], stops[row]
        _clear(cells, row)  # Clearing it only now brings it into the cache for the scattered writes below.
        # A record is its features, then its feature lists. Either may be left out.
        at, stop = field(data, first, last, FIELD_1)
        stop = max(stop, first)
        lists, end = field(data, stop, last, FIELD_2)
        valid = stop == last or end == last
        if of_lists:
            at, stop = lists, last
        while valid and at < stop:
            entry, at = field(data, at, stop, FIELD_1)
            name, name_end = field(data, entry, at, FIELD_1)
            value, end = field(data, max(name_end, entry), at, FIELD_2)
            if name_end < 0 or end != at:
                valid = False
                break
            if of_lists:
                kind, start, count = _count_steps(data, value, end)
            else:
                kind, start, count = check_feature(data, value, end)
            key = _find_key(data, name, name_end, names, bounds, slots)
            if key < 0:
                valid = not strict and kind != UNUSUAL and is_utf8(data, name, name_end)
            else:
                valid = kind != UNUSUAL and cells[row, u64(key), 1] == 0  # Not a repeated key.
                cells[row, u64(key), 0], cells[row, u64(key), 1] = start, count << 8 | kind - ABSENT
        if not valid:
            unusual[row] = True
            _clear(cells, row)


@kernel((_DATA, reads("int64", 2, "A"), _CELLS))
def scan_steps(data: Array, lists: Array, cells: Array) -> None:
    """Fill a one-column table with a row for each step, from the cells of one checked feature list."""
    row = 0
    for record in range(len(lists)):
        end = lists[record, 0]
        for _ in range(lists[record, 1] >> 8):
            at, end = field(data, end, len(data), FIELD_1)
            kind, start, count = check_feature(data, at, end)
            cells[row, 0, 0], cells[row, 0, 1] = start, count << 8 | kind - ABSENT
            row += 1


@kernel((_CELLS, _NUMBERS, writes("int64", 2)))
def measure(cells: Array, wanted: Array, sizes: Array) -> None:
    """Update each key's total, least and greatest count of values, in the three rows of `sizes`."""
    for row in range(len(cells)):
        for key in range(len(wanted)):
            cell = cells[row, key, 1]
            count = cell >> 8 if (cell & 0xFF) + ABSENT == wanted[key] else 0
            sizes[0, key] += count
            sizes[1, key], sizes[2, key] = min(sizes[1, key], count), max(sizes[2, key], count)


@helper
def _string_number(data: Array, at: int, stop: int, spans: Array, found: int, recent: Array) -> Any:
    """Return the index of an equal string in `spans[:found]`, or else put this one at `found`."""
    if stop - at <= _SHORT and len(recent) > 0:
        slot = hash_bytes(data, at, stop) & u64(len(recent) - 1)
        other = recent[slot]
        if other >= 0:
            start, end = spans[u64(other), 0], spans[u64(other), 1]
            if end - start == stop - at and same_bytes(data, at, data, start, stop - at):
                return other
        recent[slot] = found
    spans[found, 0], spans[found, 1] = at, stop
    return found


_POOLS = writes("int64"), writes("uint32"), writes("int64")
_OUTPUT = types.Tuple((writes("int8", 2), writes("int64", 2), _NUMBERS, writes("int64"), *_POOLS))


@kernel((_DATA, _CELLS, _NUMBERS, types.int64, _OUTPUT, writes("int64", 2), types.int64, writes("int64")))
def fill(
    data: Array, cells: Array, wanted: Array, first: int, output: Any, spans: Array, found: int, recent: Array
) -> int:
    """Decode the values of the records that `cells` describes, which are the output's rows from `first` on.

    In `output`, key `k` has the row `split_rows[k]` of `kinds` and `splits`, unless that is -1. Its values
    go in the pool of its kind at `cursors[k]`, which advances. A string's value is the index of its start and
    end in `spans`, of which `found` are taken. Return how many are taken afterwards. `recent` is an empty
    hash table. If it has no slots, equal strings do not share a span.
    """
    kinds, splits, split_rows, cursors, strings, floats, integers = output
    for tile in range(0, len(cells), _TILE):
        for key in range(len(wanted)):
            split_row, to = split_rows[key], cursors[key]
            for row in range(tile, min(tile + _TILE, len(cells))):
                at, cell = cells[u64(row), key, 0], cells[u64(row), key, 1]
                kind = (cell & 0xFF) + ABSENT
                count = cell >> 8 if kind == wanted[key] else 0
                if count == 1 and kind == INT64:
                    integers[u64(to)] = at
                elif count == 1 and kind == FLOAT:
                    floats[u64(to)] = at
                elif kind == INT64:
                    read_varints(data, at, integers, to, count)
                elif kind == FLOAT:
                    for i in range(count):
                        floats[u64(to + i)] = u32_at(data, at + 4 * i)
                elif kind == BYTES:
                    for i in range(count):
                        start, at = field(data, at, len(data), FIELD_1)
                        number = _string_number(data, start, at, spans, found, recent)
                        strings[u64(to + i)] = number
                        found += number == found
                to += count
                if split_row >= 0:
                    kinds[split_row, u64(first + row)] = kind
                    splits[split_row, u64(first + row + 1)] = splits[split_row, u64(first + row)] + count
            cursors[key] = to
    return found


@kernel((_DATA, writes("int64", 2), writes("uint8"), types.int64))
def pack_strings(data: Array, spans: Array, packed: Array, first: int) -> None:
    """Copy the strings at `spans` to `packed`, end to end. Move each span there, counting from `first`."""
    to = 0
    for row in range(len(spans)):
        at, stop = spans[row, 0], spans[row, 1]
        spans[row, 0], spans[row, 1] = first + to, first + to + stop - at
        for i in range(stop - at):
            packed[u64(to + i)] = data[u64(at + i)]
        to += stop - at
