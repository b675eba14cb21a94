"""Filling the kernel cache from a child process, since compiling in a thread would hold the GIL for seconds.

The child ends with its parent. Each signature is stored as soon as it is compiled, so little work is lost.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import subprocess
import sys
import threading
from typing import IO

_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


class Compiler:
    """Runs one child at a time, so that compiling takes at most one core from this process's work."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._module = ""
        self._tried: set[str] = set()
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def is_busy(self) -> bool:
        if self._child is not None and self._child.poll() is not None:
            self._tried.add(self._module)
            self._stop()
        return self._child is not None

    def has_tried(self, module: str) -> bool:
        """Return whether a child for `module` has ended or failed to start, so another would not help."""
        return module in self._tried

    def start(self, module: str, folder: str) -> None:
        """Start compiling `module` into the cache in `folder`, unless it or another is being compiled."""
        if self.is_busy():
            return
        if not sys.executable or getattr(sys, "frozen", False):  # There is no interpreter to start.
            self._tried.add(module)
            return
        try:
            if (lock := _try_lock(os.path.join(folder, f"{module}.lock"))) is None:
                return
            with lock:
                self._module = module
                self._child = subprocess.Popen(
                    [sys.executable, "-c", _MAIN, module, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=lock,  # So it holds the lock to its end.
                    stderr=subprocess.DEVNULL,
                    start_new_session=os.name == "posix",  # Only the parent should handle Ctrl-C.
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # The same on Windows.
                    bufsize=0,
                )
        except OSError:
            self._tried.add(module)

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with child:
                child.kill()

    def _disown(self) -> None:
        """In a fork, let go of the pipe whose closing tells the child that its parent has ended."""
        child, self._child = self._child, None
        if child is not None and child.stdin is not None:
            child.stdin.close()
            child.returncode = 0  # It is not this process's to wait for.


def _try_lock(path: str) -> IO[bytes] | None:
    """Return a file that holds a lock while any process has it open, or None if the lock is taken."""
    if sys.platform == "win32":
        try:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)  # Windows refuses this while the file is open.
            return open(path, "xb")
        except (PermissionError, FileExistsError):
            return None
    import fcntl

    file = open(path, "wb")  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    except OSError:  # The file system has no locks. They only save work, so doing without is safe.
        pass
    return file


def main(module: str) -> None:
    """Compile the kernels of `module`. This is the main function of the child."""
    # On Windows, a library that looks at standard input as it loads would wait for a read in progress there.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=(pipe,), daemon=True).start()
    try:
        importlib.import_module(module)
    finally:
        os._exit(0)  # The parent meets any error again when it imports the module itself.


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)
