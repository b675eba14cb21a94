"""Reading Examples and SequenceExamples into columns. The NumPy version is `features/parsing/columnar`.

`scan` checks each record and fills a table of cells, with a row for each record and a column for each
requested key. `measure` and `lay_out` then plan the output, and `fill` decodes the values, trusting what
`scan` checked.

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
from recordio.kernels.words import Array, i64, prefix_at, u32_at, u64

_DATA, _NUMBERS, _CELLS = reads("uint8"), reads("int64"), writes("int64", 3)
_KEYS = (
    _DATA,
    _NUMBERS,
    reads("int32"),
)  # The keys' bytes end to end, where each starts, and their hash table.
_TILE = 16  # Records to fill at a time: their cells stay in the CPU cache while each column gets a run.
# A plan has a row of these for each key. After `lay_out`, the least count is 0 unless all counts are equal.
_KIND, _TOTAL, _LEAST, _GREATEST, _CURSOR, _SPLIT_ROW = range(6)
_PLAN = writes("int64", 2)
_SHORT = 64  # Equal strings up to this size share one `bytes` object.
_PROBES = 3  # How many slots a string may be in. If all are taken, it replaces the last one's.
_MIXER = u64(0x9E3779B97F4A7C15)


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


@kernel((_DATA, _NUMBERS, _NUMBERS, types.boolean, types.boolean, *_KEYS, _CELLS, writes("boolean")))
def scan(
    data: Array,
    starts: Array,
    stops: Array,
    of_lists: bool,
    strict: bool,
    names: Array,
    bounds: Array,
    slots: Array,
    cells: Array,
    unusual: Array,
) -> None:
    """Fill the cells of each record's features or, if `of_lists`, of its feature lists.

    A record that cannot be read here is marked in `unusual`, and so, if `strict`, is one with a key that was
    not requested.
    """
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


@kernel((_CELLS, _PLAN))
def measure(cells: Array, plan: Array) -> None:
    """Update each key's total, least and greatest count of values. The first call needs a least of -1."""
    for row in range(len(cells)):
        for key in range(len(plan)):
            cell = cells[row, key, 1]
            count = cell >> 8 if (cell & 0xFF) + ABSENT == plan[key, _KIND] else 0
            plan[key, _TOTAL] += count
            plan[key, _LEAST] = min(u64(plan[key, _LEAST]), u64(count))
            plan[key, _GREATEST] = max(plan[key, _GREATEST], count)


@kernel((_PLAN,), release_gil=False)
def lay_out(plan: Array) -> tuple[int, int, int, int]:
    """Give each key its place in the output. Return the sizes of the three pools, and the rows of splits.

    A key with the same number of values in every row gets no row of kinds and splits.
    """
    strings = floats = integers = split_rows = 0
    for key in range(len(plan)):
        kind, total = plan[key, _KIND], plan[key, _TOTAL]
        plan[key, _CURSOR] = strings if kind == BYTES else floats if kind == FLOAT else integers
        strings += total * (kind == BYTES)
        floats += total * (kind == FLOAT)
        integers += total * (kind == INT64)
        if plan[key, _LEAST] != plan[key, _GREATEST]:
            plan[key, _LEAST] = 0
        if not plan[key, _LEAST]:
            plan[key, _SPLIT_ROW] = split_rows
            split_rows += 1
    return strings, floats, integers, split_rows


@helper
def _string_number(
    data: Array, at: int, stop: int, spans: Array, known: int, found: int, recent: Array
) -> Any:
    """Return the index of an equal string in `spans[:found]`, or else put this one at `found`.

    A slot of `recent` holds a string's first fifteen bytes, its size and its index. So a word is recognized
    with one miss of the CPU's cache, even if it is from an earlier buffer, as the first `known` spans are.
    """
    size = stop - at
    if 0 < size <= _SHORT and len(recent) > 0:
        low = prefix_at(data, at, size)
        high = (prefix_at(data, at + 8, size - 8) if size > 8 else u64(0)) << u64(8) | u64(size)
        mixed = (low ^ high * _MIXER if size <= 15 else hash_bytes(data, at, stop)) * _MIXER
        slot = home = (mixed ^ mixed >> u64(32)) * _MIXER >> u64(40)
        for probe in range(_PROBES):
            slot = home + u64(probe) & u64(len(recent) - 1)
            if recent[slot, 0] == low and recent[slot, 1] == high:
                other = i64(recent[slot, 2])
                if size <= 15 or (other >= known and same_bytes(data, at, data, spans[u64(other), 0], size)):
                    return other
            elif not recent[slot, 1]:
                break
        recent[slot, 0], recent[slot, 1], recent[slot, 2] = low, high, found
    spans[found, 0], spans[found, 1] = at, stop
    return found


_POOLS = writes("int64"), writes("uint32"), writes("int64")
_OUTPUT = writes("int8", 2), writes("int64", 2), *_POOLS


@kernel((_DATA, _CELLS, _PLAN, types.int64, *_OUTPUT, writes("int64", 2), types.int64, writes("uint64", 2)))
def fill(
    data: Array,
    cells: Array,
    plan: Array,
    first: int,
    kinds: Array,
    splits: Array,
    strings: Array,
    floats: Array,
    integers: Array,
    spans: Array,
    found: int,
    recent: Array,
) -> int:
    """Decode the values of the records that `cells` describes, which are the output's rows from `first` on.

    A key's values go in the pool of its kind, at its cursor, which advances. A string's value is the index of
    its start and end in `spans`, of which `found` are taken. Return how many are taken afterwards. Equal
    strings share a span, through the hash table `recent`. It starts as zeros, in 0 or 2**n rows of three.
    """
    known = found
    splits[:, 0] = 0
    for tile in range(0, len(cells), _TILE):
        for key in range(len(plan)):
            wanted, split_row, to = plan[key, _KIND], plan[key, _SPLIT_ROW], plan[key, _CURSOR]
            for row in range(tile, min(tile + _TILE, len(cells))):
                at, cell = cells[u64(row), key, 0], cells[u64(row), key, 1]
                kind = (cell & 0xFF) + ABSENT
                count = cell >> 8 if kind == wanted else 0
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
                        number = _string_number(data, start, at, spans, known, found, recent)
                        strings[u64(to + i)] = number
                        found += number == found
                to += count
                if split_row >= 0:
                    kinds[split_row, u64(first + row)] = kind
                    splits[split_row, u64(first + row + 1)] = splits[split_row, u64(first + row)] + count
            plan[key, _CURSOR] = to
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
