"""Times uses of records and tables that the main workloads leave out, each beside its peer.

    RECORDIO_JIT=1 python -m benchmarks.corners [WORD ...]

It prints a row for each case whose title has one of the words. Times are CPU time for each record, and the
least of several alternating rounds. Where a peer has several settings, the fastest counts.
"""

import collections
import contextlib
import functools
import itertools
import os
import sys
import tempfile
import time

import numpy as np

import recordio as rio

_ROUNDS = 3
_SCALARS = {f"f{k}": "float32" if k % 2 else "int64" for k in range(9)}
_TEN = {**_SCALARS, "name": "string"}
CASES = {}  # Each gives a number of records, our run, and a function that returns the peer's runs.


def case(title, **arguments):
    def add(function):
        CASES[title] = functools.partial(function, **arguments)
        return function

    return add


def _tf():
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")  # AutoGraph warns about each lambda.
    return tf


def _fixed(api, kinds):
    return {key: api.FixedLenFeature([], kind) for key, kind in kinds.items()}


def _table(count, kinds=_TEN):
    rng = np.random.default_rng(0)
    columns = {
        "int64": lambda: rng.integers(1000, size=count),
        "float32": lambda: rng.random(count, np.float32),
        "string": lambda: [b"user-%d" % number for number in rng.integers(1 << 40, size=count)],
    }
    return rio.serialize_examples({key: columns[kind]() for key, kind in kinds.items()})


def _tokens(count, longest):
    rng = np.random.default_rng(0)
    rows = [rng.integers(30000, size=size) for size in rng.integers(1, longest, size=count)]
    return rio.serialize_examples({"ids": rio.Ragged.from_rows(rows)})


def _store(records, shards=1):
    with rio.ShardedWriter(os.path.join(tempfile.mkdtemp(dir="."), "data"), num_shards=shards) as writer:
        writer.write_many(records)
    return writer.paths


def _each(function, values):
    return lambda: collections.deque(map(function, values), 0)


def _through(dataset):
    return lambda: collections.deque(dataset, 0)


def _tf_runs(build):
    """Return a run for each setting of tf.data. An iterator is kept, since starting one is slow."""
    tf, runs = _tf(), []
    dataset = build(tf)
    length = int(dataset.reduce(0, lambda count, _: count + 1))
    for autotune in (False, True):
        options = tf.data.Options()
        options.autotune.enabled = autotune
        # It must not work ahead while the clock is stopped.
        options.experimental_optimization.inject_prefetch = False
        batches = iter(dataset.repeat().with_options(options))
        runs.append(lambda batches=batches: collections.deque(itertools.islice(batches, length), 0))
    return runs


def _map(dataset, function):
    """Map on TensorFlow's single-threaded executor, which takes the least CPU time."""
    from tensorflow.python.data.ops.map_op import _MapDataset

    return _MapDataset(dataset, function, use_inter_op_parallelism=False)


def _parsed(tf, files, features, batch_size=256):
    batches = tf.data.TFRecordDataset(files).batch(batch_size)
    return _map(batches, lambda records: tf.io.parse_example(records, features))


def _token_rows(tf, files):
    batches = _parsed(tf, files, {"ids": tf.io.RaggedFeature(tf.int64)})
    return _map(batches.unbatch(), lambda row: {"ids": tf.convert_to_tensor(row["ids"])})


@case("parse_example, 64 records", size=64)
@case("parse_example, 8 records", size=8)
def parse_example(size):
    records, features = _table(size), _fixed(rio, _TEN)

    def build(tf):
        batches = tf.data.Dataset.from_tensors(records).repeat(500)
        return _map(batches, lambda batch: tf.io.parse_example(batch, _fixed(tf.io, _TEN)))

    def peers():  # The second gives only one result in 500 to Python.
        return _tf_runs(build) + _tf_runs(lambda tf: build(tf).shard(500, 499))

    return 500 * size, _each(lambda batch: rio.parse_example(batch, features), [records] * 500), peers


@case("RecordSource[i], ArrayRecord, read before", from_array_record=True)
@case("RecordSource[i], ArrayRecord, first read", from_array_record=True, is_first=True)
@case("RecordSource[i], TFRecord", from_array_record=False)
def random_access(from_array_record, is_first=False):
    from array_record.python.array_record_data_source import ArrayRecordDataSource
    from array_record.python.array_record_module import ArrayRecordWriter

    records, order = _table(5000), np.random.default_rng(0).permutation(5000).tolist()
    writer = ArrayRecordWriter("table.array_record", "group_size:1")
    _each(writer.write, records)()
    writer.close()
    path = "table.array_record" if from_array_record else _store(records)
    # A source remembers which chunks it has verified, so a first read needs a new one for each round.
    sources = itertools.cycle([rio.RecordSource(path) for _ in range(1 + _ROUNDS if is_first else 1)])
    peer = ArrayRecordDataSource("table.array_record")
    return 5000, lambda: _each(next(sources).__getitem__, order)(), lambda: [_each(peer.__getitem__, order)]


@case("1,000 files of 20 records")
def small_files():
    files = _store(_table(20000, _SCALARS), 1000)
    ours = rio.dataset(files, _fixed(rio, _SCALARS), batch_size=256)
    return 20000, _through(ours), lambda: _tf_runs(lambda tf: _parsed(tf, files, _fixed(tf.io, _SCALARS)))


@case("100 strings per record, of 1,000,000 words", vocabulary=1000000)
@case("100 strings per record, of 50,000 words", vocabulary=50000)
@case("100 strings per record, of 1,000 words", vocabulary=1000)
def strings(vocabulary):
    words = np.array([b"word%d" % number for number in range(vocabulary)], object)
    chosen = np.random.default_rng(0).integers(len(words), size=(10000, 100))
    files = _store(rio.serialize_examples({"words": words[chosen]}))
    ours = rio.dataset(files, {"words": rio.RaggedFeature("string")}, batch_size=256)

    def build(tf):
        return _parsed(tf, files, {"words": tf.io.RaggedFeature(tf.string)})

    return 10000, _through(ours), lambda: _tf_runs(build)


@case("flat_map in recordio_tf, 10 elements per record", in_graph=True)
@case("flat_map, 10 elements per record")
def flat_map(in_graph=False):
    files = _store(
        rio.serialize_examples({"ids": np.random.default_rng(0).integers(30000, size=(10000, 80))})
    )
    features = {"ids": rio.FixedLenFeature([80], "int64")}
    if in_graph:
        import recordio_tf

        def rows(row):
            return _tf().reshape(row["ids"], [10, 8])

        # As for the peer, an iterator is kept, and it must not work ahead while the clock is stopped.
        batches = iter(
            recordio_tf.dataset(files, features, flat_map=rows, batch_size=256, epochs=None, num_workers=0)
        )
        ours = _each(lambda _: next(batches), range(391))
    else:
        ours = _through(
            rio.dataset(files, features, flat_map=lambda row: row["ids"].reshape(10, 8), batch_size=256)
        )

    def build(tf):
        batches = _parsed(tf, files, {"ids": tf.io.FixedLenFeature([80], tf.int64)})
        return _map(batches, lambda batch: tf.reshape(batch["ids"], [-1, 8])).rebatch(256)

    return 10000, ours, lambda: _tf_runs(build)


@case("random_transform with one draw")
def one_draw():
    def add_noise(row, rng):
        return {**row, "f1": row["f1"] + np.float32(rng.random())}

    def build(tf):
        rows = _parsed(tf, files, _fixed(tf.io, _SCALARS)).unbatch()
        return _map(rows, lambda row: {**row, "f1": row["f1"] + tf.random.uniform([])}).batch(256)

    files = _store(_table(5000, _SCALARS))
    ours = rio.dataset(files, _fixed(rio, _SCALARS), random_transform=add_noise, batch_size=256)
    return 5000, _through(ours), lambda: _tf_runs(build)


@case("ShardedWriter.write, 16 shards of 55 KB records", shards=16, size=55000)
@case("ShardedWriter.write, 16 shards", shards=16)
@case("RecordWriter.write, gzip", compression="gzip")
@case("RecordWriter.write")
def write(compression=None, shards=1, size=None):
    records = [os.urandom(size)] * 1000 if size else _table(20000 if compression else 200000)

    def ours():
        kind = functools.partial(rio.ShardedWriter, num_shards=shards) if shards > 1 else rio.RecordWriter
        with kind("ours", compression=compression) as writer:
            for record in records:
                writer.write(record)

    def theirs():
        writers = [_tf().io.TFRecordWriter(f"peer{k}", (compression or "").upper()) for k in range(shards)]
        for writer, record in zip(itertools.cycle(writers), records):
            writer.write(record)
        for writer in writers:
            writer.close()

    return len(records), ours, lambda: [theirs]


@case("update_example, where one key starts with another", key="f10")
@case("update_example", key="weight")
def update_example(key):
    def edit(record):
        example = rio.Example.FromString(record)
        example.features.feature[key].float_list.value[:] = [0.5]
        return example.SerializeToString()

    records = _table(5000)
    ours = _each(lambda record: rio.update_example(record, {key: 0.5}), records)
    return len(records), ours, lambda: [_each(edit, records)]


@case("cache, after a transform", transform=lambda row: {**row, "f1": row["f1"] * 2})
@case("cache", transform=None)
def cache(transform):
    def build(tf):
        batches = _parsed(tf, files, _fixed(tf.io, _SCALARS))
        return (_map(batches, transform) if transform else batches).unbatch().cache().batch(256)

    files = _store(_table(20000, _SCALARS))
    ours = rio.dataset(files, _fixed(rio, _SCALARS), transform=transform, cache=True, batch_size=256)
    return 20000, _through(ours), lambda: _tf_runs(build)


@case("pack, up to 2,048 tokens", longest=2048, stage="pack")
@case("pack, up to 32 tokens", longest=32, stage="pack")
@case("bucket, up to 2,048 tokens", longest=2048, stage="bucket")
@case("bucket, up to 32 tokens", longest=32, stage="bucket")
@case("padding, up to 2,048 tokens", longest=2048, stage="padding")
@case("padding, up to 32 tokens", longest=32, stage="padding")
def sequences(longest, stage):
    def build(tf):
        if stage != "bucket":  # tf.data cannot pack, so that is compared with padding.
            return _parsed(tf, files, {"ids": tf.io.FixedLenSequenceFeature([], tf.int64, True)}, 32)
        bounds = [longest // 4, longest // 2, 3 * longest // 4]
        return _token_rows(tf, files).bucket_by_sequence_length(
            lambda row: tf.size(row["ids"]), bounds, [32] * 4
        )

    files = _store(_tokens(4096, longest))
    options = {
        "padding": {"padding_values": 0},
        "bucket": {"padding_values": 0, "group": rio.bucket(lambda row: len(row["ids"]), 32)},
        "pack": {"group": rio.pack({"ids": 2048})},
    }
    ours = rio.dataset(files, {"ids": rio.VarLenFeature("int64")}, batch_size=32, **options[stage])
    return 4096, _through(ours), lambda: _tf_runs(build)


@case("span_epochs, 20,000 records", count=20000, epochs=2)
@case("span_epochs, 100 records", count=100, epochs=200)
def span_epochs(count, epochs):
    def build(tf):
        batches = tf.data.TFRecordDataset(files).repeat(epochs).batch(256)
        return _map(batches, lambda records: tf.io.parse_example(records, _fixed(tf.io, _SCALARS)))

    files = _store(_table(count, _SCALARS))
    ours = rio.dataset(files, _fixed(rio, _SCALARS), batch_size=256, epochs=epochs, span_epochs=True)
    return count * epochs, _through(ours), lambda: _tf_runs(build)


@case("mix of 4 with padding, up to 2,048 tokens", longest=2048)
@case("mix of 4 with padding, up to 32 tokens", longest=32)
def mix(longest):
    def build(tf):
        records = tf.data.Dataset.sample_from_datasets(list(map(tf.data.TFRecordDataset, files)))
        features = {"ids": tf.io.FixedLenSequenceFeature([], tf.int64, True)}
        return _map(records.batch(32), lambda batch: tf.io.parse_example(batch, features))

    files = _store(_tokens(4096, longest), 4)
    sources = [rio.dataset(file, {"ids": rio.VarLenFeature("int64")}) for file in files]
    ours = rio.mix(sources, [1] * 4, batch_size=32, padding_values=0)
    return 4096, _through(ours), lambda: _tf_runs(build)


def seconds(run):
    started = time.process_time()
    run()
    return time.process_time() - started


def main(words):
    print("| Case | recordio | Peer | Ratio |\n|---|--:|--:|--:|")
    for title, make in CASES.items():
        if not words or any(word in title for word in words):
            count, run, peers = make()
            runs = [run, *peers()]
            _, *rounds = [list(map(seconds, runs)) for _ in range(1 + _ROUNDS)]
            ours, *others = np.min(rounds, axis=0) / count * 1e6
            print(
                f"| {title} | {ours:.2f} µs | {min(others):.2f} µs | {min(others) / ours:.2f}x |", flush=True
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(sys.argv[1:])
