"""Building records from Python and NumPy values.

Keys are written in sorted order, so equal values give equal bytes in every process and protobuf version.
`values.py` decides which kind of feature each value becomes.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from recordio.errors import ParseError
from recordio.features.declarations.normalization import normalize
from recordio.features.messages import NO_KIND, Example, Feature, Serialized, as_bytes, read_message
from recordio.features.parsing.parse import make_parser
from recordio.features.wire import entry_head, feature_entry_head, feature_head, field_head
from recordio.features.writing.flatten import stored_columns
from recordio.features.writing.foreign import is_pandas_frame, pandas_columns
from recordio.features.writing.rows import encode_rows, heads_of, join_pieces, row_count, rows_in
from recordio.features.writing.tally import Tally
from recordio.features.writing.values import payload_of
from recordio.records.varint import read_varint


def to_feature(value: Any, key: str) -> Feature:
    """Convert `value` to a Feature message. `key` names it in errors."""
    return Feature.FromString(_feature(*payload_of(value, key)))


def serialize_example(values: Mapping[str, Any]) -> bytes:
    """Build one serialized Example.

    Args:
        values: Each feature's value, by key: a number, a string, a list or array of those, a Feature, or None
            for a feature with no kind. Integers and bools are stored as int64, other numbers as float32, and
            text as UTF-8. Arrays are flattened.

    Returns:
        The record.

    Raises:
        TypeError: A value cannot be stored in a feature.
        ValueError: An integer or a possible id would change, a float would become infinite, or a list of
            values holds a null.

    Example:
        >>> rio.parse_single_example(rio.serialize_example({"label": 7, "box": [[0.5, 1], [0, 2]]}))
        {'box': array([0.5, 1. , 0. , 2. ], dtype=float32), 'label': array([7])}
    """
    parts: list[bytes] = []
    for key in _sorted_keys(values):
        kind, payload = payload_of(values[key], key)
        parts += feature_entry_head(key, kind, len(payload)), payload
    return _field(1, parts)


def serialize_row(values: Mapping[str, Any], tally: Tally) -> bytes:
    """Build the Example for one row of a table, and note its kinds. A key whose value is None is left out."""
    parts: list[bytes] = []
    for key in _sorted_keys(values):
        if (value := values[key]) is not None:
            kind, payload = payload_of(value, key)
            tally.note_kind(key, kind)
            parts += feature_entry_head(key, kind, len(payload)), payload
    return _field(1, parts)


def serialize_examples(columns: Mapping[str, Any], features: Mapping[str, Any] | None = None) -> list[bytes]:
    """Build a serialized Example for each row of some columns: the inverse of `parse_example`.

    This is the fastest way to build many records.

    Args:
        columns: Each feature's column, by key: an array, a `Ragged`, an Arrow, Polars or pandas column, or a
            list of values that `serialize_example` accepts. All rows of a column are stored as the same kind.
            A null or masked row leaves the feature out of that record. A pandas frame also gives its index.
        features: Specs that the records must match. A `Sparse` or nested `Ragged` column needs its spec here,
            since it is stored under several keys.

    Returns:
        The records, in row order.

    Raises:
        TypeError: A value cannot be stored in a feature.
        ValueError: The columns differ in length or do not match `features`, or a value is rejected, as by
            `serialize_example`.

    Example:
        >>> records = rio.serialize_examples({"label": np.array([7, 8]), "tags": [["a", "b"], []]})
        >>> rio.parse_single_example(records[0])
        {'label': array([7]), 'tags': array([b'a', b'b'], dtype=object)}
    """
    if is_pandas_frame(columns):
        columns = pandas_columns(columns)
    rows = {key: columns[key] for key in _sorted_keys(columns)}
    if features is None:
        return _serialize_columns(rows)
    stored: dict[str, Any] = {}
    for key, column in stored_columns(rows, normalize(features)):
        if key in stored and _serialize_columns({key: column}) != _serialize_columns({key: stored[key]}):
            raise ValueError(f'two columns would store different values under "{key}"')
        stored[key] = column
    records = _serialize_columns(stored)
    try:
        make_parser(features).block(records)
    except ParseError as error:
        raise ValueError(f"the columns do not fit the features: {error}") from None
    return records


def _serialize_columns(columns: Mapping[str, Any]) -> list[bytes]:
    rows = {key: rows_in(columns[key], key) for key in sorted(columns)}
    if not rows:
        raise ValueError("columns must hold at least one column")
    first = next(iter(rows))
    pieces, sizes = [], np.zeros(row_count(rows[first]), np.int64)
    for key, column in rows.items():
        if row_count(column) != len(sizes):
            raise ValueError(f'"{key}" has {row_count(column)} rows, but "{first}" has {len(sizes)}')
        for part in encode_rows(column, key, functools.partial(feature_entry_head, key)):
            pieces.append(part)
            sizes += part.sizes
    return join_pieces([heads_of(sizes, functools.partial(field_head, 1)), *pieces])


def serialize_sequence_example(context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any]) -> bytes:
    """Build one serialized SequenceExample.

    Args:
        context: The context's values by key, as for `serialize_example`, or None.
        feature_lists: Each feature list by key: an array, a `Ragged` or a list, with one row per step. A step
            that is None or null is stored with no kind.

    Returns:
        The record.

    Raises:
        TypeError: A value cannot be stored in a feature.
        ValueError: A value is rejected, as by `serialize_example`.

    Example:
        >>> record = rio.serialize_sequence_example({"id": 3}, {"words": [[1, 2], [], [3]]})
        >>> rio.parse_single_sequence_example(record, sequence_features={"words": rio.VarLenFeature("int64")})
        ({}, {'words': <Ragged [[1, 2], [], [3]]>})
    """
    parts: list[bytes] = []
    if is_pandas_frame(feature_lists):
        feature_lists = pandas_columns(feature_lists)
    for key in _sorted_keys(feature_lists):
        steps = rows_in(feature_lists[key], key)
        body = b"".join(join_pieces(encode_rows(steps, key, step_head, step_head(NO_KIND, 0))))
        parts += entry_head(key, len(body)), body
    return serialize_example({} if context is None else context) + _field(2, parts)


def update_example(
    serialized: Serialized, values: Mapping[str, Any] | None = None, *, remove: Iterable[str] = ()
) -> bytes:
    """Set or remove some features of a record, and keep everything else.

    For a SequenceExample, this edits the context and keeps the feature lists.

    Args:
        serialized: The record.
        values: The features to add or replace, as for `serialize_example`.
        remove: The keys to remove. Keys that the record lacks are ignored.

    Returns:
        The new record.

    Raises:
        ParseError: `serialized` is not an Example or SequenceExample.

    Example:
        >>> record = rio.serialize_example({"label": 7, "debug": "x"})
        >>> rio.parse_single_example(rio.update_example(record, {"weight": 0.5}, remove=["debug"]))
        {'label': array([7]), 'weight': array([0.5], dtype=float32)}
    """
    example = read_message(Example, serialized if type(serialized) is bytes else as_bytes(serialized))
    features = example.features.feature
    if type(remove) is not tuple or remove:
        unwanted = _sorted_keys(dict.fromkeys([remove] if isinstance(remove, str | bytes) else remove))
        for key in set(features).intersection(unwanted):
            del features[key]
    values, parts = {} if values is None else values, []
    for key in values if type(values) is dict else _sorted_keys(values):
        if not isinstance(key, str):
            raise _key_error(key)
        kind, payload = payload_of(values[key], key)
        parts.append(feature_entry_head(key, kind, len(payload)) + payload)
    changes = b"".join(parts)
    example.MergeFromString(field_head(1, len(changes)) + changes)
    # An Example has no required fields, so the partial form is whole, and skips the check for them.
    record: bytes = example.SerializePartialToString(deterministic=True)
    return _reordered(record, runs) if (runs := _sorting_runs(frozenset(features))) else record


@functools.lru_cache(64)
def _sorting_runs(keys: frozenset[str]) -> list[list[int]]:
    """Return how to sort the entries with these keys, as protobuf writes them, or [] if they are in order.

    The result is the start and stop of each run of entries, in the order that the runs must have. Entries
    after those stay where they are.
    """
    ordered = sorted(key.encode() for key in keys)
    written = sorted(ordered, key=lambda key: key + b"\xff") if _puts_prefixes_last() else ordered
    if written == ordered:
        return []
    places = {key: place for place, key in enumerate(written)}
    runs: list[list[int]] = []
    for place in map(places.__getitem__, ordered):
        if runs and runs[-1][1] == place:
            runs[-1][1] += 1
        else:
            runs.append([place, place + 1])
    return runs[:-1] if runs[-1][1] == len(keys) else runs


@functools.cache
def _puts_prefixes_last() -> bool:
    """Return whether protobuf's deterministic order has "ab" before "a", as that of its upb core does."""
    record = serialize_example({"a": None, "ab": None})
    return Example.FromString(record).SerializeToString(deterministic=True) != record


def _reordered(record: bytes, runs: list[list[int]]) -> bytes:
    """Move runs of an Example's map entries. Protobuf writes those before any unknown field."""
    at = read_varint(record, 1)[1]
    bounds = [at]
    for _ in range(max(runs)[1]):
        at = at + 2 + size if (size := record[at + 1]) < 0x80 else sum(read_varint(record, at + 1))
        bounds.append(at)
    parts = [record[: bounds[0]]]
    for start, stop in runs:
        parts.append(record[bounds[start] : bounds[stop]])
    parts.append(record[at:])
    return b"".join(parts)


def _sorted_keys(values: Mapping[str, Any]) -> list[str]:
    if not hasattr(values, "keys"):
        raise TypeError(f"expected a dict of features, not {type(values).__name__}")
    keys = [*values.keys()]
    try:
        "".join(keys)  # The fastest check that all are str.
    except TypeError:
        raise _key_error(next(key for key in keys if not isinstance(key, str))) from None
    keys.sort()
    return keys


def _key_error(key: object) -> TypeError:
    return TypeError(f"a key must be a str, not {key!r}")


def _feature(kind: int, payload: bytes) -> bytes:
    return feature_head(kind, len(payload)) + payload


def step_head(kind: int, size: int) -> bytes:
    """Return the head of one step of a feature list, whose encoded values take `size` bytes."""
    head = feature_head(kind, size)
    return field_head(1, len(head) + size) + head


def _field(number: int, parts: list[bytes]) -> bytes:
    return b"".join([field_head(number, sum(map(len, parts))), *parts])
