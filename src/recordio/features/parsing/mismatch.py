"""The internal error for records that do not match their spec."""

from __future__ import annotations

import numpy as np

from recordio.features.ragged import Array


class Mismatch(Exception):
    """Some rows of a column do not match their spec. The parser turns this into a ParseError.

    `reason` is written for a column of one record. In a longer column, `rows` says where to look: the parser
    parses each of those records alone to get its error.
    """

    def __init__(self, reason: str, key: str, mask: Array) -> None:
        self.reason = reason
        self.key = key
        self.rows: Array = np.flatnonzero(mask)


class MissingKey(Mismatch):
    """A required feature, or feature list, is absent."""

    def __init__(self, key: str, mask: Array, *, is_list: bool) -> None:
        super().__init__(f'{"feature list " * is_list}"{key}" is required but absent', key, mask)
        self.is_list = is_list
