"""Mapping a function over items in parallel and in order, with bounded prefetching."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import TypeVar

from recordio.parallel.threads import Gate, Task, ThreadPool, thread_pool

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """Return how many cores this process can keep busy, given its affinity and any container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *cpu_quotas(Path("/"))])


def cpu_quotas(root: Path) -> list[int]:
    """Return the CPU quotas, in cores rounded up, of this process's control groups and their ancestors."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 names no controllers. In a container, the process's own group is mounted as the top one.
        mount, group = root / "sys/fs/cgroup" / ("cpu" if controllers else ""), Path(path.lstrip("/"))
        for folder in (mount / ancestor for ancestor in (group, *group.parents)):
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(_read(folder / name) for name in names).split()
            if len(words) == 2 and words[0].isdigit():  # No quota is written as "max" or -1.
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return quotas


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def map_files(fn: Callable[[T], R], items: list[T], remote: bool) -> list[R]:
    """Return `fn` of each item. For `remote` files the calls run in threads, so that their waits overlap."""
    if not remote or len(items) < 2:
        return [fn(item) for item in items]
    with thread_pool(32) as pool:
        tasks = [pool.submit(fn, item) for item in items]
        return [task.result() for task in tasks]


def ordered_map(fn: Callable[[T], R], items: Iterable[T], num_workers: int) -> Generator[R, None, None]:
    """Like `map`, on `num_workers` threads or, with 0, in this one. Closing the generator stops them."""
    if not num_workers:
        yield from map(fn, items)
        return
    with thread_pool(num_workers) as pool:
        yield from prefetch_map(pool, fn, items, lambda: 2 * num_workers)


def prefetch_map(
    pool: ThreadPool,
    fn: Callable[[T], R],
    items: Iterable[T],
    depth: Callable[[], int],
    weigh: Callable[[T], float] = lambda _: 0.0,
    gate: Gate | None = None,
) -> Generator[R, None, None]:
    """Like `map`, working ahead of the caller. An error, even from `items`, is raised in order.

    Up to `depth()` items are in progress, as long as their weights add up to at most 1, and always one.
    """
    pending: deque[Task[R]] = deque()
    weights: deque[float] = deque()
    source = iter(items)
    failure = None
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append(pool.submit(fn, item, gate=gate))
            weights.append(weigh(item))
            del item
            while len(pending) > depth() or (len(pending) > 1 and sum(weights) > 1):
                weights.popleft()
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure is not None:
            raise failure
    finally:
        for task in pending:
            task.cancel()
