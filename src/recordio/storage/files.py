"""Expanding the `files` argument into a list of files.

A list keeps its order, and matches are sorted. A name that exists is taken literally, even if it contains
`*` or `@`.
"""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Iterable
from typing import IO, TypeAlias

from recordio.errors import UnfinishedShardsError, UnsupportedFormatError, printable
from recordio.parallel.ordered import map_files
from recordio.storage.file import File as File
from recordio.storage.gaps import describe_names, find_gaps, find_mixed_sets
from recordio.storage.shards import (
    check_folder_published,
    check_listed,
    check_published,
    existing_shards,
    shard_name,
)
from recordio.storage.stores import LOCAL, Entry, StorageOptions, Store, StrPath, resolve

Files: TypeAlias = "StrPath | IO[bytes] | File | Iterable[StrPath | IO[bytes] | File]"

_SHARD_SET = re.compile(r"(?P<prefix>.*)@(?P<count>[0-9]{1,6})(?P<suffix>\.[^/\\]*)?", re.DOTALL)
# What exporters, job runners and file managers leave beside record files.
SIDECAR = re.compile(
    r"\..*|_(success|committed|started|metadata).*|(readme|license|licence)|thumbs\.db|desktop\.ini"
    r"|.*(_\$folder\$|:zone\.identifier)"
    r"|.*\.(idx|index|tfindex|pbtxt|json|ya?ml|txt|md|csv|tsv|log|crc|md5|sha256|png|jpe?g)",
    re.IGNORECASE | re.DOTALL,
)
_SHARD_NUMBER = re.compile(r"-[0-9]+-of-[0-9]+")
# These can be record files themselves, so they count as sidecars only beside the data that they describe.
_DESCRIPTION = re.compile(
    r"(?P<data>.+)\.(specs?|schema|meta|metadata|stats|info)", re.IGNORECASE | re.DOTALL
)


def find_sidecars(paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that hold no data: hidden files, indexes, `x.spec` beside `x`, and the like."""
    paths = set(paths)
    sidecars = {path for path in paths if SIDECAR.fullmatch(os.path.basename(path))}
    described = {path: match["data"] for path in paths if (match := _DESCRIPTION.fullmatch(path))}
    if described:
        data = paths - sidecars - described.keys()
        data |= {_SHARD_NUMBER.sub("", path) for path in data} | {os.path.splitext(path)[0] for path in data}
        sidecars |= {path for path, name in described.items() if name in data}
    return sidecars


def expand(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Return every file that `files` names, in reading order."""
    single = isinstance(files, str | bytes | os.PathLike | File) or hasattr(files, "read")
    if not single and not isinstance(files, Iterable):
        raise TypeError(f"files must be a path, an open binary file or a list, not {type(files).__name__}")
    items: list[object] = [files] if single else list(files)  # type: ignore[arg-type]
    if not items:
        raise FileNotFoundError("the list of files is empty")
    remote = any(isinstance(item, str) and "://" in item for item in items)
    groups = map_files(lambda item: _expand_one(item, storage_options), items, remote)
    found = [file for group in groups for file in group]
    if not single:  # A shell or `glob.glob` may have listed a set of shards.
        check_listed((file.store, file.path) for file in found if file.store)
    return found


def _expand_one(item: object, storage_options: StorageOptions) -> list[File]:
    if isinstance(item, File):
        return [item]
    if not isinstance(item, str | os.PathLike):
        return [_from_handle(item)]
    store, path = resolve(item, storage_options)
    try:
        entries = _match(store, path)
    except FileNotFoundError as error:
        if not isinstance(error, UnfinishedShardsError):
            check_folder_published(store, path)
        raise
    if store is LOCAL:
        # Absolute, so that a later chdir, or a worker elsewhere, finds the same file.
        return [
            File(e.path, e.size, store, os.path.abspath(e.path), e.version, inode=e.inode) for e in entries
        ]
    # A web server's listing gives only names.
    entries = map_files(lambda e: e if e.size is not None else store.info(e.path) or e, entries, True)
    for entry in entries:
        if entry.is_transcoded:
            raise UnsupportedFormatError(
                "unsupported object: it has Content-Encoding: gzip, so the store decompresses it in "
                "transit, and its size and byte ranges are wrong. Remove that header from it",
                path=store.name(entry.path),
            )
    return [
        File(store.name(e.path), e.size, store, e.path, e.version, weak_version=e.weak_version)
        for e in entries
    ]


def _match(store: Store, path: str) -> list[Entry]:
    name = printable(store.name(path))
    try:
        entry = store.info(path)
    except PermissionError:  # A bucket that cannot be listed reports a missing key this way.
        if not _SHARD_SET.fullmatch(path):
            raise
        entry = None
    if entry and not entry.is_folder:
        return [entry]
    if entry:
        return _record_files(store, store.listing(path), f"no record files in the folder {name}")
    if shard_set := _SHARD_SET.fullmatch(path):
        return _shards(store, shard_set["prefix"], int(shard_set["count"]), shard_set["suffix"] or "")
    if re.search(r"[*?[]", path):
        return _record_files(store, store.glob(path), f"no record files match {name}")
    hint = f'. Did you mean "{name}-*"?' if store is LOCAL and _has_shards(store, path) else ""
    raise FileNotFoundError(f"no such file or folder: {name}{hint}")


def _has_shards(store: Store, prefix: str) -> bool:
    return os.path.isdir(os.path.dirname(prefix) or ".") and bool(existing_shards(store, prefix))


def _record_files(store: Store, entries: list[Entry], message: str) -> list[Entry]:
    names = {
        entry: os.path.basename(entry.path.rstrip("/")) for entry in sorted(entries, key=lambda e: e.path)
    }
    sidecars = find_sidecars(entry.path for entry in names if not entry.is_folder)
    found = [entry for entry in names if not entry.is_folder and entry.path not in sidecars]
    if found:
        paths = [entry.path for entry in found]
        check_published(store, paths)
        for warning in (*find_gaps(store, paths), *find_mixed_sets(store, paths)):
            warnings.warn(warning, stacklevel=2)
        return found
    skipped = [name + "/" * entry.is_folder for entry, name in names.items()]
    hint = f" (passed over folders and sidecars: {describe_names(skipped)})" if skipped else ""
    raise FileNotFoundError(message + hint)


def _shards(store: Store, prefix: str, count: int, suffix: str) -> list[Entry]:
    if not count:
        raise ValueError(f"{prefix}@0 names no shards")
    paths = [shard_name(prefix, index, count) + suffix for index in range(count)]
    entries = map_files(store.info, paths, store is not LOCAL)
    check_published(store, paths)
    if missing := [store.name(path) for path, entry in zip(paths, entries, strict=True) if entry is None]:
        raise FileNotFoundError(f"{len(missing)} of {count} shards are missing: {describe_names(missing)}")
    return [entry for entry in entries if entry]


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
    try:
        # A decompressing file object claims to seek, but would decompress everything to find its end.
        return file.seekable() and type(file).__module__ not in ("gzip", "bz2", "lzma")
    except AttributeError:  # `seekable()` itself raises this for a member of a streamed tar archive.
        return False
