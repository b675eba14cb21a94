"""The four parse functions, and the `Parser` behind them."""

from __future__ import annotations

import difflib
import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet

from recordio.errors import ParseError, RecordWarning
from recordio.features import specs
from recordio.features.column import Column, ListColumn, column_of
from recordio.features.fields import REQUIRED, Field, Padded, batch_of, feature_field, list_field, rows_of
from recordio.features.messages import (
    KINDS,
    Example,
    SequenceExample,
    Serialized,
    as_bytes,
    read_feature,
    read_message,
)
from recordio.features.ragged import splits_of

Specs = Mapping[str, Any]


class ParsedBlock:
    """A run of parsed records. Batches and elements may be views of its arrays, but never overlap."""

    def __init__(self, size: int, features: dict[str, Field], lists: dict[str, Field] | None) -> None:
        self._size, self._features, self._lists = size, features, lists

    def __len__(self) -> int:
        return self._size

    def batch(self, start: int, stop: int) -> Any:
        """What `parse_example` or `parse_sequence_example` gives for `records[start:stop]`."""
        rows = slice(start, stop)
        features = {key: batch_of(field, rows) for key, field in self._features.items()}
        if self._lists is None:
            return features
        lists = {key: batch_of(field, rows) for key, field in self._lists.items()}
        padded = {key: field for key, field in self._lists.items() if isinstance(field, Padded)}
        return features, lists, {key: field.sequences[rows].row_lengths() for key, field in padded.items()}

    def elements(self) -> list[Any]:
        """What `Parser.one` gives for each record."""
        if self._lists is None:
            return self._dicts(self._features)
        return list(zip(self._dicts(self._features), self._dicts(self._lists), strict=True))

    def _dicts(self, fields: dict[str, Field]) -> list[dict[str, Any]]:
        blank = dict.fromkeys(fields)
        elements = [blank.copy() for _ in range(self._size)]
        for key, field in fields.items():
            for element, value in zip(elements, rows_of(field), strict=True):
                element[key] = value
        return elements


class Parser:
    """Checked specs, ready to parse Examples or, given `sequence_features`, SequenceExamples."""

    block_records = 4096
    block_bytes = 4 << 20

    def __init__(self, features: Specs | None, sequence_features: Specs | None = None) -> None:
        self._lists: dict[str, specs.Spec] | None = None
        if sequence_features is None:
            self._features = specs.normalize(features)
        else:
            self._features, self._lists = specs.normalize_sequence(features, sequence_features)
        self._kinds = {key: KINDS[dtype] for key, dtype in specs.stored_dtypes(self._features).items()}
        self._list_kinds = {
            key: KINDS[dtype] for key, dtype in specs.stored_dtypes(self._lists or {}).items()
        }
        fixed = specs.FixedLenFeature | specs.SparseFeature
        varying = (key for key, spec in self._features.items() if not isinstance(spec, fixed))
        self.ragged_keys = frozenset([*varying, *(self._lists or ())])

    def one(self, record: bytes) -> Any:
        message = self._message(record)
        try:
            return self._assemble(1, *self._columns([message])).elements()[0]
        except ParseError as error:
            if error.reason.endswith(REQUIRED) and error.key:
                near = difflib.get_close_matches(error.key, list(message[0]), 1)
                error.reason += f'. Did you mean "{near[0]}"?' if near else ""
            raise

    def block(self, records: Sequence[bytes]) -> ParsedBlock:
        try:
            return self._assemble(len(records), *self._columns([self._message(record) for record in records]))
        except ParseError:
            for number, record in enumerate(records):
                try:
                    self.one(record)
                except ParseError as error:
                    error.record = number
                    raise error from None
            raise

    def _message(self, record: bytes) -> Any:
        if self._lists is None:
            return read_message(Example, record).features.feature, {}
        message = read_message(SequenceExample, record)
        return message.context.feature, message.feature_lists.feature_list

    def _columns(self, messages: list[Any]) -> tuple[dict[str, Column], dict[str, ListColumn]]:
        columns = {
            key: column_of(kind, (read_feature(m[key]) if key in m else None for m, _ in messages))
            for key, kind in self._kinds.items()
        }
        lists = {}
        for key, kind in self._list_kinds.items():
            steps = [m[key].feature if key in m else () for _, m in messages]
            column = column_of(kind, (read_feature(step) for row in steps for step in row))
            present = np.array([key in m for _, m in messages], bool)
            lists[key] = ListColumn(column, splits_of([len(row) for row in steps]), present)
        return columns, lists

    def _assemble(self, size: int, columns: dict[str, Column], lists: dict[str, ListColumn]) -> ParsedBlock:
        context = self._lists is not None
        fields = {
            key: feature_field(key, spec, columns, context=context) for key, spec in self._features.items()
        }
        if self._lists is None:
            return ParsedBlock(size, fields, None)
        return ParsedBlock(
            size, fields, {key: list_field(key, spec, lists) for key, spec in self._lists.items()}
        )


def make_parser(features: Specs | None, sequence_features: Specs | None = None) -> Parser:
    return Parser(features, sequence_features)


def parse_single_example(serialized: Serialized, features: Specs | None = None) -> dict[str, Any]:
    if features is not None:
        return make_parser(features).one(as_bytes(serialized))
    example = read_message(Example, as_bytes(serialized))
    return {key: read_feature(feature)[1] for key, feature in sorted(example.features.feature.items())}


def parse_example(serialized: Iterable[Serialized], features: Specs) -> dict[str, Any]:
    records = [as_bytes(record) for record in serialized]
    return make_parser(features).block(records).batch(0, len(records))


def parse_single_sequence_example(serialized, context_features=None, sequence_features=None):
    return make_parser(context_features, sequence_features or {}).one(as_bytes(serialized))


def parse_sequence_example(serialized, context_features=None, sequence_features=None):
    records = [as_bytes(record) for record in serialized]
    return make_parser(context_features, sequence_features or {}).block(records).batch(0, len(records))
