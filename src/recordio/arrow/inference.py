"""Inferring an Arrow schema from records."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from recordio.arrow import arrays
from recordio.arrow.schema import kind_of, schema_of
from recordio.errors import ParseError, printable
from recordio.features.inference.statistics import Survey
from recordio.features.messages import BYTES
from recordio.features.parsing.column_reader import ColumnReader
from recordio.records.payloads import total_size
from recordio.records.scanner import Block

_SAMPLE_BYTES = 64 << 20
_EMPTY_BYTES = 4  # The size of a SequenceExample with nothing in either part.


def sample(blocks: Iterator[Block], limit: int) -> list[Block]:
    """Take blocks until they hold `limit` records, or as many bytes as are reasonable to keep."""
    taken, size = [], 0
    while limit > 0 and size < _SAMPLE_BYTES and (block := next(blocks, None)):
        taken.append(block)
        limit -= len(block.records)
        size += total_size(block.records)
    return taken


def infer(blocks: Iterable[Block], limit: int | None, columns: Sequence[str] | None) -> pa.Schema:
    """Return the schema of the first `limit` records. Those that are not valid are left for the reader."""
    survey, path, has_content = Survey(sequence=True), None, False
    binary: set[tuple[str, bool]] = set()
    for block in blocks:
        records, path = block.records[:limit], path or block.path
        survey.add(records)
        has_content |= total_size(records) > _EMPTY_BYTES * len(records)
        binary.update(_binary_keys(records, survey, binary))
        if limit is not None and not (limit := limit - len(records)):
            break
    schema = schema_of(survey, binary)
    if survey.records and has_content and not schema.names:
        raise ParseError("no record has any feature: they may be another kind of message", path=path)
    if columns is None:
        return schema
    if not survey.records:  # With no records, the requested names cannot be checked.
        return pa.schema([(name, pa.string()) for name in columns])
    return select(
        schema, columns, f" in the first {survey.records:,} records; infer_limit=None reads them all"
    )


def _binary_keys(
    records: Sequence[bytes], survey: Survey, known: set[tuple[str, bool]]
) -> list[tuple[str, bool]]:
    """Return the keys that hold bytes which are not UTF-8, each with whether it is a feature list."""
    kinds, list_kinds = (
        {key: BYTES for key, stats in part.items() if kind_of(stats) == BYTES and (key, is_list) not in known}
        for is_list, part in ((False, survey.features), (True, survey.lists))
    )
    if not (kinds or list_kinds):
        return []
    features, lists = ColumnReader(kinds, list_kinds or None, spans=True).read(records, {})
    stored = {(key, False): column for key, column in features.items()}
    stored |= {(key, True): column.steps for key, column in lists.items()}
    return [name for name, column in stored.items() if not _is_utf8(arrays.values_of(column))]


def _is_utf8(values: pa.Array) -> bool:
    """Return whether every one of these byte strings is text."""
    try:
        values.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def select(schema: pa.Schema, columns: Sequence[str], where: str = "") -> pa.Schema:
    """Return these columns of `schema`, in this order."""
    check_columns(columns, schema.names, where)
    return pa.schema([schema.field(name) for name in columns])


def check_columns(columns: Sequence[str], names: Sequence[str], where: str = "") -> None:
    """Raise ValueError if one of `columns` is not among `names`."""
    known = set(names)
    for name in columns:
        if name not in known:
            near = "".join(
                f'. Did you mean "{other}"?' for other in difflib.get_close_matches(name, names, 1)
            )
            raise ValueError(printable(f'there is no column "{name}"{where}{near}'))
