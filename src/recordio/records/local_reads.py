"""Reading many small records of local files by offset, with one compiled call for each file.

In Python, each record's read releases the GIL and waits to get it back, which stalls the threads that parse.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recordio.kernels.loader import load
from recordio.limit import limits
from recordio.records.framing import FOOTER, HEADER, OVERHEAD
from recordio.records.payloads import Payloads, Spans
from recordio.storage.local import LocalFile
from recordio.storage.streams import RangeReader

_FEW = 16
_LARGE = 64 << 10  # For larger records, one Python call per record costs less than the copy made here.


def read_compiled(open_file: Callable[[int], RangeReader], places: NDArray[np.int64]) -> Payloads | None:
    """Return the records at these rows from `Table.locate`.

    None means that the caller must read them one by one, which also finds the cause of any damage.
    """
    files, _, offsets, sizes = places.T
    if len(places) < _FEW or not hasattr(os, "pread"):
        return None
    if sizes.min() < OVERHEAD or sizes.max() - OVERHEAD > min(_LARGE, limits.max_record_bytes):
        return None
    if not (kernels := load("local_reads", len(places) * 4e-6)):
        return None
    stops = sizes.cumsum()
    starts, data = stops - sizes, np.empty(stops[-1], np.uint8)
    order = (files << 48 | offsets).argsort()  # Visit each file once, from front to back.
    files, reads = files[order], (offsets[order], sizes[order], starts[order])
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(files)) + 1).tolist(), len(files)]):
        file = open_file(int(files[first]))
        if not isinstance(file, LocalFile):
            return None
        if not kernels.read_frames(file.fileno(), *(part[first:last] for part in reads), data):
            return None
        file.check_ranges()
    return Payloads([Spans(data.tobytes(), starts + HEADER, stops - FOOTER)])
