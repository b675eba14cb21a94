"""Parsing blocks of records into record batches, on several threads and in order."""

from __future__ import annotations

import functools
from collections.abc import Generator, Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from recordio.arrow.by_schema import SchemaParser
from recordio.arrow.by_specs import SpecParser
from recordio.errors import Handler, ParseError, locate
from recordio.parallel.ordered import ordered_map
from recordio.records.payloads import concatenate, total_size
from recordio.records.scanner import Block

Parser: TypeAlias = SchemaParser | SpecParser
# A batch of the valid records, and the error of each other record with its index among them all.
Parsed: TypeAlias = tuple[pa.RecordBatch, list[tuple[int, ParseError]]]

_BATCH_BYTES = 8 << 20


def parse_blocks(parser: Parser, blocks: Iterable[Block], workers: int) -> Generator[Parsed, None, None]:
    """Yield a batch for every few megabytes of records."""
    return ordered_map(functools.partial(_parse, parser), _groups(blocks, parser.block_records), workers)


def _groups(blocks: Iterable[Block], most: int) -> Iterator[list[Block]]:
    """Group blocks into the work for one batch, which has at most `most` records."""
    group: list[Block] = []
    count = size = 0
    try:
        for path, first, offsets, records in blocks:
            for start in range(0, len(records), most):
                rows = slice(start, start + most)
                block = Block(path, first + start, offsets[rows], records[rows])
                if count + len(block.records) > most or size >= _BATCH_BYTES:
                    yield group
                    group, count, size = [], 0, 0
                group.append(block)
                count, size = count + len(block.records), size + total_size(block.records)
    except Exception:  # The records before the failure come first.
        if group:
            yield group
        raise
    if group:
        yield group


def _parse(parser: Parser, group: list[Block]) -> Parsed:
    records = concatenate(block.records for block in group)
    rows = np.arange(len(records))
    errors: dict[int, ParseError] = {}
    while True:
        found: dict[int, ParseError] = {}
        columns = parser.parse(records, found)
        if not found:
            break
        errors |= {int(rows[row]): error for row, error in found.items()}
        records = [record for row, record in enumerate(records) if row not in found]
        rows = np.delete(rows, list(found))
    starts = np.cumsum([0, *(len(block.records) for block in group)])
    for row, error in errors.items():
        number = int(starts.searchsorted(row, "right")) - 1
        block, index = group[number], row - int(starts[number])
        locate(error, block.path, block.first + index, int(block.offsets[index]))
    if columns:
        batch = pa.RecordBatch.from_arrays(columns, schema=parser.schema)
    else:  # This is the one way to make a batch that has rows but no columns.
        batch = pa.RecordBatch.from_arrays([pa.nulls(len(rows))], ["rows"]).select([])
    return batch, sorted(errors.items())


def reported(
    batch: pa.RecordBatch, errors: list[tuple[int, ParseError]], handle: Handler
) -> Generator[pa.RecordBatch, None, None]:
    """Yield the rows before the first error, report the errors, and then yield the other rows."""
    before = errors[0][0] if errors else len(batch)
    if before:
        yield batch.slice(0, before)
    for _, error in errors:
        handle(error)
    if before < len(batch):
        yield batch.slice(before)
