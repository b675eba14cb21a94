"""Riegeli/records files with simple chunks, which include ArrayRecord files."""

from recordio.records.riegeli.reader import read_chunks
from recordio.records.riegeli.writer import write_records

__all__ = ["read_chunks", "write_records"]
