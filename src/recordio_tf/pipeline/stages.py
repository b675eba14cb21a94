"""What `dataset` does to one epoch's records.

Methods that lead to the caller's functions are left to AutoGraph, so that those may branch on tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from recordio.pipeline.options import Options, declared_ragged
from recordio_tf.features.parse import Parser
from recordio_tf.graph import checked, graph_ops
from recordio_tf.pipeline.collate import from_rows, has_rows, to_rows
from recordio_tf.pipeline.epoch_order import Order


@dataclass
class Stages:
    order: Order
    options: Options
    parser: Parser | None
    transform: Callable[[Any], Any] | None
    random_transform: Callable[[Any, tf.Tensor], Any] | None
    batch_transform: Callable[[Any], Any] | None
    skip: bool
    calls: int | None

    @property
    def transforms(self) -> bool:
        return self.transform is not None or self.random_transform is not None

    @property
    def columnar(self) -> bool:
        """Whether records are batched first, and each batch is then parsed by one op."""
        return self.parser is not None and self.options.batch_size is not None and not self.transforms

    def epoch(self, epoch: Any) -> tf.data.Dataset:
        """The elements or batches of one epoch."""
        values = self.elements(self.order.records(epoch), epoch)
        steps = self.order.steps(epoch)
        if steps is not None:
            values = values.repeat()
        if self.options.batch_size is not None:
            values = self._batches(values, self.options.drop_remainder or steps is not None)
        return values if steps is None else values.take(steps)

    def elements(self, records: tf.data.Dataset, epoch: Any) -> tf.data.Dataset:
        """What is batched: still the raw records, if batches are columnar."""
        if self.random_transform is not None:
            key = self.order.key("elements", epoch)

            def seeded(position: tf.Tensor, record: tf.Tensor) -> Any:
                return self._element(record, tf.stack([key, position]))

            elements = self._map(records.enumerate(), seeded)
        elif self.transform is not None:
            elements = self._map(records, self._element)
        elif self.parser is not None and not self.columnar:
            elements = self._map(records, self.parser.one)
        elif self.columnar and self.skip:
            elements = self._map(records, self._if_it_parses)
        else:
            return records
        return elements.ignore_errors(log_warning=True) if self.skip else elements

    def _element(self, record: tf.Tensor, seed: tf.Tensor | None = None) -> Any:
        element = record if self.parser is None else self.parser.one(record)
        if self.transform is not None:
            element = self.transform(element)
        if self.random_transform is not None:
            element = self.random_transform(element, seed)
        return element if self.options.batch_size is None else to_rows(element, self._ragged_keys(element))

    @graph_ops
    def _if_it_parses(self, record: tf.Tensor) -> tf.Tensor:
        """`record`, or an error. One bad record fails a batch's parse, so skipping must try each alone."""
        assert self.parser is not None
        # As inputs of a check, the results cannot be optimised away.
        return checked(record, True, *tf.nest.flatten(self.parser.one(record), expand_composites=True))

    @graph_ops
    def _ragged_keys(self, element: Any) -> Collection[str]:
        return declared_ragged(element, self.parser, self.transform, self.random_transform)

    def _batches(self, elements: tf.data.Dataset, drop_remainder: bool) -> tf.data.Dataset:
        batches = elements.batch(self.options.batch_size, drop_remainder)
        if self.parser is not None and self.columnar:
            batches = self._map(batches, self.parser.batch)
        elif has_rows(batches.element_spec):
            batches = self._map(batches, _whole(from_rows, batches))
        if self.batch_transform is None:
            return batches
        return self._map(batches, _whole(self.batch_transform, batches))

    def _map(self, values: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
        return values.map(function, self.calls, deterministic=True if self.calls else None)


@graph_ops
def _whole(function: Callable[[Any], Any], values: tf.data.Dataset) -> Callable[..., Any]:
    """`function`, given each of `values` as one argument: `Dataset.map` would spread a tuple over several."""

    def gathered(*parts: Any) -> Any:
        return function(parts)

    return gathered if type(values.element_spec) is tuple else function
