import os

import pytest

import recordio as rio
from tests.records.frames import random_records


def test_shards_by_count(tmp_path):
    with rio.ShardedWriter(tmp_path / "t", num_shards=4, compression="gzip") as writer:
        writer.write_many([b"0", b"1", b"2"])
        assert not list(tmp_path.glob("t*"))
    assert writer.paths == [str(tmp_path / f"t-0000{i}-of-00004") for i in range(4)]
    assert [list(rio.read_records(path)) for path in writer.paths] == [[b"0"], [b"1"], [b"2"], []]


def test_shards_by_size(tmp_path):
    records = random_records([200, 34, 34, 34, 1])
    with rio.ShardedWriter(tmp_path / "t", max_bytes=100, index=True) as writer:
        writer.write_many(records)
    assert [os.path.getsize(path) for path in writer.paths] == [216, 100, 67]
    assert (tmp_path / "t-00001-of-00003.idx").read_bytes() == b"0 50\n50 50\n"
    assert list(rio.read_records(tmp_path / "t@3")) == records


def test_a_crash_among_the_renames_leaves_no_mixed_set(tmp_path, monkeypatch):
    def rename(source, target):
        if target.endswith("t-00001-of-00002"):
            raise OSError("power cut")
        replace(source, target)

    rio.ShardedWriter(tmp_path / "t", num_shards=2).close()
    replace = os.replace
    monkeypatch.setattr(os, "replace", rename)
    with pytest.raises(OSError, match="power cut"):
        rio.ShardedWriter(tmp_path / "t", num_shards=2).close()
    with pytest.raises(FileNotFoundError, match="1 of 2 shards are missing"):
        rio.read_records(tmp_path / "t@2")


@pytest.mark.parametrize("protocol", ["", "local://"])
def test_the_older_set_is_replaced_and_nothing_else(tmp_path, protocol):
    older = ["t-00000-of-00002.index", "t-00002-of-00003", "t-00002-of-00003.idx", "t-00000-of-00001.gz"]
    others = ["t", "t-2-00000-of-00001", "t.gz-00000-of-00001", "tt-00000-of-00001", "t-00000-of-00003.json"]
    for name in older + others:
        (tmp_path / name).touch()
    (tmp_path / "t-00000-of-00009").mkdir()
    rio.ShardedWriter(f"{protocol}{tmp_path}/t", num_shards=2).close()
    assert set(os.listdir(tmp_path)) == {*others, "t-00000-of-00009", "t-00000-of-00002", "t-00001-of-00002"}


def test_a_folder_with_a_shards_name_leaves_the_older_set_whole(tmp_path):
    with rio.ShardedWriter(tmp_path / "t") as writer:
        writer.write(b"old")
    writer = rio.ShardedWriter(tmp_path / "t", num_shards=2)
    (tmp_path / "t-00001-of-00002").mkdir()
    with pytest.raises(IsADirectoryError, match="are kept in"):
        writer.close()
    assert list(rio.read_records(tmp_path / "t@1")) == [b"old"]


def test_the_round_robin_goes_on_after_a_flush(tmp_path):
    with rio.ShardedWriter(tmp_path / "t", num_shards=3) as writer:
        for records in (b"a", b"bcde", b"", b"fg"):
            writer.write_many(bytes([letter]) for letter in records)
            writer.flush()
    assert [b"".join(rio.read_records(path)) for path in writer.paths] == [b"adg", b"be", b"cf"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_shards": 0}, "at least 1"),
        ({"num_shards": 1, "max_bytes": 1}, "not both"),
        ({"compression": "lz4"}, "compression must be"),
        ({"compression": "gzip", "index": True}, "cannot have an index"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        rio.ShardedWriter(tmp_path / "t", **options)
    assert not os.listdir(tmp_path)


def test_the_working_directory_may_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with rio.ShardedWriter("d/t", max_bytes=1) as writer:
        os.chdir("d")
        writer.write_many([b"a", b"b"])
    assert sorted(os.listdir()) == ["t-00000-of-00002", "t-00001-of-00002"]
