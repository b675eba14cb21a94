"""Turning the `files` argument into what TensorFlow's reader needs: a path and a compression type per file.

The NumPy backend expands the names and detects the compression and checks each file's end, once, when the
dataset is built.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import NamedTuple

import tensorflow as tf

from recordio.errors import CorruptRecordError, RecordCountError, RecordError, error_handler, printable
from recordio.parallel.ordered import map_files
from recordio.records.ending import find_bad_end
from recordio.records.formats import HEAD_BYTES, check_compression, detect, is_array_record_name
from recordio.records.framing import HEADER, declared_length
from recordio.records.index import scan_bounds, stored_bounds
from recordio.records.reader import scan
from recordio.storage.files import File, Files, expand
from recordio.storage.stores import StorageOptions

_COMPRESSION_TYPES = {"plain": "", "gzip": "GZIP", "zlib": "ZLIB"}
_LARGEST_EMPTY_FILE = 4096  # A compressed file with no records is a header and a trailer.
_QUICK_INFLATE_BYTES = 16 << 20  # Compressed files of this size in all are checked in full.


class Source(NamedTuple):
    """One file, with the arguments for TensorFlow's reader.

    Attributes:
        size: Its stored size in bytes.
        head: Its first bytes, by which the graph notices a change.
        part: For a part from `split_files`, its first offset and its number of records.
        bad_end: The error to raise after its records, since TensorFlow's reader may raise none.
    """

    path: bytes
    compression_type: str
    size: int
    file: File
    head: bytes
    part: tuple[int, int] | None
    bad_end: CorruptRecordError | None

    def is_empty(self) -> bool:
        """Return whether reading the file yields no records. Only a tiny compressed file is opened."""
        if self.part:
            return self.part[1] == 0
        if self.file.num_selected is not None:
            return self.file.num_selected == 0
        if not self.compression_type or self.size > _LARGEST_EMPTY_FILE:
            return self.size == 0
        with closing(scan(self.file, recover=False)) as blocks:
            return next(blocks, None) is None

    def first_record_bytes(self) -> int | None:
        """Return the size of the first record, or None if it is damaged or would take a request to find."""
        head = self.head
        if self.compression_type and self.file.is_local:
            with suppress(OSError, zlib.error):
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # For either gzip or zlib.
                head = inflater.decompress(self.file.head(_LARGEST_EMPTY_FILE), HEADER)
        return declared_length(head[:HEADER])

    def stored_count(self) -> int | None:
        """Count the records from an index, or from a local file's headers. Return None if neither works."""
        if self.part:
            return self.part[1]
        if self.compression_type:
            return None
        try:
            bounds = stored_bounds(self.file, None, quiet=True)
            if bounds is None and self.file.is_local:
                bounds = scan_bounds(self.file)
        except RecordError:  # Iteration reports the damage, after the records that precede it.
            return None
        return None if bounds is None else len(bounds) - 1


def find_sources(
    files: Files, compression: str | None = "auto", storage_options: StorageOptions = None, skip: bool = False
) -> list[Source]:
    """Expand `files`, in reading order. Raise ValueError for a file that TensorFlow cannot read.

    With `skip`, the graph only logs its errors. So a bad end gives a warning now, and a wrong count an error.
    """
    codec = check_compression(compression)
    if hasattr(files, "__getitems__"):
        raise TypeError("TensorFlow has no random access, so files cannot be a RecordSource; pass its files")
    if isinstance(files, Iterable) and not isinstance(files, str | bytes) and not hasattr(files, "read"):
        files = list(files)
    check_locations(files if isinstance(files, list) else [files], storage_options)
    found = expand(files)
    in_full = sum(file.size or 0 for file in found) <= _QUICK_INFLATE_BYTES

    def source(file: File) -> Source:
        name = printable(file.name)
        if file.handle is not None or file.size is None:
            raise ValueError(f"TensorFlow reads ordinary files by name, and {name} is an open file or a pipe")
        head = file.head(HEAD_BYTES)
        stored = "riegeli" if not head and is_array_record_name(file.basename) else detect(head)
        if stored not in _COMPRESSION_TYPES:
            kind = "Hadoop Snappy" if stored == "snappy" else "Riegeli or ArrayRecord"
            raise ValueError(f"TensorFlow cannot read {name}, a {kind} file; the NumPy backend can")
        path = _url(file) if file.is_remote else file.path
        check_locations([path], None)
        chosen = stored if codec == "auto" else codec or "plain"
        part = bad_end = None
        if file.byte_range is not None:  # TensorFlow can start at an offset, but stop only after a count.
            bounds = scan_bounds(file, keep_damage=True)
            part = int(bounds[0]), len(bounds) - 1
        # A declared count shows a cut with no further request, unless it is in a stream's trailer.
        elif skip or file.num_records is None or stored != "plain":
            bad_end = find_bad_end(file, stored, in_full=in_full)
        compression_type = _COMPRESSION_TYPES[chosen]
        return Source(os.fsencode(path), compression_type, file.num_bytes or 0, file, head, part, bad_end)

    sources = map_files(source, found, any(file.is_remote for file in found))
    return [_report_now(each) for each in sources] if skip else sources


def _report_now(source: Source) -> Source:
    """Raise if the file has another count than it declares, and warn of a bad end."""
    declared = source.file.num_records
    if declared is not None and (found := source.stored_count()) not in (None, declared):
        reason = f"the file has {found:,} records, but its metadata declares {declared:,}"
        raise RecordCountError(reason, path=source.file.name)
    if error := source.bad_end:
        if declared is not None:
            for _ in scan(source.file, recover=True):  # This raises if the end took declared records with it.
                pass
        if not source.compression_type:
            error.length = source.size - (error.offset or 0)
        error_handler("skip")(error)
    return source._replace(bad_end=None)


def check_locations(locations: Iterable[object], storage_options: StorageOptions) -> None:
    """Reject URLs and options that TensorFlow's file systems do not support, before any request is made."""
    if storage_options:
        raise ValueError("TensorFlow takes no storage_options: its file systems read the environment")
    for location in locations:
        if isinstance(location, str) and "://" in location:
            scheme = location.partition("://")[0]
            if scheme not in tf.io.gfile.get_registered_schemes():
                raise ValueError(printable(f"TensorFlow cannot read {scheme}:// URLs; the NumPy backend can"))


def _url(file: File) -> str:
    # Some versions of gcsfs write "gcs://", which TensorFlow does not recognize.
    return "gs" + file.location[3:] if file.location.startswith("gcs://") else file.location
