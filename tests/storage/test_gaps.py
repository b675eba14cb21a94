import os
import pickle

import pytest

import recordio as rio
from recordio.storage.files import expand
from recordio.storage.stores import resolve


def create(folder, names):
    for name in names.split():
        (folder / name).touch()


@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ("t-00000-of-00003 t-00002-of-00003", "t-00001-of-00003"),
        ("t-001-of-003.tfrecord.gz", "t-000-of-003.tfrecord.gz t-002-of-003.tfrecord.gz"),
        ("t-0-of-2 v-0-of-1", "t-1-of-2"),
        ("t_1-of-3 t_3-of-3", "t_2-of-3"),
        ("t-0-of-2 t-1-of-2.idx", "t-1-of-2"),
    ],
)
def test_missing_shards_are_named(tmp_path, names, missing, pattern):
    create(tmp_path, names)
    with pytest.warns(rio.MissingShardsWarning, match=missing.split()[0]) as caught:
        expand(tmp_path / pattern)
    (warning,) = caught
    copy = pickle.loads(pickle.dumps(warning.message))
    assert list(map(os.path.basename, copy.missing)) == missing.split()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("t-0-of-2 t-1-of-2", "*"),
        ("t-1-of-2 t-2-of-2", "*"),
        ("t-0-of-3 t-1-of-3 t-2-of-3", "t-[01]*"),
        ("t-0-of-2", "t-0-of-2"),
        ("t-0-of-2-0123456789abcdef t-1-of-2-fedcba9876543210", "*"),
        (" ".join(f"t-{i}-of-12" for i in range(12)), "*"),
    ],
)
def test_complete_sets_and_deliberate_subsets_are_quiet(tmp_path, names, pattern):
    create(tmp_path, names)
    assert expand(tmp_path / pattern)


def test_a_name_that_claims_billions_of_shards(tmp_path):
    create(tmp_path, "t-0-of-9000000000")
    with pytest.warns(rio.MissingShardsWarning, match="8999999999 of 9000000000 shards"):
        expand(tmp_path)


def test_remote_gaps(tmp_path):
    store, path = resolve(f"memory://{tmp_path}")
    store.fs.pipe(f"{path}/t-00001-of-00002", b"")
    with pytest.warns(rio.MissingShardsWarning, match="memory://.*t-00000-of-00002"):
        expand(f"memory://{tmp_path}/t-*")


def test_two_sets_of_one_name_are_pointed_out(tmp_path):
    create(tmp_path, "t-0-of-2 t-1-of-2 t-0-of-1 v-0-of-1")
    with pytest.warns(rio.RecordWarning, match=r"2 sets .*t-\*-of-1, .*t-\*-of-2\. "):
        assert len(expand(tmp_path)) == 4
    assert len(expand(tmp_path / "*-of-2")) == 2
