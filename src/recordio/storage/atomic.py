"""Files that appear whole or not at all.

Data goes to a hidden temporary file beside the target, which readers ignore, and is renamed on success.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
from typing import Self

from recordio.errors import printable
from recordio.parallel.ordered import map_files
from recordio.storage.sinks import ByteSink, LocalSink, RemoteSink, SpooledSink, StreamSink
from recordio.storage.stores import LOCAL, RemoteStore, StorageOptions, Store, StrPath, resolve
from recordio.storage.system import check_name
from recordio.storage.urls import mask_urls

_UNSUPPORTED = {errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM, errno.EXDEV}


class AtomicFile:
    """A new file at `path`, whose folder is created if needed.

    As a context manager, it is finished and published unless the block raises. A pipe, a device or
    `/dev/stdout` cannot be replaced, so it is written directly.

    Args:
        path: The file's final path or URL.
        storage_options: Passed to fsspec for a remote file.
        check: Whether to call `check_target`. One check is enough for several files in a folder.
        spool: Whether a remote file waits on the local disk until `finish`, instead of buffering in memory.
        mode: The permissions of a local file. By default, those of the file that it replaces.

    Attributes:
        hidden: The temporary file's path in `store`.
        is_stream: Whether the file is written directly.
    """

    def __init__(
        self,
        path: StrPath,
        storage_options: StorageOptions = None,
        *,
        check: bool = True,
        spool: bool = False,
        mode: int | None = None,
    ) -> None:
        self.store, self.path = resolve(path, storage_options)
        self._sink: ByteSink
        if self.store is LOCAL:
            check_name(self.path)
        self.is_stream = self.store is LOCAL and is_stream(self.path)
        if self.is_stream:
            self.hidden = self.path
            descriptor = named_descriptor(self.path)
            self._sink = StreamSink(self.path if descriptor is None else descriptor)
            return
        if not os.path.basename(os.fspath(path)):  # fsspec has dropped the slash from `self.path`.
            raise IsADirectoryError(
                printable(f"{mask_urls(os.fspath(path))} names a folder; give a file's name")
            )
        if self.store is LOCAL:
            _reject_folder(self.store, self.path)
            self.path = os.path.realpath(self.path)  # Write through a link, as open() does.
        if check:
            check_target(self.store, self.path)
        self.hidden = _hidden_name(self.path)
        if isinstance(self.store, RemoteStore):
            self._sink = (SpooledSink if spool else RemoteSink)(self.store, self.hidden)
        else:
            os.makedirs(os.path.dirname(self.hidden), exist_ok=True)
            # Set from the start, so that a private file's replacement is never readable by others.
            self._sink = LocalSink(self.hidden, mode or file_mode(self.store, self.path) or 0o666)

    def write(self, data: bytes) -> None:
        self._sink.write(data)

    def sync(self) -> None:
        """Make what has been written so far durable in the temporary file, if that is local."""
        self._sink.sync()

    def finish(self) -> None:
        """Complete the temporary file, and make it durable."""
        self._sink.close()

    def publish(self) -> None:
        """Rename the finished file to its final name."""
        if not self.is_stream:
            set_mode(self.hidden, file_mode(self.store, self.path))
            self.store.rename(self.hidden, self.path)

    def discard(self) -> None:
        with contextlib.suppress(Exception):  # An error here would hide the one that made the caller give up.
            self._sink.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.finish()
                self.publish()
        except BaseException:
            self.discard()
            raise
        if kind is not None:
            self.discard()


def _hidden_name(path: str, kept: int = 48) -> str:
    name = os.path.basename(path)
    return f"{path.removesuffix(name)}.{name[:kept]}.{os.urandom(6).hex()}.partial"


def remove_work_folder(store: Store, folder: str, ours: str) -> None:
    """Remove the files whose names match the pattern `ours`, and then the folder if nothing else is in it."""
    known = re.compile(rf"{ours}|\.({ours})\.[0-9a-f]{{12}}\.partial")
    try:
        entries = store.listing(folder)
    except FileNotFoundError:
        return
    paths = [e.path for e in entries if not e.is_folder and known.fullmatch(os.path.basename(e.path))]
    map_files(store.remove, paths, store is not LOCAL)
    store.remove_if_empty(folder)


def named_descriptor(path: str) -> int | None:
    """Return the descriptor of this process that a path such as `/dev/stdout` stands for, or None."""
    if numbered := re.fullmatch(r"/(dev|proc/self)/fd/([0-9]{1,9})", path):
        return int(numbered[2])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def is_stream(path: str) -> bool:
    """Return whether a local path is a pipe, a device or a descriptor, and so is written in place."""
    entry = LOCAL.info(path)
    return named_descriptor(path) is not None or bool(entry and not entry.is_folder and entry.size is None)


def file_mode(store: Store, path: str) -> int | None:
    """Return the permissions of a local file, or None if it is absent or remote."""
    with contextlib.suppress(FileNotFoundError):
        return stat.S_IMODE(os.stat(path).st_mode) if store is LOCAL else None
    return None


def set_mode(path: str, mode: int | None) -> None:
    if mode is not None:
        with contextlib.suppress(OSError):  # Some file systems have no permissions.
            os.chmod(path, mode)


def check_target(store: Store, path: str) -> None:
    """Create the folder of `path`, and raise now if a file could not be given that name in the end.

    Otherwise a missing bucket or too long a name would show only after all the data had been written.
    """
    _reject_folder(store, path)
    if isinstance(store, RemoteStore):
        _check_remote(store, path)
        return
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    check_name(path)
    with contextlib.suppress(FileNotFoundError):
        os.lstat(path)  # Raises if the name is too long.
    # Windows may limit the whole path to 260 characters, so one trial is as long as the real name.
    first, second = _hidden_name(path, max(48, len(os.path.basename(path)) - 22)), _hidden_name(path)
    try:
        open(first, "xb").close()
    except OSError as error:
        error.filename = path  # The temporary name would mean nothing to the user.
        raise
    try:
        store.rename(first, second)
    except BaseException as error:
        store.remove(first)
        if isinstance(error, OSError) and error.errno in _UNSUPPORTED:
            reason = (
                "this file system cannot rename files, which a safe write needs. "
                "If it is a mounted bucket, write to the bucket's URL instead, such as s3://bucket/name"
            )
            raise OSError(error.errno, reason, path) from error
        raise
    finally:
        store.remove(second)


def _reject_folder(store: Store, path: str) -> None:
    if store.is_folder(path):
        raise IsADirectoryError(printable(f"{store.shown(path)} is a folder; give a file's name"))


def _check_remote(store: RemoteStore, path: str) -> None:
    probe = _hidden_name(path)
    try:
        store.create(probe).close()
    except FileNotFoundError as error:
        # A caching file system reports a missing folder only on closing. A missing bucket is never created.
        bucket = path.partition("/")[0]
        if bucket and not store.fs.exists(bucket):
            name = printable(store.shown(path))
            raise FileNotFoundError(f"cannot write {name}: its bucket does not exist") from error
        store.fs.makedirs(os.path.dirname(path), exist_ok=True)
        store.create(probe).close()
    store.remove(probe)
