"""Matching a glob on the local disk.

This differs from `glob.glob` in two ways. A folder that exists, such as "data [v2]", is not taken for a
pattern. And `**` enters each folder once, so that a link such as "latest" repeats no records.
"""

from __future__ import annotations

import glob
import heapq
import os

from recordio.storage.paths import sort_key


def local_matches(pattern: str) -> list[str]:
    """Return the paths that match `pattern`, in no particular order."""
    folder, name = (pattern, "*") if os.path.basename(pattern) == "**" else os.path.split(pattern)
    return [path for found in _folders(folder) for path in _children(found, name)]


def _folders(pattern: str) -> list[str]:
    # The "?" of a Windows drive such as "\\?\C:" is no wildcard.
    if not glob.has_magic(os.path.splitdrive(pattern)[1]) or os.path.isdir(pattern):
        return [pattern]
    above, name = os.path.split(pattern)
    if name != "**":
        return local_matches(pattern)
    return _folders(above) if os.path.basename(above) == "**" else _walk(_folders(above))


def _children(folder: str, name: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), name))


def _walk(tops: list[str]) -> list[str]:
    """Return `tops` and the visible folders below them."""
    found: dict[str, str] = {}
    waiting = sorted((os.path.islink(top), sort_key(top), top) for top in tops)
    while waiting:
        is_linked, _, folder = heapq.heappop(waiting)  # A folder's own name comes before any link's.
        if (real := os.path.realpath(folder)) not in found:
            found[real] = folder
            for path in filter(os.path.isdir, _children(folder, "*")):
                heapq.heappush(waiting, (is_linked or os.path.islink(path), sort_key(path), path))
    return list(found.values())
