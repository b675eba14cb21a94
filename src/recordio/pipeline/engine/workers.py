"""The threads and processes of one iteration. All sources of a mixture share them."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recordio.errors import OnCorrupt
from recordio.parallel.ordered import prefetch_map
from recordio.parallel.shared_arrays import Adjacent
from recordio.parallel.threads import Gate, ThreadPool, thread_pool
from recordio.parallel.throttle import Throttle
from recordio.pipeline.stages.collate import stacked_arrays
from recordio.pipeline.stages.route import Route
from recordio.pipeline.stages.watch import Watch

if TYPE_CHECKING:
    from recordio.parallel.processes import ProcessPool

T = TypeVar("T")
R = TypeVar("R")


class Demand(NamedTuple):
    """The route of one dataset, and the workers and memory that it asks for.

    With `is_automatic`, the caller left `num_workers` to us, so fewer may run at once.
    """

    route: Route
    num_workers: int = 0
    processes: bool = False
    prefetch_bytes: int = 0
    is_automatic: bool = False


@dataclass
class Pool:
    """Threads, and worker processes that each hold the routes in `remote`."""

    threads: ThreadPool | None
    size: int
    processes: ProcessPool[list[Route]] | None
    remote: list[Route]


class IdleProcesses:
    """Keeps a dataset's worker processes between iterations. They end when this is dropped."""

    def __init__(self) -> None:
        self._pools: list[ProcessPool[list[Route]]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return IdleProcesses, ()

    def take(self, context: list[Route]) -> ProcessPool[list[Route]]:
        """Return a pool with `context`. That is pickled again, since its functions may have been changed."""
        from recordio.parallel.processes import ProcessPool

        with contextlib.suppress(IndexError):
            if (pool := self._pools.pop()).reuse(context):
                return pool
            pool.close()
        return ProcessPool(context)

    def keep(self, pool: ProcessPool[list[Route]]) -> None:
        self._pools = [pool]

    def close(self) -> None:
        while self._pools:
            self._pools.pop().close()


@contextlib.contextmanager
def start_pool(demands: Sequence[Demand], idle: IdleProcesses) -> Iterator[Pool]:
    """Provide a pool as large as the largest demand. Threads and processes are created as work arrives.

    The processes go back to `idle` if the block ends normally. Otherwise they are killed, so that leaving a
    loop never waits for the caller's functions.
    """
    size = max(demand.num_workers for demand in demands)
    remote = [demand.route for demand in demands if demand.processes and demand.num_workers]
    if not remote:
        with thread_pool(size) if size else contextlib.nullcontext() as threads:
            yield Pool(threads, size, None, [])
        return
    processes = idle.take(remote)
    try:
        with thread_pool(size) as threads:
            try:
                yield Pool(threads, size, processes, remote)
            except BaseException:
                # Kill the processes first, so that the threads that wait on them can be joined.
                processes.stop()
                raise
    except BaseException:
        processes.close()
        raise
    idle.keep(processes)


class Workers:
    """One dataset's use of a pool.

    Attributes:
        count: How many calls may run at once. With 0 they run in the calling thread.
        share: The fraction of a mixture's elements that this dataset gives, which scales its prefetching.
        remote: Whether the calls run in other processes.
        budget: How many bytes each `map` may prefetch.
        skips: Whether the iteration goes on after a `RecordError`.
    """

    def __init__(self, pool: Pool, demand: Demand, share: float, on_corrupt: OnCorrupt) -> None:
        self.route, self.count, self.share = demand.route, demand.num_workers, share
        self.remote, self.skips = demand.processes and self.count > 0, on_corrupt != "raise"
        # Each leg that works, and `batch_transform`, prefetches. They divide the memory among them.
        maps = sum(leg.form != "raw" for leg in self.route.legs)
        maps = max(maps + (self.route.functions.get("batch_transform") is not None), 1)
        self.budget = max(int(demand.prefetch_bytes * share / maps), 1)
        self._is_automatic = demand.is_automatic
        self._threads = pool.threads if self.count else None
        self._processes = pool.processes if self.remote else None
        self._slot = pool.remote.index(self.route) if self.remote else 0
        # A larger pool must not run a function in more threads than its dataset allows.
        self._permits = threading.Semaphore(self.count) if 0 < self.count < pool.size else None

    def map(
        self,
        fn: Callable[[T], R],
        items: Iterable[T],
        depth: Callable[[], int],
        size: Callable[[T], float],
        gate: Gate | None = None,
    ) -> Generator[R, None, None]:
        """Yield `fn` of each item, in order.

        A dataset on its own keeps `depth()` items in progress, as long as they fit in the budget. `size`
        estimates the bytes that an item and its result take.
        """
        if self._threads is None:
            return (fn(item) for item in items)

        def limited(item: T) -> R:
            with self._permits or contextlib.nullcontext():
                return fn(item)

        return prefetch_map(
            self._threads,
            limited,
            items,
            lambda: max(round(depth() * self.share), 1),
            lambda item: size(item) / self.budget,
            gate,
        )

    def throttle(self) -> Throttle | None:
        """Return a gate that finds the best number of threads for some work, if that is ours to choose."""
        return Throttle(self.count) if self._is_automatic and self.count > 1 and not self.remote else None

    def watch(self, option: str) -> Watch | None:
        """Return a `Watch` for the function of this option, if several threads call it."""
        return Watch(option) if self.count > 1 and not self.remote else None

    def call(self, method: Callable[..., R], *arguments: Any) -> R:
        """Call a method of `Route`, in a worker process if the dataset uses those."""
        if self._processes is None:
            return method(self.route, *arguments)
        result: R = self._processes.call(functools.partial(_call, self._slot, method, arguments))
        return result


def _call(slot: int, method: Callable[..., Any], arguments: tuple[Any, ...], remote: list[Route]) -> Any:
    """Run in a worker process. The arrays of elements are laid out so that stacking them needs no copy."""
    route = remote[slot]
    result = method(route, *arguments)
    if method is Route.process and route.legs[arguments[0]].into == "stack" and len(result.values):
        return Adjacent(result, stacked_arrays(result.values))
    return result
