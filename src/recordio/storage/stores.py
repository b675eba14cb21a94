"""Where files are stored: the local disk, or anything that fsspec can reach.

Both stores have the same methods. The local one is separate so that local work never imports fsspec.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import glob
import io
import os
import posixpath
import re
import stat
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, NamedTuple, TypeAlias

from recordio.errors import printable
from recordio.storage import system
from recordio.storage.globs import local_matches
from recordio.storage.http import get_client
from recordio.storage.paths import check_backslashes, from_file_url, is_url, join, spelled_like, unmixed
from recordio.storage.retry import http_status, retry
from recordio.storage.urls import mask_urls

StrPath: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, Any] | None

_HTTP = {"http", "https"}
_CACHES = {"simplecache", "filecache", "blockcache", "cached"}
_ARCHIVES = {"zip", "tar", "libarchive"}
# In some versions of Python, seeking in a zip member starts from a position that all members share.
_NOT_THREAD_SAFE = {"zip", "tar", "libarchive", "ftp", "sftp", "ssh"}
if os.name == "nt":  # Each download replaces the cache's list of files, which another thread may have open.
    _NOT_THREAD_SAFE |= {"filecache", "blockcache", "cached"}
# pathlib makes this of any URL, and Hadoop accepts it. One letter is a Windows drive.
_ONE_SLASH_URL = re.compile(r"(?P<scheme>(\w+::)*[a-zA-Z][a-zA-Z0-9+]+:)[/\\]")


class Entry(NamedTuple):
    """What a store knows about a path.

    Attributes:
        path: The path within the store.
        is_folder: Whether it is a folder.
        size: The size in bytes. None for a pipe, or if the store does not say.
        version: An ETag or a time that changes with the contents, or "". Saved states and jobs hash this.
        weak_version: A date or checksum that serves the same purpose where `version` is "".
        is_transcoded: Whether the store decompresses the file as it sends it, so that `size` is wrong.
        inode: The inode number of a local file.
    """

    path: str
    is_folder: bool
    size: int | None
    version: str
    weak_version: str = ""
    is_transcoded: bool = False
    inode: int | None = None

    @property
    def any_version(self) -> str:
        return self.version or self.weak_version

    @property
    def basename(self) -> str:
        return os.path.basename(self.path.rstrip("/"))


class LocalStore:
    """The local disk. `LOCAL` is the only instance."""

    is_http = False

    def __reduce__(self) -> str:
        return "LOCAL"

    def name(self, path: str) -> str:
        return unmixed(path)

    shown = name
    join = staticmethod(join)

    def info(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except PermissionError:
            raise
        except OSError:  # Windows cannot look up a name that contains `*`.
            return None
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return Entry(path, stat.S_ISDIR(status.st_mode), size, str(status.st_mtime_ns), inode=status.st_ino)

    def listing(self, folder: str) -> list[Entry]:
        return self._entries(join(folder, name) for name in os.listdir(folder or "."))

    def glob(self, pattern: str) -> list[Entry]:
        return self._entries(spelled_like(pattern, path) for path in local_matches(pattern))

    def _entries(self, paths: Iterable[str]) -> list[Entry]:
        # A dangling link stays in the listing, so that reading it fails instead of losing a shard. A file
        # that has just been removed does not.
        found = ((path, self.info(path)) for path in paths)
        return [
            entry or Entry(path, False, None, "") for path, entry in found if entry or os.path.islink(path)
        ]

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb", opener=system.open_descriptor)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def rename(self, source: str, target: str) -> None:
        system.replace(source, target)

    def remove(self, path: str) -> None:
        """Remove one file, if it exists. No store can remove a folder's contents."""
        with contextlib.suppress(FileNotFoundError):
            system.remove(path)

    def require_replaceable(self, paths: Iterable[str]) -> None:
        """Raise PermissionError if a program keeps one of these files from being replaced or removed."""
        system.require_replaceable(paths)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


class RemoteStore:
    """An fsspec file system. Its look-ups and reads are retried.

    A URL can chain several protocols, as `zip://member::s3://bucket/a.zip` and `simplecache::s3://…` do.
    Paths belong to the first protocol that is not a cache.

    Args:
        url: Any URL in the file system.
        options: Passed to fsspec.
    """

    is_immutable = False  # Whether a file is certain to stay the version that was listed.
    join = staticmethod(posixpath.join)

    def __init__(self, url: str, options: StorageOptions) -> None:
        self._url = url
        self._options = dict(options or {})
        self._connection: tuple[int, Any] | None = None
        self._links = [url] if url.startswith(("http://", "https://")) else url.split("::")
        self._protocols = [link.partition("://")[0] for link in self._links]
        self._link = next((i for i, name in enumerate(self._protocols) if name not in _CACHES), 0)
        self.is_cached = self._link > 0
        self.is_http = self._protocols[self._link] in _HTTP
        self.is_archive = self._protocols[self._link] in _ARCHIVES

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteStore, (self._url, self._options)

    def connect(self) -> str:
        """Make this process's file system, and return the URL's path within it."""
        import fsspec

        _reset_event_loop_on_fork()

        def attempt() -> tuple[Any, Any]:  # Opening an archive reads it.
            return fsspec.core.url_to_fs(self._url, **self._client_options())  # type: ignore[no-any-return]

        fs, path = retry(attempt, self._url, "opening") if self.is_archive else attempt()
        fs.invalidate_cache()  # fsspec reuses file systems, whose cached listings may be of any age.
        self._connection = os.getpid(), fs
        return str(path)

    def _client_options(self) -> dict[str, Any]:
        """Return the options for fsspec, with our time-outs for HTTP unless the caller set others."""
        options = dict(self._options)
        for protocol in _HTTP.intersection(self._protocols):
            if len(self._links) == 1:
                options.setdefault("get_client", get_client)
            else:
                options[protocol] = {"get_client": get_client, **options.get(protocol, {})}
        return options

    @property
    def fs(self) -> Any:
        # fsspec's asynchronous file systems do not survive a fork.
        if self._connection is None or self._connection[0] != os.getpid():
            self.connect()
        assert self._connection is not None
        return self._connection[1]

    @property
    def _origin(self) -> Any:
        """The file system behind any caches. A look-up through a cache lists the folder, which can fail."""
        fs = self.fs
        for _ in range(self._link):
            fs = fs.fs
        return fs

    @property
    def lock(self) -> contextlib.AbstractContextManager[Any]:
        """The lock to hold during a read. Some file systems share a file position or socket among threads."""
        return process_lock() if _NOT_THREAD_SAFE.intersection(self._protocols) else contextlib.nullcontext()

    def name(self, path: str) -> str:
        """Return the URL of `path`, which can be opened again with the same options."""
        links = list(self._links)
        if self._server and path.startswith(self._server[1]):
            links[self._link] = self._server[0] + path.removeprefix(self._server[1])
        else:
            links[self._link] = str(self._origin.unstrip_protocol(path))
        return "::".join(links)

    @functools.cached_property
    def _server(self) -> tuple[str, str] | None:
        """The start of the URL and that of its paths, if paths leave out the host, as those of FTP do."""
        scheme, _, rest = self._links[self._link].partition("://")
        host = rest.partition("/")[0]
        url = f"{scheme}://{host}/"
        if not host or not self._origin._get_kwargs_from_urls(url):
            return None
        root = str(self._origin._strip_protocol(f"{url}x")).removesuffix("x")
        return None if host in root else (url, root)

    def shown(self, path: str) -> str:
        """Return the URL of `path` for messages, without the secrets of its login and query."""
        return mask_urls(self.name(path))

    def info(self, path: str) -> Entry | None:
        if self.is_http and path.endswith("/"):
            return Entry(path, True, None, "")
        try:
            return _entry({**self._request(lambda: self._origin.info(path), path), "name": path})
        except FileNotFoundError:
            return None
        except ConnectionError as error:
            if self.is_http and http_status(error) == 400:  # How some servers answer a name with `*` or `@`.
                return None
            raise

    def listing(self, folder: str) -> list[Entry]:
        self._origin.invalidate_cache()
        return self._list(folder)

    def _list(self, folder: str) -> list[Entry]:
        entries = map(_entry, self._request(lambda: self._origin.ls(folder, detail=True), folder))
        # A listing can hold the folder's own marker. On a web page, links such as "?C=N" sort the listing.
        return [
            entry
            for entry in entries
            if entry.path.strip("/") != folder.strip("/") and not (self.is_http and entry.basename[:1] == "?")
        ]

    def glob(self, pattern: str) -> list[Entry]:
        escaped = pattern if self.is_http else self._escape_folder(pattern)
        found = self._request(lambda: self._origin.glob(escaped, detail=True), pattern)
        entries = [_entry(info) for info in found.values()]
        if self.is_http or self.is_archive or self.is_immutable:
            return entries
        # fsspec gives one match for each name, so a folder in a bucket hides an object of the same name.
        fixed = os.path.dirname(re.split(r"[*?[]", pattern)[0])
        folders = {entry.path.rstrip("/") for entry in entries if entry.is_folder} - {fixed}
        beside = (entry for parent in set(map(os.path.dirname, folders)) for entry in self.listing(parent))
        known = {entry.path for entry in entries if not entry.is_folder}
        return entries + [e for e in beside if not e.is_folder and e.path in folders and e.path not in known]

    def _escape_folder(self, pattern: str) -> str:
        """Escape a folder that exists, such as "data [v2]", so that it is not taken for a pattern."""
        folder = os.path.dirname(re.split(r"[*?]", pattern)[0])
        while "[" in folder and not self.is_folder(folder):
            folder = os.path.dirname(folder)
        return folder.replace("[", "[[]") + pattern.removeprefix(folder)

    def open(self, path: str) -> IO[bytes]:
        """Return a small file, such as an index, fetched in one request."""
        return io.BytesIO(self._request(lambda: self.fs.cat_file(path), path))

    def read_range(self, path: str, span: range) -> bytes:
        """Fetch some bytes of a file, in one attempt."""
        from fsspec import AbstractFileSystem

        # fsspec's default opens the file, which reads megabytes ahead unless it is told not to.
        is_default = getattr(self.fs.cat_file, "__func__", None) is AbstractFileSystem.cat_file
        options = {"cache_type": "none"} if is_default else {}
        with self.lock:
            return bytes(self.fs.cat_file(path, start=span.start, end=span.stop, **options))

    def _request(self, attempt: Callable[[], Any], path: str) -> Any:
        with self.lock:
            return retry(attempt, self.name(path), "the request")

    def create(self, path: str) -> Any:
        try:
            return self.fs.open(path, "wb")
        except FileNotFoundError:  # Create folders only now: on an object store, makedirs creates a bucket.
            self.fs.makedirs(os.path.dirname(path), exist_ok=True)
            return self.fs.open(path, "wb")

    def is_folder(self, path: str) -> bool:
        """Return whether `path` is a folder. In a bucket, it can be the name of a file as well."""
        self._origin.invalidate_cache()
        return bool(self._request(lambda: self._origin.isdir(path), path))

    def rename(self, source: str, target: str) -> None:
        if self.is_folder(target):  # fsspec would move the file into the folder.
            raise IsADirectoryError(errno.EISDIR, "a folder has this name", target)
        # fsspec's mv would take either name for a pattern, and hit other files.
        if glob.has_magic(source) or glob.has_magic(target):
            self.fs.cp_file(source, target)
            self.fs.rm_file(source)
        else:
            self.fs.mv(source, target)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            try:
                self.fs.rm_file(path)
            except NotImplementedError:  # Databricks' file system has only `rm`, which expands no pattern.
                self.fs.rm(path, recursive=False)
            except Exception as error:  # FTP has an error of its own for a file that does not exist.
                if isinstance(error, FileNotFoundError) or self.info(path):
                    raise

    def require_replaceable(self, paths: Iterable[str]) -> None:
        """Do nothing: no reader holds an object."""

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            if not self.listing(folder):  # On pyarrow's file systems, rmdir removes the contents too.
                self.fs.rmdir(folder)


def process_lock() -> contextlib.AbstractContextManager[Any]:
    """Return this process's lock. A forked child must not use its parent's, which may be held."""
    return _lock(os.getpid())


@functools.cache
def _lock(pid: int) -> contextlib.AbstractContextManager[Any]:
    return threading.RLock()


def _entry(info: Mapping[str, Any]) -> Entry:
    def first_of(*keys: str) -> str:
        return str(next((info[key] for key in keys if info.get(key)), ""))

    return Entry(
        info["name"],
        # s3fs lists a folder marker, the empty object "out/" that Hadoop creates, as a file with no name.
        info["type"] == "directory" or info["name"].endswith("/"),
        info.get("size"),
        first_of("ETag", "etag", "mtime", "created"),
        first_of("Last-Modified", "LastModified", "last_modified", "CRC", "modify", "blob_id"),
        info.get("contentEncoding") == "gzip",
    )


Store: TypeAlias = LocalStore | RemoteStore
LOCAL = LocalStore()


def resolve(location: StrPath, storage_options: StorageOptions = None) -> tuple[Store, str]:
    """Return the store that holds a path or URL, and the path within it."""
    text = os.fsdecode(location)
    if not text:
        raise ValueError("the path is empty")
    if text.startswith("file:/"):
        return LOCAL, unmixed(from_file_url(text))
    if not is_url(text):
        if (url := _ONE_SLASH_URL.match(text)) and not os.path.isdir(url["scheme"]):
            raise ValueError(
                printable(
                    f"{mask_urls(text)} looks like a URL that has lost a slash, as pathlib makes of one. "
                )
                + f'Pass a string that starts with "{url["scheme"]}//", or an absolute local path'
            )
        check_backslashes(text)
        return LOCAL, unmixed(os.path.expanduser(text))
    store = RemoteStore(text, storage_options)
    return store, store.connect()


@functools.cache
def _reset_event_loop_on_fork() -> None:
    """Older versions of fsspec leave a forked child waiting for its parent's I/O thread, which it lacks."""
    import fsspec.asyn

    if hasattr(os, "register_at_fork") and not hasattr(fsspec.asyn, "reset_after_fork"):
        os.register_at_fork(after_in_child=fsspec.asyn.reset_lock)
