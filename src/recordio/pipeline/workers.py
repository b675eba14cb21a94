"""The threads and processes of one iteration. All sources of a mixture share them."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recordio.parallel.ordered import prefetch_map
from recordio.parallel.threads import thread_pool
from recordio.pipeline.stages import Stages

if TYPE_CHECKING:
    from recordio.parallel.processes import ProcessPool

T = TypeVar("T")
R = TypeVar("R")


class Demand(NamedTuple):
    """The stages of one dataset, and the workers that it asks for."""

    stages: Stages
    num_workers: int
    processes: bool


@dataclass
class Pool:
    """Threads, and worker processes that each hold the stages in `remote`."""

    threads: Executor | None
    size: int
    processes: ProcessPool[list[Stages]] | None
    remote: list[Stages]


@contextlib.contextmanager
def start_pool(demands: Sequence[Demand]) -> Iterator[Pool]:
    """Start a pool as large as the largest demand. Threads and processes are created as work arrives."""
    size = max(demand.num_workers for demand in demands)
    remote = [demand.stages for demand in demands if demand.processes and demand.num_workers]
    with contextlib.ExitStack() as stack:
        processes = None
        if remote:
            from recordio.parallel.processes import ProcessPool

            processes = stack.enter_context(contextlib.closing(ProcessPool(remote)))
        threads = stack.enter_context(thread_pool(size)) if size else None
        if processes is not None:
            stack.callback(processes.stop)  # Runs first, so that threads that wait on them can be joined.
        yield Pool(threads, size, processes, remote)


class Workers:
    """One dataset's use of a pool.

    Attributes:
        count: How many calls may run at once. With 0 they run in the calling thread.
        share: The fraction of a mixture's elements that this dataset gives, which scales its prefetching.
    """

    def __init__(self, pool: Pool, demand: Demand, share: float) -> None:
        self.stages, self.count, self.share = demand.stages, demand.num_workers, share
        self._threads = pool.threads if self.count else None
        self._processes = pool.processes if demand.processes and self.count else None
        self._slot = pool.remote.index(self.stages) if self._processes else 0
        # A larger pool must not run a function in more threads than its dataset allows.
        self._permits = threading.Semaphore(self.count) if 0 < self.count < pool.size else None

    def map(
        self, fn: Callable[[T], R], items: Iterable[T], depth: Callable[[], int]
    ) -> Generator[R, None, None]:
        """Yield `fn` of each item, in order. A dataset on its own keeps `depth()` items in progress."""
        if self._threads is None:
            return (fn(item) for item in items)

        def limited(item: T) -> R:
            with self._permits or contextlib.nullcontext():
                return fn(item)

        return prefetch_map(self._threads, limited, items, lambda: max(round(depth() * self.share), 1))

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the stages, in a worker process if the dataset uses those."""
        if self._processes is None:
            return getattr(self.stages, method)(*arguments)
        return self._processes.call(functools.partial(_call, self._slot, methodcaller(method, *arguments)))


def _call(slot: int, method: Callable[[Stages], Any], remote: list[Stages]) -> Any:
    return method(remote[slot])
