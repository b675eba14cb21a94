"""How far an iteration has come, and the JSON form in which that is saved.

Version 1 holds a position between records. Version 2 adds `place`, for a position inside a record's
`flat_map` or inside a shuffle buffer, and is also the version of a mixture's state. A state is saved with the
lowest version that can express it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

from recordio.pipeline.chunks import DRAWN, PIECE, POSITION, Objects, Origins

# The index of a file in a sequence of files, then the offset and the number of a record in it.
FileMark: TypeAlias = list[int]
# The number of a shuffle window, and where each lane (one of the interleaved sequences of files) is at the
# start of that window. A finished lane has None.
WindowMark: TypeAlias = tuple[int, list[FileMark | None]]
# A position in the epoch's order, and where to reopen the files to read from there. None means the start of
# the epoch, or that records are read by number and need no mark.
Mark: TypeAlias = tuple[int, FileMark | WindowMark] | None

_VERSIONS = (1, 2)
_KEYS = ("files", "settings", "seed", "first_epoch", "epoch", "steps", "mark", "position")
_PLACE_KEYS = ("pieces", "buffered", "drawn", "unsharded")
# The settings that decide what a position means. Changing any other option leaves a state valid.
_ORDER_SETTINGS = (
    "batch_size",
    "drop_remainder",
    "shuffle",
    "seed",
    "shard",
    "shard_by",
    "steps_per_epoch",
    "window_bytes",
    "interleave",
    "random_access",
)
# More such settings, which version 1 lacks, and the values that they have in it.
_LATER_SETTINGS = {"flat_map": False, "shuffle_buffer": None}


class Place(NamedTuple):
    """A point in one pass over a shard.

    Attributes:
        mark: Where to reopen the files, at or before `position`.
        position: The position of the first record to read.
        pieces: How many results of that record's `flat_map` to skip.
        buffered: How many elements had entered the shuffle buffer before that.
        drawn: How many elements have been delivered from the shuffle buffer.
    """

    mark: Mark = None
    position: int = 0
    pieces: int = 0
    buffered: int = 0
    drawn: int = 0


def place_after(origins: Origins, marks: Objects, row: int) -> Place:
    """Return the place just after the value in this row."""
    position, piece, drawn = origins[row, [POSITION, PIECE, DRAWN]].tolist()
    if drawn:
        restart: Place = marks[row]
        return restart._replace(drawn=drawn)
    return Place(marks[row], position, piece) if piece else Place(marks[row], position + 1)


class Cursor(NamedTuple):
    """A point in an iteration.

    Attributes:
        seed: The seed in use, which was drawn if none was given.
        first_epoch: The epoch at which the iteration started.
        epoch: The current epoch.
        steps: How many values of that epoch have been delivered.
        place: Where reading continues.
        unsharded: Whether the shard was empty, and the epoch's steps are filled from the whole dataset.
    """

    seed: int
    first_epoch: int
    epoch: int
    steps: int = 0
    place: Place = Place()
    unsharded: bool = False


# What `Cursor`s are built from on demand: the epoch's cursor, and the origins and marks of some values.
Trail: TypeAlias = tuple[Cursor, Origins, Objects]
# Every value is paired with its progress, so that a saved state ignores what was prefetched. Building a
# `Cursor` for each value would be slow, so a progress is usually (trail, row in the trail, number of steps).
Progress: TypeAlias = Cursor | tuple[Trail, int, int]


def cursor_of(progress: Progress) -> Cursor:
    if isinstance(progress, Cursor):
        return progress
    (cursor, origins, marks), row, steps = progress
    return cursor._replace(steps=steps, place=place_after(origins, marks, row))


def save(cursor: Cursor, fingerprint: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the state of an iteration over files with this fingerprint."""
    place = cursor.place
    state = {
        "version": 1,
        "files": fingerprint,
        "settings": {name: _plain(settings[name]) for name in (*_ORDER_SETTINGS, "epochs")},
        "seed": cursor.seed,
        "first_epoch": cursor.first_epoch,
        "epoch": cursor.epoch,
        "steps": cursor.steps,
        "mark": _plain(place.mark),
        "position": place.position,
    }
    later = {name: settings[name] for name in _LATER_SETTINGS}
    if later == _LATER_SETTINGS and not cursor.unsharded:
        return state
    state["settings"] |= later
    values = place.pieces, place.buffered, place.drawn, cursor.unsharded
    return {**state, "version": 2, "place": dict(zip(_PLACE_KEYS, values, strict=True))}


def load(state: Mapping[str, Any], same_files: Callable[[str], bool], settings: Mapping[str, Any]) -> Cursor:
    """Return the cursor in a state, after checking that it was saved with the same files and order."""
    version = check_version(state)
    if "sources" in state:
        raise ValueError("the state was saved by a mixture, but this dataset is not one")
    check_keys(state, _KEYS if version == 1 else (*_KEYS, "place"))
    wanted = {name: _plain(settings[name]) for name in (*_ORDER_SETTINGS, *_LATER_SETTINGS)}
    check_settings({**_LATER_SETTINGS, **state["settings"]}, wanted)
    if not same_files(state["files"]):
        raise ValueError(
            "the files have changed since the state was saved: in name, order, size or contents, "
            "or in the records selected from them"
        )
    epochs = settings["epochs"]
    if epochs is not None and state["steps"] and state["epoch"] >= state["first_epoch"] + epochs:
        raise ValueError(
            f"the state was saved with epochs={state['settings'].get('epochs')!r} in epoch {state['epoch']}, "
            f"which this dataset does not reach with epochs={epochs}"
        )
    pieces, buffered, drawn, unsharded = (state.get("place", {}).get(key, 0) for key in _PLACE_KEYS)
    place = Place(copy.deepcopy(state["mark"]), state["position"], pieces, buffered, drawn)
    return Cursor(state["seed"], state["first_epoch"], state["epoch"], state["steps"], place, bool(unsharded))


def check_version(state: Any) -> int:
    version = state.get("version") if isinstance(state, Mapping) else None
    if version not in _VERSIONS:
        raise ValueError(f"expected an iterator state of version 1 or 2, found version {version!r}")
    return int(version)


def check_keys(state: Mapping[str, Any], keys: Collection[str]) -> None:
    if missing := sorted(set(keys) - state.keys()):
        raise ValueError(f"the iterator state lacks {', '.join(missing)} (found version {state['version']})")


def check_settings(saved: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    for name, value in current.items():
        if saved.get(name) != value:
            raise ValueError(
                f"the state was saved with {name}={saved.get(name)!r}, but this dataset has {value!r}"
            )


def _plain(value: Any) -> Any:
    """Return a copy of `value` with lists for tuples, as it would be after a round trip through JSON."""
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
