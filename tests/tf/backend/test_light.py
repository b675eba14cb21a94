"""Light functions skip tf.data's threads, and rows are batched in blocks. Neither may change a result."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import recordio as rio
import recordio_tf
from recordio_tf.pipeline.light import batched, map_lightly, unbatched
from tests.tf.backend.agreement import plain

IDS = {"ids": rio.VarLenFeature("int64")}


def write(path, lengths, **options):
    with rio.RecordWriter(path, **options) as writer:
        writer.write_many(rio.serialize_example({"ids": np.arange(size) + 100 * size}) for size in lengths)
    return path


def pairs(element):
    return tf.reshape(element["ids"], [-1, 2])


def runs_in_own_thread(dataset):
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return any(node.op == "MapDataset" and node.attr["force_synchronous"].b for node in nodes)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_only_light_functions_on_small_records_leave_the_threads(tmp_path, compression):
    small = write(tmp_path / "small", [2, 4], compression=compression)
    large = write(tmp_path / "large", [5000], compression=compression)
    assert runs_in_own_thread(recordio_tf.dataset(small, IDS, flat_map=pairs))
    assert not runs_in_own_thread(recordio_tf.dataset(large, IDS, flat_map=pairs))
    assert not runs_in_own_thread(recordio_tf.dataset(small, IDS, flat_map=lambda e: tf.sort(pairs(e))))


@pytest.mark.parametrize("drop_remainder", [False, True])
@pytest.mark.parametrize("batch_size", [1, 3, 5, 100])
def test_rows_batch_as_in_numpy(tmp_path, batch_size, drop_remainder):
    path = write(tmp_path / "data", [4, 0, 0, 2, 30, 6, 2, 0])
    options = {"batch_size": batch_size, "drop_remainder": drop_remainder}
    found = recordio_tf.dataset(path, IDS, flat_map=pairs, **options)
    expected = rio.dataset(path, IDS, flat_map=lambda element: element["ids"].reshape(-1, 2), **options)
    assert plain(tuple(found)) == plain(tuple(expected))
    assert found.element_spec.shape == [batch_size if drop_remainder else None, 2]


def test_an_error_comes_after_the_batches_before_its_record(tmp_path):
    batches = iter(
        recordio_tf.dataset(write(tmp_path / "data", [4, 4, 4, 3]), IDS, flat_map=pairs, batch_size=3)
    )
    assert [len(next(batches)) for _ in range(2)] == [3, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="reshape"):
        next(batches)


def test_rows_of_different_shapes_do_not_batch():
    blocks = tf.data.Dataset.range(2, 4).map(lambda n: tf.zeros([1, n, 5 - n]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="different shapes"):
        list(batched(unbatched(blocks), 2, False))


def test_automatic_sharding_keeps_the_batches():
    batches = batched(unbatched(tf.data.Dataset.range(12).batch(2)), 3, False)
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    shard = _AutoShardDataset(batches.with_options(options), 2, 1)
    assert [batch.numpy().tolist() for batch in shard] == [[3, 4, 5], [9, 10, 11]]


@pytest.mark.parametrize(
    "function", [lambda a, b: {"x": a, "y": b}, lambda a, b: (b, a), lambda a, b: (a, a), lambda a, b: a]
)
def test_regrouping_keeps_each_tensor_in_its_place(function):
    rows = unbatched(tf.data.Dataset.range(7).map(lambda n: (n, -n)).batch(2))
    found = batched(map_lightly(rows, function, None), 3, False)
    assert plain(tuple(found)) == plain(tuple(rows.map(function).batch(3)))
