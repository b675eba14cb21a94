import os
import random
import tracemalloc

import numpy as np
import pytest

import recordio as rio
from recordio.storage.files import expand
from recordio.tools import reshard
from recordio.tools.damage import repair, verify
from recordio.tools.output import Destination, OverwritePolicy
from tests.platforms import needs_symlinks
from tests.tools.helpers import put, write

RECORDS = [b"%04d" % n for n in range(10)]  # 20 bytes each, framed


def test_every_damaged_range_is_listed_and_the_rest_saved(tmp_path):
    write(path := tmp_path / "a", RECORDS)
    data = bytearray(path.read_bytes()[:-3])
    data[41] ^= 1
    data[113] ^= 1
    path.write_bytes(data)
    result = repair(expand(path)[0], Destination(str(tmp_path / "b")))
    assert result == verify(expand(path)[0])
    assert [(d.record, d.offset, d.length) for d in result.damage] == [
        (2, 40, 20),
        (5, 100, 20),
        (9, 180, 17),
    ]
    assert list(rio.read_records(tmp_path / "b")) == [RECORDS[n] for n in (0, 1, 3, 4, 6, 7, 8)]


def test_nothing_to_save_writes_nothing(tmp_path):
    path = put(tmp_path / "a", b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(rio.CorruptRecordError, match="Git LFS"):
        repair(expand(path)[0], Destination(str(tmp_path / "b")))
    assert os.listdir(tmp_path) == ["a"]


@pytest.mark.parametrize("name", ["a", pytest.param("link", marks=needs_symlinks), "hard", "absent/../a"])
def test_an_input_is_never_an_output(tmp_path, name):
    files = write(tmp_path / "a", RECORDS)
    os.link(tmp_path / "a", tmp_path / "hard")
    if name == "link":
        (tmp_path / "link").symlink_to("a")
    with pytest.raises(FileExistsError, match="is an input"):
        OverwritePolicy(files, force=True).check(str(tmp_path / name))


def test_older_shards_and_indexes_go_only_with_force(tmp_path):
    prefix = str(tmp_path / "t")
    old = Destination(prefix, sharded=True, num_shards=3, index=True).write(RECORDS)
    with pytest.raises(FileExistsError, match="--force"):
        Destination(prefix, sharded=True, num_shards=2).write(RECORDS)
    with pytest.raises(FileExistsError, match="is an input"):
        Destination(prefix, OverwritePolicy(expand(old.files), force=True), sharded=True).write(RECORDS)
    Destination(prefix, OverwritePolicy(force=True), sharded=True, num_shards=3).write(RECORDS)
    assert len(os.listdir(tmp_path)) == 3
    Destination(prefix, OverwritePolicy(force=True), sharded=True).write(RECORDS)
    assert os.listdir(tmp_path) == ["t-00000-of-00001"]


@pytest.mark.parametrize("memory", [10_000, 100_000, 10**9])
def test_shuffling_mixes_everything(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(reshard, "MEMORY_BYTES", memory)
    records = [b"%d" % n for n in range(3000)]
    first, again, other = (list(reshard.shuffled(records, random.Random(s), tmp_path)) for s in (0, 0, 1))
    order = np.array([int(record) for record in first])
    assert sorted(order) == list(range(3000))
    assert first == again != other
    assert abs(np.corrcoef(order, np.arange(3000))[0, 1]) < 0.06
    assert 0.47 < (np.diff(order) > 0).mean() < 0.53
    assert not os.listdir(tmp_path)


def test_shuffling_holds_a_bounded_amount(tmp_path, monkeypatch):
    monkeypatch.setattr(reshard, "MEMORY_BYTES", 8 << 20)
    tracemalloc.start()
    try:
        count = sum(
            1 for _ in reshard.shuffled((bytes(1 << 17) for _ in range(640)), random.Random(0), tmp_path)
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 640
    assert peak < 30 << 20  # of 80 MiB
