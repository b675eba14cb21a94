"""Naming and publishing sets of shards. Writers, jobs and commands all publish through `publish`."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from recordio.errors import UnfinishedShardsError, printable, shell_word
from recordio.parallel.ordered import map_files
from recordio.storage.atomic import AtomicFile, check_target, file_mode, set_mode
from recordio.storage.locks import lock_file
from recordio.storage.paths import is_respelling, unmixed
from recordio.storage.plan import PLAN_SUFFIX, LostShardError, Move, RenamePlan, plan_path
from recordio.storage.stores import LOCAL, RemoteStore, StorageOptions, Store, StrPath, resolve
from recordio.storage.suffixes import INDEX_SUFFIXES, split_compression
from recordio.storage.urls import mask_urls

# The metadata of a TFDS folder. It also serves as the prefix of the plan that replaces such a folder.
INFO_FILE = "dataset_info.json"
_NUMBERS = r"-[0-9]{5,}-of-[0-9]{5,}"
_SHARD = re.compile(rf"(.*){_NUMBERS}[^/]*", re.DOTALL)


def shard_name(prefix: str, index: int, count: int) -> str:
    return f"{prefix}-{index:05d}-of-{count:05d}"


def check_prefix(prefix: StrPath) -> str:
    """Return `prefix` as a string, if it ends in the start of a file's name."""
    text = unmixed(os.fspath(prefix))
    if not os.path.basename(text):
        text = mask_urls(text)
        raise ValueError(f'a prefix is a folder and the start of a name, such as "{text}train", not "{text}"')
    return text


def _names(store: Store, folder: str) -> list[str]:
    try:
        return sorted(os.path.basename(entry.path) for entry in store.listing(folder) if not entry.is_folder)
    except FileNotFoundError:
        return []


def without_numbers(name: str) -> str:
    """Return a shard's name without its `-00000-of-00004`."""
    return re.sub(r"-[0-9]+-of-[0-9]+", "", name)


def _of_set(store: Store, names: list[str], prefix: str, suffix: str, indexes: bool) -> list[str]:
    """Return the names of the shards with this prefix and suffix, whatever their count and compression."""
    folder, start = os.path.split(prefix)
    numbered = re.compile(f"(?i:{re.escape(start)}){_NUMBERS}(.*)")
    wanted = split_compression(suffix)[0]
    endings = ("", *INDEX_SUFFIXES) if indexes else ("",)
    listed = set(names)
    return [
        name
        for name in names
        if (shard := numbered.fullmatch(name))
        and any(split_compression(shard[1].removesuffix(ending))[0] == wanted for ending in endings)
        and is_one_file(store, folder, name, start + name[len(start) :], listed)
    ]


def is_one_file(store: Store, folder: str, name: str, other: str, listed: set[str]) -> bool:
    """Return whether writing `other` would replace `name`, which is one of the `listed` names in `folder`."""
    return name == other or (store is LOCAL and is_respelling(folder, name, other, listed))


def existing_shards(store: Store, prefix: str, suffix: str = "", *, indexes: bool = False) -> list[str]:
    """Return the paths of the shards that a new set would replace and, if asked, those of their indexes."""
    folder, name = os.path.split(prefix)
    older = _of_set(store, _names(store, folder), prefix, suffix, indexes)
    return [prefix + found[len(name) :] for found in older]


def prepare(store: Store, prefix: str, suffix: str = "") -> int | None:
    """Check that shards can be published at `prefix`, and return the permissions of older ones, if any."""
    check_target(store, shard_name(prefix, 0, 1) + suffix)
    older = existing_shards(store, prefix) if store is LOCAL else []
    return file_mode(store, older[0]) if older else None


def publish(
    staged: Sequence[str],
    prefix: StrPath,
    *,
    suffix: str = "",
    sidecars: Mapping[str, str] | None = None,
    remove: Sequence[str] = (),
    storage_options: StorageOptions = None,
) -> list[str]:
    """Rename complete files to `prefix-00000-of-0000n` and so on, as one step for readers.

    The older shards of this prefix and suffix are removed in the same step, with their indexes, whatever
    their count and compression.

    Whenever this is interrupted, a reader gets the old set, the new set, or an `UnfinishedShardsError` that
    points to `finish_shards`. No staged file is ever deleted.

    Args:
        staged: The path or URL of each shard, in order. They must be in the folder of `prefix` or below it,
            under hidden names or in a hidden folder. One that already has its final name stays in place.
        prefix: The folder and the start of each shard's name.
        suffix: The end of each shard's name, such as ".gz".
        sidecars: Other files to publish in the same step. Maps a name in the folder to its staged file.
        remove: The names of other files in the folder to remove in the same step, unless they are replaced.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The shards' paths, spelled as `prefix` is.

    Raises:
        FileNotFoundError: A staged file is missing. Nothing has been changed.
        IsADirectoryError: A folder has the name of a new file. Nothing has been changed.
        PermissionError: On Windows, another program has an older file open. Nothing has been changed.
    """
    given = check_prefix(prefix)
    store, location = resolve(given, storage_options)
    name = os.path.basename(location)
    shards = {shard_name(name, index, len(staged)) + suffix: path for index, path in enumerate(staged)}

    def find_older(names: list[str]) -> list[str]:
        return _of_set(store, names, location, suffix, indexes=True)

    publish_files(given, shards, sidecars or {}, find_older, remove, storage_options)
    return [shard_name(given, index, len(staged)) + suffix for index in range(len(staged))]


def publish_files(
    prefix: str,
    shards: Mapping[str, str],
    sidecars: Mapping[str, str],
    find_older: Callable[[list[str]], list[str]],
    remove: Sequence[str],
    storage_options: StorageOptions,
) -> None:
    """Do the work of `publish`, for files of any names. The last of `shards` is absent until the end.

    `shards` and `sidecars` map each name to its staged file. `find_older` is given the names of the files in
    the folder, and returns those that the new ones replace.
    """
    store, location = resolve(prefix, storage_options)
    folder = os.path.dirname(location)
    pairs = [
        (final, resolve(path, storage_options)[1]) for final, path in (*shards.items(), *sidecars.items())
    ]
    with _exclusive(store, location):
        broken = _finish_earlier(store, location)
        moves = map_files(lambda pair: _move(store, folder, *pair), pairs, store is not LOCAL)
        entries, new = store.listing(folder), {move.final for move in moves}
        for entry in entries:
            if entry.is_folder and os.path.basename(entry.path) in new:
                raise IsADirectoryError(printable(f"{store.shown(entry.path)} is a folder; move it away"))
        names = sorted(os.path.basename(entry.path) for entry in entries if not entry.is_folder)
        older = find_older(names)
        respelled = _respelled(store, folder, names, new)
        in_place = {move.final for move in moves if move.staged.lower() == move.final.lower()}
        stale = sorted({*older, *remove, *broken} - new - respelled)
        plan = RenamePlan(store, location, moves[: len(shards)], moves[len(shards) :], stale)
        plan.require_replaceable()
        _keep_modes(plan, older)
        with AtomicFile(plan_path(prefix), storage_options, check=False) as file:
            file.write(plan.serialize())
        try:
            # A rename could keep the old spelling, which would split the set in two.
            for name in respelled - _respelled(store, folder, names, in_place):
                store.remove(plan.path(name))
            plan.carry_out()
        except BaseException as error:
            error.add_note(f"The new shards are safe. {_how_to_finish(store, location)}")
            raise


def _respelled(store: Store, folder: str, names: list[str], new: set[str]) -> set[str]:
    """Return those of `names` that a `new` name in another case will replace, as "train" may "Train"."""
    if store is LOCAL and len(set(map(os.path.normcase, new))) < len(new):
        raise ValueError(f"two new files in {printable(folder)} differ only in letter case; rename one")
    spellings, listed = {name.lower(): name for name in new}, set(names)
    similar = [name for name in names if name not in new and name.lower() in spellings]
    return {name for name in similar if is_one_file(store, folder, name, spellings[name.lower()], listed)}


def _exclusive(store: Store, prefix: str) -> contextlib.AbstractContextManager[None]:
    """Make two publishers of the same local shards take turns."""
    path = plan_path(prefix).removesuffix(PLAN_SUFFIX) + ".shard-lock"
    return lock_file(path) if store is LOCAL else contextlib.nullcontext()


def _move(store: Store, folder: str, final: str, staged: str) -> Move:
    """Describe the renaming of the file at `staged` to the name `final` in `folder`."""
    if store is LOCAL:
        relative = os.path.relpath(os.path.realpath(staged), os.path.realpath(folder))
    else:
        relative = posixpath.relpath(f"/{staged}", f"/{folder}")
    parts = relative.replace(os.sep, "/").split("/")
    if parts[0] == "..":
        raise ValueError(printable(f"the staged file {staged} must be in or below {store.shown(folder)}"))
    if (entry := store.info(staged)) is None:
        raise FileNotFoundError(printable(f"the staged file {staged} is missing"))
    # A local rename keeps the date, which distinguishes the new file from an old one of the same size.
    old = store.info(os.path.join(folder, final)) if store is LOCAL else None
    replaces = old.version if old and old.version != entry.version else None
    return Move("/".join(parts), final, entry.size, replaces)


def _finish_earlier(store: Store, prefix: str) -> set[str]:
    """Finish an interrupted publication. If that cannot be done, return the files of its two mixed sets."""
    if earlier := RenamePlan.load(store, prefix):
        try:
            earlier.carry_out()
        except LostShardError:
            return {*earlier.remove, *(move.final for move in earlier.shards)}
    return set()


def _keep_modes(plan: RenamePlan, older: list[str]) -> None:
    """Give each file the permissions of the one that it replaces, or else those of an older shard."""
    if plan.store is LOCAL:
        default = file_mode(LOCAL, plan.path(older[0])) if older else None
        for move in plan.shards + plan.sidecars:
            set_mode(plan.path(move.staged), file_mode(LOCAL, plan.path(move.final)) or default)


def finish_shards(prefix: StrPath, *, storage_options: StorageOptions = None) -> list[str]:
    """Complete the renaming of a shard set, after its writer, job or command was interrupted.

    Readers raise `UnfinishedShardsError` until this is done. It writes no records: they are all in place.

    Args:
        prefix: The shards' path or URL without `-00000-of-00004`, as the error gives it.
        storage_options: Passed to fsspec for remote files.

    Returns:
        The paths of the new shards, or an empty list if nothing was waiting.

    Raises:
        FileNotFoundError: A hidden file that held a new shard has been deleted.
        ValueError: The hidden file that lists the renames is damaged.

    Example:
        >>> with rio.ShardedWriter("train", num_shards=2) as writer:
        ...     writer.write(b"one")
        >>> rio.finish_shards("train")  # This writer was not interrupted.
        []
    """
    given = check_prefix(prefix)
    store, location = resolve(given, storage_options)
    with _exclusive(store, location):
        if (plan := RenamePlan.load(store, location)) is None:
            return []
        plan.carry_out()
    return [given.removesuffix(os.path.basename(given)) + move.final for move in plan.shards]


def check_published(store: Store, paths: Iterable[str]) -> None:
    """Raise `UnfinishedShardsError` if any of `paths` is a shard of a set that is being replaced.

    Call this after looking up the files' versions. A replacement that has started and finished since then is
    noticed as a changed file.
    """
    prefixes = {shard[1] for path in paths if (shard := _SHARD.fullmatch(path))}
    _check_prefixes(store, sorted(prefixes))


def check_listed(files: Iterable[tuple[Store, str]]) -> None:
    """Do `check_published` for a list of files, each with its own store."""
    prefixes = {shard[1]: store for store, path in files if (shard := _SHARD.fullmatch(path))}
    for prefix, store in prefixes.items():
        _check_prefixes(store, [prefix])


def check_folder_published(store: Store, missing: str) -> None:
    """Raise `UnfinishedShardsError` if that is why nothing matches `missing`: a folder, glob or prefix."""
    if _is_web(store):
        return
    try:
        entry = store.info(missing)
        folder, pattern = (missing, "*") if entry and entry.is_folder else os.path.split(missing)
        plans = [name for name in _names(store, folder) if name[:1] == "." and name.endswith(PLAN_SUFFIX)]
    except OSError:  # The caller has a more useful error.
        return
    names = [name[1 : -len(PLAN_SUFFIX)] for name in plans]
    wanted = [name for name in names if pattern.startswith(name) or fnmatch.fnmatch(name, pattern)]
    _check_prefixes(store, [store.join(folder, name) for name in wanted])


def check_dataset_published(store: Store, folder: str) -> None:
    """Raise `UnfinishedShardsError` if the TFDS dataset in `folder` is being replaced."""
    _check_prefixes(store, [store.join(folder, INFO_FILE)])


def _check_prefixes(store: Store, prefixes: list[str]) -> None:
    def check(prefix: str) -> None:
        try:
            plan = RenamePlan.load(store, prefix) if store.info(plan_path(prefix)) else None
        except PermissionError:  # A bucket that cannot be listed gives this for a missing key.
            return
        if plan:
            missing = f"{len(plan.waiting(plan.shards))} of {len(plan.shards)} shards are missing"
            target = printable(store.shown(prefix))
            target = target.removesuffix(INFO_FILE) if target.endswith(INFO_FILE) else f"{target}-"
            raise UnfinishedShardsError(
                f"the renaming of new shards to {target}* was interrupted or is "
                f"still running: {missing} from the new set. {_how_to_finish(store, prefix)}"
            )

    if not _is_web(store):
        # The shards of a TFDS folder, NAME-SPLIT.tfrecord-*, are all replaced by one plan.
        folders = {os.path.dirname(prefix) for prefix in prefixes if prefix.endswith(".tfrecord")}
        map_files(check, prefixes + [store.join(folder, INFO_FILE) for folder in folders], store is not LOCAL)


def _is_web(store: Store) -> bool:
    """Return whether `store` is a web server. Shards are never published to one, so it needs no check."""
    return isinstance(store, RemoteStore) and store.is_http


def _how_to_finish(store: Store, prefix: str) -> str:
    name = store.shown(prefix)
    return printable(
        f"To finish it, run `recordio finish {shell_word(name)}` or call recordio.finish_shards({name!r})"
    )
