"""The stages from batching on, which `dataset` and `mix` share."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from recordio.pipeline.declarations.options import Options
from recordio_tf.graph import checked, graph_ops
from recordio_tf.pipeline.collate import from_rows, has_rows, to_rows, with_one_argument
from recordio_tf.pipeline.light import batched
from recordio_tf.pipeline.padding import padded_batches


@dataclass
class Batching:
    """How elements become batches. `ragged_keys_of` gives the keys of an element that vary in length."""

    options: Options
    ragged_keys_of: Callable[[Any], Collection[Any]]
    batch_transform: Callable[[Any], Any] | None

    @graph_ops
    def prepared(self, element: Any) -> Any:
        """Wrap an element's ragged fields, as `batches` needs."""
        options = self.options
        if options.batch_size is None:
            return element
        return to_rows(element, (options.ragged_keys or ()) if options.pads else self.ragged_keys_of(element))

    @graph_ops
    def batches(
        self, elements: tf.data.Dataset, calls: int | None, parse: Callable[[Any], Any] | None = None
    ) -> tf.data.Dataset:
        """Batch and transform `elements`: results of `prepared`, or serialized records for `parse`."""
        options = self.options
        if options.batch_size is None:
            return elements
        drop_remainder = options.drop_remainder or options.steps_per_epoch is not None
        if options.pads:
            batches = padded_batches(elements, options, drop_remainder)
        else:
            batches = batched(elements, options.batch_size, drop_remainder)
        for function in (parse, from_rows if has_rows(batches.element_spec) else None, self.batch_transform):
            if function is not None:
                batches = mapped(batches, with_one_argument(function, batches), calls)
        return batches


@graph_ops
def mapped(values: tf.data.Dataset, function: Callable[..., Any], calls: int | None) -> tf.data.Dataset:
    """Map `function` over `values` with this many parallel calls, and keep their order."""
    return values.map(function, calls, deterministic=True if calls else None)


@graph_ops
def endlessly(values: tf.data.Dataset, empty_message: str) -> tf.data.Dataset:
    """Repeat `values` forever. If they are empty, fail where `repeat` would just end."""

    def fail(number: tf.Tensor) -> tf.data.Dataset:
        return values.take(checked(number, False, empty_message))

    return values.repeat().concatenate(tf.data.Dataset.range(1).flat_map(fail))


@graph_ops
def reject_lists(group: object, collate: object) -> None:
    """Reject the functions that take a list of elements, which a graph does not have."""
    if group is not None:
        raise ValueError(
            "group works only in the NumPy backend, because a graph has no list of elements. Leave out "
            "batch_size, and call bucket_by_sequence_length or group_by_window on the dataset"
        )
    if collate is not None:
        raise ValueError("a graph has no list of elements to collate; use transform and batch_transform")
