"""A uniform shuffle of any number of records in bounded memory.

What does not fit is dealt at random into piles on disk, and each pile is then shuffled the same way.
"""

from __future__ import annotations

import contextlib
import os
import random
import tempfile
from collections.abc import Generator, Iterable

from recordio.records.reader import read_records
from recordio.records.writer import RecordWriter

MEMORY_BYTES = 128 << 20
_PILES = 16
_OBJECT_BYTES = 48  # What Python adds to each record that it holds.


def shuffled(
    records: Iterable[bytes], rng: random.Random, temp_dir: str | None = None
) -> Generator[bytes, None, None]:
    source, held, size = iter(records), [], 0
    for record in source:
        held.append(record)
        size += len(record) + _OBJECT_BYTES
        if size > MEMORY_BYTES and len(held) > 2:  # Dealing cannot make a record smaller.
            break
    else:
        rng.shuffle(held)
        yield from held
        return
    with tempfile.TemporaryDirectory(prefix="recordio-shuffle-", dir=temp_dir) as folder:
        paths = [os.path.join(folder, str(number)) for number in range(_PILES)]
        with contextlib.ExitStack() as stack:
            piles = [stack.enter_context(RecordWriter(path)) for path in paths]
            while held:
                rng.choice(piles).write(held.pop())
            for record in source:
                rng.choice(piles).write(record)
        for path in paths:
            yield from shuffled(read_records(path), rng, folder)
            os.remove(path)
