"""The errors that bad data raises, and the handling of `on_corrupt`.

The layer that finds a fault raises it with the cause. Higher layers add the file and record with `locate`.
"""

from __future__ import annotations

import re
import shlex
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Literal, TypeAlias


class RecordError(Exception):
    """The base class of errors caused by bad data. These are the errors that `on_corrupt` handles.

    Each argument is also an attribute.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> print(rio.RecordError("the payload is cut short", path="train.tfrecord", record=812))
        train.tfrecord, record 812: the payload is cut short
    """

    def __init__(
        self,
        reason: str,
        *,
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
        key: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.record = record
        self.offset = offset
        self.key = key

    def __str__(self) -> str:
        place = self._place()
        # PyTorch's DataLoader re-creates a worker's error, passing the whole traceback as `reason`.
        if not place and self.reason.startswith(f"Caught {type(self).__name__} "):
            return "\n".join(map(printable, self.reason.split("\n")))
        return printable(f"{', '.join(place)}: {self.reason}" if place else self.reason)

    def _place(self) -> list[str]:
        place = [] if self.path is None else [self.path]
        return place if self.record is None else [*place, f"record {self.record}"]


class CorruptRecordError(RecordError):
    """A file's framing or compression is damaged.

    In a compressed file, `offset` and `length` count decompressed bytes.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Attributes:
        length: How many bytes were skipped to reach the next valid record, or None if that is unknown.

    Example:
        >>> with rio.RecordWriter("words.tfrecord") as writer:
        ...     writer.write(b"one")
        >>> with open("words.tfrecord", "ab") as file:
        ...     _ = file.write(b"junk")
        >>> errors = []
        >>> list(rio.read_records("words.tfrecord", on_corrupt=errors.append))
        [b'one']
        >>> type(errors[0]).__name__, errors[0].record, errors[0].offset, errors[0].length
        ('CorruptRecordError', 1, 19, 4)
    """

    length: int | None = None

    def _place(self) -> list[str]:
        place = super()._place()
        return place if self.offset is None else [*place, f"byte {self.offset}"]


class FileChangedError(CorruptRecordError):
    """A file was cut or replaced while it was in use. This is always raised, whatever `on_corrupt` says.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> with rio.RecordWriter("words.tfrecord") as writer:
        ...     writer.write_many([b"one", b"two"])
        >>> source = rio.RecordSource("words.tfrecord")
        >>> with rio.RecordWriter("words.tfrecord") as writer:
        ...     writer.write(b"three")
        >>> try:
        ...     source[1]
        ... except rio.CorruptRecordError as error:
        ...     print(error.path)
        words.tfrecord
    """


class UnsupportedFormatError(CorruptRecordError):
    """A file is in a format that recordio does not read. The message says what it is and what to do.

    The file is not known to be damaged. `on_corrupt` can skip it.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> import bz2, io
        >>> try:
        ...     rio.count_records(io.BytesIO(bz2.compress(b"")))
        ... except rio.UnsupportedFormatError as error:
        ...     print(error.reason)
        unsupported format: not a TFRecord file but bzip2 data; decompress it first
    """


class SplitError(RecordError):
    """The parts from `split_files` disagree about where a record starts, so the file must be read whole.

    This is always raised, whatever `on_corrupt` says.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> print(rio.SplitError("the file cannot be split here", path="train"))
        train: the file cannot be split here
    """


class RecordCountError(RecordError):
    """A file does not hold the number of records that its dataset's metadata declares.

    This is always raised, whatever `on_corrupt` says.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> print(rio.RecordCountError("the file holds 3 records, but its metadata declares 4", path="train"))
        train: the file holds 3 records, but its metadata declares 4
    """


class ParseError(RecordError):
    """A record is not the expected protobuf message, or does not match the feature spec.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> record = rio.serialize_example({"label": "cat"})
        >>> try:
        ...     rio.parse_single_example(record, {"label": rio.FixedLenFeature([], "int64")})
        ... except rio.ParseError as error:
        ...     print(error)
        "label" holds bytes values, expected int64
    """


class DecodeError(RecordError):
    """An image or tensor cannot be decoded.

    Args:
        reason: What is wrong.
        path: The file's name, if known.
        record: The record's number in its file or batch, counted from 0, if known.
        offset: The byte at which the record starts, if known.
        key: The feature at fault, if known.

    Example:
        >>> try:
        ...     rio.decode_raw(b"abc", "int16")
        ... except rio.DecodeError as error:
        ...     print(error)
        3 bytes are not a whole number of 2-byte int16 values
    """


class UnfinishedShardsError(FileNotFoundError):
    """New shards are being renamed into place, or that was interrupted. `finish_shards` completes it.

    Example:
        >>> with rio.ShardedWriter("train", num_shards=2) as writer:
        ...     writer.write(b"one")
        >>> try:
        ...     count = rio.count_records("train@2")
        ... except rio.UnfinishedShardsError:
        ...     count = rio.count_records(rio.finish_shards("train"))
    """


class RecordWarning(UserWarning):
    """Data was skipped or left out, and the program continues without it.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("error", rio.RecordWarning)  # Make any loss of data fatal.
        ...     example = rio.parse_single_example(rio.serialize_example({"label": 7}))
    """


OnCorrupt: TypeAlias = Literal["raise", "skip"] | Callable[[RecordError], object]
Handler: TypeAlias = Callable[[RecordError], object]


def error_handler(on_corrupt: OnCorrupt) -> Handler:
    """Return the function to call with each error. If that function returns, the bad data is skipped."""
    if callable(on_corrupt):
        return on_corrupt
    if on_corrupt == "raise":
        return _raise
    if on_corrupt == "skip":
        return _warn
    raise ValueError(f'on_corrupt must be "raise", "skip" or a callable, not {on_corrupt!r}')


def _raise(error: RecordError) -> None:
    raise error


def _warn(error: RecordError) -> None:
    length = error.length if isinstance(error, CorruptRecordError) else None
    warnings.warn(f"skipped {f'{length:,} bytes at ' if length else ''}{error}", RecordWarning, stacklevel=3)


def locate(error: BaseException, path: str, record: int, offset: int | None = None) -> None:
    """Add the file and record that were being handled to `error`, without changing its type."""
    if isinstance(error, RecordError) and error.path is None:
        error.path, error.record, error.offset = path, record, offset
        return
    place = printable(f"{path}, record {record}")
    if type(error).__str__ is BaseException.__str__ and [type(arg) for arg in error.args] == [str]:
        error.args = (f"{place}: {error.args[0]}",)
    else:  # Its arguments may be data, like a KeyError's key, so they must not change.
        error.add_note(f"while handling {place}")


def release_frames(error: BaseException) -> None:
    """Replace the tracebacks of a skipped error and its causes with notes. Call it outside its `except`.

    Their frames keep whole batches alive, in a reference cycle or in a caller's list of errors.
    """
    pending: list[BaseException | None] = [error]
    seen = {id(sys.exception())}  # An error that the caller is handling stays whole.
    while pending:
        if (link := pending.pop()) is None or id(link) in seen:
            continue
        seen.add(id(link))
        pending += link.__cause__, link.__context__
        pending += link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        # `format_tb` would read and parse the source lines, which takes far longer than most records do.
        if calls := [(frame.f_code, line) for frame, line in traceback.walk_tb(link.__traceback__)]:
            lines = [f'  File "{code.co_filename}", line {line}, in {code.co_name}' for code, line in calls]
            link.with_traceback(None).add_note("\n".join(["Raised at:", *lines]))


def printable(text: str) -> str:
    """Escape the control characters in `text`, so that printing it cannot send commands to a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shell_word(text: str) -> str:
    """Quote `text` as one argument of a suggested command: for cmd.exe on Windows, and otherwise for sh."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w+:./\\-]+", text):
        return text
    quoted = '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '\\"') + '"'
    # Quotes protect neither %NAME% nor another quote from cmd.exe. Only its own escape does.
    return re.sub(r'[()%^"<>&|]', r"^\g<0>", quoted) if re.search('[%"]', text) else quoted
