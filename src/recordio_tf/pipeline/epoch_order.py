"""Which records a shard reads in an epoch, and in what order: a pure function of seed, epoch and data.

Shards deal out the epoch's files or, failing that, its records. Either way they deal before the shuffle
buffer, from an order that is the same on all of them. An epoch may be an int or an int64 tensor.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from recordio.pipeline.options import Options
from recordio_tf.graph import graph_ops
from recordio_tf.records.files import Source
from recordio_tf.records.reader import in_sequence, listed, open_file

_SAMPLED_RECORDS = 64
_SLOT_BYTES = 256  # About what a tensor in the shuffle buffer costs beyond its payload.
_BLOCK_BYTES = 128 << 10
_FRAME_BYTES = 16
_BEST_DEFLATE = 1032


class Order:
    def __init__(self, sources: Sequence[Source], options: Options, skip: bool, calls: int | None) -> None:
        self._sources = sources
        self._options = options
        self._skip = skip
        self._calls = calls
        self._seed = int.from_bytes(os.urandom(8)) if options.seed is None else options.seed
        self._by_file = options.shards_by_file(len(sources), random_access=False)
        if options.shuffle:
            self._buffer_size, self._block_size = self._window()
        self._counts = self._count() if isinstance(options.steps_per_epoch, str) else None

    @graph_ops
    def records(self, epoch: Any) -> tf.data.Dataset:
        """This shard's records."""
        records = self.dealt(epoch)
        if not self._options.shuffle:
            return records
        # The bare op: `Dataset.shuffle` mixes in the global seed, which `tf.random.set_seed` may have set.
        shuffled = tf.raw_ops.ShuffleDataset(
            input_dataset=tf.data.experimental.to_variant(records),
            buffer_size=self._buffer_size,
            seed=self.key("window", epoch),
            seed2=1,
            output_types=[tf.string],
            output_shapes=[[]],
            reshuffle_each_iteration=False,
        )
        return tf.data.experimental.from_variant(shuffled, records.element_spec)

    @graph_ops
    def dealt(self, epoch: Any) -> tf.data.Dataset:
        """This shard's records, before the shuffle buffer."""
        index, count = self._options.shard
        own = slice(index, None, count) if self._by_file else slice(None)
        if self._options.shuffle:
            records = self._interleaved(self._file_ids(epoch)[own])
        else:
            records = self._sound(in_sequence(self._sources[own]))
        return records if self._by_file or count == 1 else records.shard(count, index)

    @graph_ops
    def key(self, purpose: str, epoch: Any) -> tf.Tensor:
        """A random int64 that belongs to this purpose, shard and epoch."""
        seed = self._stateless_seed(f"{purpose} {self._options.shard}", epoch)
        return tf.random.stateless_uniform([], seed, None, None, tf.int64, alg="philox")

    @graph_ops
    def steps(self, epoch: Any) -> Any:
        """How many batches every shard gives in this epoch, or None if that is not fixed."""
        wanted, shards = self._options.steps_per_epoch, self._options.shard[1]
        if not isinstance(wanted, str):
            return wanted
        if self._by_file:
            owners = tf.range(len(self._sources)) % shards
            sizes = tf.math.unsorted_segment_sum(
                tf.gather(self._counts, self._file_ids(epoch)), owners, shards
            )
        else:
            sizes = (tf.reduce_sum(self._counts) + tf.range(shards, dtype=tf.int64)) // shards
        batch_size = self._options.batch_size or 1
        if wanted == "shortest":
            return tf.reduce_min(sizes) // batch_size
        return -(-tf.reduce_max(sizes) // batch_size)

    def _interleaved(self, ids: tf.Tensor) -> tf.data.Dataset:
        # Readers hand over blocks: passing small records between threads one by one doubles their cost.
        @graph_ops
        def blocks(path: tf.Tensor, compression_type: tf.Tensor) -> tf.data.Dataset:
            return self._sound(open_file(path, compression_type)).batch(self._block_size)

        cycle = min(self._options.interleave, len(self._sources))
        calls = min(self._calls, cycle) if self._calls else None
        files = listed(self._sources, ids)
        return files.interleave(blocks, cycle, 1, calls, deterministic=True if calls else None).unbatch()

    def _file_ids(self, epoch: Any) -> tf.Tensor:
        ids = tf.range(len(self._sources))
        if not self._options.shuffle:
            return ids
        return tf.random.experimental.stateless_shuffle(ids, self._stateless_seed("files", epoch), "philox")

    def _stateless_seed(self, purpose: str, epoch: Any) -> tf.Tensor:
        digest = hashlib.blake2b(f"{purpose} {self._seed}".encode(), digest_size=8).digest()
        return tf.convert_to_tensor([int.from_bytes(digest, signed=True), epoch], tf.int64)

    def _sound(self, records: tf.data.Dataset) -> tf.data.Dataset:
        return records.ignore_errors(log_warning=True) if self._skip else records

    def _window(self) -> tuple[tf.Tensor, tf.Tensor]:
        """How many records fill `window_bytes`, and a block, going by the size of the first few."""
        # Damage is left for the epoch to report, after the records that precede it.
        sample = in_sequence(self._sources).ignore_errors().take(_SAMPLED_RECORDS)
        padded = sample.concatenate(tf.data.Dataset.from_tensors(b"")).batch(_SAMPLED_RECORDS + 1)
        lengths = tf.cast(tf.strings.length(padded.get_single_element()), tf.int64)
        mean = tf.reduce_sum(lengths) // tf.maximum(tf.size(lengths, tf.int64) - 1, 1)
        # The buffer's slots are allocated at once, so it is never longer than the files could be.
        inflated = sum(s.size * (_BEST_DEFLATE if s.compression_type else 1) for s in self._sources)
        fitting = min(self._options.window_bytes, tf.int64.max) // (mean + _SLOT_BYTES)
        buffer_size = tf.clip_by_value(fitting, 1, inflated // _FRAME_BYTES + 1)
        # Even a small buffer holds a block from every open file.
        block_size = tf.minimum(_BLOCK_BYTES // (mean + _SLOT_BYTES), fitting // self._options.interleave)
        return buffer_size, tf.maximum(block_size, 1)

    def _count(self) -> tf.Tensor:
        @graph_ops
        def count(path: tf.Tensor, compression_type: tf.Tensor) -> tf.Tensor:
            add = graph_ops(lambda total, batch: total + tf.size(batch, tf.int64))
            return (
                self._sound(open_file(path, compression_type)).batch(64).reduce(tf.zeros([], tf.int64), add)
            )

        counts = listed(self._sources).map(count, self._calls, deterministic=True)
        return counts.batch(len(self._sources)).get_single_element()
