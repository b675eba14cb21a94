"""Worker processes, for work that holds the GIL and so gains nothing from threads.

Workers are fresh interpreters, not forks, and never import `__main__`: functions are sent with cloudpickle,
so lambdas work and scripts need no guard. A worker exits with its parent, even if that was killed. The
streams between them carry only short notices. Requests and replies are pickled into a file in shared memory,
and large arrays return through `shared_arrays`. On Windows everything goes through the streams.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import IO, Any, Generic, NamedTuple, TypeVar

import cloudpickle

from recordio.allocator import warm_heap
from recordio.limit import limits
from recordio.parallel import child
from recordio.parallel.relay import Caught, Collector, Filter, current_filters, reissue
from recordio.parallel.shared_arrays import Adjacent, Layout, Offer, Receiver, Sender, unnamed_file

C = TypeVar("C")
R = TypeVar("R")
_Setup = tuple[list[str], bytes]  # sys.argv, and the packed context.


class _Request(NamedTuple):
    """What the parent sends. `body` is None if it is in the shared file."""

    setup: _Setup | None
    filters: list[Filter]
    offer: Offer | None
    body: bytes | None


class _Reply(NamedTuple):
    """What the worker sends back. `segment` holds the large arrays."""

    has_context: bool
    warnings: list[Caught]
    segment: int | None
    body: bytes | None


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
    """Runs calls in worker processes that each hold `context`. It starts one for each concurrent call.

    The processes end when the pool is closed or dropped.
    """

    def __init__(self, context: C) -> None:
        self._setup = sys.argv, pack(context)
        self._inherited = _inherited()
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._lock = threading.Lock()
        self._closed = False
        self._release = weakref.finalize(self, _release, self._workers, os.getpid())

    def reuse(self, context: C) -> bool:
        """Give the idle workers a new context. Return False if new processes would behave differently."""
        if self._inherited != _inherited() or not all(w.process.is_alive() for w in self._workers):
            return False
        self._setup = sys.argv, pack(context)
        return True

    def call(self, fn: Callable[[C], R]) -> R:
        """Return `fn(context)`, computed in a worker. A result that is an `Adjacent` gives its value."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            with self._lock:
                if self._closed:
                    raise RuntimeError("the worker processes were stopped") from None
                worker = _Worker()
                self._workers.append(worker)
        succeeded, value, caught = worker.ask(self._setup, fn)
        self._idle.put(worker)
        reissue(caught)
        if not succeeded:
            try:
                raise value
            finally:
                del value  # Or the error and this frame would form a cycle, which holds the call's inputs.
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
        self._closed = True
        self._release()


def _inherited() -> tuple[object, ...]:
    """Return what a worker takes from this process when it starts."""
    return os.getpid(), os.stat(".").st_ino, list(sys.path), dict(os.environ)


def _release(workers: list[_Worker], owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's workers alone.
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.close()


class _Worker:
    def __init__(self) -> None:
        self._setup: _Setup | None = None  # The setup that was last sent to the process.
        self._file: io.FileIO | None = None
        self._receiver: Receiver | None = None
        descriptors = []
        with contextlib.ExitStack() as stack:
            if child.IS_POSIX:
                ours, theirs = socket.socketpair()
                self._file, self._receiver = unnamed_file(), Receiver(ours)
                descriptors = [self._file.fileno(), stack.enter_context(theirs).fileno()]
            self.process = child.Child(serve, descriptors)

    def ask(self, setup: _Setup, fn: Callable[[Any], Any]) -> tuple[bool, Any, list[Caught]]:
        """Run `fn` in the process. Return whether it succeeded, its result or exception, and its warnings."""
        body = _write_body(self._file, lambda output: cloudpickle.dump(fn, output))
        offer = None if self._receiver is None else self._receiver.offer()
        request = _Request(None if setup is self._setup else setup, current_filters(), offer, body)
        try:
            self.process.wait_until_ready()
            pickle.dump(request, self.process.requests)
            self.process.requests.flush()
            reply: _Reply = pickle.load(self.process.replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            code = self.process.exit_code()
            cause = " (it was killed, which often means a lack of memory)" if code == -9 else ""
            raise RuntimeError(f"a worker process died, with exit code {code}{cause}") from None
        self._setup = setup if reply.has_context else None
        with _open_body(self._file, reply.body) as data:
            if self._receiver is None or offer is None:
                succeeded, value = pickle.load(data)
            else:
                succeeded, value = self._receiver.load(data, offer, reply.segment)
        return succeeded, value, reply.warnings

    def close(self) -> None:
        self.process.close()
        for file in (self._file, self._receiver):
            if file is not None:
                with contextlib.suppress(OSError):
                    file.close()


def _write_body(file: io.FileIO | None, dump: Callable[[IO[bytes]], None]) -> bytes | None:
    """Call `dump` on the shared file. If there is none, return what it wrote."""
    if file is None:
        dump(buffer := io.BytesIO())
        return buffer.getvalue()
    file.seek(0)
    with open(file.fileno(), "wb", closefd=False) as output:
        dump(output)
    return None


def _open_body(file: io.FileIO | None, body: bytes | None) -> IO[bytes]:
    if file is None:
        return io.BytesIO(body or b"")
    file.seek(0)
    return open(file.fileno(), "rb", closefd=False)


def serve(channel: int | None = None, shared: int | None = None, segments: int | None = None) -> None:
    """Answer calls until the parent ends. This is the main function of a worker."""
    code = 1
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        warm_heap()
        stream, replies = child.connect_to_parent(channel)
        requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(stream, requests), daemon=True).start()
        file = None if shared is None else io.FileIO(shared, "r+")
        sender = None if segments is None else Sender(socket.socket(fileno=segments))
        _answer(requests, replies, file, sender)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            code = stop.code or 0
        else:
            print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)  # A normal exit would wait for the threads and processes that a call has started.


def _answer(
    requests: queue.SimpleQueue[_Request], replies: IO[bytes], file: io.FileIO | None, sender: Sender | None
) -> None:
    context, collector = None, Collector([])
    while True:
        setup, filters, offer, body = requests.get()
        collector.caught = []
        try:
            if setup is not None:
                sys.argv, context = setup[0], None
                context = unpack(setup[1])
            if filters != collector.filters:
                collector.close()
                collector = Collector(filters)
            with _open_body(file, body) as data, collector.collect(all_threads=True):
                segment, body = _send(True, pickle.load(data)(context), file, sender, offer)
        except Exception as error:
            segment, body = _send(False, error, file, sender, offer)
        pickle.dump(_Reply(context is not None, collector.caught, segment, body), replies)
        replies.flush()


def _listen(stream: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        child.end_with_descendants()


def _send(
    succeeded: bool, result: Any, file: io.FileIO | None, sender: Sender | None, offer: Offer | None
) -> tuple[int | None, bytes | None]:
    """Store a result or an exception, and return the `segment` and `body` of the reply."""
    value, groups = result if isinstance(result, Adjacent) else (result, ())
    layout = None if sender is None else Layout(groups)
    body = _write_body(file, lambda output: _Pickler(output, layout).dump((succeeded, value)))
    if sender is None or layout is None or offer is None:
        return None, body
    return sender.fill(layout, offer), body


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, output: IO[bytes], layout: Layout | None) -> None:
        super().__init__(output, protocol=5)
        self._layout = layout

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, BaseException):
            return pickle.loads, (cloudpickle.dumps(portable(value)),)
        return (self._layout and self._layout.reduce(value)) or super().reducer_override(value)
