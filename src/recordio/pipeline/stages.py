"""What `dataset` does to records, as one picklable object that workers call."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordio.errors import RecordError, locate
from recordio.features.parsing.parse import Parser
from recordio.pipeline.collate import collate
from recordio.pipeline.options import declared_ragged


class Outcome(NamedTuple):
    """The `values` of the records that succeeded, and the index and error of each that did not.

    `values` is a list of elements, or a parsed block where batches are sliced from columns.
    """

    values: Any
    failures: list[tuple[int, Exception]]
    seconds: float


@dataclass
class Stages:
    names: Sequence[str]
    parser: Parser | None
    transform: Callable[[Any], Any] | None
    random_transform: Callable[[Any, np.random.Generator], Any] | None
    collate: Callable[[list[Any]], Any] | None
    batch_transform: Callable[[Any], Any] | None
    batched: bool

    @property
    def transforms(self) -> bool:
        return self.transform is not None or self.random_transform is not None

    @property
    def columnar(self) -> bool:
        """Whether batches are slices of a parsed block, with no element ever built."""
        return self.parser is not None and self.batched and not self.transforms and self.collate is None

    def process(
        self, records: Sequence[bytes], origins: NDArray[np.int64], key: tuple[int, int, int]
    ) -> Outcome:
        """Parse and transform. `key` is the seed, epoch and stream that, with its position, seed a record."""
        start = time.perf_counter()
        failures: list[tuple[int, Exception]] = []
        values = records if self.parser is None else self._parse(self.parser, records, failures)
        if self.transforms:
            failed = {row for row, _ in failures}
            rows = (row for row in range(len(records)) if row not in failed)
            elements, values = values, []
            for row, element in zip(rows, elements, strict=True):
                try:
                    values.append(self._transform(element, key, int(origins[row, -1])))
                except Exception as error:
                    failures.append((row, error))
                    if not isinstance(error, RecordError):
                        break
        for row, failure in failures:
            self.locate(failure, origins[row])
        return Outcome(values, sorted(failures, key=lambda failure: failure[0]), time.perf_counter() - start)

    def locate(self, error: Exception, origin: NDArray[np.int64]) -> None:
        file, number, offset, _ = origin.tolist()
        locate(error, self.names[file], number, offset)

    def _parse(self, parser: Parser, records: Sequence[bytes], failures: list[tuple[int, Exception]]) -> Any:
        try:
            block = parser.block(records)
        except RecordError:  # It names only the first bad record.
            sound = []
            for row, record in enumerate(records):
                try:
                    parser.one(record)
                    sound.append(record)
                except RecordError as error:
                    failures.append((row, error))
            block = parser.block(sound)
        return block if self.columnar else block.elements()

    def _transform(self, element: Any, key: tuple[int, int, int], position: int) -> Any:
        if self.transform is not None:
            element = self.transform(element)
        if self.random_transform is not None:
            rng = np.random.default_rng(np.random.SeedSequence(key[0], spawn_key=(*key[1:], position)))
            element = self.random_transform(element, rng)
        return element

    def gather(self, elements: list[Any]) -> Any:
        """One batch from elements, which are still raw records if batches are columnar."""
        if self.collate is not None:
            return self.collate(elements)
        if self.parser is not None and self.columnar:
            return self.parser.block(elements).batch(0, len(elements))
        ragged_keys = declared_ragged(elements[0], self.parser, self.transform, self.random_transform)
        return collate(elements, ragged_keys)

    def finish(self, batch: Any) -> Any:
        assert self.batch_transform is not None
        return self.batch_transform(batch)
