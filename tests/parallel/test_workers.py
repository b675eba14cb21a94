import glob
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

import recordio as rio
from recordio.parallel import ordered
from tests.pipeline.data import SPEC, TOTAL, id_of, ids, write_files
from tests.platforms import needs_signals

each_worker_type = pytest.mark.parametrize("worker_type", ["thread", "process"])


def resources():
    me = psutil.Process()
    return threading.active_count(), {child.pid for child in me.children()}, len(me.open_files())


@each_worker_type
@pytest.mark.parametrize("shuffle", [False, True])
def test_leaving_early_leaves_nothing(files, worker_type, shuffle):
    before = resources()
    values = rio.dataset(files, SPEC, shuffle=shuffle, window_bytes=900, epochs=None, worker_type=worker_type)
    for _ in values:
        assert resources() != before
        break
    assert resources() == before


def test_processes_give_what_threads_give(plain, capfd):
    def augment(element, rng):
        print("from a worker")
        return {**element, "pixels": rng.random((200, 90)).T, "limit": rio.limits.max_image_bytes}

    options = {
        "random_transform": augment,
        "shuffle": True,
        "seed": 0,
        "batch_size": 8,
        "batch_transform": dict,
    }
    by_process = list(rio.dataset(plain, SPEC, worker_type="process", num_workers=2, **options))
    for ours, expected in zip(by_process, rio.dataset(plain, SPEC, num_workers=0, **options), strict=True):
        for key in ("id", "pixels", "limit"):
            np.testing.assert_array_equal(ours[key], expected[key], strict=True)
            assert ours[key].flags.writeable
    assert capfd.readouterr().err.count("from a worker") == TOTAL


def test_processes_parse_columns_under_the_callers_limits(tmp_path, limits):
    files = write_files(tmp_path, [9000])
    assert ids(files, batch_size=1000, worker_type="process") == ids(files, batch_size=1000)
    limits.max_image_bytes = 7
    assert (
        next(iter(rio.dataset(files, transform=lambda _: rio.limits.max_image_bytes, worker_type="process")))
        == 7
    )


def test_a_dead_worker_is_an_error(plain):
    before = resources()
    with pytest.raises(RuntimeError, match="worker process died, with exit code 9"):
        list(rio.dataset(plain, transform=lambda r: id_of(r) < 20 or os._exit(9), worker_type="process"))
    assert resources() == before


def test_an_exception_that_cannot_be_pickled(plain):
    class Awkward(Exception):
        def __init__(self, code, text):
            super().__init__(f"{code} {text}")

    def transform(record):
        raise Awkward(7, "no good")

    with pytest.raises(RuntimeError, match=r"(?s)part0000, record 0: .*Awkward: 7 no good.*in transform"):
        list(rio.dataset(plain, transform=transform, worker_type="process"))


def shared_memory_files():
    """Leave out semaphores, which tests that run at the same time create."""
    return set(glob.glob("/dev/shm/*")) - set(glob.glob("/dev/shm/sem.*"))


@pytest.mark.parametrize(
    ("worker_type", "sent"), [("thread", "SIGINT"), ("process", "SIGINT"), ("process", "SIGKILL")]
)
@needs_signals
def test_interrupted_scripts_leave_nothing(plain, worker_type, sent):
    script = f"""
import signal, time, numpy, recordio
signal.signal(signal.SIGINT, signal.default_int_handler)
slow = lambda record: time.sleep(0.02) or numpy.zeros(1 << 17)
values = recordio.dataset(".", transform=slow, epochs=None, num_workers=2, worker_type="{worker_type}")
for i, _ in enumerate(values):
    if i == 5:
        print(flush=True)
"""
    shared_before = shared_memory_files()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=plain, **pipes) as process:
        assert process.stdout.readline()
        children = psutil.Process(process.pid).children()
        process.send_signal(getattr(signal, sent))
        errors = process.communicate(timeout=30)[1]  # Workers share the pipe, so this waits for them too.
    assert len(children) == (2 if worker_type == "process" else 0)
    assert errors.count(b"Traceback") == (sent == "SIGINT")
    assert shared_memory_files() <= shared_before


def test_a_process_outlives_the_errors_of_its_calls(plain):
    def reject_odd(batch):
        if (batch["id"] % 2).any():
            raise rio.DecodeError("odd")
        return {"id": np.array(os.getpid())}

    options = {"num_workers": 1, "worker_type": "process", "on_corrupt": id}
    assert len(set(ids(plain, batch_size=4, batch_transform=reject_odd, **options))) == 1


def test_a_process_has_no_standard_input(plain):
    records = rio.dataset(plain, transform=lambda _: os.read(0, 1), num_workers=1, worker_type="process")
    assert set(records) == {b""}


@pytest.mark.parametrize(
    ("groups", "settings", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/pod/job", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, [3]),
        ("4:cpu,cpuacct:/pod", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, [1]),
        ("4:cpu:/\n3:cpuset:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
        ("", {}, []),
    ],
)
def test_cpu_quotas(tmp_path, groups, settings, expected):
    contents = {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": v for name, v in settings.items()}}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert ordered.cpu_quotas(tmp_path) == expected


def test_a_quota_caps_the_usable_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(ordered, "cpu_quotas", lambda _: [4, 2])
    assert ordered.usable_cores() == 2
