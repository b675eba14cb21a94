import json
import os
import subprocess
import sys
import threading
import traceback
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pytest

import recordio as rio
from recordio.storage.stores import LocalStore
from tests.faults.injection import InlineExecutor
from tests.pipeline.data import SIZES, TOTAL, id_of, write_files
from tests.platforms import WINDOWS
from tests.records.frames import flip


@pytest.fixture
def serial():
    with ThreadPoolExecutor(1) as pool:
        yield pool


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "result"


def contents(paths):
    return [Path(path).read_bytes() for path in paths]


class Copier:
    def __init__(self, fails_at=None):
        self.fails_at, self.log = fails_at, os.devnull

    def __call__(self, record):
        if id_of(record) == self.fails_at:
            raise ValueError("no good")
        with open(self.log, "a") as log:
            print(id_of(record), file=log)
        return record


def test_every_executor_gives_the_same_shards(files, tmp_path, serial):
    def run(name, executor):
        fn = lambda r: [None, b"%d" % id_of(r), (r for r in [b"a", b"b"])][id_of(r) % 3]  # noqa: E731
        return rio.map_records(
            fn, files, tmp_path / name, executor=executor, split_bytes=300, compression="gzip"
        )

    result = run("default", None)
    assert list(rio.read_records(result.paths)) == [
        r for n in range(1, TOTAL, 3) for r in (b"%d" % n, b"a", b"b")
    ]
    assert (result.read, result.written, result.errors, result.resumed_shards) == (TOTAL, TOTAL, 0, 0)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert contents(result.paths) == contents(run("a", pool).paths) == contents(run("b", serial).paths)
    assert not list(tmp_path.glob(".*"))


def test_large_files_are_split(tmp_path, out, serial):
    files = write_files(tmp_path / "in", [1000])
    result = rio.map_records(bytes, files, out, executor=serial, split_bytes=10_000)
    assert len(result.paths) == -(-(files / "part0000").stat().st_size // 10_000)
    assert b"".join(contents(result.paths)) == (files / "part0000").read_bytes()


def test_a_rerun_redoes_only_what_is_missing(plain, out, tmp_path, serial):
    with pytest.raises(ValueError, match="part0003, record 2: no good"):
        rio.map_records(Copier(22), plain, out, executor=serial)
    assert not list(out.parent.glob("result*"))
    fn = Copier()
    fn.log = tmp_path / "log"
    result = rio.map_records(fn, plain, out, on_change="keep")
    assert {int(line) for line in fn.log.read_text().split()} <= set(range(20, TOTAL))
    assert (result.read, result.resumed_shards >= 3) == (TOTAL, True)
    assert list(rio.read_records(out.parent)) == list(rio.read_records(plain))


def test_leftovers_are_not_mixed_silently(plain, out, serial):
    with pytest.raises(ValueError, match="no good"):
        rio.map_records(Copier(22), plain, out, executor=serial)
    manifest = json.loads((out.parent / ".result.job/manifest.json").read_text())
    assert manifest["version"] == 2
    with pytest.raises(FileExistsError, match="different inputs"):
        rio.map_records(Copier(), sorted(plain.iterdir())[::-1], out)
    with pytest.raises(FileExistsError, match="function has changed"):
        rio.map_records(lambda record: record, plain, out, executor=serial)


def test_a_finished_job_is_never_reused(plain, out, serial):
    rio.map_records(bytes, plain, out, executor=serial)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        rio.map_records(lambda _: b"new", plain, out)
    with pytest.raises(ValueError, match="no good"):
        rio.map_records(Copier(3), plain, out, executor=serial, overwrite=True)
    assert rio.count_records(out.parent) == TOTAL
    rio.map_records(lambda _: b"new", plain / "part0004", out, executor=serial, overwrite=True)
    assert list(rio.read_records(out.parent)) == [b"new"] * 4


def test_output_may_not_overwrite_input(plain, out, tmp_path, serial):
    rio.map_records(bytes, plain, out, executor=serial)
    if not WINDOWS:  # There, the name in another case is an alias.
        (tmp_path / "alias").symlink_to(out.parent)
    alias = str(out.parent).upper() if WINDOWS else tmp_path / "alias"
    with pytest.raises(ValueError, match="overwrite the input"):
        rio.map_records(bytes, alias, out, overwrite=True)
    with pytest.raises(ValueError, match="overwrite the input"):
        rio.map_records(bytes, plain, plain / "part0000")


def test_a_crash_while_naming_shards(plain, out, serial, monkeypatch):
    def rename(store, source, target):
        if target.endswith("result-00002-of-00005"):
            raise OSError("power cut")
        os.replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "rename", rename)
        with pytest.raises(OSError, match="power cut"):
            rio.map_records(bytes, plain, out, executor=serial)
    assert rio.map_records(bytes, plain, out).resumed_shards == len(SIZES)
    assert list(rio.read_records(f"{out}@5")) == list(rio.read_records(plain))


def test_on_corrupt_covers_damage_and_the_function(plain, out, serial):
    def fn(record):
        return rio.parse_single_example(b"\xff") if id_of(record) == 30 else record

    (plain / "part0000").write_bytes(flip((plain / "part0000").read_bytes(), 2))
    errors = []
    result = rio.map_records(fn, plain, out, executor=serial, on_corrupt=errors.append, split_bytes=200)
    assert [id_of(record) for record in rio.read_records(result.paths)] == [
        n for n in range(1, TOTAL) if n != 30
    ]
    assert sorted((error.path[-1], error.record) for error in errors) == [("0", 0), ("3", 10)]
    assert result.errors == 2


def test_a_wrong_result_names_its_record(plain, out, serial):
    with pytest.raises(TypeError, match=r"part0000, record 0: .*serialize_example"):
        rio.map_records(rio.parse_single_example, plain, out, executor=serial)


def test_a_killed_script_resumes(plain, out):
    script = f"""
import sys, time, recordio
def fn(record):
    if sys.argv[1] == "hang" and recordio.parse_single_example(record)["id"][0] == 44:
        print(flush=True)
        time.sleep(600)
    return record
print(recordio.map_records(fn, ".", {str(out)!r}).resumed_shards)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, "hang"], cwd=plain, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr.readline() == os.linesep.encode()
        while not list(out.parent.glob(".result.job/0*.json")):
            assert process.poll() is None
        process.kill()
        process.communicate(timeout=30)  # Ends only once the workers, which share the pipe, are gone.
    assert not list(out.parent.glob("result*"))
    assert int(subprocess.check_output([sys.executable, "-c", script, "finish"], cwd=plain)) >= 1
    assert list(rio.read_records(out.parent)) == list(rio.read_records(plain))


def test_threads_call_the_function_itself(plain, out, serial):
    lock, seen = threading.Lock(), []

    def fn(record):
        with lock:
            seen.append(record)

    rio.map_records(fn, plain, out, executor=serial)
    assert len(seen) == TOTAL


def test_an_error_that_does_not_unpickle_spares_the_pool(plain, out):
    class Awkward(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} {other}")

    def fn(_):
        raise Awkward("no", "good")

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with pytest.raises(RuntimeError, match="part0000, record 0: no good"):
            rio.map_records(fn, plain, out, executor=pool)
        assert pool.submit(int).result() == 0


def test_changed_arguments_count_as_a_changed_function(plain, out, serial):
    def fn(record, size):
        return Copier(22 if size == 2 else None)(record)[:size]

    with pytest.raises(ValueError, match="no good"):
        rio.map_records(partial(fn, size=2), plain, out, executor=serial)
    with pytest.raises(FileExistsError, match="function has changed"):
        rio.map_records(partial(fn, size=3), plain, out, executor=serial)


class Cluster:
    """Runs each call at once, then hands it to `after`."""

    def __init__(self, after):
        self.after = after

    def submit(self, *call):
        future = Future()
        future.set_result(call[0](*call[1:]))
        self.after(call)
        return future


def test_a_straggler_from_an_earlier_run_changes_nothing(plain, out):
    earlier = []
    rio.map_records(lambda _: b"old", plain, out, executor=Cluster(earlier.append))
    late = Cluster(lambda _: earlier[0][0](*earlier[0][1:]))
    result = rio.map_records(lambda _: b"new", plain, out, executor=late, overwrite=True)
    assert set(rio.read_records(result.paths)) == {b"new"}


def test_workers_that_write_to_their_own_disks(plain, out):
    with pytest.raises(FileNotFoundError, match="same path or URL"):
        rio.map_records(bytes, plain, out, executor=Cluster(lambda call: os.remove(call[2])))


def test_a_worker_that_dies_names_its_input(plain, out):
    with pytest.raises(RuntimeError, match=r"(?s)exit code 7.*part0002"):
        rio.map_records(lambda _: os._exit(7), plain / "part0002", out)


def test_an_input_with_a_new_date_is_a_different_input(plain, out, serial):
    with pytest.raises(ValueError, match="no good"):
        rio.map_records(Copier(22), plain, out, executor=serial)
    os.utime(plain / "part0000", (0, 0))
    with pytest.raises(FileExistsError, match="different inputs"):
        rio.map_records(Copier(22), plain, out, executor=serial)


def test_each_shard_remembers_its_function(plain, out):
    def fn(record, broken):
        return Copier(id_of(record) if id_of(record) in broken else None)(record)

    first, second = partial(fn, broken=[22, 44]), partial(fn, broken=[44])
    with pytest.raises(ValueError, match="no good"):
        rio.map_records(first, plain, out, executor=InlineExecutor())
    for later, message in [(second, "of 5 shards"), (first, "made 1 of 5 shards")]:
        with pytest.raises(FileExistsError, match=message):
            rio.map_records(later, plain, out, executor=InlineExecutor())
        with pytest.raises(ValueError, match="no good"):
            rio.map_records(later, plain, out, executor=InlineExecutor(), on_change="keep")


def test_an_error_names_its_file_once(plain, out, serial):
    with pytest.raises(ValueError, match="no good") as caught:
        rio.map_records(Copier(22), plain, out, executor=serial)
    assert "".join(traceback.format_exception_only(caught.value)).count("part0003") == 1


def test_a_shard_that_is_lost_while_publishing_is_made_again(plain, out, monkeypatch):
    def rename(store, source, target):
        if target.endswith("result-00002-of-00005"):
            os.remove(source)
        os.replace(source, target)

    old = rio.map_records(lambda _: b"old", plain, out, executor=InlineExecutor())
    os.utime(old.paths[2], (0, 0))
    run = partial(rio.map_records, lambda _: b"new", plain, out, executor=InlineExecutor())
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "rename", rename)
        with pytest.raises(FileNotFoundError):
            run(overwrite=True)
    assert list(rio.read_records(run().paths)) == [b"new"] * TOTAL


def test_redoing_keeps_the_shards_of_the_current_function(plain, out, tmp_path):
    def fn(record, label):
        return Copier(int((tmp_path / "fails_at").read_text()))(record) and label

    def run(label, fails_at):
        (tmp_path / "fails_at").write_text(str(fails_at))
        job = partial(fn, label=label)
        return rio.map_records(job, plain, out, executor=InlineExecutor(), on_change="redo")

    for label, fails_at in [(b"old", 44), (b"new", 22)]:
        with pytest.raises(ValueError, match="no good"):
            run(label, fails_at)
    result = run(b"new", -1)
    assert result.resumed_shards >= 3
    assert list(rio.read_records(result.paths)) == [b"new"] * TOTAL


def test_an_unknown_choice_or_version_is_refused(plain, out):
    with pytest.raises(ValueError, match="on_change must be"):
        rio.map_records(bytes, plain, out, on_change="skip")
    (out.parent / ".result.job").mkdir(parents=True)
    (out.parent / ".result.job/manifest.json").write_text('{"version": 3}')
    with pytest.raises(FileExistsError, match="newer recordio"):
        rio.map_records(bytes, plain, out)
