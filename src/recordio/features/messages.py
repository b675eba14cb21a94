"""The protobuf messages, and reading them with the protobuf library, which the faster readers must match."""

from __future__ import annotations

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
# A feature's kind and values. Floats are left as their stored bytes. Others are a list, or an int64 array.
FeatureValue: TypeAlias = tuple[int, Any]
_Message = TypeVar("_Message", Example, SequenceExample)

# A feature's kind says which list it holds, and is that list's field number. NO_KIND is a Feature with no
# list set, and ABSENT stands for a key that the record lacks.
ABSENT, NO_KIND, BYTES, FLOAT, INT64 = range(-1, 4)
KINDS: dict[type, int] = {bytes: BYTES, np.float32: FLOAT, np.int64: INT64}
DTYPES: dict[int, np.dtype[Any]] = {
    BYTES: np.dtype(object),
    FLOAT: np.dtype(np.float32),
    INT64: np.dtype(np.int64),
}
KIND_NAMES = {BYTES: "bytes", FLOAT: "float32", INT64: "int64"}
STORED_FLOAT = np.dtype("<f4")


def as_bytes(serialized: Any) -> bytes:
    """Return one serialized record as `bytes`, from a buffer, a 0-D array or an eager tensor."""
    if type(serialized) is bytes:
        return serialized
    if hasattr(serialized, "numpy"):  # An eager tensor.
        serialized = serialized.numpy()
    if isinstance(serialized, np.ndarray) and serialized.shape == ():
        serialized = serialized.item()
    if isinstance(serialized, bytes | bytearray | memoryview):
        return bytes(serialized)
    hint = ""
    if isinstance(serialized, message.Message):
        hint = "; call its SerializeToString()"
    elif isinstance(serialized, list | np.ndarray):
        hint = "; give one of its items"
    elif hasattr(serialized, "graph"):
        hint = "; in a TensorFlow graph, use recordio_tf"
    raise TypeError(f"expected a serialized record as bytes, not {type(serialized).__name__}{hint}")


def read_message(cls: type[_Message], record: bytes) -> _Message:
    """Parse a record as a message of class `cls`, or raise ParseError."""
    try:
        return cls.FromString(record)
    except (message.DecodeError, UnicodeDecodeError):  # Pure-Python protobuf raises the latter.
        raise ParseError(
            f"not a valid {cls.__name__}: the {len(record):,} bytes starting {record[:12]!r} "
            "are damaged, or are another kind of payload"
        ) from None


def read_feature(feature: Feature) -> FeatureValue:
    """Return the kind and values of a Feature message."""
    fields = feature.ListFields()
    if not fields:
        return NO_KIND, None
    field, message_list = fields[0]
    kind, values = field.number, message_list.value
    if kind == FLOAT:
        # Going through Python floats is slow, and changes signalling NaNs. Take the serialized bytes instead.
        size = 4 * len(values)
        offset = 1 + (size.bit_length() + 6) // 7
        return FLOAT, message_list.SerializeToString()[offset : offset + size]
    # Newer protobuf versions convert a whole list to NumPy at once, which is faster only for long lists.
    return kind, np.array(values, np.int64) if kind == INT64 and len(values) > 64 else values[:]


def to_vector(kind: int, values: Any) -> Array:
    """Convert the values of a `FeatureValue` that has a kind to a writable vector."""
    if kind == FLOAT:
        return np.frombuffer(bytearray(values), STORED_FLOAT)
    return np.asarray(values, DTYPES[kind])
