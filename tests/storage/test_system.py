"""What must hold on every system, though Windows treats open files, locks and names in its own way."""

import os
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recordio as rio
from recordio.clusters.output import FolderOutput
from recordio.storage import system
from recordio.storage.local import LocalFile
from recordio.storage.locks import open_locked
from recordio.tfds.writing.output import FolderOutput as TfdsOutput
from recordio.tools.output import Destination, OverwritePolicy, write_together
from tests.faults.injection import InlineExecutor
from tests.platforms import WINDOWS
from tests.records.frames import frames


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one_file(records):
    with rio.RecordWriter("d/t", index=True) as writer:
        writer.write_many(records)


def shards(records):
    with rio.ShardedWriter("d/t", max_bytes=1, index=True) as writer:
        writer.write_many(records)


def job(records):
    Path("in").write_bytes(frames(records))
    rio.map_records(bytes, "in", "d/t", executor=InlineExecutor(), split_bytes=1, overwrite=True)


def cluster(records):
    output = FolderOutput("d", "overwrite", None, None)
    output.commit([output.write_attempt([[record]]) for record in records])


def tfds_folder(records):
    with TfdsOutput("d", max_bytes=1) as output:
        for record in records:
            output.write("train", record)
        output.publish({}, {}, ["train"])


def read(files="d"):
    return list(rio.read_records(files))


def visible():
    return {path.name: path.read_bytes() for path in Path("d").glob("[!.]*")}


OLD = [b"a", b"b", b"c"]
every_writer = pytest.mark.parametrize("write", [one_file, shards, job, cluster, tfds_folder])
any_count = pytest.mark.parametrize("new", [[b"1", b"2", b"3"], [b"1"]], ids=len)


@every_writer
@any_count
def test_files_are_replaced_while_we_read_them(write, new):
    write(OLD)
    opened = [file.open() for file in rio.list_files("d")]
    write(new)
    assert read() == new
    write(OLD)  # The old names are free again.
    assert b"".join(file.read(100) for file in opened) == frames(OLD)
    for file in opened:
        file.close()
    assert (read(), list(Path("d").glob(".*"))) == (OLD, [])


def test_files_are_replaced_while_another_process_reads_them():
    shards(OLD)
    script = "import recordio; source = recordio.RecordSource('d'); list(source); input('ready\\n')"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as process:
        assert process.stdout.readline()
        shards([b"1", b"2", b"3"])
        assert read() == [b"1", b"2", b"3"]
        process.communicate(b"\n")


@every_writer
@any_count
def test_a_file_that_another_program_holds_is_replaced_or_nothing_is(write, new):
    write(OLD)
    before, held = visible(), rio.list_files("d")[-1].path
    with open(held, "rb"):
        if WINDOWS:
            with pytest.raises(PermissionError, match=r"has this file open.*Close the file") as refusal:
                write(new)
            assert os.path.samefile(refusal.value.filename, held)
            assert (visible(), read()) == (before, OLD)
        else:
            write(new)
    write(new)
    assert read() == new


def test_outputs_that_belong_together_are_replaced_together():
    def records():
        yield from [(0, b"new"), (1, b"new")]
        held.append(open("b", "rb"))  # noqa: SIM115

    held = []
    for name in "ab":
        Path(name).write_bytes(frames([b"old"]))
    try:
        write_together([Destination(name, OverwritePolicy(force=True)) for name in "ab"], records())
    except PermissionError:
        assert WINDOWS
    held[0].close()
    assert (read(["a", "b"]), sorted(os.listdir())) == ([b"old" if WINDOWS else b"new"] * 2, ["a", "b"])


def test_a_file_that_is_held_for_a_moment_is_waited_for():
    shards(OLD)
    with open("d/t-00001-of-00003", "rb") as scanner:
        threading.Timer(0.3, scanner.close).start()
        shards([b"new"])
    assert read() == [b"new"]


@pytest.mark.parametrize("write", [one_file, shards])
def test_read_only_files_are_replaced(write):
    write(OLD)
    for path in Path("d").iterdir():
        path.chmod(stat.S_IREAD)
    write([b"new"])
    assert read() == [b"new"]
    assert len(os.listdir("d")) == 2
    assert not os.stat(rio.list_files("d")[0].path).st_mode & stat.S_IWRITE


def test_a_lock_keeps_out_writers_but_no_reader():
    one_file(OLD)
    with ThreadPoolExecutor(1) as pool:
        with open_locked("d/t"):
            appender = pool.submit(rio.RecordWriter, "d/t", append=True)
            assert (read(), Path("d/t").read_bytes()) == (OLD, frames(OLD))
            with pytest.raises(TimeoutError):
                appender.result(0.2)
        appender.result().close()


def test_ranges_are_read_beside_a_read_in_sequence():
    data = os.urandom(100_000)
    Path("a").write_bytes(data)
    with LocalFile("a", "a") as file, ThreadPoolExecutor(3) as pool:
        ranges = pool.map(lambda offset: file.read_at(offset, 100), range(0, len(data), 100))
        assert b"".join(iter(lambda: file.read(50), b"")) == b"".join(ranges) == data


def test_a_name_is_never_taken_for_a_stream_inside_another_file():
    for append in (False, True):
        try:
            rio.RecordWriter("log-12:30", append=append).close()
        except OSError as error:
            assert "cannot have ':'" in str(error)  # noqa: PT017
    assert os.listdir() == ([] if WINDOWS else ["log-12:30"])


@pytest.mark.parametrize("name", ["nul.tfrecord", "aux.tfrecord", "data.gz.", "data "])
def test_records_are_stored_under_their_name_or_not_at_all(name):
    try:
        with rio.RecordWriter(name) as writer:
            writer.write(b"a")
    except OSError as error:
        assert "Windows takes this name for" in str(error)  # noqa: PT017
        assert not os.listdir()
    else:
        assert os.listdir() == [name]


if WINDOWS:

    def test_the_request_to_rename_in_one_step_is_well_formed(monkeypatch):
        """Wine lacks FileRenameInfoEx. FileRenameInfo takes the same structure."""
        from recordio.storage import windows

        monkeypatch.setattr(windows, "_FILE_RENAME_INFO_EX", 3)
        Path("new").write_bytes(b"new")
        Path("猫").write_bytes(b"old")
        assert windows._replace_in_one_step("new", "猫")
        assert (os.listdir(), Path("猫").read_bytes()) == (["猫"], b"new")


def test_the_time_of_an_append_is_the_present():
    Path("a").touch()
    now = os.stat("a").st_mtime
    with open_locked("a") as file:
        system.before_append(file.fileno())
    assert os.stat("a").st_mtime == pytest.approx(now, abs=60)
