"""Making sure that each array has one owner, so that changing it changes nothing else.

A caller's function may return a view of its input, a constant, one array twice, or a buffer that it will
overwrite. So its small arrays are always copied. A large one is kept if nothing else refers to its memory.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import sys
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordio.features.ragged import Ragged, unchecked
from recordio.features.sparse import Sparse
from recordio.parallel.shared_arrays import Joinable
from recordio.pipeline.stages.watch import Watch

Array: TypeAlias = NDArray[Any]

LARGE = 16 << 10  # Below this, copying an array is quicker than finding out who refers to it.
_IMMUTABLE = frozenset({int, float, bool, bytes, str, type(None), *np.sctypeDict.values()} - {np.void})


def _same(value: Any) -> Any:
    return value


def map_arrays(change: Callable[[Array], Any], value: Any, other: Callable[[Any], Any] = _same) -> Any:
    """Return `value` in new containers, with `change` applied to arrays and `other` to unknown objects."""
    kind = type(value)
    if kind is np.ndarray:
        return change(value)
    if kind is dict:
        value = value.copy()
        for key, field in value.items():
            if type(field) is np.ndarray:
                value[key] = change(field)
            elif type(field) not in _IMMUTABLE:
                value[key] = map_arrays(change, field, other)
        return value
    if kind in _IMMUTABLE:
        return value
    if kind is list and _IMMUTABLE.issuperset(map(type, value)):
        return value.copy()
    if kind is tuple or kind is list:
        return kind([map_arrays(change, field, other) for field in value])
    return _map_object(change, value, other)


def _map_object(change: Callable[[Array], Any], value: Any, other: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return change(value)
    if isinstance(value, Ragged):
        return unchecked(map_arrays(change, value.values), change(value.row_splits))
    if isinstance(value, Sparse):
        return Sparse(change(value.indices), change(value.values), value.dense_shape)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_arrays(change, field, other) for field in value)
    if isinstance(value, dict | UserDict):
        result = copy.copy(value)
        for key, field in value.items():
            result[key] = map_arrays(change, field, other)
        return result
    if dataclasses.is_dataclass(type(value)):
        record = copy.copy(value)
        for name in getattr(value, "__dict__", None) or [field.name for field in dataclasses.fields(value)]:
            if hasattr(value, name):  # Set in this way, since the class may be frozen.
                object.__setattr__(record, name, map_arrays(change, getattr(value, name), other))
        return record
    return other(value)


def copied(value: Any) -> Any:
    """Return a copy of `value` that shares nothing that can be changed."""
    return map_arrays(_copy_fully, value, copy.deepcopy)


def _copy_fully(array: Array) -> Array:
    is_nested = array.dtype.hasobject and not _IMMUTABLE.issuperset(map(type, array.flat))
    return copy.deepcopy(array) if is_nested else array.copy("K")


def detach(elements: list[Any]) -> list[Any]:
    """Copy the arrays of freshly parsed elements, so that holding one does not keep their block alive."""
    if not elements or type(elements[0]) is not dict:
        return list(map(copied, elements))
    for key, first in elements[0].items():  # A key at a time, which is twice as fast.
        if type(first) not in _IMMUTABLE:
            clone = np.ndarray.copy if type(first) is np.ndarray else copied
            for element in elements:
                element[key] = clone(element[key])
    return elements


def memory_of(value: Any) -> Iterator[object]:
    """Yield the objects that own the memory of the arrays in `value`. Nothing is looked at until needed."""
    arrays: list[Array] = []
    map_arrays(lambda array: arrays.append(array) or array, value)  # type: ignore[func-returns-value]
    yield from map(_owner, arrays)


def own(box: list[Any], lent: Iterable[object] | None = None, watch: Watch | None = None) -> None:
    """Replace the value in `box` with an equal one whose arrays belong to it alone.

    Args:
        box: A list that holds the value. Any other reference to the value makes its arrays look shared.
        lent: The memory of the function's input, if the value may go on viewing that, and may keep viewing
            `bytes`. None means that the value must stand alone.
        watch: Is shown the arrays that something else refers to.
    """
    if watch is None and _own_flat(box, lent is not None):
        return
    foreign = _copy_shared(box, lent, LARGE if watch is None else 0)
    if watch is not None:
        watch.see(foreign)


def _copy_shared(box: list[Any], lent: Iterable[object] | None, limit: int) -> list[Array]:
    """Copy what is shared, and all arrays under `limit` bytes. Return the shared ones that were not lent."""
    found: list[Array] = []
    foreign: list[Array] = []

    def copy_if_small(array: Array) -> Array:
        if array.nbytes < limit:
            return array.copy("K")
        found.append(array)
        return array

    def copy_if_tensor(value: Any) -> Any:
        # Nothing public tells who else refers to a tensor's memory. A copy would not be pinned.
        is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
        if not is_tensor or not value.is_cpu or value.is_pinned():
            return value
        if not limit:
            with contextlib.suppress(TypeError, RuntimeError):  # NumPy lacks some dtypes and layouts.
                foreign.append(value.numpy())
        return value.clone()

    box[0] = map_arrays(copy_if_small, box[0], copy_if_tensor)
    if not found:
        return foreign
    verdicts = _are_private(found, may_be_in_batch=lent is not None)
    shared = {id(array): array for array, is_private in zip(found, verdicts, strict=True) if not is_private}
    if not shared:
        return foreign
    allowed, kept = set(map(id, lent or ())), list[Array]()

    def copy_if_shared(array: Array) -> Array:
        if id(array) not in shared:
            return array
        if id(owner := _owner(array)) not in allowed and type(owner) is not bytes:
            foreign.append(array)
        elif lent is not None and array.nbytes >= LARGE and not _overlaps(array, kept):
            kept.append(array)
            return array
        return array.copy("K")

    box[0] = map_arrays(copy_if_shared, box[0])
    return foreign


def _own_flat(box: list[Any], may_be_in_batch: bool) -> bool:
    """Do the work of `own` quickly, unless containers are nested or a large array is shared."""
    kind = type(box[0])
    if kind in _IMMUTABLE:
        return True
    fields: Any = box[0].copy() if kind is dict else [*box[0]] if kind is tuple else [box[0]]
    large = []
    for key, field in fields.items() if kind is dict else enumerate(fields):
        if type(field) is not np.ndarray:
            if type(field) not in _IMMUTABLE:
                return False
        elif field.nbytes < LARGE:
            fields[key] = field.copy()
        else:
            large.append(field)
    box[0] = fields if kind is dict else tuple(fields) if kind is tuple else fields[0]
    fields = field = None  # They would count as references.
    return not large or all(_are_private(large, may_be_in_batch))


def _owner(array: Array) -> object:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if array.base is None else array.base


def _overlaps(array: Array, others: Iterable[Array]) -> bool:
    return any(np.may_share_memory(array, other) for other in others)


def _count_references(arrays: list[Array]) -> list[tuple[int, int]]:
    return [(sys.getrefcount(array), sys.getrefcount(array.base)) for array in arrays]


def _count_when_alone() -> tuple[int, int]:
    """Measure the counts for a view that one container holds, since they differ between Python versions."""
    container = [np.empty(2)[1:]]
    return _count_references(container.copy())[0]


_ALONE, _ALONE_AS_BASE = _count_when_alone()


def _are_private(arrays: list[Array], may_be_in_batch: bool) -> list[bool]:
    """Return whether each array, which is in one container besides this list, is all that uses its memory."""
    counts = _count_references(arrays)
    return [_is_private(arrays[at], *count, may_be_in_batch) for at, count in enumerate(counts)]


def _is_private(array: Array, references: int, base_references: int, may_be_in_batch: bool) -> bool:
    if references > _ALONE or not array.flags.writeable:
        return False
    if (base := array.base) is None:
        return array.flags.owndata
    if type(base) is Joinable:  # Each view of that has its own part, and further views would refer to it.
        return may_be_in_batch
    is_sole_view = type(base) is np.ndarray and base.flags.owndata and base_references <= _ALONE_AS_BASE
    return is_sole_view and 2 * array.nbytes >= base.nbytes  # A small view would keep the rest alive.
