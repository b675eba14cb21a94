"""How many records each of a dataset's files has. Each way of finding out runs at most once."""

from __future__ import annotations

import contextlib
import functools
import math

import tensorflow as tf

from recordio.parallel.ordered import map_files
from recordio_tf.graph import graph_ops
from recordio_tf.records.files import Source
from recordio_tf.records.reader import listed, open_file, readable

# Scanning the headers of this much local data takes well under a second.
_QUICK_SCAN_BYTES = 256 << 20


class Catalog:
    """A dataset's files. `skip` is true for `on_corrupt="skip"`, and `calls` is the parallelism."""

    def __init__(self, sources: list[Source], skip: bool, calls: int | None) -> None:
        self.sources = sources
        self.skip = skip
        self.calls = calls
        self._undeclared = [source for source in sources if source.file.num_records is None]
        self._is_remote = any(source.file.is_remote for source in self._undeclared)

    @property
    def is_quick_to_count(self) -> bool:
        """Whether `stored_counts` is cheap enough to compute before anyone asks for a length."""
        return not self._is_remote and sum(source.size for source in self._undeclared) <= _QUICK_SCAN_BYTES

    @functools.cached_property
    def stored_counts(self) -> list[int] | None:
        """Each file's count from metadata, an index or its headers, or None if some file must be read."""
        if self.skip or any(source.compression_type for source in self._undeclared):
            return None

        def count(source: Source) -> int | None:
            return source.stored_count() if source.file.num_records is None else source.file.num_selected

        counts = [n for n in map_files(count, self.sources, self._is_remote) if n is not None]
        return counts if len(counts) == len(self.sources) else None

    @functools.cached_property
    def is_empty(self) -> list[bool]:
        """Whether each file has no records."""
        return map_files(Source.is_empty, self.sources, self._is_remote)

    @functools.cached_property
    def first_record_bytes(self) -> float:
        """The size of the first record, as a guess at the others. It is infinite if unknown."""
        sizes = (source.first_record_bytes() for source in self.sources if source.size)
        return next(sizes, None) or math.inf

    def check_unchanged(self) -> None:
        """Raise FileChangedError if a local file has changed since the dataset was built."""
        for source in self.sources:
            if source.file.is_local:
                with contextlib.suppress(OSError):  # TensorFlow reports it, or ignores it if told to.
                    source.file.open().close()

    @graph_ops
    def count(self) -> list[int]:
        """Count each file's records, reading the files if there is no cheaper way."""
        if self.stored_counts is not None:
            return self.stored_counts

        @graph_ops
        def count(file: dict[str, tf.Tensor]) -> tf.Tensor:
            add = graph_ops(lambda total, batch: total + tf.size(batch, tf.int64))
            return open_file(file, self.skip).batch(64).reduce(tf.zeros([], tf.int64), add)

        with tf.init_scope():  # The counts are needed now, even if a `tf.function` is building the dataset.
            return [int(n) for n in listed(self.sources).map(count, self.calls, deterministic=True)]

    def readable(self, values: tf.data.Dataset) -> tf.data.Dataset:
        """Log and drop the errors in `values`, if `on_corrupt` is "skip"."""
        return readable(values, self.skip)
