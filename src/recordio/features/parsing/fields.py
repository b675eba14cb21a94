"""What each spec makes of its columns: TensorFlow's parsing semantics, stated once for any number of records.

A field is one spec's result for a run of records, from which batches and single rows are then cut.
A record that does not fit raises ParseError. Its wording assumes a run of one record: the parser finds the
record at fault in a longer run, and parses it alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.messages import ABSENT, KIND_NAMES, NO_KIND
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.parsing.partitions import cut, cut_uniformly
from recordio.features.ragged import Array, Ragged, filled, unchecked
from recordio.features.sparse import Sparse

REQUIRED = "is required but absent"


class Padded(NamedTuple):
    """Sequences, which are padded only to the longest in their own batch."""

    sequences: Ragged
    padding: Any


class Scattered(NamedTuple):
    """Each record's sparse indices and values."""

    indices: Ragged
    values: Ragged
    size: tuple[int, ...]


Field: TypeAlias = Array | Ragged | Padded | Scattered


def batch_of(field: Field, rows: slice) -> Any:
    if isinstance(field, Padded):
        sequences = field.sequences[rows]
        lengths = sequences.row_lengths()
        if len(lengths) and (lengths == lengths[0]).all():  # nothing to pad, so nothing to copy
            return sequences.values.reshape(len(lengths), lengths[0], *sequences.values.shape[1:])
        return sequences.to_dense(field.padding)
    if isinstance(field, Scattered):
        indices = field.indices[rows]
        owners = np.repeat(np.arange(len(indices)), indices.row_lengths())
        shape = (len(indices), *field.size)
        return Sparse(np.column_stack([owners, indices.values]), field.values[rows].values, shape)
    return field[rows]


def rows_of(field: Field) -> Iterable[Any]:
    if isinstance(field, Padded):
        return field.sequences
    if isinstance(field, Scattered):
        return (Sparse(*row, field.size) for row in zip(field.indices, field.values, strict=True))
    return field


def feature_field(key: str, spec: specs.Spec, columns: Mapping[str, Column], *, context: bool) -> Field:
    """The field of one spec of an Example, or of a SequenceExample's `context`."""
    match spec:
        case specs.FixedLenFeature():
            return _fixed(key, columns[key], tuple(spec.shape), spec.default_value, context)
        case specs.FixedLenSequenceFeature():
            steps = cut_uniformly(_rows(key, columns[key]), math.prod(spec.shape), key)
            return Padded(
                unchecked(steps.values.reshape(-1, *spec.shape), steps.row_splits), spec.default_value
            )
        case specs.RaggedFeature():
            return _partitioned(spec, columns)
        case specs.SparseFeature():
            return _scattered(spec, columns)
    return _rows(key, columns[key])


def list_field(key: str, spec: specs.Spec, lists: Mapping[str, ListColumn]) -> Field:
    """The field of one spec of a SequenceExample's feature lists."""
    if isinstance(spec, specs.RaggedFeature):
        assert spec.value_key is not None
        values = lists[spec.value_key]
        used = {name: lists[name] for name in specs.stored_dtypes({key: spec})}
        for name, other in used.items():
            if not np.array_equal(other.splits, values.splits):
                steps = f'{other.splits[-1]} steps, but "{spec.value_key}" has {values.splits[-1]}'
                raise ParseError(f'feature list "{name}" has {steps}', key=name)
        rows = _partitioned(spec, {name: other.steps for name, other in used.items()})
        return unchecked(rows, values.splits.astype(spec.row_splits_dtype))
    column, splits, present = lists[key]
    if not isinstance(spec, specs.FixedLenSequenceFeature):
        return unchecked(_rows(key, column), splits)
    if not spec.allow_missing and not present.all():
        raise ParseError(f'feature list "{key}" {REQUIRED}', key=key)
    counts, size = _rows(key, column).row_lengths(), math.prod(spec.shape)
    if (counts != size).any():
        step = int((counts != size).argmax())
        found = f"{counts[step]} values at step {step}"
        raise ParseError(
            f'feature list "{key}" has {found}, expected {size} for shape {list(spec.shape)}', key=key
        )
    return Padded(unchecked(column.values.reshape(-1, *spec.shape), splits), None)


def _rows(key: str, column: Column) -> Ragged:
    """The column's values, once no row is of another kind."""
    wrong = (column.kinds > NO_KIND) & (column.kinds != column.kind)
    if np.count_nonzero(wrong):
        found = KIND_NAMES[column.kinds[wrong][0]]
        raise ParseError(f'"{key}" holds {found} values, expected {KIND_NAMES[column.kind]}', key=key)
    return unchecked(column.values, column.splits)


def _fixed(key: str, column: Column, shape: tuple[int, ...], default: Array | None, context: bool) -> Array:
    size, values = math.prod(shape), column.values
    if column.width == size:
        return values.reshape(-1, *shape)
    counts = column.splits[1:] - column.splits[:-1]
    whole = counts == size
    if whole.all():
        return values.reshape(-1, *shape)
    _rows(key, column)
    misfit = (column.kinds > NO_KIND) & ~whole
    if misfit.any():
        raise ParseError(
            f'"{key}" has {counts[misfit][0]} values, expected {size} for shape {list(shape)}', key=key
        )
    if (default is None or context) and (column.kinds == NO_KIND).any():
        remedy = "VarLenFeature" if context else "a default_value"
        raise ParseError(
            f'"{key}" is required but has no value (no kind is set); {remedy} accepts that', key=key
        )
    if default is None:
        assert (column.kinds == ABSENT).any()
        raise ParseError(f'"{key}" {REQUIRED}', key=key)
    dense = filled((len(counts), *shape), values.dtype, default)
    dense[whole] = values.reshape(-1, *shape)
    return dense


def _partitioned(spec: specs.RaggedFeature, columns: Mapping[str, Column]) -> Ragged:
    key = spec.value_key
    assert key is not None
    records = _rows(key, columns[key])
    records.row_splits = records.row_splits.astype(spec.row_splits_dtype)
    for partition in reversed(spec.partitions):
        if isinstance(partition, specs.UniformRowLength):
            records = cut_uniformly(records, partition.length, key)
        else:
            records = cut(records, partition, _rows(partition.key, columns[partition.key]), partition.key)
    return records


def _scattered(spec: specs.SparseFeature, columns: Mapping[str, Column]) -> Scattered:
    values = _rows(spec.value_key, columns[spec.value_key])
    splits, axes = values.row_splits, []
    for key in spec.index_key:
        axis = _rows(key, columns[key])
        if not np.array_equal(axis.row_splits, splits):
            counts = f'{len(axis.values)} indices, but "{spec.value_key}" has {len(values.values)} values'
            raise ParseError(f'"{key}" has {counts}', key=key)
        axes.append(axis.values)
    indices = np.column_stack(axes)
    if not spec.already_sorted:
        order = np.lexsort([*axes[::-1], np.repeat(np.arange(len(values)), values.row_lengths())])
        indices, values = indices[order], unchecked(values.values[order], splits)
    return Scattered(unchecked(indices, splits), values, spec.size)
