"""Static shapes for detection samples. `recordio.tasks.detection.padding` describes the arithmetic."""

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
    """Give a decoded detection sample static shapes, for accelerators.

    Args:
        sample: The output of `TfExampleDecoder`.
        image_size: The output's (height, width), or one integer for a square.
        max_instances: The number of rows of each per-object field.
        on_overflow: What to do with more objects than that: "raise", or "truncate" to keep the first ones.

    Returns:
        The sample without its strings. The image is float32 in its original range, resized to fit the top
        left of `image_size`, and the boxes and masks are aligned with it. `num_instances` counts the rows
        that are not padding. `height`, `width` and `groundtruth_area` still describe the stored image, for
        evaluation.

    Raises:
        tf.errors.InvalidArgumentError: There are too many objects, or a field does not have one row per box.
        ValueError: The sample is already padded.

    Example:
        >>> sample = {"image": np.zeros((5, 10, 3)), "groundtruth_boxes": np.float32([[0, 0, 1, 1]])}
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
        # Reject a field without one row per box, since padding would hide that. An absent field is allowed.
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
    """Pad the end of each leading axis of `values` to `sizes`."""
    shape, rest = tf.shape(values), values.shape[len(sizes) :].as_list()
    paddings = [[0, size - shape[axis]] for axis, size in enumerate(sizes)] + [[0, 0]] * len(rest)
    filled = tf.pad(values, paddings, constant_values=tf.cast(padding, values.dtype))
    filled.set_shape([*sizes, *rest])
    return filled


def _is_string(value: Any) -> bool:
    if value is None or isinstance(value, Mapping):
        return False
    return bool((value if tf.is_tensor(value) else tf.convert_to_tensor(value)).dtype == tf.string)
