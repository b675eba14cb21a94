import gc
import io
import multiprocessing
import pickle
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import recordio as rio
from tests.pipeline.data import SPEC, TOTAL, id_of
from tests.platforms import WINDOWS, needs_fork
from tests.records.frames import flip, frames, random_records

ALL = list(range(TOTAL))


def test_it_is_a_sequence(plain):
    source = rio.RecordSource(plain, transform=id_of)
    assert (len(source), source[0], source[-1], source[np.int32(13)]) == (TOTAL, 0, TOTAL - 1, 13)
    assert list(source) == ALL
    assert source.__getitems__(np.array([40, 2, 40, -1])) == [40, 2, 40, 44]
    assert source.__getitems__([]) == []
    for part in (slice(5, 30, 4), slice(None, None, -1), slice(9, 9)):
        assert list(source[part][1:]) == ALL[part][1:]
    with pytest.raises(IndexError, match="index 45 is out of range for 45 records"):
        source[45]
    with pytest.raises(TypeError):
        source[1.0]


def test_features_and_errors(plain):
    assert rio.RecordSource(plain, SPEC)[14]["tags"].tolist() == [0, 1, 2]
    with pytest.raises(rio.ParseError, match=r'part0002, record 1: "label"'):
        rio.RecordSource(plain, {"label": SPEC["id"]})[14]


def test_damage_and_change_are_noticed_on_reading(tmp_path):
    records = random_records([9, 40_000, 9])
    (tmp_path / "a").write_bytes(flip(frames(records), 100))
    source = rio.RecordSource(tmp_path)
    assert source[2] == records[2]
    with pytest.raises(rio.CorruptRecordError, match=r"record 1, byte 25: .*data fails"):
        source[1]
    (tmp_path / "a").write_bytes(frames(records[:1]))
    with pytest.raises(rio.CorruptRecordError, match="changed since it was indexed"):
        source[2]


def test_a_file_object():
    assert rio.RecordSource(io.BytesIO(frames([b"a", b"b"])))[1] == b"b"


def test_threads_and_pickles(plain):
    source = rio.RecordSource(plain, SPEC, transform=dict, max_open_files=1)
    wanted = random.Random(0).choices(ALL, k=2000)
    with ThreadPoolExecutor(8) as pool:
        assert [element["id"] for element in pool.map(source.__getitem__, wanted)] == wanted
    copy = pickle.loads(pickle.dumps(source[3:]))
    assert copy[0]["id"] == 3
    assert repr(copy) == repr(source[3:]) != repr(source)
    assert repr(source).startswith(
        "RecordSource(['part0000', ... 3 more, 'part0004'], records=45, "
        "features=['id', 'tags'], transform=dict, digest="
    )


@pytest.mark.filterwarnings("ignore:.*fork")
@needs_fork
def test_forked_children_share_open_files(plain):
    source = rio.RecordSource(plain, transform=id_of)
    assert list(source) == ALL

    def check():
        assert all(list(source) == ALL for _ in range(20))

    children = [multiprocessing.get_context("fork").Process(target=check) for _ in range(3)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_many_shards(tmp_path):
    count = 500 if WINDOWS else 5000  # Wine reads the whole folder for each new name.
    for i in range(count):
        (tmp_path / f"{i:04d}").write_bytes(frames([b"%d" % i]))
    gc.collect()  # An earlier test's traceback may still hold a file.
    before = len(psutil.Process().open_files())
    with rio.RecordSource(tmp_path, transform=int) as source:
        assert [source[i] for i in reversed(range(count))] == list(reversed(range(count)))
        assert len(psutil.Process().open_files()) - before == 64
    assert len(psutil.Process().open_files()) == before


def test_a_million_records_take_eight_bytes_each(tmp_path):
    (tmp_path / "a").write_bytes(frames([b"x"]) * 999_999 + frames([b"last"]))
    assert rio.count_records(tmp_path) == 1_000_000
    stored = pickle.dumps(rio.RecordSource(tmp_path))
    tracemalloc.start()
    try:
        source = pickle.loads(stored)
        assert (len(source), source[-1]) == (1_000_000, b"last")
        assert tracemalloc.get_traced_memory()[0] < 9_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("index", "num_shards"), [(True, 1), (True, 4), (False, 1)])
def test_memory_while_it_is_built(tmp_path, index, num_shards):
    with rio.ShardedWriter(tmp_path / "a", num_shards=num_shards, index=index) as writer:
        writer.write_many([bytes(20)] * 80_000)
    rio.RecordSource(tmp_path)
    tracemalloc.start()
    try:
        assert 16 * len(rio.RecordSource(tmp_path)) > tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
