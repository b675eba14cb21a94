"""`Parser`, which applies feature specs to records."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.declarations import normalization
from recordio.features.messages import (
    ABSENT,
    DTYPES,
    FLOAT,
    INT64,
    KINDS,
    STORED_FLOAT,
    as_bytes,
    to_vector,
)
from recordio.features.parsing.block import ParsedBlock
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.parsing.column_reader import ColumnReader, detached
from recordio.features.parsing.fields import Field, feature_field, list_field, rows_of
from recordio.features.parsing.mismatch import Mismatch, MissingKey
from recordio.features.parsing.per_record import Stored, feature_columns, list_columns, read_stored
from recordio.features.ragged import Array

Specs: TypeAlias = Mapping[str, Any]
_Errors: TypeAlias = dict[int, ParseError]

_CELLS = 3 << 19  # The limit on the number of keys times the number of records in a block.
_CELLS_PER_KEY = 80  # A key's Python objects take about as much memory as this many records' cells.
_OUTPUT_BYTES = 24 << 20  # glibc maps arrays of 32 MiB or more afresh each time, which costs page faults.
_ROW_ID_RECORDS = 16  # Records in a block with `ValueRowIds`: each may imply `limits.max_empty_rows` rows.
_NOTHING, _ANY = (ABSENT, None), -1
_ZERO = np.int64(0)
_NO_ROWS = np.empty(0, np.int64)


class Parser:
    """Parses Examples or, given `sequence_features`, SequenceExamples, with specs that it checks once.

    A parser can be pickled, and shared by threads.

    Attributes:
        block_records: The most records to parse at once, for speed and for bounded memory.
        block_bytes: The most bytes of records to parse at once.
        ragged_keys: The keys whose first dimension varies from record to record.
    """

    def __init__(self, features: Specs | None, sequence_features: Specs | None = None) -> None:
        self._sequence = sequence_features is not None
        if self._sequence:
            self._features, self._lists = normalization.normalize_sequence(features, sequence_features)
        else:
            self._features, self._lists = normalization.normalize(features), {}
        self._kinds, self._list_kinds = stored_kinds(self._features), stored_kinds(self._lists)
        self._plan = [_step(key, spec) for key, spec in self._features.items()]
        self._reader = ColumnReader(self._kinds, self._list_kinds if self._sequence else None)
        self.ragged_keys = normalization.ragged_keys(self._features, self._lists)
        self.block_records = _block_records(self._features, self._lists, len(self._kinds))
        # Each key costs some NumPy calls in every block, so more keys need larger blocks.
        self.block_bytes = min(max(12 << 20, len(self._kinds) << 15), 32 << 20)

    def one(self, record: bytes, views: bool = False) -> Any:
        """Parse one record, as `parse_single_example` or `parse_single_sequence_example` does.

        With `views`, a string may be a memoryview of the record, which saves copying a large one.
        """
        stored = read_stored(as_bytes(record), self._sequence, views)
        try:
            features = self._features_of(stored)
            if not self._sequence:
                return features
            columns = list_columns([stored], self._list_kinds)
            fields = {key: list_field(key, spec, columns) for key, spec in self._lists.items()}
            return features, {key: next(iter(rows_of(field))) for key, field in fields.items()}
        except MissingKey as missing:
            hint = self._hint(missing.key, stored, missing.is_list)
            raise ParseError(missing.reason + hint, key=missing.key) from None
        except Mismatch as mismatch:
            raise ParseError(mismatch.reason, key=mismatch.key) from None

    def block(self, records: Sequence[bytes]) -> ParsedBlock:
        """Parse many records. The first bad one raises ParseError, with its index as `record`."""
        block, errors = self.parse_valid(records)
        if errors:
            errors[0][1].record = errors[0][0]
            raise errors.pop(0)[1]  # In a variable, it would form a cycle with this frame and the records.
        return block

    def parse_valid(self, records: Sequence[bytes]) -> tuple[ParsedBlock, list[tuple[int, ParseError]]]:
        """Parse many records. Return a block of the valid ones, and the index and error of each other one.

        Bad records are removed from the columns, so the valid records are not read again.
        """
        # Reading takes several times the memory of its result, so a batch with very many keys is cut up.
        step = _records_for(len(self._kinds))
        if len(records) <= step:
            return self._parse_at_once(records)
        step = math.ceil(len(records) / math.ceil(len(records) / step))
        parts, errors = [], []
        for start in range(0, len(records), step):
            block, found = self._parse_at_once(records[start : start + step])
            parts.append((block, 0, len(block)))
            errors += [(start + row, error) for row, error in found]
        return ParsedBlock.join(parts), errors

    def _parse_at_once(self, records: Sequence[bytes]) -> tuple[ParsedBlock, list[tuple[int, ParseError]]]:
        errors: _Errors = {}
        columns, lists = self._reader.read(records, errors)
        rows = np.arange(len(records))  # The record that each row of the columns is from.
        rejected = np.array(sorted(errors), np.int64) if errors else _NO_ROWS
        while True:
            if len(rejected):
                columns = {key: column.without(rejected) for key, column in columns.items()}
                lists = {key: column.without(rejected) for key, column in lists.items()}
                rows = np.delete(rows, rejected)
            features, fields, suspects = self._apply_specs(columns, lists)
            if not suspects:
                block = ParsedBlock(len(rows), features, fields if self._sequence else None)
                return block, sorted(errors.items())
            found = self._errors_of(records, rows[np.unique(np.concatenate(suspects))].tolist())
            # A bad partition can shift its neighbours' rows, so the suspects may all be valid.
            found = found or self._errors_of(records, rows.tolist())
            assert found, "the block does not match its specs, but each of its records does"
            errors |= found
            rejected = rows.searchsorted(sorted(found))

    def _apply_specs(
        self, columns: dict[str, Column], lists: dict[str, ListColumn]
    ) -> tuple[dict[str, Field], dict[str, Field], list[Array]]:
        """Return the fields of the features and of the feature lists, and the rows that prevented any."""
        features, fields, suspects = {}, {}, []
        for key, spec in self._features.items():
            try:
                features[key] = feature_field(key, spec, columns, context=self._sequence)
            except Mismatch as mismatch:
                suspects.append(mismatch.rows)
        for key, spec in self._lists.items():
            try:
                fields[key] = list_field(key, spec, lists)
            except Mismatch as mismatch:
                suspects.append(mismatch.rows)
        return features, fields, suspects

    def _errors_of(self, records: Sequence[bytes], rows: list[int]) -> _Errors:
        errors = {}
        for row in rows:
            try:
                self.one(records[row])
            except ParseError as error:
                errors[row] = detached(error)
        return errors

    def _features_of(self, stored: Stored) -> dict[str, Any]:
        """Apply the specs to one record. Features that match exactly skip columns and fields, for speed."""
        features: dict[str, Any] = {}
        get, bits = stored.features.get, bytearray(4)
        scalar = None
        for key, kind, shape, length in self._plan:
            found, values = get(key, _NOTHING)
            if found != kind or (len(values) != length and length != _ANY):
                features[key] = self._other_feature(key, stored, found)
            elif shape:
                vector = to_vector(kind, values)
                features[key] = vector if len(shape) == 1 else vector.reshape(shape)
            elif kind == INT64:
                features[key] = _ZERO + values[0]  # Several times faster than np.int64().
            elif kind == FLOAT:
                scalar = np.frombuffer(bits, STORED_FLOAT) if scalar is None else scalar
                bits[:] = values  # Faster than np.float32(), and a NaN keeps its bits.
                features[key] = scalar[0]
            else:
                features[key] = values[0]
        return features

    def _other_feature(self, key: str, stored: Stored, found: int) -> Any:
        """Apply a spec that needs a default or more than a reshape, or that the record does not match."""
        spec = self._features[key]
        if found == ABSENT and isinstance(spec, specs.VarLenFeature):
            return np.empty(0, DTYPES[self._kinds[key]])
        if found == ABSENT and isinstance(spec, specs.FixedLenFeature) and spec.default_value is not None:
            return spec.default_value.copy()[()]
        columns = feature_columns([stored], stored_kinds({key: spec}))
        return next(iter(rows_of(feature_field(key, spec, columns, context=self._sequence))))

    def _hint(self, key: str, stored: Stored, in_lists: bool) -> str:
        """Suggest why the record lacks `key`, as text to append to the error."""
        features, lists = list(stored.features), list(stored.lists)
        if key in (features if in_lists else lists):
            return f". The record has it in its {'context' if in_lists else 'feature lists'}"
        # A key that the spec also asks for is not a misspelling of this one.
        others = set(lists) - set(self._list_kinds) if in_lists else set(features) - set(self._kinds)
        if near := difflib.get_close_matches(key, [other for other in others if len(other) < 256], 1):
            return f'. Did you mean "{near[0]}"?'
        return "" if features or lists else ". The record has no features at all"


def _block_records(features: Mapping[str, specs.Spec], lists: Mapping[str, specs.Spec], keys: int) -> int:
    """Return how many records to parse at once, so that the arrays stay small even if records are tiny."""
    for spec in (*features.values(), *lists.values()):
        if any(isinstance(partition, specs.ValueRowIds) for partition in getattr(spec, "partitions", ())):
            return _ROW_ID_RECORDS
    fixed = [spec for spec in features.values() if isinstance(spec, specs.FixedLenFeature)]
    # A one-byte varint becomes eight bytes, and an absent feature becomes its whole default.
    integers = max((8 * math.prod(spec.shape) for spec in fixed if spec.dtype is np.int64), default=0)
    defaults = sum(spec.default_value.nbytes for spec in fixed if np.size(spec.default_value) > 1)
    return min(_records_for(keys), 16384, max(_OUTPUT_BYTES // max(integers, defaults, 1), 1))


def _records_for(keys: int) -> int:
    """Return how many records fit in a block. Each key takes memory in every one, even where it is absent."""
    return max(_CELLS // max(keys, 1) - _CELLS_PER_KEY, 64)


def stored_kinds(features: Mapping[str, specs.Spec]) -> dict[str, int]:
    """Return the kind of each stored key that the normalized specs read."""
    return {key: KINDS[dtype] for key, dtype in normalization.stored_dtypes(features).items()}


def _step(key: str, spec: specs.Spec) -> tuple[str, int, tuple[int, ...], int | None]:
    """Return a spec's key, kind and shape, and the `len` of stored values that need only a reshape."""
    kind = KINDS[spec.dtype]
    if isinstance(spec, specs.FixedLenFeature):
        return key, kind, tuple(spec.shape), math.prod(spec.shape) * (4 if kind == FLOAT else 1)
    return key, kind, (-1,), _ANY if isinstance(spec, specs.VarLenFeature) else None
