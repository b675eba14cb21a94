"""Writes records as JSON Lines or Parquet. Each key is a column, and each cell is a list of any length."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from recordio.errors import ParseError
from recordio.extras import require
from recordio.storage.atomic import AtomicFile
from recordio.tools.record import OpenedRecord, Values, type_name

Cell: TypeAlias = Values | list[Values] | bytes

_WRITE_BYTES = 1 << 20
_GROUP_BYTES = 32 << 20
_CELL_BYTES = 128  # The memory overhead of one small array.


def row_of(record: OpenedRecord, only: Sequence[str] = ()) -> dict[str, Cell]:
    """Return a record's features and feature lists in one dict. Any other payload goes under "payload"."""
    row: dict[str, Cell] = {"payload": record.payload} if record.kind == "other" else {}
    row |= {key: values for key, values in record.features.items() if not only or key in only}
    for key, steps in record.lists.items():
        if not only or key in only:
            name = key
            while name in row or (name != key and name in record.lists):
                name = f"feature_lists/{name}"
            row[name] = steps
    return row


def to_json(cell: Cell) -> Any:
    """Convert a cell for JSON. Bytes that are not UTF-8 become {"base64": ...}, and NaN becomes "NaN"."""
    if cell is None:
        return None
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(cell).decode()}
    if isinstance(cell, list) or cell.dtype == object:
        return [to_json(item) for item in cell]
    return [number if math.isfinite(number) else json.dumps(number) for number in cell.tolist()]


def write_json_lines(
    records: Iterable[OpenedRecord], write: Callable[[bytes], object], only: Sequence[str]
) -> int:
    """Pass one line of JSON for each record to `write`, and return the number of records."""
    count, pending = 0, bytearray()
    try:
        for record in records:
            row = {key: to_json(cell) for key, cell in row_of(record, only).items()}
            pending += json.dumps(row, separators=(",", ":")).encode() + b"\n"
            count += 1
            if len(pending) > _WRITE_BYTES:
                write(bytes(pending))
                pending.clear()
    finally:  # If reading fails, a pipe still gets the records before the failure.
        write(bytes(pending))
    return count


def write_parquet(read: Callable[[], Iterable[OpenedRecord]], file: AtomicFile, only: Sequence[str]) -> int:
    """Write a Parquet file, and return the number of records.

    `read` is called twice, because the schema must be written first and the last record may have a new key.
    """
    arrow, parquet = (require(name, "writing Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    fields = []
    for key, (depth, name) in sorted(_column_types(read(), only).items()):
        kind = arrow.type_for_alias("binary" if name == "bytes" else name or "null")
        for _ in range(depth):
            kind = arrow.list_(kind)
        fields.append((key, kind))
    schema = arrow.schema(fields or [("payload", arrow.binary())])  # A table with no columns has no rows.
    count = 0
    with parquet.ParquetWriter(arrow.PythonFile(_Sink(file), mode="w"), schema) as writer:
        for rows in _row_groups(read(), only, len(schema)):
            columns = [arrow.array([_to_arrow(row.get(f.name)) for row in rows], f.type) for f in schema]
            writer.write_table(arrow.table(columns, schema=schema))
            count += len(rows)
    return count


def _column_types(records: Iterable[OpenedRecord], only: Sequence[str]) -> dict[str, tuple[int, str | None]]:
    """Return each column's depth of list nesting, and its dtype if any record has one."""
    depths: dict[str, int] = {}
    filled_types: dict[str, str] = {}
    empty_types: dict[str, str] = {}  # The types of empty lists, used only if no list has values.
    for record in records:
        for key, cell in row_of(record, only).items():
            depth = 0 if isinstance(cell, bytes) else 2 if isinstance(cell, list) else 1
            if depths.setdefault(key, depth) != depth:
                raise _conflict(record, key, "is a feature in some records and not in others")
            if isinstance(cell, bytes):
                filled_types[key] = "bytes"
                continue
            for values in cell if isinstance(cell, list) else [cell]:
                if values is not None:
                    name = type_name(values)
                    first = (filled_types if len(values) else empty_types).setdefault(key, name)
                    if len(values) and first != name:
                        raise _conflict(record, key, f"is {name} here, but {first} earlier")
    return {key: (depth, filled_types.get(key) or empty_types.get(key)) for key, depth in depths.items()}


def _conflict(record: OpenedRecord, key: str, what: str) -> ParseError:
    reason = f'"{key}" {what}. A Parquet column has one type; JSON Lines takes any'
    return ParseError(reason, path=record.path, record=record.number, key=key)


def _row_groups(
    records: Iterable[OpenedRecord], only: Sequence[str], width: int
) -> Iterator[list[dict[str, Cell]]]:
    rows, size = [], 0
    for record in records:
        rows.append(row_of(record, only))
        cells = len(record.features) + sum(map(len, record.lists.values()))
        size += len(record.payload) + _CELL_BYTES * (cells + 1) + width
        if size > _GROUP_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _to_arrow(cell: Cell) -> Any:
    if isinstance(cell, list):
        return [_to_arrow(step) for step in cell]
    return cell if cell is None or len(cell) or isinstance(cell, bytes) else []


class _Sink:
    """The minimal file interface that Arrow writes to."""

    closed = False

    def __init__(self, file: AtomicFile) -> None:
        self.write = file.write
