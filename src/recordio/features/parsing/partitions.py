"""Cutting each record's values into nested rows, as a RaggedFeature's partitions say."""

from __future__ import annotations

import numpy as np

from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.ragged import Array, Ragged, splits_of, unchecked
from recordio.limit import limit_message


def cut_uniformly(records: Ragged, length: int, key: str) -> Ragged:
    """`records` with each one's items grouped in rows of `length`."""
    uneven = records.row_lengths() % length != 0
    if uneven.any():
        found = records.row_lengths()[uneven][0]
        raise ParseError(f'"{key}" has {found} values, expected a multiple of {length}', key=key)
    items, splits = records.values, records.row_splits
    if isinstance(items, Ragged):
        rows = unchecked(items, np.arange(0, len(items) + 1, length, dtype=splits.dtype))
        return unchecked(rows, splits // length)
    return unchecked(items.reshape(len(items) // length, length, *items.shape[1:]), splits // length)


def cut(records: Ragged, partition: specs.Partition, numbers: Ragged, key: str) -> Ragged:
    """`records` with each one's items grouped in rows. `numbers` is what each stores under `key`."""
    sizes, counts = records.row_lengths(), numbers.row_lengths()
    size_of_owner = np.repeat(sizes, counts)
    values = numbers.values
    stored = counts > 0
    firsts, lasts = numbers.row_splits[:-1][stored], numbers.row_splits[1:][stored] - 1
    base = np.repeat(records.row_splits[:-1].astype(np.int64), counts)

    def expect(sound: Array | np.bool_ | bool) -> None:
        if not np.all(sound):
            what = f"{type(partition).__name__} of {int(sizes.sum())} items"
            shown = np.array2string(values, separator=", ", threshold=12)
            raise ParseError(f'"{key}" is {shown}, which are not valid {what}', key=key)

    expect(values >= 0)
    expect(stored | (sizes == 0))
    if isinstance(partition, specs.ValueRowIds):
        expect(counts == sizes)
        rises = np.diff(values, prepend=0) >= 0
        rises[firsts] = True
        expect(rises)
        if reason := limit_message(
            "max_tensor_elements", sum(values[lasts].tolist()) + len(lasts), f'"{key}"'
        ):
            raise ParseError(reason, key=key)
        rows = np.zeros_like(counts)
        rows[stored] = values[lasts] + 1
        outer = splits_of(rows)
        inner = splits_of(np.bincount(values + np.repeat(outer[:-1], counts), minlength=outer[-1]))
    else:
        expect(values <= size_of_owner)  # so no sum below can overflow
        outer = numbers.row_splits
        if isinstance(partition, specs.RowLengths):
            inner = splits_of(values)
        elif isinstance(partition, specs.RowStarts):
            inner = np.append(values + base, len(records.values))
        elif isinstance(partition, specs.RowLimits):
            inner = np.append(0, values + base)
        else:
            expect(values[firsts] == 0)
            outer = splits_of(counts - stored)
            inner = np.append(0, np.delete(values + base, firsts))
        expect(inner[outer] == records.row_splits)
        expect(inner[1:] >= inner[:-1])
    dtype = records.row_splits.dtype
    return unchecked(unchecked(records.values, inner.astype(dtype)), outer.astype(dtype))
