"""Cutting files into parts that can be read independently."""

from __future__ import annotations

import dataclasses
import itertools

from recordio.arguments import check_int
from recordio.errors import printable
from recordio.parallel.ordered import map_files
from recordio.records import formats
from recordio.storage.files import File, Files, expand
from recordio.storage.retry import RangesIgnoredError
from recordio.storage.stores import StorageOptions


def split_files(files: Files, split_bytes: int, *, storage_options: StorageOptions = None) -> list[File]:
    """Cut files into parts by byte range, with no index and no scan, so that workers can share them.

    A part is small and picklable, and is accepted wherever `files` is. Over all the parts, each record comes
    exactly once, and damage is reported once. A part that no record starts in is empty. Errors number the
    records from the first of the part, and give byte offsets in the whole file.

    A file stays whole if it is compressed, is not TFRecord, or is on a server that ignores ranges.

    If a large record itself holds TFRecord data, a part can mistake that for its first record. Reading the
    part before it then raises `SplitError`, so use the results only if every part succeeds.

    Args:
        files: A path, glob, folder, `name@N` shard set or URL, or a list of these.
        split_bytes: The largest size of a part. The parts of one file are of about equal size.
        storage_options: Passed to fsspec for remote files. Each part keeps a copy, credentials included.

    Returns:
        The parts, in reading order. Each has the file's `name`, its own size as `num_bytes`, and a
        `byte_range`, which is None for a whole file.

    Raises:
        FileNotFoundError: Nothing matches `files`, or a shard of `name@N` is missing.
        ValueError: `files` holds an open file or a pipe, which other processes cannot read.

    Example:
        >>> with rio.RecordWriter("zeros.tfrecord") as writer:
        ...     writer.write_many([bytes(84)] * 10)
        >>> parts = rio.split_files("zeros.tfrecord", split_bytes=500)
        >>> [part.byte_range for part in parts]
        [range(0, 500), range(500, 1000)]
        >>> [rio.count_records(part) for part in parts]
        [5, 5]
    """
    split_bytes = check_int("split_bytes", split_bytes, 1)
    found = expand(files, storage_options)
    groups = map_files(lambda file: _split(file, split_bytes), found, any(file.is_remote for file in found))
    return [part for group in groups for part in group]


def _split(file: File, split_bytes: int) -> list[File]:
    if not (file.is_local or file.is_remote):
        raise ValueError(
            f"{printable(file.name)} is an open file or a pipe, so it cannot be split; pass a path"
        )
    span = file.byte_range or range(file.size or 0)
    # A declared number of records can only be checked by reading the whole file.
    if len(span) <= split_bytes or file.num_records is not None or not _can_split(file):
        return [file]
    count = -(-len(span) // split_bytes)
    cuts = (span.start + len(span) * index // count for index in range(count + 1))
    return [dataclasses.replace(file, byte_range=range(*ends)) for ends in itertools.pairwise(cuts)]


def _can_split(file: File) -> bool:
    read_at = file.range_reader()
    head = read_at(0, formats.HEAD_BYTES)
    if formats.detect(head) != "plain" or formats.identify(head):
        return False
    try:
        read_at((file.size or 0) - 1, 1)
    except RangesIgnoredError:
        return False
    return True
