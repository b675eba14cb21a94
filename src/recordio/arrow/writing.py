"""Writing Arrow tables and data frames as records."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from recordio.arrow.encoding import encode
from recordio.arrow.schema import layouts
from recordio.records.formats import Compression
from recordio.records.sharded_writer import ShardedWriter
from recordio.records.writer import RecordWriter
from recordio.storage.stores import StorageOptions, StrPath

_CHUNK_ROWS = 8192
_CHUNK_BYTES = 8 << 20
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # How pandas names the row numbers left by a filter.


def write(
    data: Any,
    path: StrPath,
    *,
    num_shards: int | None = None,
    max_bytes: int | None = None,
    compression: Compression = "auto",
    index: bool = False,
    storage_options: StorageOptions = None,
) -> list[str]:
    """Write a record for each row of a table, to one file or to shards. If it fails, nothing is written.

    Values are converted as `serialize` describes.

    Args:
        data: An Arrow table, record batch or reader, a pandas or Polars frame, or anything else with
            `__arrow_c_stream__`. A stream is written a batch at a time.
        path: The file's path or URL or, with `num_shards` or `max_bytes`, the start of each shard's name.
        num_shards: Assign rows round-robin to this many shards.
        max_bytes: Fill one shard after another, up to this size before compression, which keeps the order.
        compression: "gzip", "zlib" or None. "auto" follows a `.gz` or `.zz` at the end of `path`.
        index: Whether to also write `<file>.idx`, for random access.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The paths of the files.

    Raises:
        TypeError: `data` is not a table, or records cannot hold a column's type.
        ValueError: A value cannot be stored, or two columns have the same name.
        OSError: The files cannot be written.

    Example:
        >>> import pyarrow as pa
        >>> rio.arrow.write(pa.table({"name": ["Rex", "Tom"], "age": [3, None]}), "pets", num_shards=2)
        ['pets-00000-of-00002', 'pets-00001-of-00002']
        >>> rio.arrow.read("pets@2").read_all().to_pylist()
        [{'age': 3, 'name': 'Rex'}, {'age': None, 'name': 'Tom'}]
    """
    chunks = record_chunks(data)
    options: dict[str, Any] = {"compression": compression, "index": index, "storage_options": storage_options}
    writer: RecordWriter | ShardedWriter
    if num_shards is None and max_bytes is None:
        writer = RecordWriter(path, **options)
    else:
        writer = ShardedWriter(path, num_shards=num_shards, max_bytes=max_bytes, **options)
    with writer:
        for records in chunks:
            writer.write_many(records)
    return writer.paths if isinstance(writer, ShardedWriter) else [os.fspath(path)]


def serialize(data: Any) -> list[bytes]:
    """Build a serialized Example from each row of a table, or a SequenceExample if it has lists of lists.

    Integers and booleans are stored as int64, floats as float32, and strings as bytes. A null leaves its key
    out. A float64 is rounded, unless that would change a whole number or give infinity. Timestamps, decimals,
    structs and maps are rejected. A pandas index is stored only if it has a name.

    Args:
        data: An Arrow table, record batch or reader, a pandas or Polars frame, or anything else with
            `__arrow_c_stream__`.

    Returns:
        The records.

    Raises:
        TypeError: `data` is not a table, or records cannot hold a column's type.
        ValueError: A value cannot be stored, or two columns have the same name.

    Example:
        >>> import pyarrow as pa
        >>> records = rio.arrow.serialize(pa.table({"meals": [[8, 18], None]}))
        >>> [rio.parse_single_example(record) for record in records]
        [{'meals': array([ 8, 18])}, {}]
    """
    return [record for records in record_chunks(data) for record in records]


def record_chunks(data: Any, first_row: int = 0) -> Iterator[list[bytes]]:
    """Yield the records of `data`, a few megabytes at a time. Its schema is checked at once.

    Errors count rows from `first_row`.
    """
    reader = _reader(data)
    kept = [number for number, name in enumerate(reader.schema.names) if not _UNNAMED_INDEX.fullmatch(name)]
    stored = layouts(pa.schema([reader.schema.field(number) for number in kept]))

    def chunks() -> Iterator[list[bytes]]:
        done = first_row
        for whole in reader:
            batch = whole.select(kept)
            step = min(
                max(len(batch) * _CHUNK_BYTES // max(batch.get_total_buffer_size(), 1), 16), _CHUNK_ROWS
            )
            for start in range(0, len(batch), step):
                yield encode(batch.slice(start, step), stored, done + start)
            done += len(batch)

    return chunks()


def _reader(data: Any) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):  # Used as it is, so that its errors keep their types.
        return data
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            f"expected a table, a data frame or a RecordBatchReader, not {type(data).__name__}; "
            "pyarrow.table makes one from a dict of columns"
        )
    return pa.RecordBatchReader.from_stream(data)
