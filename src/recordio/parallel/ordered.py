"""Ordered parallel work with bounded prefetch."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from recordio.parallel.threads import thread_pool

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_files(fn: Callable[[T], R], items: list[T], remote: bool) -> list[R]:
    """`fn` of every item, overlapping the waits if it goes over a network."""
    if not remote or len(items) < 2:
        return [fn(item) for item in items]
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(fn, items))


def ordered_map(fn: Callable[[T], R], items: Iterable[T], num_workers: int) -> Generator[R, None, None]:
    """`map` on this many threads, or in the caller's if 0. Closing the generator stops them."""
    if not num_workers:
        yield from map(fn, items)
        return
    with thread_pool(num_workers) as pool:
        yield from prefetch_map(pool, fn, items, lambda: 2 * num_workers)


def prefetch_map(
    pool: Executor, fn: Callable[[T], R], items: Iterable[T], depth: Callable[[], int]
) -> Generator[R, None, None]:
    """`map` with up to `depth()` items under way. An error, from `items` too, comes in its turn."""
    pending: deque[Future[R]] = deque()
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
            pending.append(pool.submit(fn, item))
            while len(pending) > depth():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure is not None:
            raise failure
    finally:
        for future in pending:
            future.cancel()
