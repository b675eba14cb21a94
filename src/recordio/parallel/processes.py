"""Worker processes, for work that holds the GIL and so gains nothing from threads.

Workers are fresh interpreters, not forks, and never import `__main__`: functions are sent with cloudpickle,
so lambdas work and scripts need no guard. A worker exits as soon as its pipe closes, even if the parent was
killed. Arrays come back through an unnamed file in shared memory, which no crash can leave behind.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from typing import IO, Any, Generic, TypeVar

import cloudpickle
import numpy as np

from recordio.allocator import warm_heap
from recordio.limit import limits

C = TypeVar("C")
R = TypeVar("R")
_Setup = tuple[list[str], bytes]  # sys.argv, and the packed context

_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_SHARE_FROM = 32 << 10  # Smaller arrays go down the pipe.


def pack(value: object) -> bytes:
    """Pickle `value` for another process, together with this process's limits."""
    return bytes(cloudpickle.dumps((dataclasses.asdict(limits), cloudpickle.dumps(value))))


def unpack(data: bytes) -> Any:
    """Unpickle the result of `pack`, and apply the limits in it."""
    settings, value = pickle.loads(data)
    for name, limit in settings.items():
        setattr(limits, name, limit)
    return pickle.loads(value)


def portable(error: BaseException) -> BaseException:
    """Return `error`, or a substitute if it would not unpickle. Pickling drops tracebacks, so add a note."""
    trace = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError("".join(traceback.format_exception_only(error)).strip())
    if trace:
        error.add_note(f"In the worker:\n{trace}")
    return error


class ProcessPool(Generic[C]):
    """Runs calls in worker processes that each hold `context`. It starts one for each concurrent call."""

    def __init__(self, context: C) -> None:
        self._setup = sys.argv, pack(context)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def call(self, fn: Callable[[C], R]) -> R:
        """Return `fn(context)`, computed in a worker."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            with self._lock:
                if self._closed:
                    raise RuntimeError("the worker processes were stopped") from None
                worker = _Worker(self._setup)
                self._workers.append(worker)
        succeeded, value = worker.ask(fn)
        self._idle.put(worker)
        if not succeeded:
            raise value
        result: R = value
        return result

    def stop(self) -> None:
        """Kill the workers. Calls in progress fail."""
        with self._lock:
            self._closed = True
        for worker in self._workers:
            worker.process.kill()

    def close(self) -> None:
        """Release the workers, once no call is in progress."""
        self.stop()
        for worker in self._workers:
            worker.close()


class _Worker:
    def __init__(self, setup: _Setup) -> None:
        self._setup: _Setup | None = setup  # Sent until a call succeeds, which shows that it was unpacked.
        self._shared = _shared_file()
        descriptors = [self._shared.fileno()] if self._shared else []
        self.process = subprocess.Popen(
            [sys.executable, "-c", _MAIN, str(descriptors[0] if descriptors else -1), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            start_new_session=os.name == "posix",  # Only the parent should handle Ctrl-C.
        )

    def ask(self, fn: Callable[[Any], Any]) -> tuple[bool, Any]:
        """Run `fn` in the process. Return whether it succeeded, and its result or its exception."""
        requests, replies = self.process.stdin, self.process.stdout
        assert requests is not None
        assert replies is not None
        request = cloudpickle.dumps(fn)
        try:
            pickle.dump((self._setup, request), requests)
            requests.flush()
            reply, sizes = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise RuntimeError(f"a worker process died, with exit code {self.process.wait()}") from None
        # The next call reuses the shared file, so the arrays are copied out of it.
        buffers = [np.empty(size, np.uint8) for size in sizes]
        if self._shared:
            self._shared.seek(0)
            for buffer in buffers:
                view = buffer.data
                while view:
                    view = view[self._shared.readinto(view) :]
        succeeded, value = pickle.loads(reply, buffers=buffers)
        if succeeded:
            self._setup = None
        return succeeded, value

    def close(self) -> None:
        self.process.wait()
        for file in (self.process.stdin, self.process.stdout, self._shared):
            if file is not None:
                with contextlib.suppress(OSError):
                    file.close()


def _shared_file() -> io.FileIO | None:
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, it is not capped in containers.
        return io.FileIO(os.memfd_create("recordio"), "r+")
    return tempfile.TemporaryFile(buffering=0) if os.name == "posix" else None


def serve(descriptor: int) -> None:
    """Answer calls until the parent closes the pipe. This is the main function of a worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warm_heap()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the caller's function prints must not enter the pipe.
    sys.stdout = sys.stderr
    shared = io.FileIO(descriptor, "r+") if descriptor >= 0 else None
    requests: queue.SimpleQueue[tuple[_Setup | None, bytes]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()
    with open(os.devnull, "rb") as nothing:  # A program that the function runs must not read the requests.
        os.dup2(nothing.fileno(), 0)
    context = None
    while True:
        setup, request = requests.get()
        try:
            if setup is not None and context is None:
                sys.argv = setup[0]
                context = unpack(setup[1])
            reply = _dump((True, pickle.loads(request)(context)), shared)
        except Exception as error:
            reply = _dump((False, error), shared)
        pickle.dump(reply, replies)
        replies.flush()


def _listen(pipe: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, BaseException):
            return pickle.loads, (cloudpickle.dumps(portable(value)),)
        return super().reducer_override(value)


def _dump(value: object, shared: io.FileIO | None) -> tuple[bytes, list[int]]:
    sizes: list[int] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if shared is None or len(view) < _SHARE_FROM:
            return True
        if not sizes:
            shared.seek(0)
        sizes.append(len(view))
        while view:
            view = view[shared.write(view) :]
        return False

    output = io.BytesIO()
    _Pickler(output, protocol=5, buffer_callback=in_band).dump(value)
    return output.getvalue(), sizes
