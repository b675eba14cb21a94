"""`pack`: a `group` function that joins short sequences into rows of a fixed length."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.arguments import check_int
from recordio.kernels.loader import load
from recordio.pipeline.stages.collate import UnfitError, as_arrays

_ADDED = ("_segment_ids", "_positions")


def pack(lengths: Mapping[str, int]) -> Callable[[list[Any], np.random.Generator], Iterable[dict[str, Any]]]:
    """Make a `group` function that packs whole sequences into rows, so that little of a batch is padding.

    Each element goes into the first row that has room for all its sequences, and zeros fill the rest. For
    each key, `<key>_segment_ids` numbers a row's elements from 1, with 0 for padding, and `<key>_positions`
    counts from 0 in each element. Both are int32. A scalar that is not in `lengths` becomes a vector with a
    value for each segment, which batches as `Ragged`.

    No token is lost. The dataset raises a ValueError for a sequence that is longer than a row, and for an
    array that is not in `lengths`.

    Args:
        lengths: The length of a row, for each key to pack. Arrays are packed along their first axis.

    Returns:
        A function to pass as `group` to `dataset` or `mix`. A larger `group_size` leaves less padding.

    Raises:
        TypeError: `lengths` is not a dict of integers.

    Example:
        >>> with rio.RecordWriter("text.tfrecord") as writer:
        ...     writer.write_many(rio.serialize_example({"tokens": t}) for t in ([5, 6], [7, 8, 9], [4]))
        >>> features = {"tokens": rio.VarLenFeature("int64")}
        >>> for row in rio.dataset("text.tfrecord", features, group=rio.pack({"tokens": 4})):
        ...     print(row["tokens"], row["tokens_segment_ids"], row["tokens_positions"])
        [5 6 4 0] [1 1 2 0] [0 1 0 0]
        [7 8 9 0] [1 1 1 0] [0 1 2 0]
    """
    if not isinstance(lengths, Mapping) or not lengths or not all(isinstance(key, str) for key in lengths):
        raise TypeError(f'lengths must be a dict such as {{"tokens": 2048}}, not {lengths!r}')
    return Pack({key: check_int(f"the length of {key!r}", size, 1) for key, size in lengths.items()})


@dataclass(frozen=True)
class Pack:
    """What `pack` returns. Nothing else refers to the arrays of its rows, so they need no copy."""

    lengths: dict[str, int]

    def __call__(self, elements: list[Any], rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        if not elements:
            return
        scalars = self._check_keys(elements)
        sequences = {key: self._sequences(elements, key) for key in self.lengths}
        others = {key: as_arrays([element[key] for element in elements]) for key in scalars}
        sizes = np.array([list(map(len, arrays)) for arrays in sequences.values()], np.int64)
        counting = np.arange(sizes.max(), dtype=np.int32)
        for members in _first_fit(sizes, self.lengths.values()):
            row = {key: np.stack([values[i] for i in members]) for key, values in others.items()}
            for key, length in self.lengths.items():
                packed = _packed([sequences[key][i] for i in members], length, counting)
                row[key], row[key + _ADDED[0]], row[key + _ADDED[1]] = packed
            yield row

    def ragged_keys(self, row: Mapping[str, Any]) -> list[str]:
        """Name the fields that have a value for each segment."""
        return [key for key in row if key in self._scalars(row)]

    def _scalars(self, row: Mapping[str, Any]) -> set[str]:
        return row.keys() - {key + suffix for key in self.lengths for suffix in ("", *_ADDED)}

    def _check_keys(self, elements: Sequence[Any]) -> list[str]:
        """Return the keys that are not packed."""
        first = elements[0]
        for row, element in enumerate(elements):
            if row and type(element) is dict and element.keys() == first.keys():
                continue
            if not isinstance(element, Mapping):
                raise UnfitError(f"pack takes dicts, not {type(element).__name__}", row)
            if missing := (self.lengths.keys() - element.keys()) or (first.keys() ^ element.keys()):
                raise UnfitError(
                    f"cannot pack: an element lacks {', '.join(sorted(map(repr, missing)))}", row
                )
        scalars = [key for key in first if key not in self.lengths]
        for key in scalars:
            if key not in self._scalars(first):
                raise UnfitError(f"cannot pack: the elements already have {key!r}, which pack adds", 0)
            if not np.isscalar(first[key]) and getattr(first[key], "shape", None) != ():
                raise UnfitError(f"give pack a length for {key!r}, or remove that key in the transform", 0)
        return scalars

    def _sequences(self, elements: Sequence[Any], key: str) -> list[NDArray[Any]]:
        arrays, length = as_arrays([element[key] for element in elements]), self.lengths[key]
        for row, array in enumerate(arrays):
            if not array.ndim:
                raise UnfitError(f"cannot pack {key!r}: it is not a sequence", row)
            if len(array) > length:
                raise UnfitError(
                    f"{key!r} has {len(array)} values, which do not fit in a row of {length}. "
                    "Split it with flat_map, cut it in the transform, or give pack a greater length",
                    row,
                )
        return arrays


def _first_fit(sizes: NDArray[np.int64], capacity: Iterable[int]) -> Iterable[list[int]]:
    """Return the elements of each row. `sizes` has the size of every element for each key."""
    count = sizes.shape[1]
    free = np.array([[length] for length in capacity], np.int64).repeat(count, axis=1)
    chosen = np.empty(count, np.int64)
    if kernels := load("packing", count * 4e-6):
        kernels.first_fit(sizes, free, chosen)
    else:
        rooms, used = list(free), 0
        for element, own in enumerate(sizes.T.tolist()):
            fits = [room[: used + 1] >= size for room, size in zip(rooms, own, strict=True)]
            chosen[element] = row = int(functools.reduce(np.logical_and, fits).argmax())
            used += row == used
            for room, size in zip(rooms, own, strict=True):
                room[row] -= size
    rows: dict[int, list[int]] = {}
    for element, row in enumerate(chosen.tolist()):
        rows.setdefault(row, []).append(element)
    return rows.values()


def _packed(pieces: list[NDArray[Any]], length: int, counting: NDArray[np.int32]) -> tuple[NDArray[Any], ...]:
    """Return one row's values, segment ids and positions, as new arrays."""
    first = pieces[0]
    if any(piece.dtype != first.dtype or piece.shape[1:] != first.shape[1:] for piece in pieces[1:]):
        first = np.concatenate(pieces)  # This finds a dtype for all, or raises.
    values = np.empty((length, *first.shape[1:]), np.result_type(first.dtype))  # In native byte order.
    ids, positions, at = np.empty(length, np.int32), np.empty(length, np.int32), 0
    for number, piece in enumerate(pieces, 1):
        own = slice(at, at := at + len(piece))
        values[own], ids[own], positions[own] = piece, number, counting[: len(piece)]
    if at < length:
        values[at:], ids[at:], positions[at:] = b"" if values.dtype.hasobject else 0, 0, 0
    return values, ids, positions
