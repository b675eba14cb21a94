"""Reading files in sequence. TensorFlow checks both CRCs of every record, and cannot read on past damage."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from recordio.errors import OnCorrupt, error_handler
from recordio.storage.files import Files
from recordio.storage.stores import StorageOptions
from recordio_tf.graph import graph_ops
from recordio_tf.records.files import Source, find_sources


@graph_ops
def read_records(
    files: Files,
    *,
    compression: str | None = "auto",
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions = None,
) -> tf.data.Dataset:
    """The records of `files`, in order, as a dataset of strings.

    Each file's compression is told from its contents. Damage raises `tf.errors.DataLossError`; with
    `on_corrupt="skip"` it is logged, and reading goes on at the next file.

    >>> with rio.RecordWriter("words.tfrecord.gz") as writer:
    ...     writer.write_many([b"one", b"two"])
    >>> list(read_records("words.tfrecord.gz").as_numpy_iterator())
    [b'one', b'two']
    """
    skip = skips(on_corrupt)
    records = in_sequence(find_sources(files, compression, storage_options))
    return records.ignore_errors(log_warning=True) if skip else records


def skips(on_corrupt: OnCorrupt) -> bool:
    """Whether `on_corrupt` asks for bad data to be skipped."""
    error_handler(on_corrupt)
    if callable(on_corrupt):
        raise ValueError('a graph cannot call Python, so on_corrupt must be "raise" or "skip"')
    return on_corrupt == "skip"


def in_sequence(sources: Sequence[Source]) -> tf.data.Dataset:
    """The records of one file after another's."""
    if len({source.compression_type for source in sources}) > 1:
        return listed(sources).flat_map(open_file)
    return tf.data.TFRecordDataset([source.path for source in sources], sources[0].compression_type)


def listed(sources: Sequence[Source], ids: tf.Tensor | None = None) -> tf.data.Dataset:
    """The arguments of `open_file` for each file, or for those numbered in `ids`."""
    columns = [source.path for source in sources], [source.compression_type for source in sources]
    return tf.data.Dataset.from_tensor_slices(
        columns if ids is None else tuple(tf.gather(column, ids) for column in columns)
    )


@graph_ops
def open_file(path: tf.Tensor, compression_type: tf.Tensor) -> tf.data.Dataset:
    # `tf.data.TFRecordDataset` would wrap the reader in a flat_map, which every record then passes through.
    # A buffer size of -1 leaves the choice to TensorFlow, which takes a larger one for cloud storage.
    reader = tf.raw_ops.TFRecordDataset(filenames=path, compression_type=compression_type, buffer_size=-1)
    return tf.data.experimental.from_variant(reader, tf.TensorSpec([], tf.string))
