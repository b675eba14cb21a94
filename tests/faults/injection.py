"""Making the n-th change to the file system fail."""

import builtins
import contextlib
import errno
import itertools
import os
import threading
import warnings
from concurrent.futures import Future

import pytest

from recordio.records import append, writer
from recordio.storage import sinks

FAULTS = ("error", "interrupt", "kill")
_CALLS = ("replace", "rename", "remove", "unlink", "mkdir", "rmdir", "chmod")


class Killed(BaseException):
    """Stands for the death of the process. Every later change raises it too, so no clean-up has an effect."""


class Injector:
    """Counts the calls that change files, and fails the one numbered `at` in the way that `fault` names."""

    def __init__(self, at, fault):
        self._at, self._fault = at, fault
        self._calls = itertools.count()
        self._thread = threading.get_ident()
        self.fired = False
        self.error = None
        self.opened = []

    def step(self):
        if threading.get_ident() != self._thread:
            return
        if self.fired and self._fault == "kill":
            raise Killed
        if next(self._calls) == self._at:
            self.fired = True
            full = OSError(errno.ENOSPC, "injected fault")
            raise {"error": full, "interrupt": KeyboardInterrupt(), "kill": Killed()}[self._fault]

    def _before(self, function):
        def wrapper(*arguments, **options):
            self.step()
            return function(*arguments, **options)

        return wrapper

    def install(self, patch):
        real_open, real_write = builtins.open, sinks.write_fully

        def open_file(file, mode="r", *arguments, **options):
            if set(mode) & set("wxa+"):
                self.step()
            opened = real_open(file, mode, *arguments, **options)
            if "x" in mode and threading.get_ident() == self._thread:
                self.opened.append(opened)
            return opened

        def write(file, data):
            real_write(file, data[: len(data) // 2])
            try:
                self.step()
            except Killed:
                file.truncate = self._before(file.truncate)
                raise
            real_write(file, data[len(data) // 2 :])

        for name in _CALLS:
            patch.setattr(os, name, self._before(getattr(os, name)))
        patch.setattr(os, "fsync", lambda descriptor: self.step())  # A real one would only cost time.
        patch.setattr(builtins, "open", open_file)
        patch.setattr(sinks, "write_fully", write)
        patch.setattr(append, "write_fully", write)
        patch.setattr(writer, "run_whole", lambda step: step())  # Only this thread's calls are counted.


@contextlib.contextmanager
def failing(at, fault):
    """Inject one fault into the block, and catch it. `at=None` injects none."""
    injector = Injector(at, fault)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # A killed process closes nothing.
        injector.install(patch)
        try:
            yield injector
        except (OSError, KeyboardInterrupt, Killed) as error:
            if not injector.fired:
                raise
            injector.error = error.with_traceback(None)
            if fault == "kill":  # The system closes the files of a killed process.
                for file in injector.opened:
                    file.close()


class InlineExecutor:
    """Runs each call at once in the caller's thread, so that a job's calls come in a fixed order."""

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future
