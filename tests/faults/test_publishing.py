"""Whichever call fails, a reader gets the old set, the new set, or an error that says how to finish."""

import contextlib
import glob
import itertools
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from PIL import Image

import recordio as rio
from recordio.cli import main
from recordio.storage.stores import RemoteStore
from tests.faults.injection import FAULTS, InlineExecutor, failing
from tests.platforms import WINDOWS

OLD = [b"old %d" % n for n in range(6)]
NEW = [b"new %d" % n for n in range(6)]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def write(prefix, records, count, **options):
    with rio.ShardedWriter(prefix, num_shards=count, **options) as writer:
        writer.write_many(records)


def command(*arguments):
    with pytest.raises(SystemExit) as status:
        main(list(arguments))
    if status.value.code:
        raise OSError(f"exit status {status.value.code}")


def read(files):
    """Return the sorted records, or None after the error that says how to finish."""
    try:
        return sorted(rio.read_records(files))
    except rio.UnfinishedShardsError as error:
        message = str(error)
    assert "recordio finish" in message
    return None


def by_writer():
    write("d/t", NEW, 2, index=True)


def by_job(overwrite=True):
    rio.map_records(bytes, "in@2", "d/t", executor=InlineExecutor(), overwrite=overwrite, progress=False)


def by_command():
    command("reshard", "in@2", "-o", "d/t", "--shards", "2", "--index", "--force")


def each_fault(action, fault, reset):
    """Run `action` once for each of its file-system calls, failing that one. Yield after each run."""
    # Files are slow under Wine, so there the faults share the calls among them.
    for at in itertools.count(FAULTS.index(fault), len(FAULTS)) if WINDOWS else itertools.count():
        reset()
        with failing(at, fault) as injector:
            action()
        if not injector.fired:
            assert at > 10
            return
        yield injector


def reset_to(old_count):
    write("in", NEW, 2)
    write("old/t", OLD, old_count, index=True)

    def reset():
        shutil.rmtree("d", ignore_errors=True)
        shutil.copytree("old", "d")

    return reset


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("action", "old_count"), [(by_writer, 2), (by_writer, 3), (by_job, 3), (by_command, 3)]
)
def test_a_fault_at_each_call(action, old_count, fault):
    outcomes = []
    for injector in each_fault(action, fault, reset_to(old_count)):
        outcomes.append(seen := read("d"))
        assert seen in (OLD, NEW, None)
        assert seen == read("d/t-*") == read(glob.glob("d/t-*[0-9]") if seen else "d/t@2")
        assert seen == NEW or injector.error, "a failure was not reported"
        if seen is None:
            assert rio.finish_shards("d/t") == ["d/t-00000-of-00002", "d/t-00001-of-00002"]
            assert sorted(rio.RecordSource("d")) == NEW  # It warns of an index that does not fit.
            assert not glob.glob("d/*-of-00003*")
    assert OLD in outcomes
    assert None in outcomes


@pytest.mark.parametrize("action", [by_writer, by_job, by_command])
def test_running_again_after_a_kill_gives_the_new_set(action):
    for _ in each_fault(action, "kill", reset_to(2)):
        action()
        assert read("d") == NEW


def test_a_killed_job_never_redoes_a_shard_once_it_is_publishing():
    for _ in each_fault(by_job, "kill", reset_to(2)):
        if read("d") != OLD and os.path.exists("d/.t.job/manifest.json"):
            assert rio.map_records(bytes, "in@2", "d/t", executor=InlineExecutor()).resumed_shards == 2
            # Windows gives a file a hidden name before deleting it, so a kill can leave one.
            assert (read("d"), len(glob.glob("d/*", include_hidden=not WINDOWS))) == (NEW, 2)


def test_finished_shards_are_never_deleted(monkeypatch):
    def replace(source, target):
        raise OSError("no renames today")

    writer = rio.ShardedWriter("d/t", num_shards=2)
    writer.write_many(NEW)
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(OSError, match=r"(?s)no renames today.*kept in .*partial and 1 more"):
        writer.close()
    assert sorted(rio.read_records(glob.glob("d/.t-*"))) == NEW


@pytest.mark.parametrize("fault", FAULTS)
def test_a_single_file_is_never_beside_the_index_of_another(fault):
    def replace(records):
        with rio.RecordWriter("d/t", index=True) as writer:
            writer.write_many(records)

    for _ in each_fault(lambda: replace(NEW[:4]), fault, lambda: replace(OLD)):
        assert list(rio.RecordSource("d/t")) in (OLD, NEW[:4])


def test_a_label_map_is_published_with_its_shards():
    def convert(name):
        command("convert", "classes", name, "-o", "d/t", "--force", "--workers", "0")

    for name in ("cat", "dog"):
        os.makedirs(f"{name}/{name}")
        Image.new("RGB", (2, 2)).save(f"{name}/{name}/a.png")
    convert("cat")
    old = read("d")
    for _ in each_fault(lambda: convert("dog"), "kill", lambda: convert("cat")):
        if (seen := read("d")) is not None:
            assert ("cat" if seen == old else "dog") in Path("d/label_map.t.pbtxt").read_text()


def test_a_fault_at_each_remote_call(tmp_path, monkeypatch):
    prefix = f"memory://{tmp_path.name}/t"

    def fail_at(at):
        calls = itertools.count()

        def patched(method):
            def call(store, *arguments):
                if next(calls) >= at:
                    raise ConnectionError("the network is down")
                return method(store, *arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("create", "rename", "remove"):
                patch.setattr(RemoteStore, name, patched(getattr(RemoteStore, name)))
            write(prefix, NEW, 2)

    outcomes = []
    for at in itertools.count():
        write(prefix, OLD, 2)
        try:
            fail_at(at)
            break
        except ConnectionError:
            outcomes.append(read(prefix + "-*"))
        if outcomes[-1] is None:
            rio.finish_shards(prefix)
            assert read(prefix + "@2") == NEW
    assert outcomes == sorted(outcomes, key=[OLD, None, NEW].index)
    assert None in outcomes


def test_a_real_kill_among_the_renames(capsys):
    write("d/t", OLD, 3)
    script = f"""
import os, sys, recordio
def hook(event, arguments):
    if event == "os.rename" and arguments[1].endswith("00001-of-00003"):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
with recordio.ShardedWriter("d/t", num_shards=3) as writer:
    writer.write_many({NEW})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == (9 if WINDOWS else -9)
    os.rename("d", "moved")
    assert read(glob.glob("moved/t-*")) is None
    for name in ("verify", "lint"):
        with pytest.raises(OSError, match="exit status 1"):
            command(name, "moved")
        assert "recordio finish moved/t" in capsys.readouterr().err
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        command("finish", "moved/t")
    assert (read("moved"), len(os.listdir("moved"))) == (NEW, 3)


@pytest.mark.parametrize("files", ["d", "d/t-*", "d/t@2", "local://d/t@2"])
def test_a_reader_that_is_overtaken_by_a_whole_publication(files):
    write("d/t", OLD, 2)
    for path in glob.glob("d/*"):
        os.utime(path, (0, 0))
    records = rio.read_records(files)
    assert next(records) == OLD[0]
    write("d/t", NEW * 2, 2)
    with contextlib.suppress(rio.FileChangedError):  # Unless it had fetched the other shard already.
        assert sorted(records) == OLD[1:]
