import contextlib
import io
import os
from pathlib import Path

import pytest

import recordio as rio
from recordio.storage.paths import from_file_url
from recordio.tfds.writing.output import FolderOutput
from tests.faults.injection import InlineExecutor
from tests.platforms import WINDOWS
from tests.records.frames import frames
from tests.storage.suite import contents, fill


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(files):
    return [file.name for file in rio.list_files(files)]


def write(prefix, *records):
    with rio.ShardedWriter(prefix, num_shards=len(records)) as writer:
        writer.write_many(records)
    return writer.paths


def test_paths_keep_the_callers_separator_and_never_mix_two(tmp_path):
    shard = Path("d", "e", "t-00000-of-00001")
    for folder, wanted in [
        ("d/e", shard.as_posix()),
        (f"d{os.sep}e", str(shard)),
        (f"{tmp_path}/d/e", str(tmp_path / shard)),
        (f"{tmp_path.as_posix()}/d/e", (tmp_path / shard).as_posix()),
    ]:
        assert write(f"{folder}/t", b"a") == [wanted]
        for ending in ("", "/", "/*", "/**", "/t@1", "/t-00000-of-00001"):
            assert names(folder + ending) == [wanted]
        assert rio.build_index(folder) == rio.build_index(folder, index_dir=folder) == [f"{wanted}.idx"]


def test_order_and_saved_state_do_not_depend_on_separators():
    ordered = ["d/a/x", "d/a1/x", "d/aB/x"]  # "1" and "B" come after "/", but before a backslash.
    fill(".", contents(ordered))
    assert list(rio.read_records(Path("d/*/x"))) == [name.encode() for name in ordered]
    first, second = iter(rio.dataset("d/*/x")), iter(rio.dataset(Path("d/*/x").absolute()))
    next(first)
    second.load_state_dict(first.state_dict())
    assert list(second) == list(first) == [b"d/a1/x", b"d/aB/x"]


def test_a_job_resumes_under_another_spelling(tmp_path):
    def fn(record):
        return record if record == b"d/a" or os.path.exists("cured") else 1 / 0

    fill(".", contents(["d/a", "d/b"]))
    with pytest.raises(ZeroDivisionError):
        rio.map_records(fn, "d/*", "out 1/t", executor=InlineExecutor())
    Path("cured").touch()
    result = rio.map_records(fn, tmp_path / "d", (tmp_path / "out 1/t").as_uri(), executor=InlineExecutor())
    assert (result.resumed_shards, list(rio.read_records("out 1"))) == (1, [b"d/a", b"d/b"])


def test_every_spelling_of_an_absolute_path(tmp_path):
    path = tmp_path / "my café" / "t"
    write(path.as_uri(), b"a")
    spellings = [path.as_uri(), f"file://{path}", f"file:/{path.as_posix().lstrip('/')}"]
    spellings += [path.as_uri().replace("//", "//localhost"), path.as_posix().replace("/", "//")]
    for prefix in spellings + [rf"\\?\{path}"] * WINDOWS:
        assert [list(rio.read_records(prefix + ending)) for ending in ("@1", "-*")] == [[b"a"]] * 2
        with pytest.raises(FileNotFoundError):
            rio.list_files(prefix + "-absent")


def test_an_escape_in_a_name_that_exists_is_taken_literally(tmp_path):
    fill(".", {"at=10%3A00/a": frames([b"a"])})
    assert list(rio.read_records(f"file://{tmp_path}/at=10%3A00/*")) == [b"a"]


@pytest.mark.parametrize("name", ["at=10%3A00/t", "day=a%2Fb/at=1%3A2/t"])
def test_a_new_partition_keeps_its_escapes(tmp_path, name):
    write(f"file://{tmp_path}/d/{name}", b"a")
    assert names("d/**") == [f"d/{name}-00000-of-00001"]
    assert list(rio.read_records(f"file://{tmp_path}/*/{name}-*")) == [b"a"]
    # Hadoop's own URLs escape the "%", but not the "=".
    assert list(rio.read_records(f"file://{tmp_path}/d/{name.replace('%', '%25')}@1")) == [b"a"]


def test_an_escape_in_the_prefix_of_existing_shards_is_taken_literally(tmp_path):
    write("a%20b", b"old")
    write(prefix := f"file://{tmp_path}/a%20b", b"new")
    assert [list(rio.read_records(prefix + ending)) for ending in ("@1", "-*")] == [[b"new"]] * 2
    assert names("*") == ["a%20b-00000-of-00001"]


def test_a_backslash_that_python_took_for_an_escape_is_named():
    error, message = (ValueError, "put r before") if WINDOWS else (FileNotFoundError, "no such file")
    with pytest.raises(error, match=message):
        rio.list_files("data\train")


def test_a_pipe_that_claims_to_seek_is_read_to_its_end():
    class WindowsPipe(io.FileIO):  # Wine's own pipes make no such claim.
        def seekable(self):
            return True

        def seek(self, *_):
            return 0

        tell = seek

    source, sink = os.pipe()
    with open(sink, "wb") as file:
        file.write(frames([b"a", b"b"]))
    with WindowsPipe(source) as pipe:
        assert rio.list_files(pipe)[0].size is None
        assert list(rio.read_records(pipe)) == [b"a", b"b"]


def test_the_system_folders_of_a_drive_hold_no_records():
    fill(".", contents(["a", "$RECYCLE.BIN/S-1/$R1", "System Volume Information/IndexerVolumeGuid"]))
    assert names(".") == ["./a"]


def test_the_host_of_a_url_is_a_server_on_windows():
    assert from_file_url("file://server/share/a") == "//" * WINDOWS + "server/share/a"


@pytest.mark.parametrize("new", [[b"1"], [b"1", b"2"]], ids=len)
def test_a_prefix_in_another_case_is_the_same_set_where_case_is_ignored(new):
    write("d/Train", b"a", b"b")
    ignores_case = os.path.exists("D")
    write("d/train", *new)
    assert list(rio.read_records("d")) == (new if ignores_case else [b"a", b"b", *new])


def test_a_link_in_another_case_is_another_set():
    (old,) = write("train", b"old")
    with contextlib.suppress(FileExistsError):
        os.link(old, old.title().replace("Of", "of"))
    is_linked = len(os.listdir()) == 2
    write("Train", b"new")
    assert list(rio.read_records(".")) == [b"new"] + [b"old"] * is_linked


def test_a_split_in_another_case_does_not_remove_its_replacement():
    for split in ("Train", "train"):
        with FolderOutput("d") as output:
            output.write(split, split.encode())
            output.publish({}, {}, [split])
    assert list(rio.read_records("d")) == [b"train"]


def test_a_gap_is_noticed_through_a_glob_in_another_case():
    os.remove(write("train", b"a", b"b")[0])
    with pytest.raises(FileNotFoundError, match="1 shard is missing" if WINDOWS else "no record files"):
        rio.list_files("TRAIN-*")
