import os
import re
from pathlib import Path

import pytest

import recordio as rio
from recordio.storage.stores import LocalStore
from tests.platforms import needs_symlinks


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(names):
    for name in names.split():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "w") as file:
            file.write("data")


def found(files, **options):
    return [Path(file.name).as_posix() for file in rio.list_files(files, **options)]


@pytest.mark.parametrize("pattern", [".", "*", "**"])
@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ("t-00000-of-00003 t-00002-of-00003", "t-00001-of-00003"),
        ("t-001-of-003.tfrecord.gz", "t-000-of-003.tfrecord.gz t-002-of-003.tfrecord.gz"),
        ("t-0-of-2 v-0-of-1", "t-1-of-2"),
        ("t_1-of-3 t_3-of-3", "t_2-of-3"),
        ("t-0-of-2-0123456789abcdef", "t-1-of-2-*"),
    ],
)
def test_missing_shards_are_an_error(names, missing, pattern):
    create(f"{names} t-1-of-2.idx")
    with pytest.raises(FileNotFoundError, match=".*".join([*map(re.escape, missing.split()), "as_is"])):
        rio.read_records(pattern)
    assert found(pattern, as_is=True) == found(names.split()) == names.split()


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("t-0-of-2 t-1-of-2", "*"),
        ("t-1-of-2 t-2-of-2", "*"),
        ("t-0-of-3 t-1-of-3", "t-[01]*"),
        ("t-0-of-2", "t-0-of-2"),
        ("t-0-of-2-0123456789abcdef t-1-of-2-fedcba9876543210", "*"),
        ("t-0-of-1.test t-0-of-1.train", "*"),
        (" ".join(f"t-{i}-of-12" for i in range(12)), "*"),
    ],
)
def test_whole_sets_and_deliberate_subsets_are_read(names, pattern):
    create(names)
    assert found(pattern) == sorted(names.split())


def test_a_subset_must_be_whole_too():
    create("t-0-of-9 t-2-of-9")
    with pytest.raises(FileNotFoundError, match=r"^1 shard is missing: t-1-of-9\."):
        found("t-[0-2]-*")


def test_a_name_that_claims_billions_of_shards():
    create("t-0-of-9000000000")
    with pytest.raises(FileNotFoundError, match="at least 100,000 shards"):
        found(".")


@pytest.mark.parametrize(
    "names",
    [
        "t-0-of-1 t-0-of-2 t-1-of-2",
        "t-0-of-1 t-0-of-1.gz",
        "t.array_record-0-of-1 t.tfrecord-0-of-1",
        "t-0-of-1-0123456789abcdef t-0-of-1-fedcba9876543210",
    ],
)
def test_two_sets_of_one_name_are_an_error(names):
    create(names)
    with pytest.raises(ValueError, match="have one name"):
        found(".")
    assert found(".", as_is=True) == names.split()


@pytest.mark.parametrize("name", ["day=2/b.tfrecord", "x/y/b", "x/b.gz", "x/b.bin"])
def test_a_subfolder_with_records_is_an_error(name):
    create(f"d/a d/{name}")
    with pytest.raises(ValueError, match=r'subfolders too.*"d/\*\*".*"d/\*"'):
        found("d")
    assert (found("d/**"), found("d/*"), found("d", as_is=True)) == (["d/a", f"d/{name}"], ["d/a"], ["d/a"])


def test_other_subfolders_are_passed_over():
    create("d/a d/.job/0 d/_temporary/0/part d/images/1.jpg d/code/x.py d/model/x.safetensors")
    os.symlink(".", "d/code/loop")
    Path("d/model/checkpoint").touch()  # An empty file holds no records, whatever its name.
    assert found("d") == ["d/a"]


@pytest.mark.parametrize("seen", [slice(1), slice(0)], ids=["a gap", "nothing"])
def test_a_listing_that_overlaps_a_replacement_is_taken_again(monkeypatch, seen):
    create("t-0-of-2 t-1-of-2")
    glob = LocalStore.glob

    def once(store, pattern):
        monkeypatch.setattr(LocalStore, "glob", glob)
        return glob(store, pattern)[seen]

    monkeypatch.setattr(LocalStore, "glob", once)
    assert found("t-*") == ["t-0-of-2", "t-1-of-2"]


@pytest.mark.parametrize("old", ["t-0-of-1.record", "t.tfrec-0-of-1", "t.gzip-0-of-1", "t.ZLIB-0-of-1"])
def test_a_set_is_repeated_under_any_spelling_of_a_format(old):
    create(f"{old} t-0-of-2 t-1-of-2")
    with pytest.raises(ValueError, match="have one name"):
        found(".")


@pytest.mark.parametrize("tags", [("-2048", "-2048", "-1999"), ("_ab12", "_cd34", "_9f-07")])
def test_each_shard_may_have_a_tag_of_its_own(tags):
    names = [f"t-{index}-of-3{tag}.tfrec" for index, tag in enumerate(tags)]
    create(" ".join(names))
    assert found(".") == names
    os.remove(names[1])
    with pytest.raises(FileNotFoundError, match=r"^1 shard is missing: ./t-1-of-3.\*\.tfrec"):
        found(".")


def test_tags_tell_sets_apart_where_numbers_repeat():
    create("t-0-of-2-2023 t-1-of-2-2023 t-0-of-2-2024")
    with pytest.raises(FileNotFoundError, match=r"^1 shard is missing: t-1-of-2-2024\."):
        found("*")
    create("t-1-of-2-2024")
    assert len(found("*")) == 4


@pytest.mark.parametrize("pattern", ["d/**", "d/**/*", "d/**/**", "*/**/?"])
@needs_symlinks
def test_a_recursive_glob_enters_each_folder_once(pattern):
    create("d/a d/v1/b .elsewhere/c d/beam-temp-a-01/e")
    for link, target in {"latest": "v1", "v1/up": "..", "v1/here": ".", "x": "../.elsewhere"}.items():
        os.symlink(target, f"d/{link}")
    assert found(pattern) == ["d/a", "d/v1/b", "d/x/c"]


@pytest.mark.parametrize("pattern", ["d[1]/*/*", "d[1]/**/a", "d[1]/**"])
def test_a_folder_that_exists_is_no_pattern_at_any_depth(pattern):
    create("d[1]/s/a d1/s/a")
    assert found(pattern) == ["d[1]/s/a"]
