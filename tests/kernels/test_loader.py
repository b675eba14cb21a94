"""When kernels load, and that loading survives what real machines do to it. Each case is a new process."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import recordio
from recordio.kernels.background import Compiler
from recordio.records.riegeli.highway import highway_hash
from tests.platforms import needs_fork

HASH = """
import os, sys, time
from recordio.records.riegeli.highway import highway_hash
from recordio.kernels import loader

def wait_for(subject):
    while not (kernels := loader.load(subject, 9)) and loader._setting != "0":
        time.sleep(0.01)
    return kernels
"""
LOADED = "print('recordio.kernels.highway' in sys.modules, highway_hash(bytes(1000)))"


def start(script, **environment):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "RECORDIO_JIT"))
    }
    command = [sys.executable, "-c", HASH + script]
    return subprocess.Popen(command, env=inherited | environment, stdout=-1, stderr=-1, text=True)


def finish(process):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    return output.split(), errors


@pytest.fixture(scope="module")
def expected():
    return str(highway_hash(bytes(1000)))


def test_a_short_script_does_not_import_numba(tmp_path):
    script = f"""
import numpy as np, recordio as rio
with rio.RecordWriter({str(tmp_path / "few")!r}) as writer:
    writer.write_many(rio.serialize_examples({{"n": np.arange(20_000)}}))
elements = list(rio.dataset({str(tmp_path / "few")!r}, {{"n": rio.FixedLenFeature([], "int64")}}))
print(len(elements), "numba" in sys.modules)
"""
    assert finish(start(script)) == (["20000", "False"], "")


@pytest.mark.parametrize(("setting", "loaded"), [("", "True"), ("0", "False")])
def test_enough_work_loads_them_unless_they_are_turned_off(setting, loaded, expected):
    script = f"wait_for('highway'); {LOADED}"
    assert finish(start(script, RECORDIO_JIT=setting)) == ([loaded, expected], "")


def test_a_missing_numba_is_silent_and_a_broken_one_warns_once(tmp_path, expected):
    script = f"loader.load('highway', 9); loader.load('framing', 9); {LOADED}"
    assert finish(start("sys.modules['numba'] = None; " + script)) == (["False", expected], "")
    (tmp_path / "numba.py").write_text("raise ImportError('NumPy is too new')")
    output, errors = finish(start(f"sys.path.insert(0, {str(tmp_path)!r}); " + script))
    assert output == ["False", expected]
    assert errors.count("NumPy is too new") == 1


def test_workers_that_compile_at_once_share_one_cache(tmp_path, expected):
    script = f"wait_for('highway'); {LOADED}"
    workers = [start(script, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [finish(worker) for worker in workers] == [(["True", expected], "")] * 3
    script = "print(sum(wait_for('highway').digest.stats.cache_hits.values()))"
    assert finish(start(script, NUMBA_CACHE_DIR=str(tmp_path))) == (["1"], "")


def test_only_one_child_compiles_a_module_at_a_time(tmp_path, monkeypatch):
    (tmp_path / "slow.py").write_text("import time; time.sleep(600)")
    monkeypatch.syspath_prepend(tmp_path)
    first, second = Compiler(), Compiler()
    for compiler in (first, second):
        compiler.start("slow", str(tmp_path))
    assert (first.is_busy(), second.is_busy(), second.has_tried("slow")) == (True, False, False)
    first._stop()
    while not second.is_busy():  # In a Windows virtual environment, the child outlives its launcher briefly.
        second.start("slow", str(tmp_path))
    second._stop()


def test_they_compile_where_no_cache_can_be_written(tmp_path, expected):
    # Files in place of the folders stop even root from writing.
    shutil.copytree(
        Path(recordio.__file__).parent, tmp_path / "recordio", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (tmp_path / "recordio/kernels/__pycache__", tmp_path / "home"):
        blocked.touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    process = start(f"wait_for('highway'); {LOADED}", PYTHONPATH=str(tmp_path), **home)
    assert finish(process) == (["True", expected], "")


@needs_fork
def test_a_fork_during_a_load_gives_a_child_that_works(expected):
    script = """
import os, threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns of any fork with threads.
threading.Thread(target=loader.load, args=("highway", 9)).start()
while "numba" not in sys.modules:
    time.sleep(0.001)
if os.fork():
    sys.exit(os.wait()[1])
print(loader.load("framing", 9), highway_hash(bytes(1000)))
"""
    assert finish(start(script, RECORDIO_JIT="1")) == (["None", expected], "")


def test_a_child_compiles_while_the_caller_goes_on(tmp_path, expected):
    script = f"print(wait_for('highway').digest.stats.cache_misses.total()); {LOADED}"
    assert finish(start(script, NUMBA_CACHE_DIR=str(tmp_path))) == (["0", "True", expected], "")


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)"])
def test_the_compiling_child_ends_with_its_parent(tmp_path, ending):
    script = f"""
import psutil
while not (children := psutil.Process().children()):
    loader.load("parsing", 9)
print(children[0].pid, flush=True)
{ending}
"""
    (pid,), errors = finish(start(script, NUMBA_CACHE_DIR=str(tmp_path), PYTHONWARNINGS="error"))
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
    assert (errors, list(tmp_path.rglob("*.nbc"))) == ("", [])


@needs_fork
def test_later_forks_inherit_the_kernels_that_earlier_ones_had_work_for():
    script = """
import warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python 3.12 warns of any fork with threads.
for epoch in range(3):
    if not os.fork():
        print("recordio.kernels.highway" in sys.modules, flush=True)
        loader.load("highway", 0.6)
        os._exit(0)
    os.wait()
"""
    finish(start(LOADED, RECORDIO_JIT="1"))  # Fills the cache.
    assert finish(start(script)) == (["False", "False", "True"], "")
