"""Fake arrays. Each is a pure function of its arguments, and changes none of them."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def generate_image_np(height: int, width: int, num_channels: int = 3) -> NDArray[np.uint8]:
    """Make an image whose values cycle from 0 to 254.

    Args:
        height: The image's height.
        width: The image's width.
        num_channels: The number of channels.

    Returns:
        uint8 pixels of shape (height, width, num_channels).

    Example:
        >>> generate_image_np(1, 2).tolist()
        [[[0, 1, 2], [3, 4, 5]]]
    """
    return np.resize(np.arange(255, dtype=np.uint8), (height, width, num_channels))


def generate_normalized_boxes_np(num_boxes: int) -> NDArray[np.float64]:
    """Make boxes of half the image's size, spaced along its diagonal.

    Args:
        num_boxes: The number of boxes, N.

    Returns:
        N rows of (ymin, xmin, ymax, xmax), as fractions of the image.

    Example:
        >>> generate_normalized_boxes_np(2).tolist()
        [[0.0, 0.0, 0.5, 0.5], [0.25, 0.25, 0.75, 0.75]]
    """
    return np.add.outer(np.arange(num_boxes) / (2 * num_boxes), [0, 0, 0.5, 0.5])


def generate_boxes_np(height: int, width: int, num_boxes: int) -> NDArray[np.float64]:
    """Make the boxes of `generate_normalized_boxes_np` in pixels.

    Args:
        height: The image's height.
        width: The image's width.
        num_boxes: The number of boxes, N.

    Returns:
        N rows of (xmin, ymin, xmax, ymax). As in the Model Garden, x comes first here.

    Example:
        >>> generate_boxes_np(10, 100, 1).tolist()
        [[0.0, 0.0, 50.0, 5.0]]
    """
    return generate_normalized_boxes_np(num_boxes) * np.array([width, height] * 2, np.float64)


def generate_classes_np(num_classes: int, size: int | None = None) -> Any:
    """Make class ids that cycle through the classes.

    Args:
        num_classes: The number of classes.
        size: The number of values, or None for a scalar.

    Returns:
        A vector of ids, or the last class if `size` is None.

    Example:
        >>> generate_classes_np(2, 3).tolist(), generate_classes_np(5)
        ([0, 1, 0], 4)
    """
    return num_classes - 1 if size is None else np.arange(size) % num_classes


def generate_confidences_np(size: int | None = None) -> Any:
    """Make scores that rise evenly from 0 towards 1.

    Args:
        size: The number of values, or None for a scalar.

    Returns:
        A vector of scores, or 0.5 if `size` is None.

    Example:
        >>> generate_confidences_np(4).tolist()
        [0.0, 0.25, 0.5, 0.75]
    """
    return 0.5 if size is None else np.arange(size) / size


def generate_instance_masks_np(
    height: int, width: int, boxes_np: ArrayLike, normalized: bool = True
) -> NDArray[np.float64]:
    """Make masks that alternate between 0 and 1 inside each box.

    Args:
        height: The image's height.
        width: The image's width.
        boxes_np: Rows of (xmin, ymin, xmax, ymax).
        normalized: Whether the boxes are fractions of the image rather than pixels.

    Returns:
        float64 masks of shape (N, height, width, 1).

    Example:
        >>> generate_instance_masks_np(2, 4, [[0, 0, 0.75, 1]])[0, ..., 0].tolist()
        [[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 1.0, 0.0]]
    """
    boxes = np.reshape(boxes_np, (-1, 4))
    if normalized:
        boxes = boxes * np.array([width, height] * 2, boxes.dtype)
    masks = np.zeros((len(boxes), height, width, 1))
    for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int).clip(0), strict=True):
        inside = mask[top:bottom, left:right]
        inside[:] = np.resize([0, 1], inside.shape)
    return masks


def generate_semantic_mask_np(height: int, width: int, num_classes: int) -> NDArray[np.uint8]:
    """Make a mask that cycles through the classes, or through the first 255 of them.

    Args:
        height: The image's height.
        width: The image's width.
        num_classes: The number of classes.

    Returns:
        uint8 class ids of shape (height, width, 1).

    Example:
        >>> generate_semantic_mask_np(1, 4, 3).ravel().tolist()
        [0, 1, 2, 0]
    """
    return generate_image_np(height, width, 1) % np.uint8(min(num_classes, 255))


def generate_panoptic_masks_np(
    semantic_mask: NDArray[Any],
    instance_masks: NDArray[Any],
    instance_classes: ArrayLike,
    stuff_classes_offset: int,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Combine a semantic mask and instance masks into a panoptic mask.

    An instance of class c gets category c + 1, and an id that counts from 1 within its class. Later instances
    cover earlier ones. Pixels in no instance get the id 0.

    Args:
        semantic_mask: The class of each pixel.
        instance_masks: One mask of 0 and 1 for each instance.
        instance_classes: The class of each instance. Those of class 0 are skipped.
        stuff_classes_offset: Added to the class of each pixel that is in no instance.

    Returns:
        (categories, instance ids), each with the shape and dtype of `semantic_mask`.

    Example:
        >>> category, instance = generate_panoptic_masks_np(np.array([[1, 1]]), np.array([[[0, 1]]]), [4], 10)
        >>> category.tolist(), instance.tolist()
        ([[11, 5]], [[0, 1]])
    """
    category = (semantic_mask + np.int64(stuff_classes_offset)).astype(semantic_mask.dtype)
    instance = np.zeros_like(semantic_mask)
    counts: Counter[int] = Counter()
    for mask, class_id in zip(instance_masks, np.ravel(instance_classes), strict=True):
        if class_id:
            counts[class_id] += 1
            inside = mask.reshape(semantic_mask.shape) == 1
            category[inside], instance[inside] = class_id + 1, counts[class_id]
    return category, instance
