"""The `tf.data.Dataset` that `dataset` and `mix` return."""

from __future__ import annotations

import functools
import traceback
import warnings
from collections.abc import Callable, Collection
from typing import Any

import tensorflow as tf

_SAME_ORDER = (
    "every epoch of fit() gets the same order, because each iteration of this dataset starts at the same "
    "epoch; pass reshuffle_each_iteration=True to recordio_tf.dataset"
)


class RecordDataset(tf.data.Dataset):  # type: ignore[misc]
    """The elements of `values`, with what `mix`, `len` and Keras need to know about them.

    Args:
        values: The finished pipeline.
        ragged_keys_of: Given an element, returns the keys that batch as ragged.
        find_length: Computes the length, or None if it is unknown. It is given if that is too slow to do
            before anyone asks. Datasets derived from this one then have an unknown cardinality.
        check_unchanged: Raises if a file has changed. TensorFlow's reader would not notice that.
        reshuffles: Whether each iteration starts at a later epoch.
        repeats_order: Whether each iteration is the same shuffled epoch.
    """

    def __init__(
        self,
        values: tf.data.Dataset,
        *,
        ragged_keys_of: Callable[[Any], Collection[Any]],
        find_length: Callable[[], Any] | None,
        check_unchanged: Callable[[], None],
        reshuffles: bool,
        repeats_order: bool,
    ) -> None:
        self._values = values
        # TensorFlow would track a bound method's object, and wrap its dicts, if it were stored directly.
        self.ragged_keys_of = functools.partial(ragged_keys_of)
        self.find_length = find_length and functools.cache(find_length)
        self.check_unchanged = functools.partial(check_unchanged)
        self.reshuffles = reshuffles
        self.repeats_order = repeats_order
        self._fit_iterations = 0
        super().__init__(tf.data.experimental.to_variant(values))

    @property
    def element_spec(self) -> Any:
        return self._values.element_spec

    def cardinality(self) -> tf.Tensor:
        if self.find_length is None:
            return super().cardinality()
        with tf.init_scope():
            length = self.find_length()
            return tf.convert_to_tensor(tf.data.UNKNOWN_CARDINALITY if length is None else length, tf.int64)

    def __iter__(self) -> Any:
        self.check_unchanged()
        # Iterating twice to get the same order is fine in general, but in training it is a mistake.
        if self.repeats_order and _keras_method() == "fit":
            self._fit_iterations += 1
            if self._fit_iterations == 2:
                warnings.warn(_SAME_ORDER, stacklevel=2)
        return super().__iter__()

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._values]


def _keras_method() -> str | None:
    """Return the innermost of Keras's `fit`, `evaluate` and `predict` on the call stack, if any."""
    for frame, _ in traceback.walk_stack(None):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("keras", "tf_keras") and frame.f_code.co_name in ("fit", "evaluate", "predict"):
            return frame.f_code.co_name
    return None
