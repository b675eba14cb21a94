"""The result of parsing many records at once, from which batches and elements are cut cheaply."""

from __future__ import annotations

from typing import Any

from recordio.features.parsing.fields import Field, Padded, batch_of, rows_of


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
