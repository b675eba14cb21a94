"""Random access to records as a plain sequence."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, SupportsIndex, overload

import numpy as np

from recordio.arguments import check_callables, check_int
from recordio.errors import locate
from recordio.features.parsing.parse import make_parser
from recordio.records.index import resolve_index_dir
from recordio.records.table import MAX_OPEN_FILES, Table
from recordio.storage.files import Files, expand
from recordio.storage.stores import StorageOptions, StrPath


class RecordSource(Sequence[Any]):
    """The records of uncompressed files as a sequence, for a PyTorch DataLoader, Grain or a notebook.

    An item is the raw record, parsed if there are `features`, then put through `transform`. Offsets come from
    a DALI index beside each file or in `index_dir`, or else from the files' headers. A slice reads nothing.
    A source can be shared by threads, forked and pickled.

    >>> with rio.RecordWriter("letters.tfrecord") as writer:
    ...     writer.write_many([b"a", b"b", b"c"])
    >>> source = rio.RecordSource("letters.tfrecord")
    >>> len(source), source[-1], list(source[:2]), source.__getitems__([2, 0])
    (3, b'c', [b'a', b'b'], [b'c', b'a'])
    """

    def __init__(
        self,
        files: Files,
        features: Mapping[str, Any] | None = None,
        *,
        transform: Callable[[Any], Any] | None = None,
        index_dir: StrPath | None = None,
        max_open_files: int = MAX_OPEN_FILES,
        storage_options: StorageOptions = None,
    ) -> None:
        check_callables(transform=transform)
        self._parser = None if features is None else make_parser(features)
        self._keys = None if features is None else sorted(features)
        self._transform = transform
        self._table = Table(
            expand(files, storage_options),
            resolve_index_dir(index_dir, storage_options),
            max_open_files=check_int("max_open_files", max_open_files, 1),
        )
        self._range = range(len(self._table))

    def __len__(self) -> int:
        return len(self._range)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            part = copy.copy(self)
            part._range = self._range[index]
            return part
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        """Several items at once, read in the files' order. PyTorch's DataLoader calls this."""
        return list(self._items(indices))

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 32):
            yield from self._items(range(start, min(start + 32, len(self))))

    def _items(self, indices: Iterable[SupportsIndex]) -> Iterator[Any]:
        places = self._table.locate(np.array([self._number(index) for index in indices], np.int64))
        for (file, number, offset, _), item in zip(places.tolist(), self._table.read(places), strict=True):
            if not isinstance(item, bytes):
                raise item
            try:
                value = item if self._parser is None else self._parser.one(item)
                value = value if self._transform is None else self._transform(value)
            except Exception as error:
                locate(error, self._table.files[file].name, number, offset)
                raise
            yield value

    def _number(self, index: SupportsIndex) -> int:
        try:
            return self._range[operator.index(index)]
        except IndexError:
            raise IndexError(f"index {index} is out of range for {len(self)} records") from None

    def close(self) -> None:
        """Close the open files now, rather than when the source is dropped. A later read opens them again."""
        self._table.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # Grain refuses a checkpoint if this differs, so it holds nothing that belongs to one process.
        names = [file.basename or file.name for file in self._table.files]
        shown = repr(names) if len(names) < 3 else f"[{names[0]!r}, ... {len(names) - 2} more, {names[-1]!r}]"
        parts = [shown, f"records={len(self._table)}"]
        if self._keys is not None:
            parts.append(f"features={self._keys}")
        if self._transform is not None:
            parts.append(f"transform={getattr(self._transform, '__name__', type(self._transform).__name__)}")
        span = self._range
        part = "" if span == range(len(self._table)) else f"[{span!r}]"
        return f"RecordSource({', '.join(parts)}){part}"
