"""Feature specs, which say what to read from a record. They have the names and arguments of `tf.io`'s.

Both backends use these classes. As in TensorFlow, a spec is checked when it is first used, in
`normalization.py`, which can then name the key at fault. A spec's repr is Python code that rebuilds it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias, dataclass_transform

import numpy as np

_DTYPES: dict[str, type] = {
    "int64": np.int64,
    "float32": np.float32,
    "bytes": bytes,
    "string": bytes,
    "int32": np.int32,  # For row splits only.
}


def dtype_name(dtype: Any) -> str:
    """Return the name of a dtype that is given as a name, a type, a NumPy dtype or a TensorFlow dtype."""
    name = dtype.__name__ if isinstance(dtype, type) else getattr(dtype, "name", dtype)
    return "bytes" if name in ("string", "object", "object_", "bytes_") else str(name)


@dataclass_transform(frozen_default=True)
class _Declaration:
    """The base of all specs: a frozen dataclass that normalizes its fields, so equal specs compare equal."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if name.endswith("dtype"):
                fields[name] = _DTYPES.get(dtype_name(value), value)
            elif isinstance(value, list) and name != "default_value":
                fields[name] = tuple(value)

    def __repr__(self) -> str:
        arguments = []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.default is dataclasses.MISSING:
                arguments.append(_source(value))
            elif _source(value) != _source(field.default):
                arguments.append(f"{field.name}={_source(value)}")
        owner = "RaggedFeature." if isinstance(self, Partition) else ""
        return f"{owner}{type(self).__name__}({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))


def _source(value: Any) -> str:
    """Return Python source code for a field's value."""
    if isinstance(value, type):
        return repr(dtype_name(value))
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


class FixedLenFeature(_Declaration):
    """A feature with a fixed number of values.

    Args:
        shape: The shape of one record's value. `[]` is a single value.
        dtype: `np.int64`, `np.float32` or `bytes`; its name; "string"; or a TensorFlow dtype.
        default_value: The value for records that lack the feature. It needs as many values as `shape`, and is
            not broadcast. With None, the feature is required.

    Example:
        >>> spec = {"xy": rio.FixedLenFeature([2], np.float32, default_value=[0, 1])}
        >>> rio.parse_single_example(rio.serialize_example({"other": 1}), spec)
        {'xy': array([0., 1.], dtype=float32)}
    """

    shape: Sequence[int]
    dtype: Any
    default_value: Any = None


class VarLenFeature(_Declaration):
    """A feature with any number of values. It gives a vector for one record, and a `Ragged` for a batch.

    Args:
        dtype: `np.int64`, `np.float32` or `bytes`; its name; "string"; or a TensorFlow dtype.

    Example:
        >>> rio.parse_single_example(rio.serialize_example({"a": [1, 2]}), {"a": rio.VarLenFeature("int64")})
        {'a': array([1, 2])}
    """

    dtype: Any


class FixedLenSequenceFeature(_Declaration):
    """A sequence of any number of steps, which all have the same shape. A batch is padded to its longest.

    Args:
        shape: The shape of one step.
        dtype: `np.int64`, `np.float32` or `bytes`; its name; "string"; or a TensorFlow dtype.
        allow_missing: Whether an absent feature counts as having no steps. It must be True unless the spec is
            for a SequenceExample's feature list.
        default_value: The single value to pad with. None means 0 or `b""`. A feature list must have None.

    Example:
        >>> spec = {"a": rio.FixedLenSequenceFeature([], "int64", allow_missing=True, default_value=-1)}
        >>> rio.parse_example(rio.serialize_examples({"a": [[1, 2], [3]]}), spec)["a"].tolist()
        [[1, 2], [3, -1]]
    """

    shape: Sequence[int]
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class RowSplits(_Declaration):
    """A partition of a `RaggedFeature`, given by the boundaries of its rows.

    Args:
        key: The int64 feature that holds the start of each row, followed by the end of the last.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.RowSplits("p")])
        >>> rio.parse_single_example(rio.serialize_example({"v": [7, 8, 9], "p": [0, 2, 3]}), {"rows": spec})
        {'rows': <Ragged [[7, 8], [9]]>}
    """

    key: str


class RowLengths(_Declaration):
    """A partition of a `RaggedFeature`, given by the lengths of its rows.

    Args:
        key: The int64 feature that holds the length of each row.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.RowLengths("p")])
        >>> rio.parse_single_example(rio.serialize_example({"v": [7, 8, 9], "p": [2, 1]}), {"rows": spec})
        {'rows': <Ragged [[7, 8], [9]]>}
    """

    key: str


class RowStarts(_Declaration):
    """A partition of a `RaggedFeature`, given by the starts of its rows.

    Args:
        key: The int64 feature that holds the start of each row.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.RowStarts("p")])
        >>> rio.parse_single_example(rio.serialize_example({"v": [7, 8, 9], "p": [0, 2]}), {"rows": spec})
        {'rows': <Ragged [[7, 8], [9]]>}
    """

    key: str


class RowLimits(_Declaration):
    """A partition of a `RaggedFeature`, given by the ends of its rows.

    Args:
        key: The int64 feature that holds the end of each row.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.RowLimits("p")])
        >>> rio.parse_single_example(rio.serialize_example({"v": [7, 8, 9], "p": [2, 3]}), {"rows": spec})
        {'rows': <Ragged [[7, 8], [9]]>}
    """

    key: str


class ValueRowIds(_Declaration):
    """A partition of a `RaggedFeature`, given by the row that each value is in.

    Args:
        key: The int64 feature that holds the row number of each value, in ascending order.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.ValueRowIds("p")])
        >>> rio.parse_single_example(rio.serialize_example({"v": [7, 8, 9], "p": [0, 0, 1]}), {"rows": spec})
        {'rows': <Ragged [[7, 8], [9]]>}
    """

    key: str


class UniformRowLength(_Declaration):
    """A partition of a `RaggedFeature` into rows that all have the same length.

    Args:
        length: The length of each row.

    Example:
        >>> spec = rio.RaggedFeature("int64", "v", [rio.RaggedFeature.UniformRowLength(2)])
        >>> record = rio.serialize_example({"v": [6, 7, 8, 9]})
        >>> rio.parse_single_example(record, {"rows": spec})["rows"].tolist()
        [[6, 7], [8, 9]]
    """

    length: int


Partition: TypeAlias = RowSplits | RowLengths | RowStarts | RowLimits | ValueRowIds | UniformRowLength


class RaggedFeature(_Declaration):
    """A feature whose values are split into nested rows by other features.

    Args:
        dtype: `np.int64`, `np.float32` or `bytes`; its name; "string"; or a TensorFlow dtype.
        value_key: The feature that holds the values. None means the spec's own key.
        partitions: How to split the values, outermost first. Each is a `RaggedFeature.RowLengths`,
            `RowSplits`, `RowStarts`, `RowLimits`, `ValueRowIds` or `UniformRowLength`.
        row_splits_dtype: `np.int32` or `np.int64`, for the result's `row_splits`.
        validate: Ignored. Partitions are always checked against the values.

    Example:
        >>> spec = rio.RaggedFeature("int64", "ids", [rio.RaggedFeature.RowLengths("n")])
        >>> rio.parse_single_example(rio.serialize_example({"ids": [7, 8, 9], "n": [2, 1]}), {"words": spec})
        {'words': <Ragged [[7, 8], [9]]>}
    """

    dtype: Any
    value_key: str | None = None
    partitions: Sequence[Partition] = ()
    row_splits_dtype: Any = np.int32
    validate: bool = False

    RowSplits = RowSplits
    RowLengths = RowLengths
    RowStarts = RowStarts
    RowLimits = RowLimits
    ValueRowIds = ValueRowIds
    UniformRowLength = UniformRowLength


class SparseFeature(_Declaration):
    """A `Sparse` array that is stored as one feature of values, and one feature of indices per dimension.

    Args:
        index_key: The int64 feature that holds the indices, or a list with one feature per dimension.
        value_key: The feature that holds the values.
        dtype: `np.int64`, `np.float32` or `bytes`; its name; "string"; or a TensorFlow dtype.
        size: The size of the dense array, or a list with one size per dimension.
        already_sorted: Whether the indices are stored in order. If not, they are sorted.

    Example:
        >>> spec = {"x": rio.SparseFeature("i", "v", "float32", 4)}
        >>> record = rio.serialize_example({"i": [3, 0], "v": [0.5, 2]})
        >>> rio.parse_single_example(record, spec)["x"].to_dense()
        array([2. , 0. , 0. , 0.5], dtype=float32)
    """

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


Spec: TypeAlias = FixedLenFeature | VarLenFeature | FixedLenSequenceFeature | RaggedFeature | SparseFeature
