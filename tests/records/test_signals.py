"""A signal can arrive between any two bytecodes of the main thread. These tests send one at each."""

import contextlib
import gc
import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

import recordio as rio
from recordio.records import append
from recordio.records import writer as writer_module
from tests.platforms import WINDOWS, needs_signals

STRIDE = 17 if WINDOWS else 1  # Files are slow under Wine.
WRITERS = {
    "plain": lambda folder: rio.RecordWriter(folder / "a.gz"),
    "sharded": lambda folder: rio.ShardedWriter(folder / "a", max_bytes=40, index=True),
    "appending": lambda folder: rio.RecordWriter(folder / "a", append=True, index=True),
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for module in (writer_module, append):
        monkeypatch.setattr(module, "BUFFER_BYTES", 30)


@contextlib.contextmanager
def handler_at(step, handler):
    """Call `handler` once `step` distinct bytecodes of the library have run. Yield where it was called."""
    seen, called, root = set(), [], os.path.dirname(rio.__file__)

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(root):
            return None
        frame.f_trace_opcodes = True
        if event == "opcode":
            seen.add((frame.f_code, frame.f_lasti))
        if len(seen) > step and not called:
            called.append(frame.f_code.co_name)
            handler()
        return trace

    before = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless some frame has asked already.
    sys.settrace(trace)
    try:
        yield called
    finally:
        sys.settrace(before)


def use(writer, accepted):
    with writer:
        for record in (b"a", b"b"):
            writer.write(record)
            accepted.append(record)
        writer.write_many([b"c"])
        accepted.append(b"c")
        writer.flush()
        writer.write(b"d")
        accepted.append(b"d")


def check(folder, accepted):
    """The record that was being written may be there too."""
    stored = list(rio.read_records(folder))
    assert stored in (accepted, [b"a", b"b", b"c", b"d"][: len(accepted) + 1])


def test_ctrl_c_keeps_every_appended_record(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    for step in itertools.count(0, STRIDE):
        folder, accepted = tmp_path / str(step), []
        writer = WRITERS["appending"](folder)
        with contextlib.suppress(KeyboardInterrupt), handler_at(step, interrupt) as called:
            use(writer, accepted)
        if called in (["__enter__"], ["__exit__"]) and "open" in repr(writer):
            del writer  # The interrupt came before `__exit__` could act, so dropping the writer stores them.
            gc.collect(0)
        check(folder, accepted)
        if not called:
            break
    assert step > 100


@pytest.mark.parametrize("kind", WRITERS)
def test_a_handler_closes_the_writer(tmp_path, kind):
    def close():
        writer.close()
        check(folder, accepted)  # Already, since a handler may go on to call os._exit.

    for step in itertools.count(0, STRIDE):
        folder, accepted = tmp_path / str(step), []
        writer = WRITERS[kind](folder)
        with contextlib.suppress(ValueError), handler_at(step, close) as called:
            use(writer, accepted)
        assert list(rio.read_records(folder)) == accepted
        if not called:
            break
    assert step > 100


def test_a_handler_flushes_the_writer(tmp_path):
    def flush():
        with contextlib.suppress(ValueError):  # Once it is closed.
            writer.flush()
        check(folder, accepted)

    for step in itertools.count(0, STRIDE):
        folder, accepted = tmp_path / str(step), []
        writer = WRITERS["appending"](folder)
        with handler_at(step, flush) as called:
            use(writer, accepted)
        assert list(rio.RecordSource(folder)) == [b"a", b"b", b"c", b"d"]
        if not called:
            break
    assert step > 100


@pytest.mark.parametrize("kind", WRITERS)
@needs_signals
def test_a_real_signal_in_the_middle_of_a_sync(tmp_path, monkeypatch, kind):
    handling = threading.Event()

    def stop(*_):
        handling.set()
        writer.close()
        sys.exit()

    def sync(descriptor):
        while not handling.wait(0.05):  # One that comes just before the main thread waits is handled late.
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    writer, before = WRITERS[kind](tmp_path), signal.signal(signal.SIGUSR1, stop)
    monkeypatch.setattr(os, "fsync", sync)
    try:
        writer.write(b"a")
        with pytest.raises(SystemExit):
            writer.flush()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert list(rio.read_records(tmp_path)) == [b"a"]


@needs_signals
def test_ctrl_c_ends_a_write_to_a_full_pipe():
    script = """
import signal, recordio
signal.signal(signal.SIGALRM, signal.default_int_handler)
with recordio.RecordWriter("/dev/stdout") as writer:
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    writer.write(bytes(2 << 20))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=-1, stderr=-1) as process:
        process.wait(60)
        assert process.stderr.read().endswith(b"KeyboardInterrupt\n")


def test_a_writer_closes_where_no_thread_can_start(tmp_path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr("_thread.start_new_thread", refuse)
    use(WRITERS["plain"](tmp_path), accepted := [])
    assert list(rio.read_records(tmp_path)) == accepted


def test_ctrl_c_never_publishes_only_some_outputs_of_a_command(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    for step in itertools.count(0, STRIDE):
        folder = tmp_path / str(step)
        with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
            writers = [stack.enter_context(rio.RecordWriter(folder / name)) for name in "ab"]
            with handler_at(step, interrupt) as called:
                writer_module.close_together(writers)
        assert sorted(os.listdir(folder)) in ([], ["a", "b"])
        if not called:
            break
    assert step > 20
