import gzip
import io
import os
import tarfile
import threading
from pathlib import Path

import pytest

import recordio as rio
from tests.platforms import WINDOWS, needs_fork
from tests.records.frames import frames

SIDECARS = [
    "a.idx",
    "a.tfindex",
    "_SUCCESS",
    ".a.crc",
    "map.pbtxt",
    "info.JSON",
    "README.roboflow.txt",
    "Thumbs.db",
]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(frames([name.encode()]))


def read(files):
    return [record.decode() for record in rio.read_records(files)]


@pytest.mark.parametrize("files", ["d", "d/", Path("d"), "d/*", Path("d/*"), ["d/[_a]*", "d/b"]])
def test_folders_and_globs_are_sorted_and_skip_sidecars(files):
    make("d/b", "d/a", "d/_train.tfrecord", "d/sub/c.txt", *(f"d/{name}" for name in SIDECARS))
    assert read(files) == ["d/_train.tfrecord", "d/a", "d/b"]


def test_a_list_keeps_its_order_and_its_repeats():
    make("a", "b", "c.json")
    assert read(["b", Path("a"), io.BytesIO(frames([b"x"])), "b", "c.json"]) == ["b", "a", "x", "b", "c.json"]


def test_names_that_exist_are_literal():
    make("data [v2]/é@2", "x[1]", "x1")
    assert read(["data [v2]/é@2", "data [v2]", "data [v2]/*", "x[1]"]) == ["data [v2]/é@2"] * 3 + ["x[1]"]


def test_shard_sets():
    make("t-00000-of-00002", "t-00001-of-00002", "t-00000-of-00001.tfrecord.gz", "t-00001-of-00003")
    assert read("t@2") == ["t-00000-of-00002", "t-00001-of-00002"]
    assert read("t@1.tfrecord.gz") == ["t-00000-of-00001.tfrecord.gz"]
    with pytest.raises(FileNotFoundError, match="2 shards are missing: t-00000-of-00003, t-00002-of-00003"):
        rio.read_records("t@3")
    with pytest.raises(FileNotFoundError, match=r'Did you mean "t-\*"'):
        rio.read_records("t")


@pytest.mark.parametrize(
    ("files", "message"),
    [("gone", "gone"), ("gone*", "gone"), ("d", "sub/"), ([], "empty"), (["d/sub", "gone"], "gone")],
)
def test_no_match(files, message):
    make("d/sub/a")
    with pytest.raises(FileNotFoundError, match=message):
        rio.read_records(files)


@pytest.mark.parametrize("files", [None, 3, b"bytes", [None], io.StringIO()])
def test_wrong_types(files):
    with pytest.raises(TypeError):
        rio.read_records(files)


def test_a_file_object_is_read_from_where_it_stands_and_stays_open():
    handle = io.BytesIO(b"preamble" + frames([b"x"]))
    handle.seek(8)
    assert read(handle) == ["x"]
    assert not handle.closed
    assert read(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(frames([b"y"]))))) == ["y"]


def test_changing_folder_midway():
    make("d/a")
    records = rio.read_records("d")
    os.chdir("d")
    assert list(records) == [b"d/a"]


def test_a_pipe():
    source, sink = os.pipe()

    def feed():
        with open(sink, "wb") as file, rio.RecordWriter(file, compression="gzip") as writer:
            writer.write_many([b"x"] * 1000)

    threading.Thread(target=feed).start()
    with open(source, "rb") as file:
        assert read(file) == ["x"] * 1000


def test_thousands_of_files():
    count = 1000 if WINDOWS else 10_000  # Wine searches the whole folder for each new name.
    for i in range(count):
        Path(f"{i:05d}").write_bytes(frames([b"%d" % i]))
    assert read(".") == [str(i) for i in range(count)]


def test_a_member_of_a_streamed_archive(tmp_path):
    (tmp_path / "a").write_bytes(frames([b"one"]))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "a", "a")
    with tarfile.open(tmp_path / "a.tar", "r|") as archive:
        assert list(rio.read_records(archive.extractfile(archive.next()))) == [b"one"]


@needs_fork
def test_random_access_leaves_an_open_files_position_alone(tmp_path):
    """Forked workers share it, so one's seek would decide what another reads."""
    (tmp_path / "a").write_bytes(frames([b"one", b"two"]))
    with open(tmp_path / "a", "rb") as file:
        assert rio.RecordSource(file)[1] == b"two"
        assert file.tell() == 0
        assert list(rio.read_records(file)) == [b"one", b"two"]
        assert not file.read()


def test_a_file_written_again_after_it_was_listed(tmp_path):
    (tmp_path / "a").write_bytes(frames([b"old"]))
    records = rio.dataset(tmp_path / "a")
    (tmp_path / "a").write_bytes(frames([b"new"] * 100))
    assert list(records) == [b"new"] * 100


@pytest.mark.parametrize(
    ("data", "other", "count"),
    [("a.tfrecord", "a.tfrecord.spec", 1), ("a-00000-of-00001", "a.spec", 1), ("a.tfrecord", "b.meta", 2)],
)
def test_a_record_file_that_describes_another_is_not_data(tmp_path, data, other, count):
    (tmp_path / "set").mkdir()
    for name in (data, other):
        (tmp_path / "set" / name).write_bytes(frames([b"one"]))
    assert rio.count_records(tmp_path / "set") == rio.count_records(f"{tmp_path}/set/*") == count
    assert rio.count_records(tmp_path / "set" / other) == 1
