"""One input of a reader: a path, a URL or a file object, or a part of one."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO

from recordio.errors import UnsupportedFormatError, printable
from recordio.storage.gaps import is_shard
from recordio.storage.local import LocalFile, Snapshot
from recordio.storage.remote import RemoteFile, open_remote
from recordio.storage.retry import RangesIgnoredError
from recordio.storage.stores import LOCAL, Entry, RemoteStore, Store
from recordio.storage.streams import (
    HandleStream,
    RangeReader,
    Stream,
    changed_error,
    describe_change,
    read_fully,
)

_SIGNATURE_BYTES = 4096


@dataclass(frozen=True)
class File:
    """One version of one input. Opening it raises FileChangedError if the file is no longer that version.

    That is the version that was listed. A local file that is not a shard has two more freedoms: it may be
    appended to, and the process that listed it takes whichever version it opens first.

    Attributes:
        name: The name for messages. A URL's login and query are masked in it.
        size: The stored size when it was listed. None for a pipe, or if the store does not say.
        store: Where it is stored. None for a file object.
        path: The path within `store`.
        version: See `Entry.version`.
        handle: The caller's file object.
        start: The position of the first byte of `handle` to read, or None if it cannot seek.
        num_records: The count that metadata declares. Readers raise if the file disagrees.
        record_range: The numbers of the records to read. None means all of them.
        byte_range: For a part from `split_files`, the bytes that it was given. None means the whole file.
        weak_version: See `Entry.weak_version`.
        inode: See `Entry.inode`.
        may_grow: Whether a local file may have another size than the listed one, as after an append.
    """

    name: str
    size: int | None
    store: Store | None = field(default=None, repr=False)
    path: str = field(default="", repr=False)
    version: str = field(default="", repr=False)
    handle: IO[bytes] | None = field(default=None, repr=False)
    start: int | None = field(default=None, repr=False)
    num_records: int | None = None
    record_range: range | None = None
    byte_range: range | None = None
    weak_version: str = field(default="", repr=False)
    inode: int | None = field(default=None, compare=False, repr=False)
    may_grow: bool = field(default=True, compare=False, repr=False)
    _listing_process: int = field(default_factory=os.getpid, compare=False, repr=False)
    # Empty until a local file is first opened. It is a list so that copies of this File share it.
    _first_opened: list[Snapshot] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def listed(cls, store: Store, entry: Entry) -> File:
        """Return the version of a file that `entry` describes."""
        if store is LOCAL:
            # Absolute, so that a later chdir, or a worker elsewhere, finds the same file.
            path = os.path.abspath(entry.path)
            return cls(entry.path, entry.size, store, path, entry.version, inode=entry.inode)
        if entry.size is None and not entry.any_version:  # A web server's listing gives only names.
            entry = store.info(entry.path) or entry
        name = store.shown(entry.path)
        if entry.is_transcoded:
            raise UnsupportedFormatError(
                "unsupported object: it has Content-Encoding: gzip, so the store decompresses it in "
                "transit, and its size and byte ranges are wrong. Remove that header from it",
                path=name,
            )
        return cls(name, entry.size, store, entry.path, entry.version, weak_version=entry.weak_version)

    def select(self, num_records: int, start: int = 0, stop: int | None = None) -> File:
        """Return a copy that declares `num_records` records, and reads those from `start` up to `stop`."""
        stop = num_records if stop is None else stop
        if not 0 <= start <= stop <= num_records:
            raise ValueError(f"{printable(self.name)} has {num_records} records, so no range {start}:{stop}")
        record_range = None if stop - start == num_records else range(start, stop)
        return replace(self, num_records=num_records, record_range=record_range)

    @property
    def num_selected(self) -> int | None:
        """How many records reading this file yields, or None if no count was declared. Does no I/O."""
        return self.num_records if self.record_range is None else len(self.record_range)

    @property
    def num_bytes(self) -> int | None:
        """The size of `byte_range`, or else of the whole file."""
        return self.size if self.byte_range is None else len(self.byte_range)

    @property
    def is_local(self) -> bool:
        """Whether this is an ordinary file on this machine."""
        return self.store is not None and not self.is_remote and self.size is not None

    @property
    def is_remote(self) -> bool:
        """Whether this file is reached through fsspec."""
        return isinstance(self.store, RemoteStore)

    @property
    def location(self) -> str:
        """The path or URL that opens this file, with any login and query. Never show it."""
        return self.store.name(self.path) if self.store else self.name

    @property
    def basename(self) -> str:
        """The last part of the path, without a URL's query."""
        return os.path.basename(self.path.partition("?")[0] if self.is_remote else self.path)

    def open(self) -> Stream:
        """Open the file for reading in sequence, from its first byte."""
        return self._open()

    def open_ranges(self) -> RangeReader:
        """Open the file for reading by range. Call `check_ranges` before using the bytes."""
        if self.size is None:
            raise ValueError(f"{self.name} can only be read in sequence; save it to a file first")
        known = self._first_opened
        reader = self._open_local(known[0]) if known else self._open()
        if known:
            # The caller's offsets were computed from the listed size, so the file must still be that version.
            size, mtime_ns = known[0][:2]
            if size != self.size or self.version not in ("", str(mtime_ns)):
                raise changed_error(self.name, describe_change(self.size, size))
        return reader

    def range_reader(self) -> Callable[[int, int], bytes]:
        """Return a thread-safe `read_at(offset, size)` that checks the file's version after each read."""
        reader = self.open_ranges()

        def read_at(offset: int, size: int) -> bytes:
            data = reader.read_at(offset, size)
            reader.check_ranges()
            return data

        return read_at

    def head(self, size: int) -> bytes:
        """Return the first `size` bytes. They are lost to later reads if this is a pipe."""
        with closing(self._open()) as reader:
            if self.size is None:
                return read_fully(reader.read, size)
            return reader.read_at(0, size)

    def signature(self) -> bytes:
        """Return bytes that change with the file's contents, but not with its folder or a local copy's date.

        They are the store's version of a remote file, if it gives one, and otherwise both ends of the file.
        """
        part = b"" if self.byte_range is None else ascii(self.byte_range).encode()
        if self.is_remote and (self.version or self.weak_version):
            return (self.version or self.weak_version).encode() + part
        if not self.size:
            return part
        with closing(self._open()) as reader:
            ends = reader.read_at(0, _SIGNATURE_BYTES)
            try:
                return ends + reader.read_at(max(self.size - _SIGNATURE_BYTES, 0), _SIGNATURE_BYTES) + part
            except RangesIgnoredError:
                return ends

    def _open(self) -> HandleStream | RemoteFile | LocalFile:
        if self.handle is not None:
            return HandleStream(self.handle, self.name, self.start, self.size)
        if isinstance(self.store, RemoteStore):
            entry = Entry(self.path, False, self.size, self.version, self.weak_version)
            return open_remote(self.store, entry, self.byte_range.stop if self.byte_range else None)
        file = self._open_local(None)
        if not self.may_grow and file.size != self.size:
            raise changed_error(self.name, describe_change(self.size, file.size))
        if not self._first_opened and file.snapshot is not None:
            self._require_listed(file)
            self._first_opened.append(file.snapshot)
        if self._first_opened:
            file.require_version(self._first_opened[0])
        return file

    def _open_local(self, expected: Snapshot | None) -> LocalFile:
        try:
            return LocalFile(self.path, self.name, expected, may_grow=self.may_grow and not self._is_shard)
        except FileNotFoundError:
            if self._is_shard:  # Replacing a set removes some of its shards.
                raise changed_error(self.name, "it is no longer there") from None
            raise

    @cached_property
    def _is_shard(self) -> bool:
        return self.size is not None and is_shard(self.path)

    def _require_listed(self, file: LocalFile) -> None:
        """Raise if the file is not the listed version, where that could mix two versions.

        A reader could take its first shards from an old set, and the rest from its replacement. Likewise,
        two workers could each take their share of one file from a different version.
        """
        if self.inode is None or not (self._is_shard or self._listing_process != os.getpid()):
            return
        now = os.fstat(file.fileno())
        is_same = (now.st_size, str(now.st_mtime_ns)) == (self.size, self.version)
        # A new file can reuse an inode number, but renaming it into place moves its ctime past its mtime.
        # NTFS does not reuse numbers, and its ctime has another meaning.
        is_in_place = now.st_ino == self.inode and (os.name == "nt" or now.st_ctime_ns <= now.st_mtime_ns)
        is_appended = not self._is_shard and is_in_place and now.st_size > (self.size or 0)
        if not (is_same or is_appended):
            raise changed_error(self.name, describe_change(self.size, now.st_size))
