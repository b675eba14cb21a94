"""Which files the `files` argument means. Every reader, command and engine asks this module.

A list keeps its order, and matches are sorted. A name that exists is taken literally, even if it contains
`*` or `@`. A folder, a glob or `name@N` stands for a whole, so it is an error if part of that whole is
missing, repeated or out of reach.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from typing import IO, TypeAlias

from recordio.parallel.ordered import map_files
from recordio.storage.file import File as File
from recordio.storage.gaps import find_repeated, find_unpicked
from recordio.storage.hub import Locator
from recordio.storage.matching import Match, match
from recordio.storage.shards import check_listed
from recordio.storage.stores import LOCAL, StorageOptions, StrPath

Files: TypeAlias = "StrPath | IO[bytes] | File | Iterable[StrPath | IO[bytes] | File]"


def list_files(files: Files, *, as_is: bool = False, storage_options: StorageOptions = None) -> list[File]:
    """Find the files that a name means, for use as the `files` argument of any function.

    Args:
        files: A path, folder, glob, `name@N`, URL or open binary file, or a list of them.
        as_is: Whether to take the files that are there, even if shards are missing, two sets of shards have
            one name, or subfolders hold more records.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The files, in reading order. Each has a `name` and a `size`.

    Raises:
        FileNotFoundError: Nothing matches, or shards are missing.
        ValueError: Two sets of shards have one name, or a folder has records in a subfolder.

    Example:
        >>> with rio.RecordWriter("download/train-00000-of-01024") as writer:
        ...     writer.write(b"one")
        >>> rio.count_records(rio.list_files("download", as_is=True))
        1
    """
    found = survey(files, storage_options)
    if not as_is:
        found.require_whole()
    if not found.files:
        found.require_files()
    return found.files


def expand(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Return every file that `files` names, in reading order."""
    return list_files(files, storage_options=storage_options)


def survey(files: Files, storage_options: StorageOptions = None, *, from_shell: bool = False) -> Match:
    """Return what `files` names, together with whatever is wrong with it, for the caller to judge.

    Args:
        files: See `list_files`.
        storage_options: Passed to fsspec for remote files.
        from_shell: Whether a shell may have made the list from a glob. It is then checked like one.
    """
    single = isinstance(files, str | bytes | os.PathLike | File) or hasattr(files, "read")
    if not single and not isinstance(files, Iterable):
        raise TypeError(f"files must be a path, an open binary file or a list, not {type(files).__name__}")
    items: list[object] = [files] if single else list(files)  # type: ignore[arg-type]
    if not items:
        raise FileNotFoundError("the list of files is empty")
    locator = Locator(storage_options)
    remote = any(isinstance(item, str) and "://" in item for item in items)
    parts = map_files(lambda item: _survey_one(item, locator), items, remote)
    found = Match.join(parts)
    if not single:  # A shell or `glob.glob` may have listed a set of shards.
        check_listed((file.store, file.path) for file in found.files if file.store)
    if from_shell and len(items) > 1:
        named = {item for item in items if isinstance(item, str)}
        _check_like_a_glob(found, [file.name for file in found.files if file.is_local and file.name in named])
    if remote:
        found.files = _named_apart(found.files)
    return found


def _survey_one(item: object, locator: Locator) -> Match:
    if isinstance(item, File):
        return Match([item])
    if not isinstance(item, str | os.PathLike):
        return Match([_from_handle(item)])
    store, path = locator.locate(item)
    return match(store, path, is_folder=os.fsdecode(item).partition("::")[0].endswith("/"))


def _check_like_a_glob(found: Match, paths: list[str]) -> None:
    if find_unpicked(paths, paths):  # Only then is it worth listing their folders.
        folders = {path.removesuffix(os.path.basename(path)) for path in paths}
        beside = [entry.path for folder in folders for entry in LOCAL.listing(folder)]
        found.missing += find_unpicked(paths, beside)
    found.repeated += find_repeated(paths)


def _named_apart(files: list[File]) -> list[File]:
    """Number the URLs that differ only in their masked parts, since reports tell files apart by name."""
    paths: dict[str, dict[str, int]] = defaultdict(dict)
    named = []
    for file in files:
        number = paths[file.name].setdefault(file.location, len(paths[file.name]) + 1)
        named.append(dataclasses.replace(file, name=f"{file.name} ({number})") if number > 1 else file)
    return named


def _from_handle(handle: object) -> File:
    if isinstance(handle, bytes):
        raise TypeError("files must be a path or an open binary file; wrap a file's contents in io.BytesIO")
    if not hasattr(handle, "read"):
        raise TypeError(f"files must hold paths or open binary files, not {type(handle).__name__}")
    if isinstance(handle, io.TextIOBase):
        raise TypeError('the file is open as text; open it with "rb"')
    file: IO[bytes] = handle  # type: ignore[assignment]
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) and name else f"<{type(file).__name__}>"
    if not _can_seek(file):
        return File(name, None, handle=file)
    start = file.tell()
    file.seek(0, os.SEEK_END)
    size = file.tell() - start
    file.seek(start)
    return File(name, size, handle=file, start=start)


def _can_seek(file: IO[bytes]) -> bool:
    # On Windows a pipe claims to seek, and its end is wherever the writer has got to.
    with contextlib.suppress(OSError, AttributeError):
        # Other objects may do work to get a descriptor, as a spooled file does.
        if isinstance(file, io.BufferedReader | io.FileIO) and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
            return False
    try:
        # A decompressing file object claims to seek, but would decompress everything to find its end.
        return file.seekable() and type(file).__module__ not in ("gzip", "bz2", "lzma")
    except AttributeError:  # `seekable()` itself raises this for a member of a streamed tar archive.
        return False
