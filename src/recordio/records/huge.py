"""Reading a local file's huge records on several threads.

One thread reads and verifies about 5 GB a second, which is less than the workers of a dataset can use.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from recordio.allocator import empty_bytes
from recordio.limit import limits
from recordio.parallel.ordered import prefetch_map
from recordio.parallel.threads import thread_pool
from recordio.records import framing
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.storage.local import LocalFile

HUGE_RECORD = 8 << 20  # A smaller record would not repay starting the threads.
_THREADS = 2
_AHEAD_BYTES = 128 << 20  # A larger record is read only when the caller asks for it.


class _Frame(NamedTuple):
    """Where a payload is in the file, the object that will hold it, and a writable view of that."""

    start: int
    payload: bytes
    view: memoryview


def read_run(file: LocalFile, offset: int, stop: int) -> Generator[bytes, None, None]:
    """Yield consecutive valid huge records that start from `offset` to before `stop`.

    This may end at any record. The caller reads on from there, and finds the cause of any damage.
    """
    if not hasattr(os, "preadv"):
        return

    def fill(frame: _Frame) -> bytes | None:
        start, payload, view = frame
        if os.preadv(file.fileno(), [view], start) < len(payload):
            return None
        return payload if framing.footer(payload) == file.read_at(start + len(payload), FOOTER) else None

    ahead = 0

    def frames() -> Iterator[_Frame]:
        # Allocate in the caller's thread, since glibc soon returns other threads' large blocks to the system.
        nonlocal ahead
        for start, length in _payload_spans(file, offset, stop):
            ahead = min(_THREADS, _AHEAD_BYTES // length)
            yield _Frame(start, *empty_bytes(length))

    process = os.getpid()
    with (
        thread_pool(_THREADS) as pool,
        closing(prefetch_map(pool, fill, frames(), lambda: ahead)) as payloads,
    ):
        # A fork has none of these threads.
        while os.getpid() == process and (payload := next(payloads, None)):
            yield payload


def _payload_spans(file: LocalFile, offset: int, stop: int) -> Iterator[tuple[int, int]]:
    """Yield the start and length of each payload, up to the first that is not huge or may not be read."""
    while offset < stop:
        length = framing.declared_length(file.read_at(offset, HEADER)) or 0
        if not HUGE_RECORD <= length <= min(limits.max_record_bytes, (file.size or 0) - offset - OVERHEAD):
            return
        yield offset + HEADER, length
        offset += length + OVERHEAD
