r"""How local paths are spelled.

Windows accepts both `/` and `\`, and no path that recordio returns has both. One that was given with any `\`,
as `pathlib` and absolute paths are, has only `\`. Any other has only `/`, as on other systems.
"""

from __future__ import annotations

import contextlib
import os
import re
import urllib.parse

_DRIVE = re.compile(r"/?([A-Za-z]:[/\\].*)", re.DOTALL)
_FIRST_ESCAPED = re.compile(r".*?%[0-9A-Fa-f]{2}[^/\\]*", re.DOTALL)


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
    if (escaped := _FIRST_ESCAPED.match(path)) and not os.path.lexists(escaped[0]):
        return os.fsdecode(urllib.parse.unquote_to_bytes(os.fsencode(path)))
    return path


def is_respelling(folder: str, name: str, other: str) -> bool:
    """Return whether two names are of one file, as they can be where letter case is ignored."""
    with contextlib.suppress(OSError):
        return name.lower() == other.lower() and os.path.samefile(join(folder, name), join(folder, other))
    return False
