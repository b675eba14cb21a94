"""Write a small dataset to one file."""

from __future__ import annotations

from collections.abc import Iterable

from recordio.arguments import check_choice
from recordio.records import riegeli
from recordio.records.formats import Compression
from recordio.records.writer import Record, RecordWriter, to_payload
from recordio.storage.atomic import AtomicFile
from recordio.storage.stores import StorageOptions, StrPath

_COMPRESSION: dict[str, Compression] = {
    "tfrecord": None,
    "tfrecords": None,
    "tfrecord_compressed": "gzip",
    "tfrecords_gzip": "gzip",
}


def dump_to_tfrecord(
    record_file: StrPath,
    tf_examples: Iterable[Record],
    file_type: str = "tfrecord",
    *,
    storage_options: StorageOptions = None,
) -> None:
    """Write records to a file. If writing fails, an existing file is left as it was.

    Args:
        record_file: The path or URL to write.
        tf_examples: Messages, or their bytes.
        file_type: "tfrecord" or "tfrecords"; "tfrecord_compressed" or "tfrecords_gzip" for gzip; or
            "riegeli". Letter case is ignored.
        storage_options: Passed to fsspec for a remote file.

    Raises:
        ValueError: The file type is unknown.

    Example:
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
