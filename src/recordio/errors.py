"""What bad data raises, and what `on_corrupt` does about it.

The layer that finds a fault says what it is. The layers above add where it is, with `locate`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Literal, TypeAlias


class RecordError(Exception):
    """Bad data. `path`, `record` (counted from 0), `offset` and `key` are None where unknown.

    >>> print(RecordError("the payload is cut short", path="train.tfrecord", record=812))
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
        # PyTorch's DataLoader makes a worker's error anew, with the whole traceback for a reason.
        if not place and self.reason.startswith(f"Caught {type(self).__name__} "):
            return "\n".join(map(printable, self.reason.split("\n")))
        return printable(f"{', '.join(place)}: {self.reason}" if place else self.reason)

    def _place(self) -> list[str]:
        place = [] if self.path is None else [self.path]
        return place if self.record is None else [*place, f"record {self.record}"]


class CorruptRecordError(RecordError):
    """Damaged framing or compression.

    `offset` is where the damage starts, and `length` how many bytes were passed over to reach the next
    sound record, or None if that is unknown. In a compressed file both count decompressed bytes.
    """

    length: int | None = None

    def _place(self) -> list[str]:
        place = super()._place()
        return place if self.offset is None else [*place, f"byte {self.offset}"]


class ParseError(RecordError):
    """A record that is not the expected message, or does not fit the feature spec."""


class DecodeError(RecordError):
    """An image or tensor that cannot be decoded."""


class RecordWarning(UserWarning):
    """Data was skipped or left out, and the program goes on without it."""


OnCorrupt: TypeAlias = Literal["raise", "skip"] | Callable[[RecordError], object]
Handler: TypeAlias = Callable[[RecordError], object]


def error_handler(on_corrupt: OnCorrupt) -> Handler:
    """The function to call with each error; if it returns, the bad data is skipped."""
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
    """Say which record was being handled when `error` was raised, keeping the exception's type."""
    if isinstance(error, RecordError) and error.path is None:
        error.path, error.record, error.offset = path, record, offset
        return
    place = printable(f"{path}, record {record}")
    if type(error).__str__ is BaseException.__str__ and [type(arg) for arg in error.args] == [str]:
        error.args = (f"{place}: {error.args[0]}",)
    else:  # Its arguments are data, as a KeyError's are.
        error.add_note(f"while handling {place}")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
