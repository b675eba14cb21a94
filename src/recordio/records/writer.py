"""`RecordWriter`, and the behaviour that all writers share: accepted records, threads, errors and closing."""

from __future__ import annotations

import contextlib
import io
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Protocol, Self, TypeAlias

from recordio.errors import RecordWarning, printable
from recordio.limit import limit_message, limits
from recordio.records.append import AppendOutput
from recordio.records.formats import Compression, output_codec
from recordio.records.outputs import BUFFER_BYTES, FileOutput, Output
from recordio.storage.stores import StorageOptions, StrPath

_BYTES = (bytes, bytearray, memoryview)


class Message(Protocol):
    def SerializeToString(self, *, deterministic: bool = ...) -> bytes: ...


Record: TypeAlias = bytes | bytearray | memoryview | Message


def to_payload(record: Record) -> bytes:
    """Return the bytes that a record is stored as."""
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


def _payload_groups(records: Iterable[Record]) -> Iterator[Sequence[bytes]]:
    """Yield the payloads one at a time, or, for speed, many at a time from a list of small `bytes`."""
    if not isinstance(records, list):
        yield from zip(map(to_payload, records))
        return
    most_bytes = min(BUFFER_BYTES, limits.max_record_bytes)
    for start in range(0, len(records), 512):
        group = records[start : start + 512]
        small = set(map(type, group)) == {bytes} and sum(map(len, group)) <= most_bytes
        yield from [group] if small else zip(map(to_payload, group))


class Writer:
    """Writes records to an `Output`, which is published on `close` and discarded after an error."""

    def __init__(self, name: str, output: Output) -> None:
        self._name = name
        self._output = output
        self._state = "open"
        self._lock, self._pid = threading.Lock(), os.getpid()
        self._finalizer = weakref.finalize(self, _finish_unclosed, name, output, self._pid)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}, {self._state}>"

    def write(self, record: Record) -> None:
        """Add one record.

        Args:
            record: Bytes, or any protobuf message, TensorFlow's included.

        Raises:
            TypeError: `record` is of another type.
            ValueError: The record exceeds `limits.max_record_bytes`, or the writer is closed or was opened by
                another process.
            OSError: The data cannot be stored. The writer accepts no more records.

        Example:
            >>> with rio.RecordWriter("labels.tfrecord") as writer:
            ...     writer.write(rio.serialize_example({"label": 7}))
        """
        self.write_many((record,))

    def write_many(self, records: Iterable[Record]) -> None:
        """Add every record of an iterable. For small records, a list is faster than calls to `write`.

        Args:
            records: Bytes or protobuf messages.

        Raises:
            TypeError: A record is of another type. The records before it have been added.
            ValueError: A record exceeds `limits.max_record_bytes`, or the writer is closed or was opened by
                another process.
            OSError: The data cannot be stored. The writer accepts no more records.

        Example:
            >>> with rio.RecordWriter("words.tfrecord") as writer:
            ...     writer.write_many([b"one", b"two"])
        """
        self._check_usable()
        if isinstance(records, _BYTES):
            raise TypeError("write_many takes an iterable of records; use write for one")
        for payloads in _payload_groups(records):
            with self._lock:
                if self._state != "open":  # Another thread may have closed it.
                    self._check_usable()
                try:  # The context manager `_failing_on_error` would be too slow for single records.
                    self._output.add(payloads)
                except BaseException:
                    self._fail()
                    raise

    def close(self) -> None:
        """Store the remaining records and give the output its final name. Closing again does nothing.

        Leaving a `with` block calls this, unless the block raises.

        Raises:
            OSError: The data cannot be stored or renamed. If only renaming failed, the records are kept, and
                a note on the error says where.
            ValueError: An earlier write failed, or another process opened the writer.

        Example:
            >>> writer = rio.RecordWriter("words.tfrecord")
            >>> writer.write(b"one")
            >>> writer.close()
            >>> rio.count_records("words.tfrecord")
            1
        """
        with self._lock:
            if self._state == "closed":
                return
            if self._state == "failed":
                raise ValueError(f"{self._name} was not completed, because of an earlier error")
            self._check_usable()
            with self._failing_on_error():
                self._output.finish()
            # The state stays "failed" unless publishing succeeds. From here on, nothing is discarded.
            self._state = "failed"
            self._finalizer.detach()
            try:
                self._output.publish()
            except BaseException as error:
                if hidden := self._output.hidden_files():
                    more = f" and {len(hidden) - 1:,} more like it" if len(hidden) > 1 else ""
                    error.add_note(printable(f"Records not yet renamed are kept in {hidden[0]}{more}."))
                raise
            self._state = "closed"

    def _check_usable(self) -> None:
        if self._state != "open":
            raise ValueError(f"the writer of {self._name} is closed")
        if os.getpid() != self._pid:  # What a forked child buffers would never reach the file.
            raise ValueError(f"another process opened the writer of {self._name}; give each its own writer")

    @contextlib.contextmanager
    def _failing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._fail()
            raise

    def _fail(self) -> None:
        """Discard the output. It may lack records, so it must never be published."""
        self._state = "failed"
        self._finalizer.detach()
        self._output.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if os.getpid() != self._pid:  # A forked child that exits must leave the parent's output alone.
            return
        if kind is None or (isinstance(self._output, AppendOutput) and self._state == "open"):
            self.close()
        elif self._state == "open":
            self._fail()


def _finish_unclosed(name: str, output: Output, pid: int) -> None:
    """Save the records of a writer that was dropped without `close`, and say where they are."""
    if os.getpid() != pid:  # A forked child has only a copy of the writer.
        return
    try:
        output.finish()
    except Exception as error:
        outcome = f"its last records are lost: {error}"
    else:
        if isinstance(output, AppendOutput):  # Its records are already in the final file.
            return
        outcome = f"its records are in {', '.join(output.hidden_files()) or 'that file object'}"
    warnings.warn(printable(f"the writer of {name} was never closed; {outcome}"), RecordWarning, stacklevel=1)


class RecordWriter(Writer):
    """Writes records to one TFRecord file.

    By default the file appears whole or not at all: data goes to a temporary file, which is renamed on
    `close`. If the `with` block raises, an older file at `path` stays as it was.

    With `append=True`, records are added to the end of `path` itself, and readers see them after `flush`. If
    the `with` block raises, the records written so far are kept. Several writers may append to one file.

    Args:
        path: A path or URL, whose folder is created if needed. Or a binary file object, which is left open.
        compression: "gzip", "zlib" or None. "auto" follows a `.gz` or `.zz` suffix or, when appending, the
            contents of the file.
        index: Whether to also write `<path>.idx`, for random access. The file must be uncompressed.
        append: Whether to add to a local file, uncompressed or gzip, instead of replacing it. It is created
            if it is absent. An incomplete last record is moved to a hidden file, with a `RecordWarning`.
        storage_options: Passed to fsspec for a remote file.

    Raises:
        OSError: The file cannot be created.
        ValueError: The options contradict each other or the file.
        CorruptRecordError: With `append=True`, the file is damaged, so readers would not reach new records.

    Example:
        >>> with rio.RecordWriter("words.tfrecord.gz") as writer:
        ...     writer.write(b"one")
        >>> with rio.RecordWriter("words.tfrecord.gz", append=True) as writer:
        ...     writer.write(b"two")
        >>> list(rio.read_records("words.tfrecord.gz"))
        [b'one', b'two']
    """

    _output: FileOutput | AppendOutput

    def __init__(
        self,
        path: StrPath | IO[bytes],
        *,
        compression: Compression = "auto",
        index: bool = False,
        append: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        output: Output
        if not isinstance(path, str | os.PathLike):
            if not hasattr(path, "write") or isinstance(path, io.TextIOBase):
                raise TypeError(f'path must be a path or a file open with "wb", not {type(path).__name__}')
            if index or append:
                raise ValueError(f"{'an index' if index else 'append=True'} needs a path, not an open file")
            name = f"<{type(path).__name__}>"
            output = FileOutput(path, output_codec(compression, name))
        elif append:
            output = AppendOutput(name := os.fspath(path), compression, index)
        else:
            name = os.fspath(path)
            output = FileOutput.create(name, output_codec(compression, name), index, storage_options)
        super().__init__(name, output)

    def flush(self) -> None:
        """Write out the buffered records.

        With `append=True`, they are then visible to readers, and survive a kill or a power cut. Otherwise
        they go to the temporary file, and `path` still changes only on `close`. A file object is flushed.

        Raises:
            OSError: The data cannot be stored. The writer accepts no more records.
            ValueError: The writer is closed, or another process opened it.
            CorruptRecordError: With `append=True`, something else has damaged the file.

        Example:
            >>> with rio.RecordWriter("events.tfrecord", append=True) as writer:
            ...     writer.write(b"started")
            ...     writer.flush()
            ...     print(list(rio.read_records("events.tfrecord")))
            [b'started']
        """
        with self._lock:
            self._check_usable()
            with self._failing_on_error():
                self._output.flush()
