import glob
import gzip
import itertools
import os
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import pytest

import recordio as rio
from tests.faults.injection import FAULTS, failing
from tests.records.frames import CODECS, flip, frames

both_codecs = pytest.mark.parametrize("name", ["log", "log.gz"])


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def append(name, *records, **options):
    with rio.RecordWriter(name, append=True, **options) as writer:
        writer.write_many(records)


def read(name):
    return list(rio.read_records(name))


def test_the_bytes_are_those_of_one_writer():
    for name in ("new/a", "a.gz"):
        append(name)
        assert read(name) == []
        append(name, b"one", b"")
        append(name, b"two")
    assert Path("new/a").read_bytes() == gzip.decompress(Path("a.gz").read_bytes())
    assert Path("new/a").read_bytes() == frames([b"one", b"", b"two"])


def test_compression_follows_the_contents():
    Path("plain.gz").write_bytes(frames([b"old"]))
    Path("packed").write_bytes(CODECS["gzip"](frames([b"old"])))
    for name, wrong in [("plain.gz", "gzip"), ("packed", None)]:
        with pytest.raises(ValueError, match="cannot append"):
            append(name, b"new", compression=wrong)
        append(name, b"new")
        assert read(name) == [b"old", b"new"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("memory://a", {}, "local file"),
        (os.devnull, {}, "local file"),
        ("a.zz", {}, "uncompressed and gzip"),
        ("a.gz", {"index": True}, "cannot have an index"),
        (sys.__stdout__.buffer, {}, "needs a path"),
    ],
    ids=range(5),
)
def test_what_cannot_be_appended_to(name, options, message):
    with pytest.raises(ValueError, match=message):
        append(name, **options)
    assert os.listdir() == []


@both_codecs
def test_flushed_records_are_visible_and_survive_a_kill(name):
    script = f"""
import recordio
writer = recordio.RecordWriter({name!r}, append=True)
writer.write(b"flushed"); writer.flush(); writer.write(b"buffered"); input("ready\\n")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as process:
        assert process.stdout.readline()
        assert read(name) == [b"flushed"]
        process.kill()
    append(name, b"next")
    assert read(name) == [b"flushed", b"next"]


def test_flush_syncs(monkeypatch):
    sizes = []
    with rio.RecordWriter("log", append=True) as writer:
        monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(os.fstat(descriptor).st_size))
        writer.write(b"abc")
        writer.flush()
        assert sizes == [19]


def test_records_are_kept_after_an_exception_or_without_close():
    with pytest.raises(TypeError):
        append("log", b"one", None)
    rio.RecordWriter("log", append=True).write(b"two")
    assert read("log") == [b"one", b"two"]


@pytest.mark.parametrize("codec", [None, "gzip"])
@pytest.mark.parametrize("before", [[], [b"old"]])
def test_a_tail_torn_at_any_byte(codec, before):
    start, last = CODECS[codec](frames(before)) if before else b"", CODECS[codec](frames([b"torn record"]))
    for torn in [*(last[:cut] for cut in range(1, len(last))), *[bytes(100)] * bool(before)]:
        Path("log").write_bytes(start + torn)
        if codec and zlib.decompressobj(31).decompress(torn[:100] * any(torn)) == frames([b"torn record"]):
            with pytest.raises(rio.CorruptRecordError, match="recordio repair"):  # It can still be read.
                append("log", b"new", compression=codec)
            continue
        with pytest.warns(rio.RecordWarning, match=f"ended in {len(torn)} bytes"):
            append("log", b"new", compression=codec)
        assert read("log") == [*before, b"new"]
        (saved,) = map(Path, glob.glob(".log.*.torn"))
        assert saved.read_bytes() == torn
        saved.unlink()


@pytest.mark.parametrize(
    "data",
    [
        flip(frames([b"one", b"two"]), 13),
        flip(frames([b"one", b"two"]), -5),
        frames([bytes(500)])[:30] + frames([b"later"]),
        flip(CODECS["gzip"](frames([b"one"])), -6),
        CODECS["gzip"](frames([b"one", b"two"])[:-3]),
        gzip.compress(frames([bytes(500)]), 0)[:40] + CODECS["gzip"](frames([b"later"])),
        b"hello",
        b"name,label\ncat.jpg,1\n",
    ],
    ids=range(8),
)
def test_any_other_damage_is_left_alone(data):
    Path("log").write_bytes(data)
    with pytest.raises(rio.CorruptRecordError, match=r"log.*recordio repair"):
        append("log", b"new")
    assert Path("log").read_bytes() == data


@both_codecs
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_each_call(name, fault):
    for at in itertools.count():
        Path(name).unlink(missing_ok=True)
        append(name, b"old")
        with failing(at, fault) as injector:
            append(name, b"maybe")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if fault == "kill" else "error", rio.RecordWarning)
            append(name, b"last")
        lost = injector.error and read(name) == [b"old", b"last"]
        assert lost or read(name) == [b"old", b"maybe", b"last"]
        if not injector.fired:
            break


def test_a_tail_torn_by_another_appender():
    with rio.RecordWriter("log", append=True) as writer:
        writer.write(b"mine")
        with open("log", "ab") as other:
            other.write(frames([b"theirs", b"torn"])[:-1])
        with pytest.warns(rio.RecordWarning, match="incomplete record"):
            writer.flush()
    assert read("log") == [b"theirs", b"mine"]


def test_processes_append_side_by_side():
    script = """
import sys, recordio
with recordio.RecordWriter("log", append=True, index=True) as writer:
    input("ready\\n")
    for n in range(40):
        writer.write_many([b"%s %d " % (sys.argv[1].encode(), n) + bytes(n * 3000), b"end"])
        writer.flush()
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, n], stdin=-1, stdout=-1) for n in "ab"]
    assert all(process.stdout.readline() for process in processes)
    for process in processes:
        os.write(process.stdin.fileno(), b"\n")
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    records = read("log")
    assert records[1::2] == [b"end"] * 80
    for name in (b"a", b"b"):
        assert [int(record.split()[1]) for record in records if record[:1] == name] == list(range(40))
    assert Path("log.idx").read_bytes() == Path(rio.build_index("log", index_dir="again")[0]).read_bytes()


def test_an_index_is_kept_right_or_noticed_as_stale():
    append("log", b"a")
    append("log", b"bb", index=True)
    assert Path("log.idx").read_text() == "0 17\n17 18\n"
    append("log", b"ccc")
    with pytest.warns(rio.RecordWarning, match=r"ignoring .*log\.idx"):
        assert list(rio.RecordSource("log")) == [b"a", b"bb", b"ccc"]


@pytest.mark.parametrize("replacement", [[], [b"x"], [b"a longer record than the first"]])
def test_records_follow_the_name_when_the_file_is_rotated(replacement):
    with rio.RecordWriter("log", append=True, index=True) as writer:
        writer.write(b"first")
        writer.flush()
        os.remove("log")
        if replacement:
            Path("log").write_bytes(frames(replacement))
        writer.write(b"second")
    assert list(rio.RecordSource("log")) == [*replacement, b"second"]


def test_a_failed_flush_says_how_many_records_it_did_not_store(monkeypatch):
    def full(descriptor):
        raise OSError("no space")

    append("log", b"old")
    writer = rio.RecordWriter("log", append=True)
    writer.write_many([b"a", b"b"])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="last 2 of the records written were not stored"):
        writer.flush()
    assert read("log") == [b"old"]
