"""Small datasets to files."""

from __future__ import annotations

from collections.abc import Iterable

from recordio.arguments import check_choice
from recordio.records import riegeli
from recordio.records.writer import Record, RecordWriter, to_payload
from recordio.storage.atomic import AtomicFile
from recordio.storage.stores import StorageOptions, StrPath

_COMPRESSION = {"tfrecord": None, "tfrecords": None, "tfrecord_compressed": "gzip", "tfrecords_gzip": "gzip"}


def dump_to_tfrecord(
    record_file: StrPath,
    tf_examples: Iterable[Record],
    file_type: str = "tfrecord",
    *,
    storage_options: StorageOptions = None,
) -> None:
    """Writes messages, or their bytes, to a file that appears whole or not at all.

    `file_type`, in any letter case, is "tfrecord" or "tfrecords"; "tfrecord_compressed" or "tfrecords_gzip"
    for gzip; or "riegeli".

    >>> dump_to_tfrecord("few.riegeli", [b"one", b"two"], "riegeli")
    >>> list(rio.read_records("few.riegeli"))
    [b'one', b'two']
    """
    kind = check_choice("file_type", file_type.lower(), (*_COMPRESSION, "riegeli"))
    if kind == "riegeli":
        with AtomicFile(record_file, storage_options) as file:
            riegeli.write_records(file.write, map(to_payload, tf_examples))
    else:
        with RecordWriter(
            record_file, compression=_COMPRESSION[kind], storage_options=storage_options
        ) as writer:
            writer.write_many(tf_examples)
