r"""How local paths are spelled.

Windows accepts both `/` and `\`, and no path that recordio returns has both. One that was given with any `\`,
as `pathlib` and absolute paths are, has only `\`. Any other has only `/`, as on other systems.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import urllib.parse
from collections.abc import Container

from recordio.errors import printable

_DRIVE = re.compile(r"/?([A-Za-z]:[/\\].*)", re.DOTALL)
_FIRST_ESCAPED = re.compile(r".*?%[0-9A-Fa-f]{2}[^/\\*?[@]*", re.DOTALL)


def is_url(text: str) -> bool:
    """Return whether `text` has a scheme. A drive, as in "C://data", is not one."""
    return "://" in text and not (os.name == "nt" and _DRIVE.fullmatch(text))


def spelled_like(given: str, path: str) -> str:
    """Return `path`, which was made from `given`, with one kind of separator."""
    if os.sep == "/":
        return path
    return path.replace("/", os.sep) if os.sep in given else path.replace(os.sep, "/")


def unmixed(text: str) -> str:
    """Return a local path with one kind of separator, or a URL as it is."""
    return text if is_url(text) or text.startswith("file:/") else spelled_like(text, text)


def join(folder: str, name: str) -> str:
    """Return the local path of `name` in `folder`."""
    return spelled_like(folder, os.path.join(folder, name))


def sort_key(path: str) -> str:
    """Return a key that puts paths in the same order on every system, however they are spelled."""
    return path.replace(os.sep, "/")


def from_file_url(url: str) -> str:
    """Return the path that a `file:` URL names. `Path.as_uri` escapes characters, and f-strings do not."""
    path = re.sub(r"^file:(//(localhost(?=/))?)?", "", url)
    if os.name == "nt":
        if drive := _DRIVE.fullmatch(path):
            path = drive[1]
        elif not path.startswith(("/", "\\", "~", ".")):
            path = f"//{path}"  # file://server/share
    path = os.path.expanduser(path)
    escaped = _FIRST_ESCAPED.match(path)
    if not escaped or _starts_a_name(escaped[0]):
        return path
    # A partition such as "at=10%3A00" has escapes in its real name. `as_uri` would have escaped the "=" too.
    is_partition = "=" in os.path.basename(escaped[0]) and not _starts_a_name(_unquote(escaped[0]))
    return path if is_partition else _unquote(path)


def _starts_a_name(path: str) -> bool:
    """Return whether `path` exists, or is the prefix of shards or of other files that do."""
    return os.path.lexists(path) or any(glob.iglob(glob.escape(path) + "*"))


def _unquote(path: str) -> str:
    return os.fsdecode(urllib.parse.unquote_to_bytes(os.fsencode(path)))


def check_backslashes(path: str) -> None:
    r"""Raise for "C:\data\train", whose tab would be shown in any other error as the path that was meant."""
    if os.name == "nt" and (found := re.search(r"[\x00-\x1f]", path)):
        raise ValueError(
            f"the path {printable(path)} has the control character {printable(found[0])}. "
            r'In Python, put r before a string with backslashes, as in r"data\train", or use "/"'
        )


def is_respelling(folder: str, name: str, other: str, listed: Container[str]) -> bool:
    """Return whether `other` stands for the file `name`, as it can where letter case is ignored.

    `listed` has the names in the folder. If `other` is among them, it is at most a link to that file.
    """
    if name.lower() == other.lower() and other not in listed:
        with contextlib.suppress(OSError):
            return os.path.samefile(join(folder, name), join(folder, other))
    return False
