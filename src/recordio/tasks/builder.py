"""The Model Garden's `TfExampleBuilder`, its core and vision classes in one."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recordio.arguments import check_choice
from recordio.features.messages import Example, Feature
from recordio.features.writing.serialize import to_feature
from recordio.image import encode_image
from recordio.tasks import keys
from recordio.tasks.images import format_of, open_image

__all__ = ["TfExampleBuilder"]

_IMAGE_FORMATS = ("BMP", "JPEG", "PNG", "RAW")
_SOURCE_ID_BUCKETS = 2**24 + 1


class TfExampleBuilder:
    """Builds an Example. Each method returns the builder, and adding a key again replaces it.

    A `feature_prefix` turns each key of its call into `prefix/key`.

    >>> builder = TfExampleBuilder().add_image_matrix_feature(np.zeros((4, 6, 3), np.uint8), label=7)
    >>> record = builder.add_boxes_feature([0.1], [0.5], [0.2], [0.6], labels=[3]).serialized_example
    >>> rio.parse_single_example(record)["image/width"].tolist()
    [6]
    """

    def __init__(self) -> None:
        self._example = Example()

    @property
    def example(self) -> Example:
        """The message being built: itself, not a copy."""
        return self._example

    @property
    def serialized_example(self) -> bytes:
        """The message as bytes, which are the same whatever order its keys were added in."""
        return self._example.SerializeToString(deterministic=True)

    def set(self, example: Example) -> Self:
        """Goes on building `example`, ours or TensorFlow's, in place."""
        self._example = example
        return self

    def reset(self) -> Self:
        """Starts an empty message."""
        return self.set(Example())

    def add_feature(self, key: str, feature: Feature) -> Self:
        """Copies in a Feature message, ours or TensorFlow's."""
        if getattr(getattr(feature, "DESCRIPTOR", None), "name", None) != "Feature":
            raise TypeError(f'"{key}" must be a Feature message, not {type(feature).__name__}')
        # Through bytes, because the two messages may come from different schemas.
        self._example.features.feature[key].ParseFromString(feature.SerializeToString())
        return self

    def add_feature_dict(self, feature_dict: Mapping[str, Feature]) -> Self:
        """Copies in several Feature messages."""
        for key, feature in feature_dict.items():
            self.add_feature(key, feature)
        return self

    def add_bytes_feature(self, key: str, value: bytes | str | Sequence[bytes | str] | NDArray[Any]) -> Self:
        """Adds one string or several; `str` is stored as UTF-8."""
        return self._add(key, value, "bytes_list")

    def add_ints_feature(self, key: str, value: ArrayLike) -> Self:
        """Adds one integer or several."""
        return self._add(key, value, "int64_list")

    def add_floats_feature(self, key: str, value: ArrayLike) -> Self:
        """Adds one number or several, as float32."""
        numbers = np.asarray(value)
        return self._add(
            key, numbers.astype(np.float32) if numbers.dtype.kind in "biu" else value, "float_list"
        )

    def _add(self, key: str, value: Any, kind: str) -> Self:
        if isinstance(value, list | tuple | range | np.ndarray) and not np.asarray(value, object).size:
            return self.add_feature(key, Feature(**{kind: {}}))
        feature = to_feature(value, key)
        if (found := feature.WhichOneof("kind")) != kind:
            raise TypeError(f'"{key}" needs values for a {kind}, but these make {found or "no list"}')
        return self.add_feature(key, feature)

    def add_image_matrix_feature(
        self,
        image_matrix: ArrayLike,
        image_format: str = "PNG",
        image_source_id: bytes | str | None = None,
        feature_prefix: str | None = None,
        label: int | Sequence[int] | None = None,
    ) -> Self:
        """Encodes (H, W, C) pixels as PNG, JPEG, BMP or RAW, and adds them as the next method does."""
        pixels = np.asarray(image_matrix)
        if pixels.ndim != 3:
            raise ValueError(f"image_matrix must have the shape (H, W, C), not {pixels.shape}")
        height, width, channels = pixels.shape
        encoded = encode_image(pixels, image_format)
        return self.add_encoded_image_feature(
            encoded, image_format, height, width, channels, image_source_id, feature_prefix, label
        )

    def add_encoded_image_feature(
        self,
        encoded_image: bytes,
        image_format: str | None = None,
        height: int | None = None,
        width: int | None = None,
        num_channels: int | None = None,
        image_source_id: bytes | str | None = None,
        feature_prefix: str | None = None,
        label: int | Sequence[int] | None = None,
    ) -> Self:
        """Adds an image with its format, size, source id and label.

        Unless format, height, width and channels are all given, all four are read from the image. Without a
        source id, a hash of the image serves.
        """
        if not (image_format and height and width and num_channels):
            if image_format and image_format.upper() == "RAW":
                found = f"{height}, {width} and {num_channels}"
                raise ValueError(f"a RAW image needs height, width and num_channels, found {found}")
            picture = open_image(encoded_image)
            image_format, (width, height) = format_of(picture), picture.size
            num_channels = len(picture.getbands())
        if not image_source_id:
            digest = int.from_bytes(hashlib.blake2s(encoded_image).digest(), "big")
            image_source_id = str(digest % _SOURCE_ID_BUCKETS)
        key = keys.EncodedImageFeatureKey(feature_prefix)
        self.add_bytes_feature(key.format, check_choice("image_format", image_format.upper(), _IMAGE_FORMATS))
        self.add_bytes_feature(key.encoded, encoded_image).add_bytes_feature(key.source_id, image_source_id)
        self.add_ints_feature(key.height, height).add_ints_feature(key.width, width)
        self.add_ints_feature(key.num_channels, num_channels)
        return self if label is None else self.add_ints_feature(key.label, label)

    def add_boxes_feature(
        self,
        xmins: ArrayLike,
        xmaxs: ArrayLike,
        ymins: ArrayLike,
        ymaxs: ArrayLike,
        labels: ArrayLike,
        confidences: ArrayLike | None = None,
        normalized: bool = True,
        feature_prefix: str | None = None,
    ) -> Self:
        """Adds boxes and their classes as given. `normalized=False` selects the keys ending in `_pixels`."""
        key = (keys.BoxFeatureKey if normalized else keys.BoxPixelFeatureKey)(feature_prefix)
        for name, values in {key.xmin: xmins, key.xmax: xmaxs, key.ymin: ymins, key.ymax: ymaxs}.items():
            self.add_floats_feature(name, values)
        self.add_ints_feature(key.label, labels)
        return self if confidences is None else self.add_floats_feature(key.confidence, confidences)

    def add_instance_mask_matrices_feature(
        self, instance_mask_matrices: ArrayLike, feature_prefix: str | None = None
    ) -> Self:
        """Adds (N, H, W) or (N, H, W, 1) masks as PNGs. A mask's area is the sum of its pixels."""
        masks = np.asarray(instance_mask_matrices)
        if masks.dtype == np.uint16:  # That would make 16-bit PNGs, of which decoders keep the high byte.
            masks = masks.astype(np.int32)
        pngs = [_encode_mask(mask, "PNG") for mask in masks]
        areas = [mask.sum(dtype=float) for mask in masks]
        return self.add_encoded_instance_masks_feature(pngs, areas, feature_prefix)

    def add_encoded_instance_masks_feature(
        self,
        encoded_instance_masks: Sequence[bytes],
        mask_areas: ArrayLike | None = None,
        feature_prefix: str | None = None,
    ) -> Self:
        """Adds encoded masks. Without `mask_areas`, each is decoded and its pixels summed."""
        if mask_areas is None:
            mask_areas = [np.asarray(open_image(mask)).sum(dtype=float) for mask in encoded_instance_masks]
        key = keys.EncodedInstanceMaskFeatureKey(feature_prefix)
        return self.add_bytes_feature(key.mask, encoded_instance_masks).add_floats_feature(
            key.area, mask_areas
        )

    def add_semantic_mask_matrix_feature(
        self,
        mask_matrix: ArrayLike,
        mask_format: str = "PNG",
        visualization_mask_matrix: ArrayLike | None = None,
        visualization_mask_format: str = "PNG",
        feature_prefix: str | None = None,
    ) -> Self:
        """Encodes and adds a mask of classes, (H, W) or (H, W, 1), and any (H, W, 3) picture of it."""
        mask = _encode_mask(mask_matrix, mask_format)
        picture = None
        if visualization_mask_matrix is not None:
            picture = encode_image(visualization_mask_matrix, visualization_mask_format)
        return self.add_encoded_semantic_mask_feature(
            mask, mask_format, picture, visualization_mask_format, feature_prefix
        )

    def add_encoded_semantic_mask_feature(
        self,
        encoded_mask: bytes,
        mask_format: str = "PNG",
        encoded_visualization_mask: bytes | None = None,
        visualization_mask_format: str = "PNG",
        feature_prefix: str | None = None,
    ) -> Self:
        """Adds an encoded mask of classes and, if given, a picture of it. Formats are stored as spelled."""
        key = keys.EncodedSemanticMaskFeatureKey(feature_prefix)
        self.add_bytes_feature(key.mask, encoded_mask).add_bytes_feature(key.mask_format, mask_format)
        if encoded_visualization_mask is not None:
            self.add_bytes_feature(key.visualization_mask, encoded_visualization_mask)
            self.add_bytes_feature(key.visualization_mask_format, visualization_mask_format)
        return self

    def add_panoptic_mask_matrix_feature(
        self,
        panoptic_category_mask_matrix: ArrayLike,
        panoptic_instance_mask_matrix: ArrayLike,
        panoptic_category_mask_format: str = "PNG",
        panoptic_instance_mask_format: str = "PNG",
        feature_prefix: str | None = None,
    ) -> Self:
        """Encodes and adds a mask of classes and one of instance numbers, each (H, W) or (H, W, 1)."""
        return self.add_encoded_panoptic_mask_feature(
            _encode_mask(panoptic_category_mask_matrix, panoptic_category_mask_format),
            _encode_mask(panoptic_instance_mask_matrix, panoptic_instance_mask_format),
            panoptic_category_mask_format,
            panoptic_instance_mask_format,
            feature_prefix,
        )

    def add_encoded_panoptic_mask_feature(
        self,
        encoded_panoptic_category_mask: bytes,
        encoded_panoptic_instance_mask: bytes,
        panoptic_category_mask_format: str = "PNG",
        panoptic_instance_mask_format: str = "PNG",
        feature_prefix: str | None = None,
    ) -> Self:
        """Adds an encoded mask of classes and one of instance numbers. Formats are stored as spelled."""
        key = keys.EncodedPanopticMaskFeatureKey(feature_prefix)
        self.add_bytes_feature(key.category_mask, encoded_panoptic_category_mask)
        self.add_bytes_feature(key.category_mask_format, panoptic_category_mask_format)
        self.add_bytes_feature(key.instance_mask, encoded_panoptic_instance_mask)
        return self.add_bytes_feature(key.instance_mask_format, panoptic_instance_mask_format)


def _encode_mask(matrix: ArrayLike, mask_format: str) -> bytes:
    mask = np.asarray(matrix)
    if mask.ndim < 2 or mask.shape[2:] not in ((), (1,)):
        raise ValueError(f"a mask must have the shape (H, W) or (H, W, 1), not {mask.shape}")
    return encode_image(mask, mask_format)
