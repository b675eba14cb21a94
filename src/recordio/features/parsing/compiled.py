"""Reading the columns of many records with the compiled kernels, as `columnar.reader` does with NumPy."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordio.allocator import warm_heap
from recordio.features.messages import BYTES, FLOAT, INT64
from recordio.features.parsing.column import SPAN, Column, ListColumn
from recordio.features.parsing.columnar.strings import cut_strings
from recordio.features.ragged import Array, splits_of
from recordio.records.payloads import buffers_of

# The most slots in the hash table with which equal strings share one object. They hold a large vocabulary.
_RECENT_STRINGS = 1 << 17
_FEW_ROWS = 256  # Up to this many, kinds and splits are small enough to keep between blocks.
_FEW_STRINGS = 256  # Fewer than this are not worth that table.


class Keys(NamedTuple):
    """The requested keys and their kinds, in the form that the kernels take."""

    names: list[str]
    plan: Array
    table: tuple[Array, Array, Array]


class _Scanned(NamedTuple):
    """One buffer of records, and its cells. See `recordio.kernels.parsing`."""

    data: bytes
    view: Array
    cells: Array


def prepare_keys(kernels: Any, kinds: Mapping[str, int]) -> Keys:
    """Build the kernels' hash table of the keys of `kinds`, which gives the requested kind by key."""
    encoded = [key.encode(errors="surrogatepass") for key in kinds]
    names, bounds = np.frombuffer(b"".join(encoded), np.uint8), splits_of(list(map(len, encoded)))
    slots = np.full(8 << len(kinds).bit_length(), -1, np.int32)  # Mostly empty, so that few keys collide.
    kernels.hash_keys(names, bounds, slots)
    plan = np.array([(kind, 0, -1, 0, 0, -1) for kind in kinds.values()], np.int64).reshape(-1, 6)
    return Keys(list(kinds), plan, (names, bounds, slots))


def read_columns(
    kernels: Any,
    records: Sequence[bytes],
    keys: Keys,
    list_keys: Keys | None,
    spans: bool,
    strict: bool,
) -> tuple[dict[str, Column], dict[str, ListColumn], list[int]]:
    """Read Examples or, given `list_keys`, SequenceExamples.

    Return the features, the feature lists, and the rows that are damaged or that only the protobuf library
    can read. What the columns hold in those rows means nothing. With `strict`, they include the rows that
    have any other key. With `spans`, strings are spans of one buffer.
    """
    warm_heap()
    unusual = np.zeros(len(records), bool)
    features: list[_Scanned] = []
    lists: list[_Scanned] = []
    first = 0
    for data, starts, stops in buffers_of(records):
        view, marks = np.frombuffer(data, np.uint8), unusual[first : first + len(starts)]
        first += len(starts)
        for scanned, wanted in ((features, keys), (lists, list_keys)):
            if wanted is not None:
                cells = np.empty((len(starts), len(wanted.names), 2), np.int64)
                kernels.scan(view, starts, stops, scanned is lists, strict, *wanted.table, cells, marks)
                scanned.append(_Scanned(data, view, cells))
    columns = dict(zip(keys.names, _columns(kernels, features, keys.plan, spans), strict=True))
    list_columns = {} if list_keys is None else _list_columns(kernels, lists, list_keys, spans)
    return columns, list_columns, unusual.nonzero()[0].tolist()


def _list_columns(kernels: Any, scanned: list[_Scanned], keys: Keys, as_spans: bool) -> dict[str, ListColumn]:
    columns = {}
    for number, key in enumerate(keys.names):
        steps = []
        for data, view, cells in scanned:
            step_cells = np.empty((int((cells[:, number, 1] >> 8).sum()), 1, 2), np.int64)
            kernels.scan_steps(view, cells[:, number], step_cells)
            steps.append(_Scanned(data, view, step_cells))
        own = np.concatenate([part.cells[:, number, 1] for part in scanned])
        (column,) = _columns(kernels, steps, keys.plan[number : number + 1], as_spans)
        columns[key] = ListColumn(column, splits_of(own >> 8), own != 0)
    return columns


def _columns(kernels: Any, scanned: list[_Scanned], blank_plan: Array, as_spans: bool) -> list[Column]:
    """Decode a column for each row of the plan. For a few records, each NumPy call here shows in the time."""
    plan, count = blank_plan.copy(), 0
    for part in scanned:
        kernels.measure(part.cells, plan)
        count += len(part.cells)
    # All the keys of one kind share a pool of values, so that one call decodes them.
    strings, floats, integers, split_rows = kernels.lay_out(plan)
    pools = np.empty(strings, np.int64), np.empty(floats, np.uint32), np.empty(integers, np.int64)
    kinds, splits = np.empty((split_rows, count), np.int8), np.empty((split_rows, count + 1), np.int64)
    spans = np.empty((strings, 2), np.int64)
    slots = 0 if as_spans or strings < _FEW_STRINGS else min(1 << strings.bit_length() - 2, _RECENT_STRINGS)
    recent = np.zeros((slots, 3), np.uint64)
    distinct: list[Array] = []  # For each buffer: its strings or, with `as_spans`, their bytes end to end.
    first = found = 0
    for data, view, cells in scanned:
        known = found
        found = kernels.fill(view, cells, plan, first, kinds, splits, *pools, spans, known, recent)
        own = spans[known:found]
        if as_spans:
            distinct.append(np.empty(int((own[:, 1] - own[:, 0]).sum()), np.uint8))
            kernels.pack_strings(view, own, distinct[-1], sum(map(len, distinct[:-1])))
        else:
            distinct.append(cut_strings(data, own))
        first += len(cells)

    buffer = b"".join([part.data for part in distinct]) if as_spans else None
    if as_spans:
        every_string = spans.view(SPAN).reshape(-1)
    else:
        every_string = distinct[0] if len(distinct) == 1 else np.concatenate(distinct)
    pool_of = {BYTES: pools[0], FLOAT: pools[1].view(np.float32), INT64: pools[2]}
    uniform = _short_uniform if count <= _FEW_ROWS else functools.cache(_uniform)
    columns = []
    for kind, total, width, _, end, split_row in plan.tolist():
        pool = pool_of[kind]
        values = pool[end - total : end]
        if kind == BYTES:
            values = every_string.take(values)
        elif total < 0.9 * len(pool):  # Copied, so that keeping it does not keep the others alive.
            values = values.copy()
        own_kinds, own_splits = (
            uniform(kind, count, width) if width else (kinds[split_row], splits[split_row])
        )
        columns.append(_new_column((kind, own_kinds, values, own_splits, width, buffer)))
    return columns


def _uniform(kind: int, count: int, width: int) -> tuple[Array, Array]:
    """Return the kinds and splits of rows with `width` values each, which many columns share."""
    kinds, splits = np.full(count, kind, np.int8), np.arange(count + 1) * width
    kinds.flags.writeable = splits.flags.writeable = False
    return kinds, splits


_short_uniform = functools.lru_cache(256)(_uniform)
_new_column = functools.partial(tuple.__new__, Column)  # Twice as fast as calling the class.
