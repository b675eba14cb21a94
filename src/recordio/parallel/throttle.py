"""Finding by trial how many threads should run some work at once.

Threads that make many short calls into NumPy hand the GIL over all the time. On small images, that makes two
threads half as fast as one. So if the threads mostly wait for each other, half as many are tried, and kept
unless they are slower. Threads that wait for anything else, such as a server, are never held back.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from recordio.parallel.threads import Gate

_ROUND_SECONDS = 0.05  # The least time over which a speed is measured.
_LONGEST_ROUND_SECONDS = 0.5
_ONE_CORE = 0.8  # Threads that wait for the GIL still keep this much of a core busy between them.
_BUSY = 0.7  # Threads that run for this share of their time, in one of the last two rounds, are left alone.
_HEAVY_SECONDS = 3e-3  # So are items that take this much CPU time, next to which a handover costs little.
_MARGIN = 1.1  # More threads must be faster by this factor.
_FIRST_REST, _LONGEST_REST = 4, 64  # Rounds between trials. They double while trials change nothing.


@dataclass
class Round:
    """Sums over some calls.

    Attributes:
        items: The amount of work.
        elapsed: The seconds that the calls took together. Time in which they overlap counts once.
        wall: The sum of their durations.
        cpu: Their CPU time.
    """

    calls: int = 0
    items: int = 0
    elapsed: float = 0.0
    wall: float = 0.0
    cpu: float = 0.0


class Tuner:
    """Chooses `threads`, from 1 to `most`, given one round of measurements after another."""

    def __init__(self, most: int) -> None:
        self.threads = self._most = most
        self._before: tuple[int, float] | None = None  # During a trial, the threads and speed before it.
        self._rest, self._next_rest = 1, _FIRST_REST  # The first round is a warm-up.
        self._tries_more, self._idle_rounds, self._speed = False, 0, 0.0

    def see(self, found: Round) -> None:
        """Take the round that ran on the current `threads`."""
        speed = found.items / found.elapsed
        self._idle_rounds = self._idle_rounds + 1 if found.cpu < _BUSY * found.wall else 0
        if found.cpu < _ONE_CORE * found.elapsed or found.cpu > _HEAVY_SECONDS * found.items:
            if self.threads < self._most:
                self.threads, self._before = min(2 * self.threads, self._most), None
                self._lengthen_rest()
        elif self._before is not None:
            self._end_trial(*self._before, speed)
        elif self._rest and 2 * speed > self._speed:  # If the speed has halved, the work has changed.
            self._rest, self._speed = self._rest - 1, speed
        else:
            self._start_trial(speed)

    def _start_trial(self, speed: float) -> None:
        may_cut = self.threads > 1 and self._idle_rounds > 1
        self._rest, self._speed = 0, 0.0
        if self.threads < self._most and (self._tries_more or not may_cut):
            self._before, self.threads = (self.threads, speed), min(2 * self.threads, self._most)
        elif may_cut:
            self._before, self.threads = (self.threads, speed), self.threads // 2

    def _end_trial(self, threads: int, speed: float, new_speed: float) -> None:
        self._before, tried_more = None, self.threads > threads
        is_kept = new_speed > _MARGIN * speed if tried_more else speed <= _MARGIN * new_speed
        self._tries_more = tried_more == is_kept  # Go on in a direction that gains, and else turn round.
        if not is_kept:
            self.threads, self._speed = threads, speed
            self._lengthen_rest()

    def _lengthen_rest(self) -> None:
        self._rest, self._next_rest = self._next_rest, min(2 * self._next_rest, _LONGEST_REST)


class Throttle(Gate):
    """A gate whose width follows a `Tuner`. Each call that passes it must be `measured`."""

    def __init__(self, most: int) -> None:
        super().__init__(most)
        self._tuner, self._round = Tuner(most), Round()
        self._measuring = threading.Lock()
        # A clock that runs at 1/n of the speed while n calls overlap, so that it gives each its share.
        self._calls, self._clock, self._read_at = 0, 0.0, 0.0

    @contextlib.contextmanager
    def measured(self, items: int) -> Iterator[None]:
        """Enclose a call that handles this many items."""
        with self._measuring:
            width, clock = self.width, self._advance(1)
        wall, cpu = time.perf_counter(), time.thread_time()
        try:
            yield
        finally:
            wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
            with self._measuring:
                elapsed = self._advance(-1) - clock
                if width == self.width:
                    self._add(items, elapsed, wall, cpu)

    def _advance(self, calls: int) -> float:
        now = time.perf_counter()
        if self._calls:
            self._clock += (now - self._read_at) / self._calls
        self._calls, self._read_at = self._calls + calls, now
        return self._clock

    def _add(self, items: int, elapsed: float, wall: float, cpu: float) -> None:
        sums = self._round
        sums.calls, sums.items = sums.calls + 1, sums.items + items
        sums.elapsed, sums.wall, sums.cpu = sums.elapsed + elapsed, sums.wall + wall, sums.cpu + cpu
        if sums.elapsed >= (_ROUND_SECONDS if sums.calls >= 2 * self.width else _LONGEST_ROUND_SECONDS):
            self._tuner.see(sums)
            self.width, self._round = self._tuner.threads, Round()
