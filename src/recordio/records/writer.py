"""Writing records. Nothing has its name until `close` succeeds; until then an older file is untouched."""

from __future__ import annotations

import contextlib
import io
import operator
import os
import threading
import warnings
import weakref
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Protocol, Self, TypeAlias

import numpy as np

from recordio.errors import RecordWarning, printable
from recordio.limit import limit_message, limits
from recordio.records import framing
from recordio.records.compression import WBITS
from recordio.records.formats import Codec, output_codec
from recordio.records.framing import OVERHEAD
from recordio.records.index import SUFFIXES, format_index
from recordio.storage.atomic import AtomicFile
from recordio.storage.shards import existing_shards, shard_name
from recordio.storage.stores import StorageOptions, StrPath, resolve

_BYTES = (bytes, bytearray, memoryview)
_BUFFER_BYTES = 1 << 20
_DEFAULT_SHARD_BYTES = 256 << 20


class Message(Protocol):
    def SerializeToString(self, *, deterministic: bool = ...) -> bytes: ...


Record: TypeAlias = bytes | bytearray | memoryview | Message


def to_payload(record: Record) -> bytes:
    """The bytes that a record is stored as."""
    if isinstance(record, _BYTES):
        payload = bytes(record)
    elif hasattr(record, "SerializeToString"):
        payload = record.SerializeToString(deterministic=True)
    else:
        hint = "; pass it through recordio.serialize_example" if isinstance(record, dict) else ""
        raise TypeError(f"a record must be bytes or a protobuf message, not {type(record).__name__}{hint}")
    if len(payload) > limits.max_record_bytes:
        raise ValueError(limit_message("max_record_bytes", len(payload), "the record"))
    return payload


def _runs(records: Iterable[Record]) -> Iterator[Sequence[bytes]]:
    """The payloads one by one, or many at once from a list of small ones, which need no call each."""
    if not isinstance(records, list):
        yield from zip(map(to_payload, records))
        return
    for start in range(0, len(records), 512):
        run = records[start : start + 512]
        small = set(map(type, run)) == {bytes} and sum(map(len, run)) <= min(
            _BUFFER_BYTES, limits.max_record_bytes
        )
        yield from [run] if small else zip(map(to_payload, run))


class _Output:
    """One file in the making, with its index if it has one."""

    def __init__(
        self, target: AtomicFile | IO[bytes], codec: Codec | None, index: AtomicFile | None, buffer_bytes: int
    ) -> None:
        self.size = 0  # framed, before compression
        self.files = [file for file in (target, index) if isinstance(file, AtomicFile)]
        self._target = target
        self._index = index
        # TensorFlow's settings, so that the same records give the same bytes.
        self._deflater = zlib.compressobj(wbits=WBITS[codec], memLevel=9) if codec else None
        self._buffer_bytes = buffer_bytes
        self._pending: list[bytes] = []
        self._written = 0
        self._finished = False

    def add(self, payloads: Sequence[bytes]) -> None:
        self._pending += payloads
        self.size += sum(map(len, payloads)) + OVERHEAD * len(payloads)
        if self.size - self._written >= self._buffer_bytes:
            self.flush()

    def flush(self) -> None:
        payloads, self._pending = self._pending, []
        frames = framing.join(payloads)
        self._write(self._deflater.compress(frames) if self._deflater else frames)
        if self._index:
            sizes = [self._written, *(len(payload) + OVERHEAD for payload in payloads)]
            self._index.write(b"".join(format_index(np.cumsum(sizes, dtype=np.int64))))
        self._written = self.size

    def _write(self, data: bytes) -> None:
        if isinstance(self._target, io.RawIOBase):  # It may take only part of what it is given.
            view = memoryview(data)
            while view:
                view = view[self._target.write(view) :]
        elif data:
            self._target.write(data)

    def finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        self.flush()
        if self._deflater:
            self._write(self._deflater.flush())
            self._deflater = None
        for file in self.files:
            file.finish()


class _Writer:
    """What both writers do with their outputs: all are published together, or none is."""

    def __init__(
        self, name: str, compression: str | None, index: bool, storage_options: StorageOptions
    ) -> None:
        self._name = name
        self._codec = output_codec(compression, name)
        if index and self._codec:
            raise ValueError("a compressed file cannot have an index; pass compression=None or index=False")
        self._indexed = index
        self._storage_options = storage_options
        self._outputs: list[_Output] = []
        self._open, self._failed = True, False
        self._lock, self._pid = threading.Lock(), os.getpid()
        self._finalizer = weakref.finalize(self, _left_open, name, self._outputs, self._pid)

    def _add_output(self, path: str, buffer_bytes: int = _BUFFER_BYTES) -> _Output:
        file = AtomicFile(path, self._storage_options)
        index = AtomicFile(path, self._storage_options) if self._indexed else None
        self._outputs.append(_Output(file, self._codec, index, buffer_bytes))
        return self._outputs[-1]

    def _add(self, payloads: Sequence[bytes]) -> None:
        self._outputs[0].add(payloads)

    def _publish(self) -> None:
        _publish(self._outputs[0], "")

    def write(self, record: Record) -> None:
        """Add one record: bytes, or any protobuf message."""
        self.write_many((record,))

    def write_many(self, records: Iterable[Record]) -> None:
        """Add every record of an iterable."""
        if not self._open:
            raise ValueError(f"the writer of {self._name} is closed")
        if os.getpid() != self._pid:  # What a forked child buffers would never reach the file.
            raise ValueError(f"another process opened the writer of {self._name}; give each its own file")
        if isinstance(records, _BYTES):
            raise TypeError("write_many takes an iterable of records; use write for one")
        for payloads in _runs(records):
            try:
                with self._lock:
                    self._add(payloads)
            except BaseException:  # The output may now lack records, so it must never get its name.
                self._abort()
                raise

    def close(self) -> None:
        """Finish the output and give it its name. Closing again does nothing."""
        if self._failed:
            raise ValueError(f"{self._name} was not written, because of an earlier error")
        if self._open:
            self._open = False
            with self._lock, self._aborting():
                for output in self._outputs:
                    output.finish()
                self._finalizer.detach()
                self._publish()

    @contextlib.contextmanager
    def _aborting(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._abort()
            raise

    def _abort(self) -> None:
        self._open, self._failed = False, True
        self._finalizer.detach()
        for output in self._outputs:
            for file in output.files:
                file.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif self._open:
            self._abort()


def _publish(output: _Output, suffix: str) -> None:
    for file, extension in zip(output.files, ("", SUFFIXES[0]), strict=False):
        file.publish(suffix + extension)


def _left_open(name: str, outputs: list[_Output], pid: int) -> None:
    if os.getpid() != pid or not outputs:  # A forked child holds only a copy of the writer.
        return
    try:
        for output in outputs:
            output.finish()
    except (OSError, ValueError) as error:
        outcome = f"its last records are lost: {error}"
    else:
        hidden = [output.files[0].store.name(output.files[0].hidden) for output in outputs if output.files]
        outcome = f"its records are in {', '.join(hidden) or 'that file object'}"
    warnings.warn(printable(f"the writer of {name} was never closed; {outcome}"), RecordWarning, stacklevel=1)


class RecordWriter(_Writer):
    """Writes one file, or to an open binary file, which stays open.

    `compression` is "gzip", "zlib" or None; "auto" follows a `.gz` or `.zz` suffix. `index=True` also
    writes `<path>.idx`. If the `with` block raises, nothing is written.

    >>> with rio.RecordWriter("words.tfrecord.gz") as writer:
    ...     writer.write(b"one")
    >>> list(rio.read_records("words.tfrecord.gz"))
    [b'one']
    """

    def __init__(
        self,
        path: StrPath | IO[bytes],
        *,
        compression: str | None = "auto",
        index: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        if isinstance(path, str | os.PathLike):
            super().__init__(os.fspath(path), compression, index, storage_options)
            self._add_output(self._name)
            return
        if not hasattr(path, "write") or isinstance(path, io.TextIOBase):
            raise TypeError(f'path must be a path or a file open with "wb", not {type(path).__name__}')
        if index:
            raise ValueError("an index needs a path, not an open file")
        super().__init__(f"<{type(path).__name__}>", compression, index, storage_options)
        self._outputs.append(_Output(path, self._codec, None, _BUFFER_BYTES))


class ShardedWriter(_Writer):
    """Writes `prefix-00000-of-00004` and so on; `paths` lists them after `close`.

    Records are dealt in turn to `num_shards` files, or fill one file after another up to `max_bytes`
    before compression (256 MiB if neither is given). The other options are those of `RecordWriter`.

    >>> with rio.ShardedWriter("train", num_shards=2) as writer:
    ...     writer.write_many([b"a", b"b", b"c"])
    >>> writer.paths
    ['train-00000-of-00002', 'train-00001-of-00002']
    >>> list(rio.read_records("train@2"))
    [b'a', b'c', b'b']
    """

    def __init__(
        self,
        prefix: StrPath,
        *,
        num_shards: int | None = None,
        max_bytes: int | None = None,
        compression: str | None = "auto",
        index: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        if num_shards is not None and max_bytes is not None:
            raise ValueError("give num_shards or max_bytes, not both")
        for name, value in (("num_shards", num_shards), ("max_bytes", max_bytes)):
            if value is not None and operator.index(value) < 1:
                raise ValueError(f"{name} must be at least 1, not {value}")
        super().__init__(check_prefix(prefix), compression, index, storage_options)
        self.paths: list[str] = []
        self._num_shards = num_shards
        self._max_bytes = max_bytes or _DEFAULT_SHARD_BYTES
        self._count = 0
        with self._aborting():
            for _ in range(num_shards or 1):
                self._add_shard()

    def _add_shard(self) -> _Output:
        buffer_bytes = min(_BUFFER_BYTES, 64 * _BUFFER_BYTES // (self._num_shards or 1))
        return self._add_output(f"{self._name}-{len(self._outputs):05d}-of-", buffer_bytes)

    def _add(self, payloads: Sequence[bytes]) -> None:
        for payload in payloads:
            self._route(payload).add((payload,))

    def _route(self, payload: bytes) -> _Output:
        if self._num_shards:
            self._count += 1
            return self._outputs[(self._count - 1) % self._num_shards]
        last = self._outputs[-1]
        if not last.size or last.size + len(payload) + OVERHEAD <= self._max_bytes:
            return last
        last.finish()
        return self._add_shard()

    def _publish(self) -> None:
        count = len(self._outputs)
        store, prefix = resolve(self._name, self._storage_options)
        # A crash among the renames then leaves a gap, never a whole set that is half old and half new.
        if count > 1 and (last := store.info(shard_name(prefix, count - 1, count))) and not last.is_folder:
            store.remove(last.path)
        for output in self._outputs:
            _publish(output, f"{count:05d}")
        self.paths = [shard_name(self._name, i, count) for i in range(count)]
        if stale := [
            path for path in existing_shards(store, prefix) if not path.endswith(f"-of-{count:05d}")
        ]:
            message = (
                f"{store.name(stale[0])} is from an older set of shards, and a glob would read both sets"
            )
            warnings.warn(printable(message), UserWarning, stacklevel=3)


def check_prefix(prefix: StrPath) -> str:
    text = os.fspath(prefix)
    if not os.path.basename(text):
        raise ValueError(f'a prefix is a folder and the start of a name, such as "{text}train", not "{text}"')
    return text
