"""Static shapes for detection samples. Both backends follow this arithmetic exactly.

For an image of h by w pixels and a canvas of H by W:

- The fitted size is (min(H, round(h * W / w)), min(W, round(w * H / h))), and at least 1. It is computed in
  integers, with halves rounded up.
- The image is resized to that size (bilinear), and so is each mask (nearest). Zeros are then added below and
  to the right.
- Boxes are multiplied by fitted size / canvas size. That quotient is computed in float64 and cast to float32,
  because a graph optimiser may turn a division into a product, which would change a float32 result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recordio.image import resize
from recordio.tasks.declarations.detection import INSTANCE_PADDING, pad_options
from recordio.tasks.fields import bad_field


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
        DecodeError: There are too many objects, or a field does not have one row per box.
        ValueError: The sample is already padded.

    Example:
        >>> sample = {"image": np.zeros((5, 10, 3)), "groundtruth_boxes": np.float32([[0, 0, 1, 1]])}
        >>> padded = pad(sample, (20, 20), 2)
        >>> padded["groundtruth_boxes"].tolist(), int(padded["num_instances"])
        ([[0.0, 0.0, 0.5, 1.0], [0.0, 0.0, 0.0, 0.0]], 1)
    """
    height, width, max_instances = pad_options(image_size, max_instances, on_overflow)
    if "num_instances" in sample:
        raise ValueError("the sample is padded already")
    count = len(sample["groundtruth_boxes"])
    if count > max_instances and on_overflow == "raise":
        reason = (
            f'holds {count} objects, over max_instances={max_instances}; on_overflow="truncate" drops some'
        )
        raise bad_field("groundtruth_boxes", reason)

    image = sample["image"]
    rows = _fitted(image.shape[0], image.shape[1], height, width)
    columns = _fitted(image.shape[1], image.shape[0], width, height)
    padded = {key: value for key, value in sample.items() if not _is_string(value)}
    padded["image"] = np.zeros((height, width, image.shape[2]), np.float32)
    padded["image"][:rows, :columns] = resize(image, (rows, columns))

    for key in filter(padded.__contains__, INSTANCE_PADDING):
        value = padded[key]
        if key == "groundtruth_instance_masks":
            masks = _checked(key, value, count)[:max_instances]
            padded[key] = np.zeros((max_instances, height, width), masks.dtype)
            for canvas, mask in zip(padded[key], masks, strict=False):
                canvas[:rows, :columns] = resize(mask[..., None], (rows, columns), method="nearest")[..., 0]
        elif isinstance(value, Mapping):
            padded[key] = {name: _filled(key, part, count, max_instances) for name, part in value.items()}
        else:
            padded[key] = _filled(key, value, count, max_instances)
    padded["groundtruth_boxes"] *= np.array([rows / height, columns / width] * 2, np.float32)
    padded["num_instances"] = np.int64(min(count, max_instances))
    return padded


def _fitted(side: int, other: int, room: int, other_room: int) -> int:
    return max(1, min(room, (2 * side * other_room + other) // (2 * other)))


def _checked(key: str, values: NDArray[Any], count: int) -> NDArray[Any]:
    """Reject a field without one row per box, since padding would hide that. An absent field is allowed."""
    if len(values) not in (0, count):
        raise bad_field(key, f"has {len(values)} rows; expected one for each of the {count} boxes")
    return values


def _filled(key: str, values: NDArray[Any], count: int, size: int) -> NDArray[Any]:
    kept = _checked(key, values, count)[:size]
    filled = np.full((size, *kept.shape[1:]), INSTANCE_PADDING[key], kept.dtype)
    filled[: len(kept)] = kept
    return filled


def _is_string(value: object) -> bool:
    return isinstance(value, bytes | str) or (isinstance(value, np.ndarray) and value.dtype.kind in "OSU")
