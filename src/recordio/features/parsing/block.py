"""The result of parsing many records at once, from which batches and elements are sliced cheaply."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from recordio.features.parsing.fields import Field, Padded, Scattered, batch_of, rows_of
from recordio.features.ragged import Array, Ragged


class ParsedBlock:
    """Consecutive parsed records. Batches and elements may be views of its arrays, but never overlap."""

    def __init__(self, size: int, features: dict[str, Field], lists: dict[str, Field] | None) -> None:
        self._size, self._features, self._lists = size, features, lists

    def __len__(self) -> int:
        return self._size

    def batch(self, start: int, stop: int) -> Any:
        """Return what `parse_example` or `parse_sequence_example` gives for `records[start:stop]`."""
        rows = slice(start, stop)
        features = {key: batch_of(field, rows) for key, field in self._features.items()}
        if self._lists is None:
            return features
        lists = {key: batch_of(field, rows) for key, field in self._lists.items()}
        padded = {key: field for key, field in self._lists.items() if isinstance(field, Padded)}
        return features, lists, {key: field.sequences[rows].row_lengths() for key, field in padded.items()}

    def elements(self) -> list[Any]:
        """Return what `Parser.one` gives for each record."""
        if self._lists is None:
            return self._dicts(self._features)
        return list(zip(self._dicts(self._features), self._dicts(self._lists), strict=True))

    def views(self) -> Iterator[Any]:
        """Like `elements`, but with read-only mappings, which cost nothing for keys that are never read."""
        features = map(RowView, repeat(_LazyRows(self._features)), range(self._size))
        if self._lists is None:
            return features
        return zip(features, map(RowView, repeat(_LazyRows(self._lists)), range(self._size)), strict=True)

    def take(self, rows: Array) -> ParsedBlock:
        """Return a block with a copy of the records that have these numbers."""
        return _combine([self], len(rows), lambda arrays: arrays[0][rows])

    @staticmethod
    def join(parts: Sequence[tuple[ParsedBlock, int, int]]) -> ParsedBlock:
        """Concatenate ranges of records, each given as a block, a start and a stop."""

        def concatenate(arrays: list[Any]) -> Any:
            pieces = [array[start:stop] for array, (_, start, stop) in zip(arrays, parts, strict=True)]
            return (
                Ragged.from_rows(pieces).values if isinstance(pieces[0], Ragged) else np.concatenate(pieces)
            )

        size = sum(stop - start for _, start, stop in parts)
        return _combine([block for block, _, _ in parts], size, concatenate)

    def _dicts(self, fields: dict[str, Field]) -> list[dict[str, Any]]:
        blank = dict.fromkeys(fields)
        elements = [blank.copy() for _ in range(self._size)]
        for key, field in fields.items():
            for element, value in zip(elements, rows_of(field), strict=True):
                element[key] = value
        return elements


def _combine(blocks: list[ParsedBlock], size: int, merge: Callable[[list[Any]], Any]) -> ParsedBlock:
    """Build a block by calling `merge` on the corresponding arrays, or `Ragged`s, of `blocks`."""

    def field(same: list[Any]) -> Any:
        if isinstance(first := same[0], Padded):
            return Padded(merge([each.sequences for each in same]), first.padding)
        if isinstance(first, Scattered):
            indices, values = merge([each.indices for each in same]), merge([each.values for each in same])
            return Scattered(indices, values, first.size)
        return merge(same)

    def fields(dicts: list[Any]) -> Any:
        return None if dicts[0] is None else {key: field([each[key] for each in dicts]) for key in dicts[0]}

    return ParsedBlock(size, fields([b._features for b in blocks]), fields([b._lists for b in blocks]))


class _LazyRows(dict[str, list[Any]]):
    """The rows of each field, which are split apart when its key is first looked up."""

    def __init__(self, fields: dict[str, Field]) -> None:
        self.fields = fields

    def __missing__(self, key: str) -> list[Any]:
        rows = self[key] = list(rows_of(self.fields[key]))
        return rows


class RowView(Mapping[str, Any]):
    """The features of one record in a block."""

    __slots__ = ("_row", "_rows")

    def __init__(self, rows: _LazyRows, row: int) -> None:
        self._rows = rows
        self._row = row

    def __getitem__(self, key: str) -> Any:
        return self._rows[key][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows.fields)

    def __len__(self) -> int:
        return len(self._rows.fields)

    def __repr__(self) -> str:
        return repr(dict(self))
