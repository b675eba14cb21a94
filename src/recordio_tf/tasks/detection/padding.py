"""Static shapes for detection samples, by the arithmetic that `recordio.tasks.detection.padding` states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import tensorflow as tf

from recordio.tasks.declarations.detection import INSTANCE_PADDING, pad_options
from recordio_tf.graph import checked, graph_ops
from recordio_tf.image import resize


@graph_ops
def pad(
    sample: Mapping[str, Any],
    image_size: int | Sequence[int],
    max_instances: int,
    *,
    on_overflow: Literal["raise", "truncate"] = "raise",
) -> dict[str, Any]:
    """A decoded detection sample with fully static shapes, for accelerators.

    The image becomes float32 in 0..255, fitted into the top left of `image_size`; boxes and masks follow it.
    Fields with a row for each object get `max_instances` rows, of which `num_instances` are real. Strings
    are dropped. Too many objects are an error, unless `on_overflow="truncate"` keeps the first.

    >>> sample = {"image": np.zeros((5, 10, 3), np.uint8), "groundtruth_boxes": np.float32([[0, 0, 1, 1]])}
    >>> pad(sample, (20, 20), 2)["groundtruth_boxes"].numpy().tolist()
    [[0.0, 0.0, 0.5, 1.0], [0.0, 0.0, 0.0, 0.0]]
    """
    height, width, max_instances = pad_options(image_size, max_instances, on_overflow)
    if "num_instances" in sample:
        raise ValueError("the sample is padded already")
    padded = {key: value for key, value in sample.items() if not _is_string(value)}
    count = tf.shape(sample["groundtruth_boxes"])[0]
    if on_overflow == "raise":
        message = f"objects are over max_instances={max_instances}; on_overflow=truncate drops some"
        count = checked(count, count <= max_instances, count, message)

    image = tf.convert_to_tensor(sample["image"])
    size, canvas = tf.shape(image, tf.int64)[:2], tf.constant([height, width], tf.int64)
    other = size[::-1]
    fitted = tf.clip_by_value((2 * size * canvas[::-1] + other) // (2 * other), 1, canvas)
    scale = tf.cast(tf.cast(fitted, tf.float64) / tf.cast(canvas, tf.float64), tf.float32)
    fitted = tf.cast(fitted, tf.int32)
    padded["image"] = _filled(resize(image, fitted), (height, width), 0)

    def rows(key: str, values: tf.Tensor) -> tf.Tensor:
        # Padding would hide a list that does not line up with the boxes. An absent one is all padding.
        found = tf.shape(values)[0]
        message = f"{key} has this many rows:", found, "; expected one for each box:", count
        kept = checked(values, (found == 0) | (found == count), *message)[:max_instances]
        if key == "groundtruth_instance_masks":
            return _filled(_resized(kept, fitted), (max_instances, height, width), 0)
        return _filled(kept, (max_instances,), INSTANCE_PADDING[key])

    for key in sorted(padded.keys() & INSTANCE_PADDING.keys()):
        value = padded[key]
        is_nested = isinstance(value, Mapping)
        padded[key] = (
            {name: rows(key, part) for name, part in value.items()} if is_nested else rows(key, value)
        )
    padded["groundtruth_boxes"] *= tf.tile(scale, [2])
    padded["num_instances"] = tf.cast(tf.minimum(count, max_instances), tf.int64)
    return padded


def _resized(masks: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.cond(
        tf.shape(masks)[0] > 0,
        lambda: tf.image.resize(masks[..., None], size, "nearest")[..., 0],
        lambda: tf.zeros([0, 0, 0], masks.dtype),
    )


def _filled(values: tf.Tensor, sizes: tuple[int, ...], padding: Any) -> tf.Tensor:
    """`values` with its first axes padded at their ends to `sizes`."""
    shape, rest = tf.shape(values), values.shape[len(sizes) :].as_list()
    spare = [[0, size - shape[axis]] for axis, size in enumerate(sizes)] + [[0, 0]] * len(rest)
    filled = tf.pad(values, spare, constant_values=tf.cast(padding, values.dtype))
    filled.set_shape([*sizes, *rest])
    return filled


def _is_string(value: Any) -> bool:
    if value is None or isinstance(value, Mapping):
        return False
    return bool((value if tf.is_tensor(value) else tf.convert_to_tensor(value)).dtype == tf.string)
