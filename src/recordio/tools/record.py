"""Records read with no spec: whatever they hold, and where they lie."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from recordio.errors import OnCorrupt, ParseError
from recordio.features.messages import Feature, SequenceExample, read_feature, read_message, to_vector
from recordio.records.reader import read_blocks
from recordio.storage.files import File

Kind: TypeAlias = Literal["Example", "SequenceExample", "other"]
Values: TypeAlias = NDArray[Any] | None  # None for a feature with no kind

# Many other messages parse as an Example that has only unknown fields. These are the truly empty ones.
_EMPTY_MESSAGES = (b"", b"\n\x00", b"\x12\x00", b"\n\x00\x12\x00")


@dataclass(slots=True)
class Record:
    """`features` is an Example's features or a SequenceExample's context; `lists` has a value a step."""

    path: str
    number: int
    payload: bytes
    kind: Kind = "other"
    features: dict[str, Values] = field(default_factory=dict)
    lists: dict[str, list[Values]] = field(default_factory=dict)

    def numbers(self, key: str) -> list[Any]:
        """The integers or floats under `key`, if that is what it holds."""
        values = self.features.get(key)
        return [] if values is None or values.dtype == object else list(values.tolist())

    def strings(self, key: str) -> list[bytes]:
        """The bytes under `key`, if that is what it holds; of a feature list, those of every step."""
        steps = self.lists.get(key) or [self.features.get(key)]
        return [item for values in steps if values is not None and values.dtype == object for item in values]

    def string_keys(self) -> list[str]:
        """The keys that may hold bytes."""
        held = [key for key, values in self.features.items() if values is not None and values.dtype.hasobject]
        return [*held, *self.lists]

    def text(self, *keys: str) -> str:
        """The first value under any of `keys`, as text, or ""."""
        return next((text for key in keys for item in self.strings(key) if (text := as_text(item))), "")

    def count(self, key: str) -> int:
        values = self.features.get(key)
        return 0 if values is None else len(values)


def open_record(path: str, number: int, payload: bytes) -> Record:
    """Never fails: a payload that is no Example or SequenceExample is of the kind "other"."""
    try:
        message = read_message(SequenceExample, payload)  # On the wire, an Example is one with no lists.
    except ParseError:
        return Record(path, number, payload)
    context, lists = message.context.feature, message.feature_lists.feature_list
    if not (context or lists or payload in _EMPTY_MESSAGES):
        return Record(path, number, payload)
    return Record(
        path,
        number,
        payload,
        "SequenceExample" if message.HasField("feature_lists") else "Example",
        {key: _values(context[key]) for key in sorted(context)},
        {key: [_values(step) for step in lists[key].feature] for key in sorted(lists)},
    )


def _values(feature: Feature) -> Values:
    kind, held = read_feature(feature)
    return to_vector(kind, held) if kind else None


def open_records(
    files: Sequence[File], skip: int = 0, limit: int | None = None, on_corrupt: OnCorrupt = "raise"
) -> Generator[Record, None, None]:
    """Up to `limit` records, after the first `skip`. Nothing beyond them is looked at."""
    with closing(read_blocks(files, on_corrupt=on_corrupt)) as blocks:
        while limit != 0 and (block := next(blocks, None)):
            payloads = block.records[skip:][:limit]
            for number, payload in enumerate(payloads, block.first + skip):
                yield open_record(block.path, number, payload)
            skip = max(skip - len(block.records), 0)
            limit = None if limit is None else limit - len(payloads)


def type_name(values: NDArray[Any]) -> str:
    return {"O": "bytes", "f": "float32", "i": "int64"}[values.dtype.kind]


def as_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
