"""The protobuf messages, and reading them through the protobuf library, which defines what a record means."""

from __future__ import annotations

import math
from typing import Any, TypeAlias, TypeVar

import numpy as np
from google.protobuf import message

from recordio.errors import ParseError
from recordio.features.example_pb2 import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from recordio.features.ragged import Array

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
]

Serialized: TypeAlias = bytes | bytearray | memoryview
Held: TypeAlias = tuple[int, Array | None]  # a feature's kind and values
_Message = TypeVar("_Message", Example, SequenceExample)

# A feature's kind is the field number of its list.
ABSENT, NO_KIND, BYTES, FLOAT, INT64 = range(-1, 4)
KINDS: dict[type, int] = {bytes: BYTES, np.float32: FLOAT, np.int64: INT64}
DTYPES: dict[int, type] = {BYTES: object, FLOAT: np.float32, INT64: np.int64}
KIND_NAMES = {BYTES: "bytes", FLOAT: "float32", INT64: "int64"}


def as_bytes(serialized: Any) -> bytes:
    """One serialized record, from anything that holds exactly one."""
    if type(serialized) is bytes:
        return serialized
    if isinstance(serialized, np.ndarray) and serialized.shape == ():
        serialized = serialized.item()
    if isinstance(serialized, bytes | bytearray | memoryview):
        return bytes(serialized)
    hint = "; call its SerializeToString()" if isinstance(serialized, message.Message) else ""
    raise TypeError(f"expected a serialized record as bytes, not {type(serialized).__name__}{hint}")


def read_message(cls: type[_Message], record: bytes) -> _Message:
    try:
        return cls.FromString(record)
    except (message.DecodeError, UnicodeDecodeError):  # pure-Python protobuf raises the second
        raise ParseError(
            f"not a valid {cls.__name__}: the {len(record):,} bytes starting {record[:12]!r} "
            "are damaged, or are another kind of payload"
        ) from None


def read_feature(feature: Feature) -> Held:
    """A feature's kind, and its values in a new vector."""
    fields = feature.ListFields()
    if not fields:
        return NO_KIND, None
    field, held = fields[0]
    kind, values = field.number, held.value
    count = len(values)
    if kind == BYTES:
        return BYTES, np.array(values[:], object)
    if kind == INT64:
        # Newer protobufs hand NumPy a whole list at once, which pays only for a long one.
        return INT64, np.array(values if count > 64 else values[:], np.int64)
    if count < 8 and not math.isnan(sum(items := values[:])):  # Python floats would change a signalling NaN
        return FLOAT, np.array(items, np.float32)
    offset = 1 + ((4 * count).bit_length() + 6) // 7  # serialized, the values follow a tag and a length
    return FLOAT, np.frombuffer(held.SerializeToString(), "<f4", count, offset).astype(np.float32)
