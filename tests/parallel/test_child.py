"""Whatever a worker process does, its caller gets a result or an error, and no process is left."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from recordio.parallel import child
from recordio.parallel.processes import ProcessPool
from tests.platforms import WINDOWS, needs_fork


@pytest.fixture
def at_start_up(tmp_path, monkeypatch):
    def install(source):
        (tmp_path / "sitecustomize.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("PYTHONUNBUFFERED", "1")

    return install


def wait_until_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(2000):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.01)
        psutil.Process(pid).kill()
        pytest.fail("a process was left behind")


@pytest.mark.parametrize("is_posix", sorted({child.IS_POSIX, False}))
def test_printing_at_start_up(at_start_up, monkeypatch, capfd, is_posix):
    monkeypatch.setattr(child, "IS_POSIX", is_posix)
    at_start_up("print('loaded\\n' * 20_000, end='no newline')")
    with contextlib.closing(ProcessPool(bytes(1 << 20))) as pool:
        assert pool.call(len) == 1 << 20
    assert capfd.readouterr() == ("", f"loaded{os.linesep}" * 20_000 + "no newline")


@needs_fork
def test_dying_at_start_up_beside_a_fork(at_start_up, tmp_path):
    at_start_up(f"""
import os, time
if pid := os.fork():
    with open({str(tmp_path / "pid")!r}, "w") as file:
        file.write(str(pid))
    os._exit(5)
time.sleep(600)
""")
    with contextlib.closing(ProcessPool(0)) as pool, pytest.raises(RuntimeError, match="exit code 5"):
        pool.call(int)
    wait_until_gone(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(("how", "code"), [("exit", 3), ("kill", -9), ("exec", -9)])
@needs_fork
def test_ending_beside_a_fork_and_a_thread(how, code):
    def start_others(_):
        if not (pid := os.fork()):
            time.sleep(600)
        threading.Thread(target=time.sleep, args=(600,)).start()
        return pid

    def end(_):
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "exec":  # The process lives on, but will never answer.
            os.kill(pid, signal.SIGKILL)
            os.execlp("sleep", "sleep", "600")
        sys.exit(3)

    with contextlib.closing(ProcessPool(0)) as pool:
        pid = pool.call(start_others)
        with pytest.raises(RuntimeError, match=f"exit code {code}"):
            pool.call(end)
        wait_until_gone(pid)


@needs_fork
def test_a_fork_of_a_killed_parent_does_not_keep_its_workers_alive():
    script = """
import os, subprocess, time
from recordio.parallel.processes import ProcessPool
pool = ProcessPool(0)
pids = pool.call(lambda _: (os.getpid(), subprocess.Popen(["sleep", "600"]).pid))
if not (fork := os.fork()):  # It keeps the parent's end of the socket open.
    time.sleep(600)
print(fork, *pids, flush=True)
os.kill(os.getpid(), 9)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        fork, *pids = map(int, parent.stdout.readline().split())
    try:
        for pid in pids:
            wait_until_gone(pid)
    finally:
        os.kill(fork, signal.SIGKILL)


@pytest.mark.parametrize("ending", ["pool.close()", "psutil.Process().kill()"])
def test_workers_and_their_children_end_with_the_pool_or_its_owner(ending):
    script = f"""
import os, psutil, subprocess, sys
from recordio.parallel.processes import ProcessPool
pool, sleep = ProcessPool(0), [sys.executable, "-c", "import time; time.sleep(600)"]
print(*pool.call(lambda _: (os.getpid(), subprocess.Popen(sleep).pid)), flush=True)
{ending}
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker, its_child = map(int, parent.stdout.readline().split())
    wait_until_gone(worker)
    wait_until_gone(its_child)


def test_ctrl_c_ends_the_wait_for_a_busy_worker(plain):
    script = """
import os, signal, threading, time, recordio
def press_ctrl_c():
    while not os.path.exists("../busy"):
        time.sleep(0.01)
    os.kill(0, signal.CTRL_C_EVENT if os.name == "nt" else signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=press_ctrl_c, daemon=True).start()
stuck = lambda record: open("../busy", "w").close() or time.sleep(600)
list(recordio.dataset(".", transform=stuck, num_workers=2, worker_type="process"))
"""
    # The key reaches every process of a terminal, so the script gets a terminal of its own.
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=plain, capture_output=True, timeout=50, **apart
    )
    assert result.stderr.count(b"Traceback") == 1
    assert result.stderr.split()[-1] == b"KeyboardInterrupt"
