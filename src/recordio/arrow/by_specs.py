"""Parsing records into Arrow columns by feature specs, with the values that `parse_example` gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from recordio.arrow import arrays
from recordio.arrow.schema import list_name
from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.messages import BYTES
from recordio.features.parsing.column import Column
from recordio.features.parsing.column_reader import ColumnReader
from recordio.features.parsing.fields import Field, Padded, Scattered, feature_field, list_field
from recordio.features.parsing.mismatch import Mismatch
from recordio.features.parsing.parser import Parser, stored_kinds
from recordio.features.ragged import Ragged


class SpecParser:
    """Parses records into a column for each normalized spec. `lists` is None for Examples."""

    def __init__(self, features: Mapping[str, specs.Spec], lists: Mapping[str, specs.Spec] | None) -> None:
        self._features, self._lists, self._sequence = features, lists or {}, lists is not None
        self._parser = Parser(features, lists)
        self.block_records = self._parser.block_records
        self._reader = ColumnReader(
            stored_kinds(features), None if lists is None else stored_kinds(lists), spans=True
        )
        names = [*features, *(list_name(key, features) for key in self._lists)]
        self.schema = pa.schema(zip(names, [array.type for array in self.parse([], {})], strict=True))

    def parse(self, records: Sequence[bytes], errors: dict[int, ParseError]) -> list[pa.Array]:
        """Return the columns. They mean nothing if any record is added to `errors`, by its index."""
        features, lists = self._reader.read(records, errors)
        columns = []
        try:
            for key, spec in self._features.items():
                stored, strings = getattr(spec, "value_key", key), None
                numbered = features
                if spec.dtype is bytes:
                    column, spec, strings = _number_strings(features[stored], spec)
                    numbered = features | {stored: column}
                columns.append(_array(feature_field(key, spec, numbered, context=self._sequence), strings))
            for key, spec in self._lists.items():
                stored, strings = getattr(spec, "value_key", key), None
                numbered_lists = lists
                if spec.dtype is bytes:
                    steps, spec, strings = _number_strings(lists[stored].steps, spec)
                    numbered_lists = lists | {stored: lists[stored]._replace(steps=steps)}
                columns.append(_array(list_field(key, spec, numbered_lists), strings))
        except Mismatch:
            errors.update(self._parser.parse_valid(records)[1])
        return columns


def _number_strings(column: Column, spec: Any) -> tuple[Column, Any, pa.Array]:
    """Replace a column's strings, and the spec's default, with their indices in the array that is returned.

    The spec can then be applied to the indices, so that no string becomes a Python object.
    """
    assert column.kind == BYTES
    strings = arrays.values_of(column)
    count = len(strings)
    if isinstance(spec, specs.FixedLenFeature) and (default := spec.default_value) is not None:
        strings = pa.concat_arrays([strings, pa.array(default.ravel().tolist(), strings.type)])
        spec = specs.FixedLenFeature(
            spec.shape, "int64", np.arange(count, len(strings)).reshape(default.shape)
        )
    return column._replace(values=np.arange(count)), spec, strings.cast(pa.binary())


def _array(field: Field, strings: pa.Array | None) -> pa.Array:
    if isinstance(field, Padded):
        return _array(field.sequences, strings)
    if isinstance(field, Scattered):
        parts = [_array(field.indices, None), _array(field.values, strings)]
        return pa.StructArray.from_arrays(parts, ["indices", "values"])
    if isinstance(field, Ragged):
        return arrays.lists(_array(field.values, strings), field.row_splits)
    values = arrays.numbers(field.reshape(-1))
    return arrays.fixed_size_lists(values if strings is None else strings.take(values), field.shape)
