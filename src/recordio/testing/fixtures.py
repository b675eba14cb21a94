"""Fake records for each task."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recordio import image
from recordio.features.messages import SequenceExample
from recordio.tasks import keys
from recordio.tasks.builder import TfExampleBuilder
from recordio.testing import generators

DUMP_SOURCE_ID = b"7435790"


def encode_image(image_array: ArrayLike, fmt: str) -> bytes:
    """Encode an image.

    Args:
        image_array: Pixels of shape (H, W) or (H, W, C).
        fmt: "JPEG", "PNG", "BMP" or "RAW".

    Returns:
        The encoded bytes.

    Example:
        >>> encode_image(np.uint8([[[1, 2, 3]]]), "RAW")
        b'\\x01\\x02\\x03'
    """
    return image.encode_image(image_array, fmt)


def make_image_bytes(shape: Sequence[int], fmt: str = "JPEG") -> bytes:
    """Encode the fake image of `generate_image_np`.

    Args:
        shape: (H, W) or (H, W, C).
        fmt: "JPEG", "PNG", "BMP" or "RAW".

    Returns:
        The encoded bytes.

    Example:
        >>> rio.image.decode_image(make_image_bytes((4, 6, 3))).shape
        (4, 6, 3)
    """
    return encode_image(generators.generate_image_np(*shape), fmt)


def put_int64_to_context(
    seq_example: SequenceExample, label: int = 0, key: str = keys.KEY_CLIP_LABEL
) -> None:
    """Set a context feature of a SequenceExample to one integer.

    Args:
        seq_example: The message to change.
        label: The class id.
        key: The feature's key.

    Example:
        >>> put_int64_to_context(clip := rio.SequenceExample(), 7)
        >>> clip.context.feature["clip/label/index"].int64_list.value[0]
        7
    """
    feature = seq_example.context.feature[key]
    feature.Clear()
    feature.int64_list.value.append(label)


def put_bytes_list_to_feature(
    seq_example: SequenceExample,
    raw_image_bytes: bytes,
    key: str = keys.KEY_ENCODED_IMAGE,
    repeat_num: int = 2,
) -> None:
    """Append steps that all hold the same bytes to a feature list.

    Args:
        seq_example: The message to change.
        raw_image_bytes: The value of each step.
        key: The feature's key.
        repeat_num: How many steps to append.

    Example:
        >>> put_bytes_list_to_feature(clip := rio.SequenceExample(), b"frame")
        >>> len(clip.feature_lists.feature_list["image/encoded"].feature)
        2
    """
    for _ in range(repeat_num):
        seq_example.feature_lists.feature_list[key].feature.add(bytes_list={"value": [raw_image_bytes]})


def put_float_list_to_feature(
    seq_example: SequenceExample, value: Iterable[Iterable[float]], key: str
) -> None:
    """Append one step for each row of `value` to a feature list.

    Args:
        seq_example: The message to change.
        value: Rows of numbers.
        key: The feature's key.

    Example:
        >>> put_float_list_to_feature(clip := rio.SequenceExample(), np.zeros((3, 8)), "audio")
        >>> len(clip.feature_lists.feature_list["audio"].feature)
        3
    """
    for row in value:
        seq_example.feature_lists.feature_list[key].feature.add(float_list={"value": list(row)})


def make_video_test_example(
    image_shape: Sequence[int] = (263, 320, 3),
    audio_shape: Sequence[int] = (10, 256),
    label: int = 42,
    *,
    seed: int | None = None,
) -> SequenceExample:
    """Make a clip with four equal JPEG frames, a label and random audio features.

    Args:
        image_shape: The (H, W, C) of each frame.
        audio_shape: The (steps, width) of the audio features.
        label: The class id.
        seed: Seeds the audio, which is normally distributed. None gives different audio each time.

    Returns:
        A SequenceExample.

    Example:
        >>> make_video_test_example(seed=1) == make_video_test_example(seed=1)
        True
    """
    clip = SequenceExample()
    put_int64_to_context(clip, label)
    put_bytes_list_to_feature(clip, make_image_bytes(image_shape), repeat_num=4)
    put_float_list_to_feature(clip, np.random.default_rng(seed).normal(size=audio_shape), keys.KEY_AUDIO)
    return clip


def create_classification_example(
    image_height: int,
    image_width: int,
    image_format: str = "JPEG",
    is_multilabel: bool = False,
    output_serialized_example: bool = True,
) -> Any:
    """Make a record with an image and its class.

    Args:
        image_height: The image's height.
        image_width: The image's width.
        image_format: "JPEG", "PNG", "BMP" or "RAW".
        is_multilabel: Whether the labels are [0, 1] rather than [0].
        output_serialized_example: Whether to return bytes rather than a message.

    Returns:
        An Example, or its bytes.

    Example:
        >>> rio.parse_single_example(create_classification_example(8, 8))["image/class/label"].tolist()
        [0]
    """
    builder = _with_image(image_height, image_width, 3, image_format)
    builder.add_ints_feature(keys.KEY_CLASS_LABEL, [0, 1] if is_multilabel else [0])
    return _result(builder, output_serialized_example)


def create_distillation_example(
    image_height: int,
    image_width: int,
    num_labels: int,
    image_format: str = "JPEG",
    output_serialized_example: bool = True,
) -> Any:
    """Make a record with an image, the class 0 and soft labels.

    Args:
        image_height: The image's height.
        image_width: The image's width.
        num_labels: The number of soft labels, each of which is 0.6.
        image_format: "JPEG", "PNG", "BMP" or "RAW".
        output_serialized_example: Whether to return bytes rather than a message.

    Returns:
        An Example, or its bytes.

    Example:
        >>> rio.parse_single_example(create_distillation_example(8, 8, 5))["image/class/soft_labels"].shape
        (5,)
    """
    builder = _with_image(image_height, image_width, 3, image_format)
    builder.add_ints_feature(keys.KEY_CLASS_LABEL, 0).add_floats_feature(
        keys.KEY_SOFT_LABELS, [0.6] * num_labels
    )
    return _result(builder, output_serialized_example)


def create_3d_image_test_example(
    image_height: int,
    image_width: int,
    image_volume: int,
    image_channel: int,
    num_classes: int = 2,
    output_serialized_example: bool = False,
) -> Any:
    """Make a record with a volume and its label, both as raw float32.

    The volume is one image repeated to shape (H, W, V, C). The label has shape (H, W, V, num_classes), and
    holds 0, 1, 2... along its last axis.

    Args:
        image_height: The image's height.
        image_width: The image's width.
        image_volume: The number of slices, V.
        image_channel: The image's number of channels.
        num_classes: The size of the label's last axis.
        output_serialized_example: Whether to return bytes rather than a message.

    Returns:
        An Example, or its bytes.

    Example:
        >>> sorted(create_3d_image_test_example(4, 4, 4, 1).features.feature)
        ['image/class/label', 'image/encoded']
    """
    pixels = generators.generate_image_np(image_height, image_width, image_channel).astype("<f4")
    voxel = np.arange(num_classes, dtype="<f4").tobytes()
    builder = TfExampleBuilder()
    builder.add_bytes_feature(
        keys.KEY_ENCODED_IMAGE, pixels[:, :, None].repeat(image_volume, axis=2).tobytes()
    )
    builder.add_bytes_feature(keys.KEY_CLASS_LABEL, voxel * (image_height * image_width * image_volume))
    return _result(builder, output_serialized_example)


def create_detection_test_example(
    image_height: int,
    image_width: int,
    image_channel: int,
    num_instances: int,
    fill_image_size: bool = True,
    output_serialized_example: bool = False,
) -> Any:
    """Make a record with a PNG image, boxes and instance masks.

    The class ids alternate between 0 and 1, every class text is "class_1", and no object is a crowd.

    Args:
        image_height: The image's height.
        image_width: The image's width.
        image_channel: The image's number of channels.
        num_instances: The number of objects.
        fill_image_size: Whether to store the height and width.
        output_serialized_example: Whether to return bytes rather than a message.

    Returns:
        An Example, or its bytes.

    Example:
        >>> example = create_detection_test_example(8, 8, 3, 2)
        >>> list(example.features.feature["image/object/area"].float_list.value)
        [8.0, 8.0]
    """
    boxes = generators.generate_normalized_boxes_np(num_instances)
    masks = generators.generate_instance_masks_np(image_height, image_width, boxes)
    classes = generators.generate_classes_np(2, num_instances)
    builder = _with_image(image_height, image_width, image_channel, "PNG")
    builder.add_boxes_feature(boxes[:, 1], boxes[:, 3], boxes[:, 0], boxes[:, 2], classes)
    builder.add_instance_mask_matrices_feature(masks)
    builder.add_ints_feature(keys.KEY_OBJECT_IS_CROWD, np.zeros_like(classes))
    builder.add_bytes_feature(keys.KEY_OBJECT_TEXT, ["class_1"] * num_instances)
    if not fill_image_size:
        for key in (keys.KEY_IMAGE_HEIGHT, keys.KEY_IMAGE_WIDTH):
            del builder.example.features.feature[key]
    return _result(builder, output_serialized_example)


def create_segmentation_test_example(
    image_height: int,
    image_width: int,
    image_channel: int,
    output_serialized_example: bool = False,
    dense_features: Mapping[str, int] | None = None,
) -> Any:
    """Make a record with a PNG image and a semantic mask of three classes.

    Args:
        image_height: The image's height.
        image_width: The image's width.
        image_channel: The image's number of channels.
        output_serialized_example: Whether to return bytes rather than a message.
        dense_features: A number of classes for each key prefix. Each adds another mask under that prefix.

    Returns:
        An Example, or its bytes.

    Example:
        >>> example = create_segmentation_test_example(8, 8, 3, dense_features={"depth": 10})
        >>> "depth/image/segmentation/class/encoded" in example.features.feature
        True
    """
    builder = _with_image(image_height, image_width, image_channel, "PNG")
    for prefix, num_classes in {"": 3, **(dense_features or {})}.items():
        mask = generators.generate_semantic_mask_np(image_height, image_width, num_classes)
        builder.add_semantic_mask_matrix_feature(mask, feature_prefix=prefix)
    return _result(builder, output_serialized_example)


def _with_image(height: int, width: int, channels: int, image_format: str) -> TfExampleBuilder:
    pixels = generators.generate_image_np(height, width, channels)
    return TfExampleBuilder().add_image_matrix_feature(pixels, image_format, DUMP_SOURCE_ID)


def _result(builder: TfExampleBuilder, serialized: bool) -> Any:
    return builder.serialized_example if serialized else builder.example
