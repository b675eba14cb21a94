"""Which records a shard reads in an epoch, and in what order: a pure function of seed, epoch and data.

Local uncompressed files are read by number when they are shuffled or dealt by record. All else is streamed.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from recordio.errors import RecordError
from recordio.pipeline.chunks import POSITION, Chunk, Mark
from recordio.pipeline.options import Options
from recordio.pipeline.order.catalog import Catalog
from recordio.pipeline.order.permutation import permutation, permute
from recordio.pipeline.order.windows import Piece, Pieces, in_sequence, in_windows

Runs = Generator[Chunk | RecordError, None, None]

_PLAN_RECORDS = 1 << 14
_READ_BYTES = 512 << 10


class Order:
    def __init__(self, catalog: Catalog, options: Options, seed: int, *, threads: bool) -> None:
        self._catalog = catalog
        self._options = options
        self._seed = seed
        self._threads = threads
        index, count = options.shard
        random_access = (options.shuffle or count > 1) and catalog.random_access
        self._by_file = options.shards_by_file(len(catalog.files), random_access)
        self.by_number = random_access and (options.shuffle or not self._by_file)
        # Shards that deal records share one stream of positions. Those that deal files each have their own.
        self.stream = index if self._by_file else 0
        self.redeals = self._by_file and options.shuffle  # So a shard's size differs between epochs.
        self._deal = (0, 1) if self._by_file else (index, count)

    def _file_ids(self, epoch: int, shard: int) -> list[int]:
        size = len(self._catalog.files)
        ids = permutation(size, "files", self._seed, epoch).tolist() if self._options.shuffle else range(size)
        return list(ids[shard :: self._options.shard[1]] if self._by_file else ids)

    def steps(self, epoch: int) -> int | None:
        """How many batches every shard gives in this epoch, if that is fixed."""
        wanted, shards = self._options.steps_per_epoch, self._options.shard[1]
        if not isinstance(wanted, str):
            return wanted
        counts = self._catalog.counts
        if self._by_file:
            ids = [self._file_ids(epoch, shard) for shard in range(shards)]
            sizes = [sum(counts[i] for i in own) for own in ids]
        else:
            sizes = [len(range(shard, sum(counts), shards)) for shard in range(shards)]
        batch_size = self._options.batch_size or 1
        return min(sizes) // batch_size if wanted == "shortest" else -(-max(sizes) // batch_size)

    def read(self, epoch: int, mark: Mark, position: int) -> Runs:
        """This shard's records from `position` on. `mark` is that of the record before it."""
        ids = self._file_ids(epoch, self._options.shard[0])
        if self.by_number:
            return self._by_number(ids, epoch, position)
        options, catalog = self._options, self._catalog
        at, start = mark or (0, None)
        if options.shuffle:
            pieces = in_windows(
                catalog.files,
                ids,
                start,
                ("window", self._seed, epoch, self.stream),
                window_bytes=options.window_bytes,
                interleave=options.interleave,
                recover=catalog.recover,
                threads=self._threads,
            )
        else:
            pieces = in_sequence(catalog.files, ids, start, recover=catalog.recover, threads=self._threads)
        return self._dealt(pieces, at, position)

    def _dealt(self, pieces: Pieces, at: int, position: int) -> Runs:
        """This shard's share of a stream that reopens at position `at`. Every shard hears of damage."""
        index, count = self._deal
        with closing(pieces):
            for piece in pieces:
                if not isinstance(piece, Piece):
                    if at >= position:
                        yield piece
                    continue
                first = max(position - at, 0)
                first += (index - at - first) % count
                if records := piece.records[first::count]:
                    positions = np.arange(at + first, at + len(piece.records), count)
                    origins = np.column_stack([piece.origins[first::count], positions])
                    yield Chunk(records, origins, [[at, piece.mark]] * len(records))
                at += len(piece.records)

    def _by_number(self, ids: list[int], epoch: int, position: int) -> Runs:
        table = self._catalog.table
        index, count = self._deal
        own = np.sort(ids)
        starts = np.cumsum(np.append(0, np.diff(table.firsts)[own]))
        total = int(starts[-1])
        with closing(table):
            for first in range(position + (index - position) % count, total, _PLAN_RECORDS * count):
                numbers = positions = np.arange(first, min(first + _PLAN_RECORDS * count, total), count)
                if self._options.shuffle:
                    numbers = permute(positions, total, "records", self._seed, epoch, self.stream)
                slots = starts.searchsorted(numbers, "right") - 1
                places = table.locate(table.firsts[own[slots]] + numbers - starts[slots])
                origins = places.copy()
                origins[:, POSITION] = positions
                cuts = (np.flatnonzero(np.diff(places[:, -1].cumsum() // _READ_BYTES)) + 1).tolist()
                for start, stop in zip([0, *cuts], [*cuts, len(places)], strict=True):
                    yield from _sound_runs(table.read(places[start:stop]), origins[start:stop])


def _sound_runs(
    results: Sequence[bytes | RecordError], origins: NDArray[np.int64]
) -> Iterator[Chunk | RecordError]:
    records: list[bytes] = []
    for stop, result in enumerate([*results, None]):
        if isinstance(result, bytes):
            records.append(result)
            continue
        if records:
            yield Chunk(records, origins[stop - len(records) : stop], [None] * len(records))
            records = []
        if result is not None:
            yield result
