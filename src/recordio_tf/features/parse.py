"""The four parse functions, on TensorFlow's parsing ops. Variable-length results are ragged, not sparse."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from recordio.features import specs
from recordio.features.options import check_batch
from recordio_tf.features.fields import feature_fields, list_fields, requests
from recordio_tf.graph import as_strings, graph_ops

Specs = Mapping[str, Any]
Fields = dict[str, Any]


class Parser:
    """Checked specs, ready to parse Examples or, given `sequence_features`, SequenceExamples."""

    def __init__(self, features: Specs | None, sequence_features: Specs | None = None) -> None:
        self._lists: dict[str, specs.Spec] | None = None
        if sequence_features is None:
            self._features = specs.normalize(features)
        else:
            self._features, self._lists = specs.normalize_sequence(features, sequence_features)
        self.ragged_keys = specs.ragged_keys(self._features, self._lists or ())

    @graph_ops
    def one(self, record: Any) -> Any:
        """What `parse_single_example` or `parse_single_sequence_example` gives."""
        return self._parse(as_strings(record), batched=False)

    @graph_ops
    def batch(self, records: Any) -> Any:
        """What `parse_example` or `parse_sequence_example` gives. A scalar is parsed as a single record."""
        check_batch(records)
        records = list(records) if isinstance(records, Iterator) and not tf.is_tensor(records) else records
        strings = as_strings(records, rank=None)
        if strings.shape.rank != 0:
            return self._parse(as_strings(strings, rank=1), batched=True)
        if self._lists is None:
            return self.one(strings)
        context, lists = self.one(strings)
        padded = (key for key, spec in self._lists.items() if isinstance(spec, specs.FixedLenSequenceFeature))
        return context, lists, {key: tf.shape(lists[key], tf.int64)[0] for key in padded}

    def _parse(self, serialized: tf.Tensor, batched: bool) -> Any:
        dense, ragged = requests(self._features)
        dense_lists, ragged_lists = requests(self._lists or {})
        if dense.keys() & ragged.keys() or dense_lists.keys() & ragged_lists.keys():
            # One op reads a key in only one way.
            first = self._run(serialized, dense, dense_lists, batched)
            second = self._run(serialized, ragged, ragged_lists, batched)
        else:
            first = second = self._run(serialized, dense | ragged, dense_lists | ragged_lists, batched)
        features = feature_fields(self._features, first[0], second[0], batched)
        if self._lists is None:
            return features
        return features, list_fields(self._lists, first[1], second[1], batched), *first[2:]

    def _run(self, serialized: tf.Tensor, features: Fields, lists: Fields, batched: bool) -> Any:
        if self._lists is None:
            return (tf.io.parse_example(serialized, features),)  # Given a scalar, it parses one record.
        parse = tf.io.parse_sequence_example if batched else tf.io.parse_single_sequence_example
        return parse(serialized, features, lists)


@graph_ops
def parse_single_example(serialized: Any, features: Specs | None = None) -> Fields:
    """One Example as a dict of tensors. A `VarLenFeature` gives a vector.

    >>> record = rio.serialize_example({"ids": [3, 5]})
    >>> parse_single_example(record, {"ids": rio.VarLenFeature("int64")})["ids"].numpy().tolist()
    [3, 5]
    """
    if features is None:
        raise ValueError(
            "a graph must know its outputs, so give features; recordio.infer_features finds them"
        )
    fields: Fields = Parser(features).one(serialized)
    return fields


@graph_ops
def parse_example(serialized: Any, features: Specs) -> Fields:
    """A vector of Examples as a dict of columns. A `VarLenFeature` gives a `tf.RaggedTensor`.

    >>> records = rio.serialize_examples({"ids": [[3, 5], [8]]})
    >>> parse_example(records, {"ids": rio.VarLenFeature("int64")})["ids"].to_list()
    [[3, 5], [8]]
    """
    fields: Fields = Parser(features).batch(serialized)
    return fields


@graph_ops
def parse_single_sequence_example(
    serialized: Any, context_features: Specs | None = None, sequence_features: Specs | None = None
) -> tuple[Fields, Fields]:
    """One SequenceExample as (context, feature lists).

    >>> record = rio.serialize_sequence_example({}, {"ids": [[3, 5], [8]]})
    >>> parse_single_sequence_example(record, None, {"ids": rio.VarLenFeature("int64")})[1]["ids"].to_list()
    [[3, 5], [8]]
    """
    context, lists = Parser(context_features, sequence_features or {}).one(serialized)
    return context, lists


@graph_ops
def parse_sequence_example(
    serialized: Any, context_features: Specs | None = None, sequence_features: Specs | None = None
) -> tuple[Fields, Fields, Fields]:
    """A vector of SequenceExamples as (context, feature lists, the lengths of the padded lists).

    >>> records = [rio.serialize_sequence_example({}, {"n": steps}) for steps in ([1, 2], [3])]
    >>> spec = {"n": rio.FixedLenSequenceFeature([], "int64")}
    >>> context, lists, lengths = parse_sequence_example(records, None, spec)
    >>> lists["n"].numpy().tolist(), lengths["n"].numpy().tolist()
    ([[1, 2], [3, 0]], [2, 1])
    """
    context, lists, lengths = Parser(context_features, sequence_features or {}).batch(serialized)
    return context, lists, lengths
