"""Reading many records of a local file by offset, without taking the GIL between them. It needs POSIX."""

from __future__ import annotations

from numba import types

from recordio.kernels.compiler import kernel, reads, writes
from recordio.kernels.framing import frame_end
from recordio.kernels.words import Array

_pread = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))


@kernel((types.intc, reads("int64"), reads("int64"), reads("int64"), writes("uint8")))
def read_frames(descriptor: int, offsets: Array, sizes: Array, starts: Array, data: Array) -> bool:
    """Read `sizes[i]` bytes at `offsets[i]` into `data` at `starts[i]`. Return whether all are valid frames.

    This stops at the first failure. The caller then reads again in Python, to find the cause.
    """
    for i in range(len(offsets)):
        start, stop = starts[i], starts[i] + sizes[i]
        if not 0 <= start <= stop <= len(data):
            return False
        if _pread(descriptor, data.ctypes.data + types.uintp(start), sizes[i], offsets[i]) != sizes[i]:
            return False
        if frame_end(data, start, stop) != stop:
            return False
    return True
