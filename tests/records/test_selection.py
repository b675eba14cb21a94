"""Files with a declared number of records, and a range of them to read."""

import io
import pickle

import numpy as np
import pytest

import recordio as rio
from recordio.records import riegeli
from recordio.records.reader import read_blocks, scan
from recordio.records.table import Table
from recordio.storage.files import File, expand
from recordio.storage.stores import resolve
from tests.records.frames import CODECS, flip, frames, random_records, skipping

RECORDS = random_records([20] * 10)
FRAME = 36


def encode(records, kind):
    if kind != "riegeli":
        return CODECS[kind](frames(records))
    data = io.BytesIO()
    riegeli.write_records(data.write, records)
    return data.getvalue()


@pytest.fixture(params=["local", "remote"])
def store(request, tmp_path):
    """A function that stores bytes and returns the File."""

    def put(data, name="a"):
        if request.param == "local":
            (tmp_path / name).write_bytes(data)
            return expand(tmp_path / name)[0]
        remote, path = resolve(f"memory://{tmp_path}/{name}")
        remote.fs.pipe(path, data)
        return expand(f"memory://{tmp_path}/{name}")[0]

    return put


def read_table(table):
    return table.read(table.locate(np.arange(len(table))))


@pytest.mark.parametrize("kind", [None, "gzip", "riegeli"])
@pytest.mark.parametrize(("start", "stop"), [(0, 10), (0, 3), (4, 10), (2, 7), (5, 5)])
def test_a_range_keeps_the_files_own_numbers(store, kind, start, stop):
    file = store(encode(RECORDS, kind)).select(10, start, stop)
    assert file.num_selected == stop - start
    numbered = [pair for block in read_blocks(file) for pair in enumerate(block.records, block.first)]
    assert numbered == list(enumerate(RECORDS))[start:stop]


@pytest.mark.parametrize("kind", [None, "gzip", "riegeli"])
@pytest.mark.parametrize("declared", [9, 11])
def test_a_wrong_count_is_never_skipped(store, kind, declared):
    file = store(encode(RECORDS, kind))
    for part in file.select(declared), file.select(declared, 3):
        with pytest.raises(
            rio.RecordCountError, match=rf"\ba: the file holds 10 records.* declares {declared}"
        ):
            skipping(part)


def test_resuming_inside_a_range(store):
    file = store(frames(RECORDS)).select(10, 2, 7)
    blocks = scan(file, recover=False, offset=4 * FRAME, number=4)
    assert [record for block in blocks for record in block.records] == RECORDS[4:7]


def test_damage_is_reported_by_the_range_that_holds_it(store):
    file = store(flip(frames(RECORDS), 5 * FRAME + 20))
    assert skipping(file.select(10, 0, 5)) == (RECORDS[:5], [])
    assert skipping(file.select(10, 6)) == (RECORDS[6:], [])
    records, errors = skipping(file.select(10, 4, 7))
    assert (records, [error.record for error in errors]) == ([RECORDS[4], RECORDS[6]], [5])


def test_damage_that_hides_records_is_skipped_only_in_a_whole_file(store):
    data = frames(RECORDS)
    file = store(data[: 2 * FRAME] + bytes(3 * FRAME) + data[5 * FRAME :])
    records, errors = skipping(file.select(10))
    assert (records, len(errors)) == (RECORDS[:2] + RECORDS[5:], 1)
    resumed = scan(file.select(10), recover=True, offset=6 * FRAME, number=4)
    assert [record for block in resumed for record in block.records] == RECORDS[6:]
    for part in file.select(10, 6), file.select(10, 0, 6):
        with pytest.raises(rio.RecordCountError, match="is damaged"):
            skipping(part)


def test_a_table_reads_ranges(store):
    a, b = store(frames(RECORDS)), store(frames(RECORDS[:4]), "b")
    table = Table([a.select(10, 7), b, b.select(4, 1, 1), a.select(10, 1, 3)])
    assert read_table(pickle.loads(pickle.dumps(table))) == RECORDS[7:] + RECORDS[:4] + RECORDS[1:3]
    assert table.locate(np.array([1]))[0].tolist() == [0, 8, 8 * FRAME, FRAME]


def test_a_table_opens_a_declared_file_on_first_use(store, monkeypatch):
    files = [store(frames(RECORDS)).select(10), store(frames(RECORDS), "b").select(11)]
    with monkeypatch.context() as patch:
        patch.delattr(File, "range_reader")
        table = Table(files)
        assert len(table) == 21
    assert table.read(table.locate(np.array([3]))) == [RECORDS[3]]
    with pytest.raises(rio.RecordCountError, match=r"\bb: the file holds 10 records"):
        table.locate(np.array([10]))


def test_impossible_counts_and_ranges(store):
    file = store(frames(RECORDS))
    with pytest.raises(rio.RecordCountError, match="cannot hold"):
        Table([file.select(10**15)])
    with pytest.raises(ValueError, match="no range 4:11"):
        file.select(10, 4, 11)
