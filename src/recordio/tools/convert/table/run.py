"""Turning the rows of table files into records."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from recordio.arrow.encoding import UnstorableError
from recordio.arrow.inference import check_columns
from recordio.arrow.schema import is_list, layouts
from recordio.arrow.writing import record_chunks
from recordio.errors import RecordError
from recordio.features.messages import KIND_NAMES
from recordio.tools.convert.table import json_lines
from recordio.tools.convert.table.csv_file import CsvFile, Dialect
from recordio.tools.convert.table.csv_types import CsvColumn

_PARQUET_ROWS = 1024  # Kept small, since a row may hold an image.


@dataclass
class TableConverter:
    """Reads files of one format as records.

    Attributes:
        paths: The files.
        format: "csv", "jsonl" or "parquet".
        dialect: How CSV files are written.
        only: The columns to keep. If it is empty, all are kept.
        types: The type that the user chose for some columns: "int64", "float32", "bool" or "string".
        stored: The dtype that each column was stored as. `records` fills it in.
    """

    paths: Sequence[Path]
    format: str
    dialect: Dialect
    only: Sequence[str]
    types: Mapping[str, str]
    stored: dict[str, str] = field(default_factory=dict)

    def records(self) -> Iterator[bytes]:
        """Yield a record for each row."""
        sources = {"csv": self._csv, "jsonl": self._json_lines, "parquet": self._parquet}[self.format]()
        for path, tables in sources:
            done = 0
            with _naming(path):
                for table in tables:
                    self._note_types(table.schema, path)
                    for records in record_chunks(table, first_row=done):
                        yield from records
                    done += len(table)

    def _note_types(self, schema: pa.Schema, path: Path) -> None:
        try:
            found = layouts(schema)
        except TypeError as error:
            advice = "--type NAME=string casts a column, and --key chooses the columns to keep"
            raise RecordError(f"{error}. {advice}", path=str(path)) from None
        for column, layout in zip(schema, found, strict=True):
            dtype = KIND_NAMES[layout.kind]
            if column.type != pa.null() and (earlier := self.stored.setdefault(column.name, dtype)) != dtype:
                reason = (
                    f'column "{column.name}" is {dtype} here, but {earlier} in an earlier file; pass --type'
                )
                raise RecordError(reason, path=str(path))

    def _kept(self, names: Sequence[str], path: Path) -> list[str]:
        check_columns([*self.only, *self.types], names, f" in {path}")
        return [name for name in names if not self.only or name in self.only]

    def _csv(self) -> Iterator[tuple[Path, Iterator[pa.Table]]]:
        files = [CsvFile(path, self.dialect) for path in self.paths]
        kept = [self._kept(file.names, file.path) for file in files]
        columns = {name: CsvColumn(name, self.dialect.decimal_comma) for names in kept for name in names}
        for file, names in zip(files, kept, strict=True):
            with _naming(file.path):
                for batch in file.batches():
                    for name in set(names) - set(self.types):
                        columns[name].add(batch[name], str(file.path))
        types = {name: self.types.get(name) or column.choose() for name, column in columns.items()}

        def tables(file: CsvFile, names: list[str]) -> Iterator[pa.Table]:
            for batch in file.batches():
                converted = {}
                for name in names:
                    with _naming(file.path, name):
                        converted[name] = columns[name].convert(batch[name], types[name], name in self.types)
                yield pa.table(converted)

        return ((file.path, tables(file, names)) for file, names in zip(files, kept, strict=True))

    def _json_lines(self) -> Iterator[tuple[Path, Iterator[pa.Table]]]:
        schema = json_lines.infer_schema(self.paths)
        return ((path, self._prepared(json_lines.read(path, schema), path)) for path in self.paths)

    def _parquet(self) -> Iterator[tuple[Path, Iterator[pa.Table]]]:
        def tables(path: Path) -> Iterator[pa.Table]:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
                yield from map(pa.table, file.iter_batches(_PARQUET_ROWS))

        return ((path, self._prepared(tables(path), path)) for path in self.paths)

    def _prepared(self, tables: Iterator[pa.Table], path: Path) -> Iterator[pa.Table]:
        """Flatten structs, and apply `only` and `types`."""
        for table in tables:
            columns = [
                leaf
                for pair in zip(table.column_names, table.columns, strict=True)
                for leaf in _leaves(*pair)
            ]
            kept = set(self._kept([name for name, _ in columns], path))
            names, arrays = [], []
            for name, column in columns:
                if name in kept:
                    with _naming(path, name):
                        arrays.append(_cast(column, self.types[name]) if name in self.types else column)
                    names.append(name)
            yield pa.table(arrays, names) if names else table.select([])


def _leaves(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield the column or, for a struct, each of its fields as `name/field`."""
    if pa.types.is_struct(column.type):
        for child, values in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}/{child.name}", values)
    else:
        yield name, column


def _cast(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    def target(type: pa.DataType) -> pa.DataType:
        if pa.types.is_fixed_size_list(type):
            return pa.list_(target(type.value_type), type.list_size)
        return pa.large_list(target(type.value_type)) if is_list(type) else pa.type_for_alias(name)

    return column.cast(target(column.type), safe=name != "float32")  # Asking for float32 is asking to round.


@contextlib.contextmanager
def _naming(path: Path, column: str | None = None) -> Iterator[None]:
    """Report an error about the data as a RecordError, which names the file."""
    try:
        yield
    except (pa.ArrowException, UnstorableError) as error:
        reason = f"{error}, with --type" if isinstance(error, UnstorableError) else str(error)
        raise RecordError(
            reason if column is None else f'column "{column}": {reason}', path=str(path)
        ) from None
