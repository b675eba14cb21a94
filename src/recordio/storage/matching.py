"""Matching one name against a store: a file, a folder, a TFDS folder, `name@N` or a glob."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from recordio.errors import FileChangedError, UnfinishedShardsError, printable
from recordio.parallel.ordered import map_files
from recordio.storage.file import File
from recordio.storage.folder import Folder
from recordio.storage.gaps import describe_missing, describe_names, find_missing, find_repeated, is_shard
from recordio.storage.paths import sort_key
from recordio.storage.prepared import INFO_FILE, describe_strays, find_prepared, find_strays, listed_shards
from recordio.storage.shards import check_folder_published, check_published, existing_shards, shard_name
from recordio.storage.sidecars import find_sidecars, is_hidden_folder, is_other_type
from recordio.storage.stores import LOCAL, Entry, Store

_SHARD_SET = re.compile(r"(?P<prefix>.*)@(?P<count>[0-9]{1,6})(?P<suffix>\.[^/\\]*)?", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
_MAX_LISTINGS = 4
_AS_IS = "use recordio.list_files(files, as_is=True), or a command's --as-is"


@dataclass
class Match:
    """The files that some names mean, and what keeps them from being the whole.

    Attributes:
        files: The record files that exist.
        missing: The names of absent shards: gaps in a set, and files that TFDS metadata lists.
        repeated: A glob for each set of shards that has the name of another.
        subfolders: The subfolders that hold records, which are not among `files`.
        prepared: For each TFDS dataset, the folder that was named and the one that holds the metadata.
        strays: If a TFDS folder lacks shards, the names of those that it holds but does not list.
    """

    files: list[File]
    missing: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    subfolders: list[Folder] = field(default_factory=list)
    prepared: list[tuple[Folder, Folder]] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Iterable[Match]) -> Match:
        whole = cls([])
        for part in parts:
            for name, items in vars(part).items():
                getattr(whole, name).extend(items)
        return whole

    def require_whole(self) -> None:
        """Raise unless reading `files` gives every record once."""
        self.require_unambiguous()
        if self.missing:
            advice = f". To read the others, {_AS_IS}" if self.files else ""
            raise FileNotFoundError(self.describe_missing() + advice)

    def describe_missing(self) -> str:
        """Return a message that names the missing shards, and any files that may be them, renamed."""
        return describe_missing(self.missing) + describe_strays(self.strays)

    def require_unambiguous(self) -> None:
        """Raise ValueError if the names could mean other files than these."""
        if self.repeated:
            raise ValueError(
                f"several sets of shards have one name: {describe_names(self.repeated)}. Records may repeat, "
                f"so delete all sets but one, or name the set to read. To read them all, {_AS_IS}"
            )
        if self.subfolders:
            parent = self.subfolders[0].parent
            raise ValueError(
                f"{parent} has records in subfolders too: {describe_names(list(map(str, self.subfolders)))}. "
                f'Read "{parent / "**"}" to include them, or "{parent / "*"}" to leave them out'
            )

    def require_files(self) -> None:
        """Raise FileNotFoundError if there is nothing to read."""
        if not self.files:
            raise FileNotFoundError(self.describe_missing() if self.missing else "there are no shards")


def match(store: Store, path: str, *, is_folder: bool = False) -> Match:
    """Return what `path` means. With `is_folder`, a folder is preferred to an object of the same name.

    A listing is not taken in an instant. One that overlaps the replacement of a set can show a gap, or both
    sets, so a fault is believed only if a second listing shows the same.
    """
    earlier = None
    for _ in range(_MAX_LISTINGS):
        try:
            found = _match_once(store, path, is_folder)
        except FileNotFoundError as error:
            if not isinstance(error, UnfinishedShardsError):
                check_folder_published(store, path)
            if earlier is not None or isinstance(error, UnfinishedShardsError):
                raise
            found = Match([])
        else:
            if not (found.missing or found.repeated) or _shards_of(found) == earlier:
                return found
        earlier = _shards_of(found)
    raise FileChangedError(
        "its shards keep changing while they are listed; try again", path=store.shown(path)
    )


def _shards_of(found: Match) -> list[File]:
    return [file for file in found.files if is_shard(file.path)]


def record_files_below(folder: Folder) -> Iterator[Entry]:
    """Yield the files in a folder and its visible subfolders that may hold records."""
    waiting, seen = [folder.path], set()
    while waiting:
        path = waiting.pop()
        real = os.path.realpath(path) if folder.store is LOCAL else path
        if real not in seen:  # Links can form a loop.
            seen.add(real)
            entries = Folder(folder.store, path).entries()
            yield from (e for e in record_entries(entries) if e.size != 0 and not is_other_type(e.path))
            waiting += [e.path for e in entries if e.is_folder and not is_hidden_folder(e.basename)]


def _match_once(store: Store, path: str, is_folder: bool) -> Match:
    try:
        entry = store.info(path)
    except PermissionError:  # A bucket that cannot be listed reports a missing key this way.
        if not _SHARD_SET.fullmatch(path):
            raise
        entry = None
    if entry and (entry.is_folder or ((is_folder or entry.size == 0) and _is_prefix(store, path))):
        return _folder(Folder(store, path))
    if entry:
        return Match([File.listed(store, entry)])
    if shard_set := _SHARD_SET.fullmatch(path):
        return _numbered(store, shard_set["prefix"], int(shard_set["count"]), shard_set["suffix"] or "")
    if _WILDCARD.search(path):
        return _glob(store, path)
    if store.is_http and (found := _unlisted_dataset(Folder(store, path))):
        return found
    name = printable(store.shown(path))
    hint = f'. Did you mean "{name}-*"?' if store is LOCAL and _has_shards(path) else ""
    raise FileNotFoundError(f"no such file or folder: {name}{hint}")


def _is_prefix(store: Store, path: str) -> bool:
    """Return whether an object is a folder as well. Some programs mark a folder with an empty object."""
    with contextlib.suppress(PermissionError):
        return store is not LOCAL and not store.is_http and bool(Folder(store, path).entries())
    return False


def _has_shards(prefix: str) -> bool:
    return os.path.isdir(os.path.dirname(prefix) or ".") and bool(existing_shards(LOCAL, prefix))


def _folder(folder: Folder) -> Match:
    if folder.store.is_http and (found := _unlisted_dataset(folder)):
        return found
    entries = folder.entries()
    if any(entry.basename == INFO_FILE for entry in entries) and (found := _dataset(folder, folder)):
        return found
    records = record_entries(entries)
    if not records and (below := find_prepared(folder)) and (found := _dataset(folder, below)):
        return found
    subfolders = record_subfolders(folder, entries)
    if not records:
        hint = f'. To read its subfolders, name "{folder / "**"}"' * bool(subfolders)
        raise FileNotFoundError(f"no record files in the folder {folder}{_passed_over(entries)}{hint}")
    found = _checked(folder.store, records, "*")
    found.subfolders = subfolders
    return found


def record_subfolders(folder: Folder, entries: list[Entry]) -> list[Folder]:
    """Return the visible subfolders, among the `entries` of `folder`, that hold records at any depth."""
    visible = (e.path for e in entries if e.is_folder and not is_hidden_folder(e.basename))
    return list(filter(_holds_records, (Folder(folder.store, path) for path in visible)))


def _holds_records(folder: Folder) -> bool:
    try:
        return any(record_files_below(folder))
    except PermissionError:  # It cannot be ruled out.
        return True


def _unlisted_dataset(folder: Folder) -> Match | None:
    """Look for TFDS metadata on a web server, which may give no listing, or a page in place of one."""
    with contextlib.suppress(PermissionError):
        return _dataset(folder, folder)
    return None


def _dataset(named: Folder, folder: Folder) -> Match | None:
    try:
        counts = listed_shards(folder)
    except ValueError as error:
        raise ValueError(f'{error}. To read the files without the metadata, name "{folder / "*"}"') from None
    if counts is None:
        return None if folder is named else _folder(folder)
    names = sorted(counts)
    found = folder.find_files(names)
    return Match(
        [found[name].select(counts[name]) for name in names if name in found],
        [folder.name_of(name) for name in names if name not in found],
        prepared=[(named, folder)],
        strays=find_strays(folder, counts) if len(found) < len(names) else [],
    )


def _glob(store: Store, pattern: str) -> Match:
    entries = sorted(store.glob(pattern), key=lambda entry: sort_key(entry.path))
    # Hidden folders hold unfinished output, so a wildcard does not enter them. Naming one does.
    named = set(re.split(r"[/\\]", pattern))
    fixed = len(os.path.dirname(_WILDCARD.split(pattern)[0]))
    entries = [
        entry
        for entry in entries
        if not any(
            is_hidden_folder(n) and n not in named for n in re.split(r"[/\\]", entry.path[fixed:])[:-1]
        )
    ]
    if not (records := record_entries(entries)):
        name = printable(store.shown(pattern))
        raise FileNotFoundError(f"no record files match {name}{_passed_over(entries)}")
    return _checked(store, records, os.path.basename(pattern))


def _numbered(store: Store, prefix: str, count: int, suffix: str) -> Match:
    if not count:
        raise ValueError(printable(f"{store.shown(prefix)}@0 names no shards"))
    paths = [shard_name(prefix, index, count) + suffix for index in range(count)]
    entries = map_files(store.info, paths, store is not LOCAL)
    check_published(store, paths)
    missing = [store.shown(path) for path, entry in zip(paths, entries, strict=True) if entry is None]
    if len(missing) == count:
        raise FileNotFoundError(describe_missing(missing))
    return Match(_files(store, [entry for entry in entries if entry]), missing)


def record_entries(entries: list[Entry]) -> list[Entry]:
    """Return the entries that are neither folders, nor objects that mark folders, nor sidecars."""
    folders = {entry.path.rstrip("/") for entry in entries if entry.is_folder}
    files = [e for e in entries if not e.is_folder and not (e.size == 0 and e.path in folders)]
    sidecars = find_sidecars(entry.path for entry in files)
    return [entry for entry in files if entry.path not in sidecars]


def _checked(store: Store, entries: list[Entry], pattern: str) -> Match:
    files, paths = _files(store, entries), [entry.path for entry in entries]
    check_published(store, paths)
    missing, repeated = find_missing(paths, pattern), find_repeated(paths)
    return Match(files, list(map(store.shown, missing)), list(map(store.shown, repeated)))


def _files(store: Store, entries: list[Entry]) -> list[File]:
    return map_files(lambda entry: File.listed(store, entry), entries, store.is_http)


def _passed_over(entries: list[Entry]) -> str:
    names = [entry.basename + "/" * entry.is_folder for entry in entries]
    return f" (passed over folders and sidecars: {describe_names(names)})" if names else ""
