"""Stacking elements into a batch. The types in a batch follow what was declared, never the shapes found."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recordio.errors import printable
from recordio.features.ragged import Ragged, splits_of, unchecked
from recordio.features.sparse import Sparse
from recordio.parallel.shared_arrays import joined

_MAPPINGS = (dict, Mapping)  # Testing for a dict first is several times quicker.


class UnfitError(ValueError):
    """One of several elements does not fit with the others. `row` says which, so that its record is named."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(printable(message))
        self.row = row


def collate(elements: Sequence[Any], ragged_keys: Collection[Any] = ()) -> Any:
    """Stack elements leaf by leaf, through dicts and tuples.

    Everything under one of `ragged_keys` becomes `Ragged`. Each is a key or a position in a tuple, which
    matches at any depth, or a tuple of these, which is a path from the root.
    """
    return _collate(elements, "element", (), ragged_keys, False)


def children(values: Sequence[Any], name: str) -> list[tuple[Any, str, list[Any]]] | None:
    """Return the key, name and values of each field of dicts or tuples, or None if these are leaves."""
    first = values[0]
    if isinstance(first, Mapping):
        keys: Sequence[Any] = list(first)
        wanted = first.keys()
        same = all(isinstance(value, _MAPPINGS) and value.keys() == wanted for value in values)
    elif isinstance(first, tuple) and not isinstance(first, Sparse):
        keys = range(len(first))
        same = all(isinstance(value, tuple) and len(value) == len(first) for value in values)
    else:
        return None
    if not same:
        fields = [
            set(v) if isinstance(v, Mapping) else set(range(len(v))) if isinstance(v, tuple) else set()
            for v in values
        ]
        odd = sorted(map(repr, set.union(*fields) - set.intersection(*fields)))
        raise ValueError(
            printable(f"cannot batch {name}: only some have {', '.join(odd) or 'that structure'}")
        )
    return [(key, f"{name}[{key!r}]", [value[key] for value in values]) for key in keys]


def rebuild(like: Any, fields: dict[Any, Any]) -> Any:
    """Return `fields` as a dict, a tuple or a named tuple, whichever `like` is."""
    if isinstance(like, Mapping):
        return fields
    return type(like)(*fields.values()) if hasattr(like, "_fields") else tuple(fields.values())


def _collate(
    values: Sequence[Any], name: str, path: tuple[Any, ...], ragged_keys: Collection[Any], ragged: bool
) -> Any:
    first = values[0]
    if (fields := children(values, name)) is not None:
        batches = {}
        for key, field_name, field in fields:
            is_ragged = ragged or key in ragged_keys or (*path, key) in ragged_keys
            batches[key] = _collate(field, field_name, (*path, key), ragged_keys, is_ragged)
        return rebuild(first, batches)
    kinds = set(map(type, values))
    if type(None) in kinds:
        if len(kinds) == 1:
            return None
        raise ValueError(printable(f"cannot batch {name}: it is None in only some"))
    if isinstance(first, Sparse):
        return Sparse.from_rows(values)
    if isinstance(first, Ragged):
        return Ragged.from_rows(values)
    if isinstance(first, bytes | str):
        return np.array(values, object)
    if isinstance(first, np.number | np.bool_) and len(kinds) == 1:
        return np.array(values)  # Many times quicker than stacking an array for each.
    arrays = values
    if kinds != {np.ndarray}:
        arrays = as_arrays(values) if list in kinds else list(map(_as_array, values))
    ragged = ragged and all(array.ndim for array in arrays)
    shapes = dict.fromkeys([array.shape for array in arrays])
    if len(shapes := dict.fromkeys([shape[ragged:] for shape in shapes])) > 1:
        one, other, *_ = shapes
        raise UnfitError(
            f"cannot batch {name}: {'rows' if ragged else 'shapes'} {one} and {other} differ. Resize it in "
            "the transform, pad it with padded_shapes or padding_values=0, name it in ragged_keys if only "
            "its length varies, or pass collate=list",
            [array.shape[ragged:] for array in arrays].index(other),
        )
    if (flat := joined(arrays)) is None or not flat.size:
        if ragged or not arrays[0].ndim or kinds != {np.ndarray}:
            return Ragged.from_rows(arrays) if ragged else np.stack(arrays)
        return np.concatenate(arrays).reshape(len(arrays), *arrays[0].shape)  # Quicker than `np.stack`.
    rows = flat.reshape(-1, *next(iter(shapes)))
    return unchecked(rows, splits_of([len(array) for array in arrays])) if ragged else rows


def stacked_arrays(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Yield each group of arrays that `collate` would join."""
    if isinstance(values, np.ndarray):  # These rows are joined already.
        return
    try:
        fields = children(values, "")
    except ValueError:  # `collate` reports this, if they are in one batch.
        return
    if fields is None and isinstance(values[0], np.ndarray):
        yield values
    for _, _, field in fields or ():
        yield from stacked_arrays(field)


def as_arrays(values: Sequence[Any], like: Any = 0) -> list[Any]:
    """Return each value as an array. An empty list takes the dtype of the others, or else that of `like`."""
    arrays = [
        value if type(value) is np.ndarray and value.dtype.kind not in "SU" else _array(value)
        for value in values
    ]
    typed = itertools.chain(
        (array for array in arrays if array.size),
        (array for array, value in zip(arrays, values, strict=True) if not isinstance(value, list | tuple)),
        map(_array, [like]),
    )
    dtype = next(typed).dtype
    return [array if array.size else array.astype(dtype) for array in arrays]


def _as_array(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) else _array(value)


def _array(value: Any) -> Any:
    array = np.asarray(value)
    return np.array(value, object) if array.dtype.kind in "SU" else array  # "S" drops trailing zeros.
