"""Splitting each record's values into nested rows, as the partitions of a RaggedFeature describe."""

from __future__ import annotations

import numpy as np

from recordio.features import specs
from recordio.features.parsing.mismatch import Mismatch
from recordio.features.ragged import Array, Ragged, splits_of, unchecked
from recordio.limit import limit_message, limits


def cut_uniformly(records: Ragged, length: int, key: str) -> Ragged:
    """Group each record's items into rows of `length`."""
    uneven = records.row_lengths() % length != 0
    if uneven.any():
        found = records.row_lengths()[uneven][0]
        raise Mismatch(f'"{key}" has {found} values, expected a multiple of {length}', key, uneven)
    items, splits = records.values, records.row_splits
    if isinstance(items, Ragged):
        rows = unchecked(items, np.arange(0, len(items) + 1, length, dtype=splits.dtype))
        return unchecked(rows, splits // length)
    return unchecked(items.reshape(len(items) // length, length, *items.shape[1:]), splits // length)


def cut(records: Ragged, partition: specs.Partition, numbers: Ragged, key: str) -> Ragged:
    """Group each record's items into rows. `numbers` holds each record's partition, stored under `key`."""
    sizes, counts, values = records.row_lengths(), numbers.row_lengths(), numbers.values
    owners = np.repeat(np.arange(len(counts)), counts)  # The record that each number is from.
    stored = counts > 0
    firsts = numbers.row_splits[:-1][stored]

    def expect(valid: Array, owners: Array | None = None) -> None:
        """Raise if any entry of `valid` is false. Entry i is about record `owners[i]`, by default i."""
        if not valid.all():
            what = f"{type(partition).__name__} of {int(sizes.sum())} items"
            shown = np.array2string(values, separator=", ", threshold=12)
            wrong = ~valid if owners is None else np.bincount(owners[~valid])
            raise Mismatch(f'"{key}" is {shown}, which are not valid {what}', key, wrong)

    expect(values >= 0, owners)
    expect(stored | (sizes == 0))
    dtype = records.row_splits.dtype
    if isinstance(partition, specs.ValueRowIds):
        expect(counts == sizes)
        steps = np.diff(values, prepend=0)
        steps[firsts] = values[firsts]
        expect(steps >= 0, owners)
        inner, outer = _splits_of_row_ids(numbers, steps, owners, key, dtype)
    else:
        expect(values <= sizes[owners], owners)  # So that no sum below can overflow.
        base = records.row_splits[owners].astype(np.int64)
        outer = numbers.row_splits
        if isinstance(partition, specs.RowLengths):
            inner = splits_of(values)
        elif isinstance(partition, specs.RowStarts):
            inner = np.append(values + base, len(records.values))
        elif isinstance(partition, specs.RowLimits):
            inner = np.append(0, values + base)
        else:
            expect(values[firsts] == 0, owners[firsts])
            outer = splits_of(counts - stored)
            inner = np.append(0, np.delete(values + base, firsts))
            owners = np.delete(owners, firsts)
        expect(np.diff(inner[outer]) == sizes)
        expect(inner[1:] >= inner[:-1], owners)
    return unchecked(unchecked(records.values, inner.astype(dtype, copy=False)), outer.astype(dtype))


def _splits_of_row_ids(
    ids: Ragged, steps: Array, owners: Array, key: str, dtype: np.dtype[np.signedinteger]
) -> tuple[Array, Array]:
    """Return the inner and the outer row splits. `steps` is how much each id exceeds the one before.

    One large id implies any number of empty rows, so each record is checked before anything is allocated.
    """
    stored = ids.row_lengths() > 0
    last_ids = np.zeros(len(ids), np.int64)
    last_ids[stored] = ids.values[ids.row_splits[1:][stored] - 1]
    empty_rows = last_ids - np.bincount(owners[steps > 0], minlength=len(ids))
    empty_rows[stored] += steps[ids.row_splits[:-1][stored]] > 0
    for name, declared in (("max_tensor_elements", last_ids + stored), ("max_empty_rows", empty_rows)):
        # The first test also catches the largest int64, which adding one wraps around.
        if (over := (declared < 0) | (declared > getattr(limits, name))).any():
            reason = limit_message(name, int(declared[over][0]) % 2**64, f'"{key}"')
            raise Mismatch(str(reason), key, over)
    outer = splits_of(last_ids + stored)
    if outer[-1] > np.iinfo(dtype).max:
        raise ValueError(f'"{key}" gives {outer[-1]:,} rows in one batch; use row_splits_dtype=np.int64')
    # Index i is the start of value i's row, and of any empty rows between that and value i - 1's.
    repeats = np.diff(ids.values + outer[owners], prepend=-1, append=outer[-1])
    return np.repeat(np.arange(len(repeats), dtype=dtype), repeats), outer
