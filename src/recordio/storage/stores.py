"""Where files live: the local disk, or anything that fsspec reaches.

Both stores have the same verbs. The local one is separate so that local work never imports fsspec.
"""

from __future__ import annotations

import contextlib
import glob
import io
import os
import shutil
import stat
from collections.abc import Mapping
from typing import IO, Any, NamedTuple, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, Any] | None


class Entry(NamedTuple):
    """What a store says of a path. `stamp` changes when the contents do; a pipe has no `size`."""

    path: str
    is_folder: bool
    size: int | None
    version: str


class LocalStore:
    def name(self, path: str) -> str:
        return path

    def info(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except PermissionError:
            raise
        except OSError:  # Windows refuses to look up a name that holds `*`.
            return None
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return Entry(path, stat.S_ISDIR(status.st_mode), size, str(status.st_mtime_ns))

    def listing(self, folder: str) -> list[Entry]:
        return [self._listed(os.path.join(folder, name)) for name in os.listdir(folder or ".")]

    def glob(self, pattern: str) -> list[Entry]:
        folder, name = os.path.split(pattern)
        if os.path.isdir(folder):  # "data [v2]" is a folder's name, not a pattern.
            pattern = os.path.join(glob.escape(folder), name)
        return [self._listed(path) for path in glob.glob(pattern, recursive=True)]

    def _listed(self, path: str) -> Entry:
        # A dangling link stays in the listing, so that reading it fails instead of losing a shard.
        return self.info(path) or Entry(path, False, None, "")

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)


class RemoteStore:
    def __init__(self, url: str, options: StorageOptions) -> None:
        self._url = url
        self._options = dict(options or {})
        self._connection: tuple[int, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteStore, (self._url, self._options)

    def connect(self) -> str:
        """Make this process's file system, and return the URL's path within it."""
        import fsspec

        fs, path = fsspec.core.url_to_fs(self._url, **self._options)
        fs.invalidate_cache()  # fsspec shares file systems, and with them listings of any age.
        self._connection = os.getpid(), fs
        return str(path)

    @property
    def fs(self) -> Any:
        # fsspec's asynchronous file systems do not survive a fork.
        if self._connection is None or self._connection[0] != os.getpid():
            self.connect()
        assert self._connection is not None
        return self._connection[1]

    @property
    def is_http(self) -> bool:
        return self._url.startswith(("http://", "https://"))

    def name(self, path: str) -> str:
        return str(self.fs.unstrip_protocol(path))

    def info(self, path: str) -> Entry | None:
        if self.is_http and path.endswith("/"):
            return Entry(path, True, None, "")
        try:
            return _entry({**self.fs.info(path), "name": path})
        except FileNotFoundError as error:
            # fsspec calls every HTTP failure "not found", and keeps the real one as the cause.
            if self.is_http and (cause := error.__cause__):
                status = getattr(cause, "status", 0)
                if status in (401, 403):
                    raise PermissionError(f"{path}: the server refuses access (HTTP {status})") from cause
                if status == 429 or not 400 <= status < 500:
                    raise ConnectionError(f"{path}: {cause}") from cause
            return None

    def listing(self, folder: str) -> list[Entry]:
        self.fs.invalidate_cache()
        return [_entry(info) for info in self.fs.ls(folder, detail=True)]

    def glob(self, pattern: str) -> list[Entry]:
        return [_entry(info) for info in self.fs.glob(pattern, detail=True).values()]

    def open(self, path: str) -> IO[bytes]:
        """A sidecar, fetched in one request."""
        return io.BytesIO(self.fs.cat_file(path))

    def create(self, path: str) -> Any:
        try:
            return self.fs.open(path, "wb")
        except FileNotFoundError:  # Not beforehand: on an object store, makedirs would create a bucket.
            self.fs.makedirs(os.path.dirname(path), exist_ok=True)
            return self.fs.open(path, "wb")

    def rename(self, source: str, target: str) -> None:
        if glob.has_magic(source):  # fsspec's mv and rm would take it for a pattern, and hit other files.
            self.fs.cp_file(source, target)
            self.fs.rm_file(source)
        else:
            self.fs.mv(source, target)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            if glob.has_magic(path):
                for found in self.fs.find(path):
                    self.fs.rm_file(found)
            else:
                self.fs.rm(path, recursive=True)


def _entry(info: Mapping[str, Any]) -> Entry:
    version = next((info[key] for key in ("ETag", "etag", "mtime", "created") if info.get(key)), "")
    return Entry(info["name"], info["type"] == "directory", info.get("size"), str(version))


Store: TypeAlias = LocalStore | RemoteStore
LOCAL = LocalStore()


def resolve(location: StrPath, storage_options: StorageOptions = None) -> tuple[Store, str]:
    """The store that holds a path or URL, and the path within it."""
    text = os.fsdecode(location)
    if not text:
        raise ValueError("the path is empty")
    if "://" not in text or text.startswith("file://"):
        return LOCAL, os.path.expanduser(text.removeprefix("file://"))
    store = RemoteStore(text, storage_options)
    return store, store.connect()
