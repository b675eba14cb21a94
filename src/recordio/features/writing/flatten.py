"""The inverse of applying specs: from `parse_example`'s columns to the flat features that records store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from recordio.features import specs
from recordio.features.ragged import Array, Ragged, splits_of
from recordio.features.sparse import Sparse
from recordio.features.writing.rows import rows_in


def stored_columns(
    columns: Mapping[str, Any], features: Mapping[str, specs.Spec]
) -> Iterator[tuple[str, Any]]:
    """Yield each stored key and its column. A key is repeated if several of the normalized specs read it."""
    for name, column in columns.items():
        spec = features.get(name)
        if isinstance(spec, specs.SparseFeature):
            yield from _sparse(name, column, spec)
        elif isinstance(spec, specs.RaggedFeature):
            yield from _ragged(name, rows_in(column, name), spec)
        else:
            yield name, column


def _sparse(name: str, column: Any, spec: specs.SparseFeature) -> Iterator[tuple[str, Ragged]]:
    if not hasattr(column, "dense_shape"):  # Our Sparse and TensorFlow's SparseTensor both have it.
        raise TypeError(f'"{name}" must be a Sparse, not {type(column).__name__}')
    sparse = Sparse(column.indices, column.values, column.dense_shape)
    if sparse.shape[1:] != spec.size:
        raise ValueError(f'"{name}" has shape {list(sparse.shape)}, expected rows of {list(spec.size)}')
    count, row_ids = sparse.shape[0], sparse.indices[:, 0]
    if ((row_ids < 0) | (row_ids >= count)).any():
        raise ValueError(f'"{name}" has an index outside its {count} rows')
    order, splits = np.argsort(row_ids, kind="stable"), splits_of(np.bincount(row_ids, minlength=count))
    yield spec.value_key, Ragged(sparse.values[order], splits)
    for axis, key in enumerate(spec.index_key, 1):
        yield key, Ragged(sparse.indices[order, axis], splits)


def _ragged(name: str, column: Any, spec: specs.RaggedFeature) -> Iterator[tuple[str, Any]]:
    assert spec.value_key is not None
    if spec.partitions:
        items, records = _peel(name, column)
        for partition in spec.partitions:
            items, rows = _peel(name, items)
            if not isinstance(partition, specs.UniformRowLength):
                yield partition.key, _numbers(name, partition, records, rows)
            elif (np.diff(rows) != partition.length).any():
                raise ValueError(f'"{name}" has rows whose length is not {partition.length}')
            records = rows[records]
        column = Ragged(items, records)
    yield spec.value_key, column


def _peel(name: str, rows: Any) -> tuple[Any, Array]:
    """Remove the outermost level of rows. Return what the rows hold, and their row splits."""
    if isinstance(rows, Ragged):
        return rows.values, rows.row_splits.astype(np.int64)
    if not isinstance(rows, np.ndarray) or rows.ndim < 2:
        raise TypeError(f'"{name}" must be a Ragged with a level of rows for each partition')
    count, length, *rest = rows.shape
    return rows.reshape(count * length, *rest), np.arange(count + 1) * length


def _numbers(name: str, partition: specs.Partition, records: Array, rows: Array) -> Ragged:
    """Return what each record stores for `partition`. `records` splits the rows, and `rows` the items."""
    lengths = np.diff(rows)
    firsts = np.repeat(records[:-1], np.diff(records))  # For each row, the first row of its record.
    if isinstance(partition, specs.RowLengths):
        return Ragged(lengths, records)
    if isinstance(partition, specs.ValueRowIds):
        if not lengths[records[1:][np.diff(records) > 0] - 1].all():
            raise ValueError(f'"{name}" has a record that ends in an empty row, which ValueRowIds would lose')
        return Ragged(np.repeat(np.arange(len(lengths)) - firsts, lengths), rows[records])
    limits = rows[1:] - rows[firsts]
    if isinstance(partition, specs.RowSplits):
        return Ragged(np.insert(limits, records[:-1], 0), records + np.arange(len(records)))
    return Ragged(limits if isinstance(partition, specs.RowLimits) else limits - lengths, records)
