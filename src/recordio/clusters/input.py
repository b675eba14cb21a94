"""One table that the tasks of a cluster read together.

The driver lists the files and settles the schema once, so that every task gives the same columns.
"""

from __future__ import annotations

import dataclasses
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from recordio import arrow
from recordio.arguments import check_int
from recordio.errors import OnCorrupt, error_handler
from recordio.records.split import split_files
from recordio.storage.files import File

# Each task costs time to start and to find its first record, and a failed one is read again from its start.
_MIN_TASK_BYTES = 4 << 20
_MAX_TASK_BYTES = 128 << 20
_SAMPLE_BYTES = 1 << 20


def plan_tasks(files: Sequence[File], count: int, split_bytes: int | None) -> list[list[File]]:
    """Cut large files and group small ones, in order, into tasks of `split_bytes`, or into about `count`."""
    if split_bytes is None:
        split_bytes = min(max(-(-stored_bytes(files) // count), _MIN_TASK_BYTES), _MAX_TASK_BYTES)
    tasks: list[list[File]] = []
    room = -1
    for part in split_files(files, check_int("split_bytes", split_bytes, 1)):
        size = split_bytes if part.num_bytes is None else part.num_bytes
        if size > room:
            tasks.append([])
            room = split_bytes
        tasks[-1].append(part)
        room -= size
    return tasks


def stored_bytes(files: Sequence[File]) -> int:
    return sum(file.num_bytes or 0 for file in files)


@dataclasses.dataclass(frozen=True)
class TableReader:
    """The arguments with which every task calls `arrow.read`. It is small, and names no file."""

    features: Mapping[str, Any] | pa.Schema | None
    sequence_features: Mapping[str, Any] | None = None
    columns: Sequence[str] | None = None
    on_corrupt: OnCorrupt = "raise"

    def settle(self, files: Sequence[File], infer_limit: int | None) -> TableReader:
        """Return a reader that has specs or a schema, which is inferred from `files` if there is neither."""
        error_handler(self.on_corrupt)
        if self.features is not None or self.sequence_features is not None:
            return self
        # The tasks report any damage, so this does not.
        on_corrupt: OnCorrupt = "raise" if self.on_corrupt == "raise" else _ignore
        schema = arrow.infer_schema(files, columns=self.columns, limit=infer_limit, on_corrupt=on_corrupt)
        return dataclasses.replace(self, features=schema)

    def schema(self) -> pa.Schema:
        """Return the batches' schema. Raises if the specs or columns are not valid."""
        return self._open(io.BytesIO(), _ignore).schema

    def read(self, parts: Sequence[File]) -> Iterator[pa.RecordBatch]:
        yield from self._open(parts, self.on_corrupt)

    def column_ratios(self, files: Sequence[File]) -> dict[str, float]:
        """Estimate each column's bytes in memory for each stored byte, from the start of the largest file."""
        head = max(files, key=lambda file: file.size or 0).head(_SAMPLE_BYTES)
        batches = self._open(io.BytesIO(head), _ignore)  # The last record is cut short.
        sizes: Counter[str] = Counter()
        for batch in batches:
            sizes.update({name: batch[name].nbytes for name in batch.schema.names})
        if not sizes:  # A record that is larger than the sample is mostly data, in some column.
            return {name: 1 / len(batches.schema) for name in batches.schema.names}
        return {name: size / len(head) for name, size in sizes.items()}

    def _open(self, files: Sequence[File] | io.BytesIO, on_corrupt: OnCorrupt) -> pa.RecordBatchReader:
        return arrow.read(
            files,
            self.features,
            sequence_features=self.sequence_features,
            columns=self.columns,
            num_workers=0,  # The engine gives each task one core.
            on_corrupt=on_corrupt,
        )


def _ignore(error: Exception) -> None:
    pass
