"""Numbers classes, so that all the splits in one output folder agree. Each has a label map in that folder."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from recordio.errors import ParseError
from recordio.storage.paths import unmixed
from recordio.storage.shards import is_one_file
from recordio.storage.stores import StorageOptions, resolve
from recordio.tasks.declarations.label_map import read_label_map

# The label maps of the other splits, by path.
Neighbours: TypeAlias = Mapping[str, Mapping[str, int]]

IGNORE_LABEL = 255
_FILE_NAME = re.compile(r"label_map(\..+)?\.pbtxt")


def read_neighbours(prefix: str, storage_options: StorageOptions = None) -> Neighbours:
    """Read the label maps beside the output `prefix`, except the one that the conversion replaces."""
    store, own = resolve(label_map_path(prefix), storage_options)
    try:
        entries = store.listing(os.path.dirname(own))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    folder = unmixed(prefix).removesuffix(os.path.basename(prefix))
    names = {os.path.basename(entry.path) for entry in entries if entry.size != 0}
    return {
        folder + name: read_label_map(folder + name, storage_options=storage_options)
        for name in sorted(filter(_FILE_NAME.fullmatch, names))
        if not is_one_file(store, os.path.dirname(own), name, os.path.basename(own), names)
    }


def number_classes(
    names: Iterable[str],
    label_map: Mapping[str, int] | None,
    neighbours: Neighbours,
    source: str,
    first: int = 0,
) -> dict[str, int]:
    """Return a number for each of `names`, and for each other class of the label maps.

    Without `label_map`, a class keeps the number that another split gave it, and new classes follow the
    others. If there is no other split, they count from `first`. `source` is the path for an error.
    """
    maps = neighbours.values() if label_map is None else [label_map]
    known = {composed(name): number for found in maps for name, number in found.items()}
    names = list(names)
    new = [name for name in names if name not in known]
    if new and label_map is not None:
        raise ParseError(f'the class "{new[0]}" is not in the label map', path=source)
    if known and new and new == names:
        raise ParseError(
            f"none of its classes is in {', '.join(neighbours)}. Write another dataset to another folder, or "
            "pass a --label-map that has the classes of all the splits",
            path=source,
        )
    known |= {name: number for number, name in enumerate(new, max(known.values(), default=first - 1) + 1)}
    # A number can have several names. Put those in use last, so that inverting the dict keeps them.
    used = {name: known.pop(name) for name in names}
    return known | used


def check_agreement(ids: Mapping[str, int], neighbours: Neighbours) -> None:
    """Raise if another split gives one of these classes another number, or its number to another class."""
    ids = {composed(name): number for name, number in ids.items()}
    names = {number: name for name, number in ids.items() if not _is_placeholder(name, number)}
    for path, found in neighbours.items():
        theirs = {composed(name): number for name, number in found.items()}
        shared = {number for name, number in theirs.items() if ids.get(name) == number}
        for name, number in theirs.items():
            if ids.get(name, number) != number:
                conflict = f'"{name}" is class {number} here, but would be {ids[name]} in the new records'
            elif number in names and number not in shared and not _is_placeholder(name, number):
                conflict = (
                    f'class {number} is "{name}" here, but would be "{names[number]}" in the new records'
                )
            else:
                continue
            raise ParseError(
                f"{conflict}. Pass a --label-map that agrees with this file, or write to another folder. "
                "If this file's split is out of date, delete the file and convert that split again",
                path=path,
            )


def placeholder(number: int, panoptic: bool) -> str:
    """Return a name for a class that is known only by its number in a mask."""
    return "ignore" if number == IGNORE_LABEL and not panoptic else f"class_{number}"


def _is_placeholder(name: str, number: int) -> bool:
    return name in (placeholder(number, False), placeholder(number, True))


def composed(name: str) -> str:
    """Normalize accents: macOS stores "é" in a file name as two characters, and editors as one."""
    return unicodedata.normalize("NFC", name)


def label_map_path(prefix: str) -> str:
    """Return where the label map goes. It does not start with the prefix, or `train*` would match it."""
    name = os.path.basename(prefix)
    return f"{unmixed(prefix).removesuffix(name)}label_map.{name}.pbtxt"
