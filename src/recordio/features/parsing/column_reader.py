"""`ColumnReader`, which chooses the fastest way to read the columns of a block of records."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from recordio.errors import ParseError
from recordio.features.messages import (
    BYTES,
    Example,
    SequenceExample,
    read_message,
)
from recordio.features.parsing import compiled
from recordio.features.parsing.column import Column, ListColumn
from recordio.features.parsing.columnar.buffer import NeedsFallback
from recordio.features.parsing.columnar.reader import read_columns
from recordio.features.parsing.per_record import Stored, feature_columns, list_columns, read_stored
from recordio.kernels.loader import load
from recordio.records.payloads import total_size

_Errors: TypeAlias = dict[int, ParseError]
_Columns: TypeAlias = tuple[dict[str, Column], dict[str, ListColumn]]

_FEW = 512  # With fewer features than this in a block, the NumPy reader's fixed cost is not repaid.
# Record sizes from which the columnar reader may be slower than reading one by one, and always is.
_LARGE, _HUGE = 1 << 14, 1 << 23
_MEDIUM, _SEVERAL = 1 << 18, 8  # See `_has_medium_records`.
# How often to rewrite only the records that stopped the columnar reader, before rewriting them all.
_ATTEMPTS = 6
_SECONDS_PER_BYTE = 8e-9  # Roughly what the columnar reader takes.
_SECONDS_PER_FEATURE = 1e-6  # The same, for reading one by one.


class ColumnReader:
    """Reads Examples or, given `list_kinds`, SequenceExamples. It can be pickled, and shared by threads.

    Args:
        kinds: The kind to read for each feature, by key.
        list_kinds: The same for each feature list.
        spans: Whether strings may be left in the records' buffer. See `Column`.
        other_keys: The advice in the error for a record with any other key, or None to ignore such keys.
    """

    def __init__(
        self,
        kinds: Mapping[str, int],
        list_kinds: Mapping[str, int] | None,
        *,
        spans: bool = False,
        other_keys: str | None = None,
    ) -> None:
        self._kinds, self._list_kinds, self._sequence = kinds, list_kinds or {}, list_kinds is not None
        self._spans, self._other_keys, self._strict = spans, other_keys, other_keys is not None
        self._compiled_keys: tuple[compiled.Keys, compiled.Keys | None] | None = None

    def read(self, records: Sequence[bytes], errors: _Errors) -> _Columns:
        """Read the columns. A record that is not a valid message goes in `errors`, and is read as empty."""
        size = total_size(records)
        columns = None
        if _has_medium_records(records, size) and (kernels := load("parsing", len(records) * 2e-5)):
            columns = self._read_compiled(kernels, records, errors)
        elif self._suits_columns(records, size):
            features = len(records) * (len(self._kinds) + size // max(len(records), 1) // 256)
            is_many = features >= _FEW or bool(self._list_kinds)
            seconds = size * _SECONDS_PER_BYTE if is_many else features * _SECONDS_PER_FEATURE
            if kernels := load("parsing", seconds):
                columns = self._read_compiled(kernels, records, errors)
            elif is_many:
                columns = self._read_columnar(records, errors)
        if columns is not None:
            return columns
        stored = []
        for row, record in enumerate(records):
            try:
                stored.append(self._check_keys(read_stored(record, self._sequence)))
            except ParseError as error:
                errors[row] = detached(error)
                stored.append(Stored({}, {}))
        return feature_columns(stored, self._kinds), list_columns(stored, self._list_kinds)

    def _read_compiled(self, kernels: Any, records: Sequence[bytes], errors: _Errors) -> _Columns | None:
        if self._compiled_keys is None:
            list_keys = compiled.prepare_keys(kernels, self._list_kinds) if self._sequence else None
            self._compiled_keys = compiled.prepare_keys(kernels, self._kinds), list_keys
        keys, list_keys = self._compiled_keys
        columns, lists, unusual = compiled.read_columns(
            kernels, records, keys, list_keys, self._spans, self._strict
        )
        if not unusual:
            return columns, lists
        rewritten = self._rewrite(records, unusual, errors)
        if rewritten.keys() <= errors.keys():  # They are invalid, so their rows will be removed.
            return columns, lists
        records = _replaced(records, rewritten)
        columns, lists, unusual = compiled.read_columns(
            kernels, records, keys, list_keys, self._spans, self._strict
        )
        return None if unusual else (columns, lists)

    def _read_columnar(self, records: Sequence[bytes], errors: _Errors) -> _Columns | None:
        list_kinds = self._list_kinds if self._sequence else None
        for _ in range(_ATTEMPTS):
            try:
                return read_columns(records, self._kinds, list_kinds, spans=self._spans, strict=self._strict)
            except NeedsFallback as fallback:
                rows = fallback.rows
            known = len(errors)
            records = _replaced(records, self._rewrite(records, rows, errors))
            # A valid record in an unusual form comes from a writer that probably wrote the others too.
            if len(errors) == known:
                break
        records = list(self._rewrite(records, range(len(records)), errors).values())
        with contextlib.suppress(NeedsFallback):
            return read_columns(records, self._kinds, list_kinds, spans=self._spans, strict=self._strict)
        return None

    def _suits_columns(self, records: Sequence[bytes], total: int) -> bool:
        """Estimate whether reading these records all at once is faster than reading them one by one."""
        size = total // max(len(records), 1)
        if size > _HUGE or self._list_kinds:
            return size <= _HUGE
        if size <= max(_LARGE, 64 * len(self._kinds)):  # Up to 64 bytes per key, its values are small.
            return True
        # The columnar reader copies the records into one buffer. If they are mostly images, that is slower.
        try:
            stored = read_stored(records[0], self._sequence).features.values()
        except ParseError:
            return False
        return 2 * sum(sum(map(len, values)) for kind, values in stored if kind == BYTES) < len(records[0])

    def _rewrite(self, records: Sequence[bytes], rows: Iterable[int], errors: _Errors) -> dict[int, bytes]:
        """Serialize some records again with the protobuf library, whose form the column readers accept.

        Return them by row. An invalid record goes in `errors`, and becomes empty.
        """
        rewritten = {}
        for row in rows:
            try:
                message: Any = read_message(SequenceExample if self._sequence else Example, records[row])  # type: ignore[type-var]
            except ParseError as error:
                errors[row], rewritten[row] = detached(error), b""
            else:
                message.DiscardUnknownFields()
                rewritten[row] = message.SerializeToString()
        return rewritten

    def _check_keys(self, stored: Stored) -> Stored:
        if self._strict:
            parts = (
                ("feature", stored.features, self._kinds),
                ("feature list", stored.lists, self._list_kinds),
            )
            for noun, found, wanted in parts:
                if others := set(found) - set(wanted):
                    key = min(others)
                    raise ParseError(f'the {noun} "{key}" has no column. {self._other_keys}', key=key)
        return stored


def _has_medium_records(records: Sequence[bytes], total: int) -> bool:
    """Return whether these are like photos: quicker to copy for the kernels than to walk in Python."""
    return len(records) >= _SEVERAL and _LARGE < total // len(records) <= _MEDIUM


def _replaced(records: Sequence[bytes], others: dict[int, bytes]) -> list[bytes]:
    replaced = list(records)
    for row, record in others.items():
        replaced[row] = record
    return replaced


def detached(error: ParseError) -> ParseError:
    """Drop an error's tracebacks. Their frames would keep the whole block alive in a reference cycle."""
    error.__context__ = None
    return error.with_traceback(None)
