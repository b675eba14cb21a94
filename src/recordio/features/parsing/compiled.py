"""Reading the columns of many records with the compiled kernels, as `columnar.reader` does with NumPy."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordio.allocator import warm_heap
from recordio.features.messages import BYTES, FLOAT, INT64
from recordio.features.parsing.column import SPAN, Column, ListColumn
from recordio.features.ragged import Array, splits_of
from recordio.records.payloads import buffers_of

_RECENT_STRINGS = 1 << 12  # The size of the hash table with which equal strings share one object.


class Keys(NamedTuple):
    """The requested keys and their kinds, in the form that the kernels take."""

    names: list[str]
    kinds: Array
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
    return Keys(list(kinds), np.array(list(kinds.values()), np.int64), (names, bounds, slots))


def read_columns(
    kernels: Any,
    records: Sequence[bytes],
    keys: Keys,
    list_keys: Keys | None,
    *,
    spans: bool = False,
    strict: bool = False,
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
                kernels.scan(view, starts, stops, scanned is lists, strict, wanted.table, cells, marks)
                scanned.append(_Scanned(data, view, cells))
    columns = dict(zip(keys.names, _columns(kernels, features, keys.kinds, spans), strict=True))
    list_columns = {} if list_keys is None else _list_columns(kernels, lists, list_keys, spans)
    return columns, list_columns, np.flatnonzero(unusual).tolist()


def _list_columns(kernels: Any, scanned: list[_Scanned], keys: Keys, as_spans: bool) -> dict[str, ListColumn]:
    columns = {}
    for number, key in enumerate(keys.names):
        steps = []
        for data, view, cells in scanned:
            step_cells = np.empty((int((cells[:, number, 1] >> 8).sum()), 1, 2), np.int64)
            kernels.scan_steps(view, cells[:, number], step_cells)
            steps.append(_Scanned(data, view, step_cells))
        own = np.concatenate([part.cells[:, number, 1] for part in scanned])
        (column,) = _columns(kernels, steps, keys.kinds[number : number + 1], as_spans)
        columns[key] = ListColumn(column, splits_of(own >> 8), own != 0)
    return columns


def _columns(kernels: Any, scanned: list[_Scanned], wanted: Array, as_spans: bool) -> list[Column]:
    """Decode a column for each requested kind in `wanted`."""
    sizes = np.zeros((3, len(wanted)), np.int64)
    totals, least, greatest = sizes
    least[:] = 1 << 62
    for part in scanned:
        kernels.measure(part.cells, wanted, sizes)

    # All the keys of one kind share a pool of values, so that one call decodes them.
    offsets, pools = np.empty_like(totals), []
    for kind, dtype in ((BYTES, np.int64), (FLOAT, np.uint32), (INT64, np.int64)):
        bounds = splits_of(totals[wanted == kind])
        offsets[wanted == kind] = bounds[:-1]
        pools.append(np.empty(bounds[-1], dtype))
    count = sum(len(part.cells) for part in scanned)
    # A key with the same number of values in every row needs no kinds or splits of its own.
    widths = np.where(least == greatest, least, 0)
    split_rows = np.where(widths, -1, np.cumsum(widths == 0) - 1)
    varying = len(wanted) - np.count_nonzero(widths)
    kinds, splits = np.empty((varying, count), np.int8), np.empty((varying, count + 1), np.int64)
    splits[:, 0] = 0
    output = (kinds, splits, split_rows, offsets.copy(), *pools)
    spans = np.empty((len(pools[0]), 2), np.int64)
    strings: list[bytes] = []
    packed: list[Array] = []
    first = found = 0
    for data, view, cells in scanned:
        known = found
        recent = np.full(0 if as_spans else _RECENT_STRINGS, -1, np.int64)
        found = kernels.fill(view, cells, wanted, first, output, spans, known, recent)
        if as_spans:
            packed.append(np.empty(int((spans[known:found, 1] - spans[known:found, 0]).sum()), np.uint8))
            kernels.pack_strings(view, spans[known:found], packed[-1], sum(map(len, packed[:-1])))
        else:
            strings += [data[start:stop] for start, stop in zip(*spans[known:found].T.tolist(), strict=True)]
        first += len(cells)

    distinct = spans.view(SPAN).reshape(-1) if as_spans else np.fromiter(strings, object, len(strings))
    buffer = b"".join([part.data for part in packed]) if as_spans else None
    pool_of = {BYTES: pools[0], FLOAT: pools[1].view(np.float32), INT64: pools[2]}
    uniform = functools.cache(
        lambda kind, width: (np.full(count, kind, np.int8), np.arange(count + 1) * width)
    )
    layouts = np.stack([wanted, offsets, totals, widths, split_rows], axis=1).tolist()
    columns = []
    for kind, start, total, width, split_row in layouts:
        pool = pool_of[kind]
        values = pool[start : start + total]
        if kind == BYTES:
            values = distinct.take(values)
        elif total < 0.9 * len(pool):  # Copied, so that keeping it does not keep the others alive.
            values = values.copy()
        own_kinds, own_splits = uniform(kind, width) if width else (kinds[split_row], splits[split_row])
        columns.append(Column(kind, own_kinds, values, own_splits, width, buffer))
    return columns
