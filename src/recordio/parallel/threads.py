"""Threads that end with the generator that started them, and that Ctrl-C cannot leave stuck.

`KeyboardInterrupt` can arise between any two steps of the main thread. Inside `threading.Condition`, on which
the standard pool and `Thread.start` are built, it can leave a lock held or turn into a `RuntimeError`. So the
caller's side of this pool uses only queues and locks that are written in C.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import functools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# On Windows, Ctrl-C takes effect only between waits for a lock. Elsewhere it ends the wait.
_WAIT_SECONDS = 0.1 if os.name == "nt" else -1


class Task(Generic[T]):
    """A call that another thread makes."""

    def __init__(self, call: Callable[[], T], gate: Gate | None = None) -> None:
        self.gate = gate
        self._call: Callable[[], T] | None = call
        self._values: list[T] = []
        self._errors: list[BaseException] = []
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        call, self._call = self._call, None
        try:
            if call is None:
                raise CancelledError
            self._values.append(call())
        except BaseException as error:
            self._errors.append(error)
        del call  # Frees the arguments before the caller goes on.
        self._unfinished.release()

    def cancel(self) -> None:
        """Skip the call, unless it has started."""
        self._call = None

    def result(self) -> T:
        """Wait for the call, and hand over its value or raise its error. Call this once."""
        while not self._unfinished.acquire(True, _WAIT_SECONDS):
            pass
        if self._errors:
            raise self._errors.pop()
        return self._values.pop()


class Gate:
    """Lets up to `width` of a pool's tasks run at once. The others wait in order, and occupy no thread.

    Only the pool's threads use its lock. `width` may be changed at any time.
    """

    def __init__(self, width: int) -> None:
        self.width, self._running = width, 0
        self._waiting: deque[Task[Any]] = deque()
        self._lock = threading.Lock()

    def enter(self, task: Task[Any] | None) -> Task[Any] | None:
        """Add a task, if one is given, and return the one that this thread should run, if any."""
        with self._lock:
            if task is not None:
                self._waiting.append(task)
            return self._next()

    def leave(self) -> Task[Any] | None:
        """Note that a task has ended, and return the one that this thread should run next, if any."""
        with self._lock:
            self._running -= 1
            return self._next()

    def has_room(self) -> bool:
        """Return whether a task waits that could run."""
        return bool(self._waiting) and self._running < self.width

    def _next(self) -> Task[Any] | None:
        if not self.has_room():
            return None
        self._running += 1
        return self._waiting.popleft()


class ThreadPool:
    """Runs calls in order on up to `count` threads, which start as work arrives."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._tasks: queue.SimpleQueue[Task[Any] | Gate | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle: deque[None] = deque(maxlen=count)  # An item for each thread that has finished a task.
        self._starting = threading.RLock()
        self._closed = False
        _open_pools.add(self)

    def submit(self, fn: Callable[..., T], *arguments: Any, gate: Gate | None = None) -> Task[T]:
        task = Task(functools.partial(fn, *arguments), gate)
        self._tasks.put(task)
        if self._closed:  # Checked last, since the threads may end at any moment before.
            raise RuntimeError("the threads were stopped")
        if len(self._threads) < self._count:
            with self._starting:
                if self._idle:
                    self._idle.pop()
                elif len(self._threads) < self._count:
                    self._start_thread()
        return task

    def close(self) -> None:
        """Cancel the queued calls, and wait for those in progress."""
        self._closed = True
        self._tasks.put(None)
        # The garbage collector may close a generator in any thread, and a thread cannot join itself.
        if all(thread.ident != threading.get_ident() for thread in self._threads):
            for thread in self._threads:
                if thread.is_alive():
                    thread.join()
        _open_pools.discard(self)

    def _start_thread(self) -> None:
        thread = threading.Thread(target=self._work, name=f"recordio_{len(self._threads)}", daemon=True)
        start = Task(thread.start)
        self._threads.append(thread)
        _thread.start_new_thread(start.run, ())  # Signals never interrupt another thread.
        start.result()

    def _work(self) -> None:
        while (item := self._tasks.get()) is not None:
            gate, task = (item, None) if isinstance(item, Gate) else (item.gate, item)
            del item
            task = task if gate is None else gate.enter(task)
            while task is not None:
                if gate is not None and gate.has_room():  # It has been widened, so call another thread to it.
                    self._tasks.put(gate)
                if self._closed:
                    task.cancel()
                task.run()
                task = None if gate is None else gate.leave()
            self._idle.append(None)
        self._tasks.put(None)  # For the next thread.


_open_pools: set[ThreadPool] = set()


@atexit.register
def _close_pools() -> None:
    """Let calls in progress finish, so that none is inside a library when Python shuts down."""
    for pool in list(_open_pools):
        pool.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_pools.clear)


def thread_pool(count: int) -> contextlib.closing[ThreadPool]:
    """Provide a thread pool. On exit, queued work is cancelled and the threads are joined."""
    return contextlib.closing(ThreadPool(count))


def read_ahead(items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """Yield `items`, which another thread produces up to `depth` ahead. No item may be None."""
    # Ctrl-C can leave the thread unjoined, so closing takes turns with producing. The garbage collector may
    # also close this generator from inside `items`.
    turn = threading.RLock()

    def produce() -> T | None:
        with turn:
            return next(items, None)

    try:
        with thread_pool(1) as pool:
            pending = deque(pool.submit(produce) for _ in range(depth))
            while (item := pending.popleft().result()) is not None:
                pending.append(pool.submit(produce))
                yield item
    finally:
        with turn:
            if not getattr(items, "gi_running", False):
                items.close()
