"""The stages that turn one epoch's records into elements and batches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import tensorflow as tf

from recordio.pipeline.declarations.decoding import Decoding
from recordio.pipeline.declarations.options import Options, declared_ragged
from recordio.pipeline.declarations.stages import given, resizing, rewriting
from recordio_tf.features.parse import Parser
from recordio_tf.graph import checked, graph_ops, with_autograph
from recordio_tf.pipeline.batching import Batching, endlessly, mapped
from recordio_tf.pipeline.cache import Cache
from recordio_tf.pipeline.epoch_order import Epoch, Order
from recordio_tf.pipeline.flatten import Origin, as_parts, flattened
from recordio_tf.pipeline.light import map_lightly
from recordio_tf.random import fold_in

_SMALL_BYTES = 8 << 10  # Light ops on this much take less time than handing it to another thread.


class DecodingParser(Parser):
    """A parser followed by a format's own decoding step, as for TensorFlow Datasets."""

    def __init__(self, decoding: Decoding) -> None:
        super().__init__(decoding.specs)
        self.decoding = decoding
        self.ragged_keys = decoding.ragged_keys

    @graph_ops
    def one(self, record: Any) -> Any:
        return self.decoding.element(super().one(record))

    @graph_ops
    def batch(self, records: Any) -> Any:
        return self.decoding.batch(super().batch(records))


class Stages:
    """The arguments of `dataset` that act on records.

    Attributes:
        functions: The caller's functions that were given, by the names of their options.
        columnar: Whether serialized records are batched first, so that one op can parse each batch.
        one_per_record: Whether every record becomes exactly one element.
        is_random: Whether epochs differ.
        cache: None also if the records are only parsed, which is quicker than looking them up.
    """

    def __init__(
        self, order: Order, options: Options, parser: Parser | None, functions: Mapping[str, Any]
    ) -> None:
        self.order, self.options, self._parser = order, options, parser
        self.functions = {stage.option: with_autograph(fn) for stage, fn in given(functions)}
        self._flattens = "flat_map" in self.functions or "random_flat_map" in self.functions
        self._rewriting = rewriting(functions)
        self._dropping = resizing(functions) + ["on_corrupt"] * order.catalog.skip
        self._batching = Batching(options, self.ragged_keys_of, self.functions.get("batch_transform"))

        decodes = isinstance(parser, DecodingParser) and not parser.decoding.columnar
        per_element = decodes or self._rewriting or options.ragged_keys is not None or options.pads
        self.columnar = parser is not None and options.batch_size is not None and not per_element
        self.one_per_record = not self._dropping
        draws = any(stage.random for stage, _ in given(functions))
        self.is_random = options.shuffle or options.shuffle_buffer is not None or draws

        is_costly = decodes or "filter" in self.functions or "transform" in self.functions
        self.cache = Cache(options.cache) if options.cache and is_costly else None
        memoized = self.cache.memoized if self.cache else graph_ops
        self._keeps_record = memoized(lambda record: self._keeps(self._parsed(record)))
        self._element_of = memoized(lambda record: self._transformed(self._parsed(record)))

    @property
    def empty_message(self) -> str:
        """The error message for a shard that cannot fill one step."""
        message = f"shard {self.options.shard} has too few records for one step"
        return f"{message}, or {' or '.join(self._dropping)} drops them all" if self._dropping else message

    @graph_ops
    def epoch(self, epoch: Epoch) -> tf.data.Dataset:
        """Build the elements or batches of one epoch."""
        values, steps = self.epoch_elements(epoch), self.order.checked_steps(epoch)
        return (
            self.batches(values) if steps is None else self.batches(self._repeated(values, epoch)).take(steps)
        )

    @graph_ops
    def epoch_elements(self, epoch: Epoch, sharded: bool = True) -> tf.data.Dataset:
        """Read one epoch, and apply the stages before batching."""
        return self.elements(self.order.records(epoch, sharded), epoch)

    @graph_ops
    def elements(self, records: tf.data.Dataset, epoch: Epoch, shuffle: bool = True) -> tf.data.Dataset:
        """Apply the stages before batching. If batches are columnar, the records stay serialized."""
        buffer_size = self.options.shuffle_buffer if shuffle else None
        if self.columnar:
            values = self._selected_records(records)
            return self.order.shuffled(values, buffer_size, "buffer", epoch) if buffer_size else values
        key = self.order.key("elements", epoch)
        if not buffer_size and not self._flattens and "filter" not in self.functions:
            return self._in_one_map(records, key)

        def finished(origin: Origin, element: Any) -> Any:
            return self._finished(element, key, origin)

        pairs = self.order.catalog.readable(self._with_origins(records, key))
        if buffer_size:
            pairs = self.order.shuffled(pairs, buffer_size, "buffer", epoch)
        # Without `random_transform`, too little work is left to be worth passing to a thread.
        is_random = "random_transform" in self.functions
        calls = self.order.catalog.calls if is_random else None
        is_light = self._flattens and (not is_random or _is_small(pairs.element_spec))
        elements = (map_lightly if is_light else mapped)(pairs, finished, calls)
        return self.order.catalog.readable(elements) if is_random else elements

    @graph_ops
    def batches(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        """Apply the stages from batching on."""
        parse = self._parser.batch if self._parser is not None and self.columnar else None
        return self._batching.batches(elements, self.order.catalog.calls, parse)

    @graph_ops
    def ragged_keys_of(self, element: Any) -> Collection[Any]:
        """Return the keys of `element` that batch as ragged."""
        if self.options.ragged_keys is not None:
            return self.options.ragged_keys
        return declared_ragged(element, self._parser, *self._rewriting)

    def _repeated(self, values: tf.data.Dataset, epoch: Epoch) -> tf.data.Dataset:
        """Repeat an epoch's elements forever."""
        if self.options.shard[1] == 1 or self.one_per_record:
            return endlessly(values, self.empty_message)
        # If this shard drops all its records it must not fail, because the other shards would wait for it.
        unsharded = tf.data.Dataset.range(1).flat_map(lambda _: self.epoch_elements(epoch, sharded=False))
        return values.repeat().concatenate(endlessly(unsharded, self.empty_message))

    def _in_one_map(self, records: tf.data.Dataset, key: tf.Tensor) -> tf.data.Dataset:
        """Run all the stages in a single `map`, since each further `map` adds a call for every record."""

        def unseeded(record: tf.Tensor) -> Any:
            return self._finished(self._element_of(record), key, ())

        def seeded(index: tf.Tensor, record: tf.Tensor) -> Any:
            return self._finished(self._element_of(record), key, (index,))

        if "random_transform" in self.functions:
            return self.order.catalog.readable(self._map(records.enumerate(), seeded))
        if self._parser is None and "transform" not in self.functions:
            return records
        return self.order.catalog.readable(self._map(records, unseeded))

    def _with_origins(self, records: tf.data.Dataset, key: tf.Tensor) -> tf.data.Dataset:
        """Apply the stages up to flattening, and pair each element with the origin that will seed it."""
        functions = self.functions
        parses_early = "filter" in functions and self.cache is None

        def judged(index: Any, record: tf.Tensor) -> Any:
            if not parses_early:
                return index, record, self._keeps_record(record)
            parsed = self._parsed(record)
            return index, parsed, self._keeps(parsed)

        def expanded(index: Any, value: Any, *_: Any) -> Any:
            element = self._transformed(value) if parses_early else self._element_of(value)
            origin = (index,) if "random_transform" in functions else ()
            if "flat_map" in functions:
                return as_parts(functions["flat_map"](element), origin, "flat_map")
            if "random_flat_map" in functions:
                parts = functions["random_flat_map"](element, _element_seed(key, (index,)))
                return as_parts(parts, origin, "random_flat_map")
            return origin, element

        if "flat_map" in functions and "random_transform" not in functions:  # Nothing needs an index.
            values = map_lightly(records, lambda record: ((), record), None)
        else:
            values = records.enumerate()
        if "filter" in functions:
            values = self._map(values, judged).filter(lambda _index, _value, is_kept: is_kept)
        values = self._map(values, expanded)
        return flattened(values) if self._flattens else values

    def _selected_records(self, records: tf.data.Dataset) -> tf.data.Dataset:
        """Drop the records that `filter` rejects and, when skipping, those that do not parse."""
        if self.order.catalog.skip:
            records = self._map(records, self._checked_record)
        if "filter" in self.functions:
            records = records.filter(self._keeps_record)
        return self.order.catalog.readable(records)

    def _checked_record(self, record: tf.Tensor) -> tf.Tensor:
        """Return `record`, or fail if it does not parse. In a batch, it would fail the other records too."""
        # Making the results inputs of an assertion keeps the optimizer from removing the parse.
        return checked(record, True, *tf.nest.flatten(self._parsed(record), expand_composites=True))

    def _parsed(self, record: tf.Tensor) -> Any:
        return record if self._parser is None else self._parser.one(record)

    def _keeps(self, element: Any) -> tf.Tensor:
        return tf.reshape(tf.cast(self.functions["filter"](element), tf.bool), [])

    def _transformed(self, element: Any) -> Any:
        return _as_element(self.functions["transform"](element)) if "transform" in self.functions else element

    def _finished(self, element: Any, key: tf.Tensor, origin: Origin) -> Any:
        """Apply `random_transform`, and prepare the element for batching."""
        if "random_transform" in self.functions:
            element = self.functions["random_transform"](element, _element_seed(key, origin))
        return self._batching.prepared(element)

    def _map(self, values: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
        """Map over records, or over what was parsed from them."""
        catalog = self.order.catalog
        # Only with `flat_map`, since another kind of `map` cannot restore a checkpoint of the iterator.
        is_light = self._flattens and catalog.first_record_bytes <= _SMALL_BYTES
        return (map_lightly if is_light else mapped)(values, function, catalog.calls)


def _is_small(spec: Any) -> bool:
    """Return whether the elements that `spec` describes have small, fixed shapes."""
    leaves = tf.nest.flatten(spec)
    if any(not isinstance(leaf, tf.TensorSpec) or not leaf.shape.is_fully_defined() for leaf in leaves):
        return False
    return sum(leaf.shape.num_elements() * leaf.dtype.size for leaf in leaves) <= _SMALL_BYTES


def _element_seed(key: tf.Tensor, origin: Origin) -> tf.Tensor:
    """Derive the seed pair that the NumPy backend's `rng` carries for the same element."""
    return functools.reduce(fold_in, origin[1:], tf.stack([key, origin[0]]))


def _as_element(value: Any) -> Any:
    """Convert a list to a tuple, as `Dataset.map` does when a function returns one."""
    return tuple(value) if isinstance(value, list) else value
