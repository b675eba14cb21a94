"""Appending to a file that a dataset is reading in sequence."""

import pytest

import recordio as rio


def append(path, count):
    with rio.RecordWriter(path, append=True) as writer:
        writer.write_many([b"new %d" % number for number in range(count)])


@pytest.fixture
def paths(tmp_path):
    paths = [tmp_path / f"{name}.gz" for name in "abc"]
    for path in paths:
        with rio.RecordWriter(path) as writer:
            writer.write_many([f"{path.stem}{number}".encode() for number in range(4)])
    return paths


@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_by_record_do_not_read_different_lengths(paths, shuffle):
    options = {"shard_by": "record", "shuffle": shuffle, "seed": 0}
    early, late = (rio.dataset(paths, shard=(rank, 2), **options) for rank in range(2))
    assert len(list(early)) == 6
    append(paths[1], 1)
    with pytest.raises(rio.FileChangedError, match=r"b\.gz"):
        list(late)


@pytest.mark.parametrize("options", [{"shuffle": True}, {"shuffle_buffer": 8}])
def test_a_shuffle_is_not_resumed_over_other_records(paths, options):
    first, resumed = (iter(rio.dataset(paths, seed=0, num_workers=0, **options)) for _ in range(2))
    for _ in range(5):
        next(first)
    resumed.load_state_dict(first.state_dict())
    append(paths[1], 3)
    with pytest.raises(rio.FileChangedError, match=r"b\.gz"):
        list(resumed)


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "seed": 0}, {"shuffle_buffer": 8, "seed": 0}])
def test_a_later_pass_of_one_shard_has_the_new_records(paths, options):
    records = rio.dataset(paths, **options)
    before = list(records)
    append(paths[1], 1)
    assert sorted(records) == sorted([*before, b"new 0"])
