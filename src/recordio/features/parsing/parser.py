"""The `Parser` behind the parse functions and the pipelines: it picks a reader, then applies the specs."""

from __future__ import annotations

import contextlib
import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from recordio.errors import ParseError
from recordio.features import specs
from recordio.features.messages import (
    ABSENT,
    BYTES,
    DTYPES,
    FLOAT,
    INT64,
    KINDS,
    STORED_FLOAT,
    Example,
    SequenceExample,
    as_bytes,
    read_message,
    to_vector,
)
from recordio.features.parsing.block import ParsedBlock
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.parsing.columnar.buffer import NeedsFallback
from recordio.features.parsing.columnar.reader import read_columns
from recordio.features.parsing.fields import REQUIRED, feature_field, list_field, rows_of
from recordio.features.parsing.per_record import Stored, feature_columns, list_columns, read_stored

Specs: TypeAlias = Mapping[str, Any]
_Columns: TypeAlias = tuple[dict[str, Column], dict[str, ListColumn]]

_FEW = 512  # features' worth of work in a block, below which the columnar reader's fixed cost does not pay
_CELLS = 1 << 22  # keys times records in a block
_LARGE, _HUGE = 1 << 14, 1 << 23  # bytes in a record
_NOTHING, _ANY = (ABSENT, None), -1
_ZERO = np.int64(0)


class Parser:
    """Checked specs, ready to parse Examples or, given `sequence_features`, SequenceExamples.

    It pickles, and threads may share it. `block` is quickest on `block_records` records, or on as many as fit
    in `block_bytes`. `ragged_keys` are the keys whose values from `one` vary in their first dimension.
    """

    def __init__(self, features: Specs | None, sequence_features: Specs | None = None) -> None:
        self._sequence = sequence_features is not None
        if self._sequence:
            self._features, self._lists = specs.normalize_sequence(features, sequence_features)
        else:
            self._features, self._lists = specs.normalize(features), {}
        self._kinds, self._list_kinds = _kinds(self._features), _kinds(self._lists)
        self._plan = [_step(key, spec) for key, spec in self._features.items()]
        self.ragged_keys = specs.ragged_keys(self._features, self._lists)
        # A key takes memory in every record of a block, even where it is absent.
        self.block_records = min(max(_CELLS // max(len(self._kinds), 1), 64), 16384)
        # Varints grow on decoding. An array of 32 MiB would be mapped, and paged in, anew for every block.
        longest = max([1, *(length or 1 for _, kind, _, length in self._plan if kind == INT64)])
        self.block_records = min(self.block_records, max((24 << 20) // (8 * longest), 1))
        # Each key costs a block some calls, so more keys want more bytes to spread them over.
        self.block_bytes = min(max(12 << 20, len(self._kinds) << 15), 32 << 20)

    def one(self, record: bytes) -> Any:
        """What `parse_single_example` or `parse_single_sequence_example` gives."""
        stored = read_stored(as_bytes(record), self._sequence)
        try:
            features = self._features_of(stored)
            if not self._sequence:
                return features
            columns = list_columns([stored], self._list_kinds)
            fields = {key: list_field(key, spec, columns) for key, spec in self._lists.items()}
            return features, {key: next(iter(rows_of(field))) for key, field in fields.items()}
        except ParseError as error:
            if error.reason.endswith(REQUIRED) and error.key is not None:
                error.reason += self._hint(
                    error.key, stored, in_lists=error.reason.startswith("feature list")
                )
            raise

    def block(self, records: Sequence[bytes]) -> ParsedBlock:
        """Parses many records. A ParseError is that of the first bad one, whose index is its `record`."""
        try:
            columns, lists = self._read(records)
            features = {
                key: feature_field(key, spec, columns, context=self._sequence)
                for key, spec in self._features.items()
            }
            fields = {key: list_field(key, spec, lists) for key, spec in self._lists.items()}
        except ParseError:
            for number, record in enumerate(records):
                try:
                    self.one(record)
                except ParseError as error:
                    error.record = number
                    raise error from None
            raise
        return ParsedBlock(len(records), features, fields if self._sequence else None)

    def _read(self, records: Sequence[bytes]) -> _Columns:
        list_kinds = self._list_kinds if self._sequence else None
        if self._suits_columnar(records):
            with contextlib.suppress(NeedsFallback):
                return read_columns(records, self._kinds, list_kinds)
            with contextlib.suppress(NeedsFallback):
                return read_columns(list(map(self._rewrite, records)), self._kinds, list_kinds)
        stored = [read_stored(record, self._sequence) for record in records]
        return feature_columns(stored, self._kinds), list_columns(stored, self._list_kinds)

    def _suits_columnar(self, records: Sequence[bytes]) -> bool:
        sample = records[:8]
        size = sum(map(len, sample)) // max(len(sample), 1)
        if size > _HUGE or self._list_kinds:
            return size <= _HUGE
        if len(records) * (len(self._kinds) + size // 256) < _FEW:
            return False
        if size <= _LARGE:
            return True
        # Records that are mostly images and the like gain nothing from being joined, which is one more copy.
        held = read_stored(records[0], self._sequence).features.values()
        return 2 * sum(sum(map(len, values)) for kind, values in held if kind == BYTES) < len(records[0])

    def _rewrite(self, record: bytes) -> bytes:
        """The record as the protobuf library writes it, which is the form that the columnar reader takes."""
        message = read_message(SequenceExample, record) if self._sequence else read_message(Example, record)
        message.DiscardUnknownFields()
        return message.SerializeToString()

    def _features_of(self, stored: Stored) -> dict[str, Any]:
        """A record's features. Those that simply fit their spec skip the making of columns and fields."""
        features: dict[str, Any] = {}
        get, bits = stored.features.get, bytearray(4)
        scalar = np.frombuffer(bits, STORED_FLOAT)
        for key, kind, shape, length in self._plan:
            found, values = get(key, _NOTHING)
            if found != kind or (len(values) != length and length != _ANY):
                features[key] = self._other_feature(key, stored, found)
            elif shape:
                vector = to_vector(kind, values)
                features[key] = vector if len(shape) == 1 else vector.reshape(shape)
            elif kind == INT64:
                features[key] = _ZERO + values[0]  # several times quicker than np.int64()
            elif kind == FLOAT:
                bits[:] = values  # likewise, and a NaN keeps its bits
                features[key] = scalar[0]
            else:
                features[key] = values[0]
        return features

    def _other_feature(self, key: str, stored: Stored, found: int) -> Any:
        spec = self._features[key]
        if found == ABSENT and isinstance(spec, specs.VarLenFeature):
            return np.empty(0, DTYPES[self._kinds[key]])
        if found == ABSENT and isinstance(spec, specs.FixedLenFeature) and spec.default_value is not None:
            return spec.default_value.copy()[()]
        columns = feature_columns([stored], _kinds({key: spec}))
        return next(iter(rows_of(feature_field(key, spec, columns, context=self._sequence))))

    def _hint(self, key: str, stored: Stored, in_lists: bool) -> str:
        features, lists = list(stored.features), list(stored.lists)
        if key in (features if in_lists else lists):
            return f". The record has it in its {'context' if in_lists else 'feature lists'}"
        # A key that the spec also asks for is not a misspelling of this one.
        others = set(lists) - set(self._list_kinds) if in_lists else set(features) - set(self._kinds)
        if near := difflib.get_close_matches(key, [other for other in others if len(other) < 256], 1):
            return f'. Did you mean "{near[0]}"?'
        return "" if features or lists else ". The record has no features at all"


def _kinds(features: Mapping[str, specs.Spec]) -> dict[str, int]:
    return {key: KINDS[dtype] for key, dtype in specs.stored_dtypes(features).items()}


def _step(key: str, spec: specs.Spec) -> tuple[str, int, tuple[int, ...], int | None]:
    """A spec's key, kind and shape, and the `len` of stored values that need nothing but that shape."""
    kind = KINDS[spec.dtype]
    if isinstance(spec, specs.FixedLenFeature):
        return key, kind, tuple(spec.shape), math.prod(spec.shape) * (4 if kind == FLOAT else 1)
    return key, kind, (-1,), _ANY if isinstance(spec, specs.VarLenFeature) else None
