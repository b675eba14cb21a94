"""Returning arrays from a worker process through shared memory, with no copy in the parent.

The worker copies the large arrays of a reply into one segment, and the parent's arrays are views of that. The
segment is reused only when the last view is gone. Segments are unnamed files, so a crash leaves none behind.
"""

from __future__ import annotations

import functools
import io
import math
import mmap
import os
import pickle
import socket
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SHARE_FROM = 32 << 10  # Smaller arrays are cheaper to pickle.

_ALIGNMENT = 64
_MOST_LENT = 6  # Segments for each worker. Each takes a file descriptor, so beyond this arrays are copied.
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork)


def unnamed_file() -> io.FileIO:
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, this is not capped in containers.
        return io.FileIO(os.memfd_create("recordio"), "r+")
    return tempfile.TemporaryFile(buffering=0)


class Adjacent(NamedTuple):
    """A worker's result, and groups of its arrays to place end to end, so that `joined` can view them."""

    value: Any
    groups: Iterable[Sequence[NDArray[Any]]]


class Offer(NamedTuple):
    """The numbers of a segment that the worker may overwrite, and of all that the parent still keeps."""

    free: int | None
    known: frozenset[int]


class Joinable(np.ndarray[Any, Any]):
    """Memory in which a worker placed arrays end to end. Each of them has this as its `base`.

    NumPy shortens a chain of bases only through plain arrays, so this stays alive as long as any view does.
    """


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any] | None:
    """Return the arrays' values as one vector without copying, if a worker placed them end to end."""
    memory, dtype = arrays[0].base, arrays[0].dtype
    if type(memory) is not Joinable:
        return None
    start = end = arrays[0].ctypes.data
    for array in arrays:
        if array.base is not memory or array.dtype != dtype or not array.flags.c_contiguous:
            return None
        if array.size and array.ctypes.data != end:
            return None
        end += array.nbytes
    return np.ndarray((end - start) // dtype.itemsize, dtype, memory, start - memory.ctypes.data)


def _shared_array(offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    raise pickle.UnpicklingError("an array in shared memory can be unpickled only by a Receiver")


class Layout:
    """Where each array of one reply goes in its segment."""

    def __init__(self, groups: Iterable[Sequence[NDArray[Any]]] = ()) -> None:
        self.size = 0
        self.arrays: dict[int, tuple[int, NDArray[Any]]] = {}  # By `id`.
        for group in groups:
            if all(map(is_plain, group)) and len({array.dtype for array in group}) == 1:
                self._add(group)

    def _add(self, group: Sequence[NDArray[Any]]) -> None:
        if sum(array.nbytes for array in group) < SHARE_FROM:
            return
        self.size += -self.size % _ALIGNMENT
        for array in group:
            if id(array) not in self.arrays:
                self.arrays[id(array)] = self.size, array
                self.size += array.nbytes

    def reduce(self, value: object) -> Any:
        """Return how to pickle `value` as a reference to the segment, or None if it does not belong there."""
        if type(value) is not np.ndarray:
            return None
        if id(value) not in self.arrays and value.nbytes >= SHARE_FROM and is_plain(value):
            self._add([value])
        place = self.arrays.get(id(value))
        return place and (_shared_array, (place[0], value.shape, value.dtype))


def is_plain(array: object) -> bool:
    """Return whether this is an ordinary array, whose bytes are all there is to it."""
    return type(array) is np.ndarray and not array.dtype.hasobject and array.dtype.isnative


class Sender:
    """The worker's side. It creates the segments, and passes each to the parent once, over `connection`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._segments: dict[int, mmap.mmap] = {}
        self._created = 0

    def fill(self, layout: Layout, offer: Offer) -> int | None:
        """Copy the arrays of `layout` into a segment. Return its number, or None if there are no arrays."""
        self._segments = {number: kept for number, kept in self._segments.items() if number in offer.known}
        if not layout.size:
            return None
        number = offer.free
        if number is None or len(self._segments[number]) < layout.size:
            number = self._create(math.ceil(layout.size * 1.25))  # Pages that are never written cost nothing.
        for offset, array in layout.arrays.values():
            np.ndarray(array.shape, array.dtype, self._segments[number], offset)[...] = array
        return number

    def _create(self, size: int) -> int:
        self._created += 1
        with unnamed_file() as file:
            file.truncate(size)
            self._segments[self._created] = mmap.mmap(file.fileno(), size)
            socket.send_fds(self._connection, [b"\0"], [file.fileno()])
        return self._created


class Receiver:
    """The parent's side, for one worker. One thread uses it at a time, but any may free a segment."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._segments: dict[int, mmap.mmap] = {}
        self._free: deque[int] = deque()

    def offer(self) -> Offer:
        return Offer(self._free.pop() if self._free else None, frozenset(self._segments))

    def load(self, reply: IO[bytes], offer: Offer, number: int | None) -> Any:
        """Unpickle the reply to a request that carried `offer`. Its arrays are in the segment `number`."""
        if number is None:
            if offer.free is not None:
                self._free.append(offer.free)
            return pickle.load(reply)
        if number != offer.free:
            self._replace(offer.free, number)
        memory = Joinable(len(self._segments[number]), np.uint8, self._segments[number])
        weakref.finalize(memory, _give_back, self._segments, self._free, number, _forks)
        copy = len(self._segments) - len(self._free) > _MOST_LENT
        return _Unpickler(reply, functools.partial(_view, memory, copy)).load()

    def _replace(self, too_small: int | None, number: int) -> None:
        if too_small is not None:
            del self._segments[too_small]
        descriptors = socket.recv_fds(self._connection, 1, 1)[1]
        if not descriptors:
            raise OSError("cannot receive shared memory from a worker process: too many open files")
        with io.FileIO(descriptors[0], "r+") as file:
            self._segments[number] = mmap.mmap(file.fileno(), 0)

    def close(self) -> None:
        """Release the segments. One that is in use stays until its arrays are gone."""
        self._connection.close()
        self._segments.clear()


def _give_back(segments: dict[int, mmap.mmap], free: deque[int], number: int, forks: int) -> None:
    if forks == _forks:
        free.append(number)
    else:  # A forked child may still be using the arrays, so the segment must never be overwritten.
        segments.pop(number, None)


def _view(memory: Joinable, copy: bool, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    view = np.ndarray(shape, dtype, memory, offset)
    return view.copy() if copy else view


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], view: Callable[..., Any]) -> None:
        super().__init__(file)
        self._view = view

    def find_class(self, module: str, name: str) -> Any:
        is_array = (module, name) == (__name__, _shared_array.__name__)
        return self._view if is_array else super().find_class(module, name)
