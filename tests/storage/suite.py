"""What every store must do. A subclass gives the fixture `place`, a function from contents to a `Place`."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

import recordio as rio
from recordio.storage.stores import resolve
from tests.records.frames import frames
from tests.tfds.folders import write_folder

SHARDS = [f"set/t-0000{number}-of-00002" for number in range(2)]
STRAYS = ["set/_SUCCESS", "set/.t.crc", "set/README.md", "set/.job/0", "set/_temporary/0/p", "set/art/a.png"]
# A name that ends in "/" is a folder's marker. Each other file holds one record, which is its name.
UNTIDY = ["set/", *SHARDS, *STRAYS, "set-old/a", "empty/", "tree/a", "tree/day=1/b", "gap/t-00001-of-00002"]


@dataclass
class Place:
    """A folder in a store. `template` is its URL, with {} in place of a name within it."""

    template: str
    options: dict = field(default_factory=dict)

    def url(self, name):
        return self.template.format(name)

    def files(self, name, **options):
        return rio.list_files(self.url(name), storage_options=self.options, **options)

    def read(self, name, **options):
        return [record.decode() for record in rio.read_records(self.files(name, **options))]

    def write(self, name, *records):
        with rio.RecordWriter(self.url(name), storage_options=self.options) as writer:
            writer.write_many(record.encode() for record in records)

    def locate(self, name):
        return resolve(self.url(name), self.options)


def contents(names):
    return {name: b"" if name.endswith("/") else frames([name.encode()]) for name in names}


def fill(folder, files):
    """Put `files` in a local folder, and return it."""
    for name, data in files.items():
        Path(folder, name + "x").parent.mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            Path(folder, name).write_bytes(data)
    return folder


class Reading:
    @pytest.fixture
    def untidy(self, place):
        return place(contents(UNTIDY))

    def test_every_spelling_of_a_set(self, untidy):
        for name in ("set/", "set/*", "set/**", "set/t-*", "set/t@2"):
            assert untidy.read(name) == SHARDS, name

    def test_a_file_can_be_opened_again_by_its_name(self, untidy):
        (file,) = untidy.files(SHARDS[1])
        assert list(rio.read_records(file.name, storage_options=untidy.options)) == [SHARDS[1].encode()]

    def test_random_access(self, untidy):
        source = rio.RecordSource(untidy.files("set/"))
        assert source.__getitems__([1, 0]) == [name.encode() for name in reversed(SHARDS)]

    def test_nothing_to_read(self, untidy):
        for name in ("absent", "absent*", "empty/", "se", "set/t@3"):
            with pytest.raises(FileNotFoundError):
                untidy.files(name)

    def test_a_missing_shard(self, untidy):
        for name in ("gap/", "gap/t-*", "gap/t@2"):
            with pytest.raises(FileNotFoundError, match=r"gap[/\\]t-00000-of-00002"):
                untidy.files(name)
            assert untidy.read(name, as_is=True) == ["gap/t-00001-of-00002"]

    def test_records_in_a_subfolder(self, untidy):
        with pytest.raises(ValueError, match="subfolders"):
            untidy.files("tree/")
        assert (untidy.read("tree/*"), untidy.read("tree/**")) == (["tree/a"], ["tree/a", "tree/day=1/b"])

    def test_a_tfds_folder(self, place, tmp_path):
        files = {
            f"d/1.0.0/{path.name}": path.read_bytes() for path in write_folder(tmp_path / "tfds").iterdir()
        }
        where = place(files | contents(["d/1.0.0/", "d/1.0.0/d-train.tfrecord-00000-of-00002"]))
        for name in ("d/", "d/1.0.0/"):
            assert [file.num_records for file in where.files(name)] == [1]
            assert rio.count_records(where.files(name)) == 1


class Writing(Reading):
    def test_a_folder_needs_no_slash(self, untidy):
        assert untidy.read("set") == SHARDS

    def test_a_new_set_replaces_the_old_and_nothing_else(self, untidy):
        with rio.ShardedWriter(untidy.url("set/t"), num_shards=2, storage_options=untidy.options) as writer:
            writer.write_many([b"new 0", b"new 1"])
        assert untidy.read("set") == ["new 0", "new 1"]
        assert [untidy.read(name) for name in STRAYS] == [[name] for name in STRAYS]

    def test_a_file_cannot_take_a_folders_name(self, untidy):
        with pytest.raises(IsADirectoryError):
            untidy.write("set", "lost")
        assert untidy.read("set") == SHARDS

    @pytest.mark.parametrize("source", ["a", "a[1]"])
    def test_renaming_and_removing_touch_one_file(self, place, source):
        where = place(contents([f"d/{source}", "d/a1", "d/b", "d/b1"]))
        store, folder = where.locate("d")
        store.rename(f"{folder}/{source}", f"{folder}/b")
        assert where.read("d") == ["d/a1", f"d/{source}", "d/b1"]
        for name in ("b", "absent", "[ab]1"):
            store.remove(f"{folder}/{name}")
        assert where.read("d") == ["d/a1", "d/b1"]

    def test_a_listed_shard_that_changes(self, untidy):
        first, second = untidy.files("set")
        untidy.write(SHARDS[0], "longer", "than it was before")
        store, path = untidy.locate(SHARDS[1])
        store.remove(path)
        for file in (first, second):
            with pytest.raises(rio.FileChangedError):
                list(rio.read_records(file))
