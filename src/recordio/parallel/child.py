"""Starting a worker process, talking to it, and ending it with all that it started.

On POSIX the two sides talk over a socket of their own, which nothing printed can enter. A fork of either side
keeps that socket open, so each side also watches whether the other still lives. Windows has no forks, and
uses the standard streams. There the parent skips what Python printed while it started.
"""

from __future__ import annotations

import contextlib
import io
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import IO, Any, NoReturn

from recordio.parallel.windows_job import tie_descendants_to_this_process

IS_POSIX = os.name == "posix"

_READY = b"recordio worker ready\n"
_WATCH_SECONDS = 0.1


class Child:
    """A Python process that calls the function `main` with `descriptors`, which it inherits.

    Attributes:
        requests: The stream to the process.
        replies: The stream from it. Call `wait_until_ready` before reading.
    """

    def __init__(self, main: Callable[..., object], descriptors: Sequence[int]) -> None:
        self._ended = False
        self._is_ready = False
        if not IS_POSIX:
            self._process = subprocess.Popen(
                _command(main, []),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Keeps Ctrl-C from it.
            )
            assert self._process.stdin is not None
            assert self._process.stdout is not None
            self.requests, self.replies = self._process.stdin, self._process.stdout
            return
        ours, theirs = socket.socketpair()
        with theirs:
            inherited = [theirs.fileno(), *descriptors]
            process = self._process = subprocess.Popen(
                _command(main, inherited),
                stdin=subprocess.DEVNULL,
                stdout=2,  # The caller's standard output may be its result.
                pass_fds=inherited,
                start_new_session=True,  # Only the parent should handle Ctrl-C.
            )
        self.replies, self.requests = _streams(ours, lambda: process.poll() is None)

    def wait_until_ready(self) -> None:
        while not self._is_ready:
            if not (line := self.replies.readline()):
                raise EOFError
            self._is_ready = line.endswith(_READY)
            if printed := line.removesuffix(_READY):
                os.write(2, printed)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def exit_code(self) -> int:
        """End a process that has stopped answering, and return its exit code."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.kill()
        return self._process.wait()

    def kill(self) -> None:
        """Kill the process and those that it started."""
        if sys.platform != "win32" and not self._ended:  # Once, since the number can pass to another group.
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._ended = True
        self._process.kill()

    def close(self) -> None:
        self._process.wait()
        for stream in (self.requests, self.replies):
            with contextlib.suppress(OSError, ValueError):  # A request may be left half written.
                stream.close()


def _command(main: Callable[..., object], descriptors: Sequence[int]) -> list[str]:
    call = f"from {main.__module__} import {main.__name__} as main; main(*{list(descriptors)})"
    return [sys.executable, "-c", f"import sys; sys.path[:] = sys.argv[1:]; {call}", *map(str, sys.path)]


def connect_to_parent(descriptor: int | None) -> tuple[IO[bytes], IO[bytes]]:
    """In the child, return the streams of requests and of replies."""
    if descriptor is None:
        tie_descendants_to_this_process()
        requests: IO[bytes] = os.fdopen(os.dup(0), "rb")
        replies: IO[bytes] = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:  # A program that the child runs must not read the requests.
            os.dup2(nothing.fileno(), 0)
    else:
        parent = os.getppid()
        os.set_inheritable(descriptor, False)
        requests, replies = _streams(socket.socket(fileno=descriptor), lambda: os.getppid() == parent)
    sys.stdout.flush()
    sys.stdout = sys.stderr
    replies.write(_READY)
    replies.flush()
    return requests, replies


def end_with_descendants() -> NoReturn:
    """In the child, exit and kill the processes that it started."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _streams(connection: socket.socket, peer_is_alive: Callable[[], bool]) -> tuple[IO[bytes], IO[bytes]]:
    connection.settimeout(_WATCH_SECONDS)
    raw = _WatchedSocket(connection, peer_is_alive)
    return io.BufferedReader(raw), io.BufferedWriter(raw)


class _WatchedSocket(io.RawIOBase):
    """A socket that raises `BrokenPipeError` where it would wait for a process that has ended."""

    def __init__(self, connection: socket.socket, peer_is_alive: Callable[[], bool]) -> None:
        self._connection, self._peer_is_alive = connection, peer_is_alive

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._transfer(self._connection.recv_into, buffer)

    def write(self, data: Any) -> int:
        return self._transfer(self._connection.send, data)

    def close(self) -> None:
        self._connection.close()
        super().close()

    def _transfer(self, move: Callable[[Any], int], data: Any) -> int:
        while True:
            try:
                return move(data)
            except TimeoutError:
                if not self._peer_is_alive():
                    raise BrokenPipeError("the other process has ended") from None
