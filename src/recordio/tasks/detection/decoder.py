"""Decode object detection records to NumPy arrays."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.allocator import output_array
from recordio.features.messages import Example
from recordio.features.parsing.parse import make_parser
from recordio.features.parsing.parser import Parser
from recordio.image import decode_png
from recordio.image.codecs.png_chunks import is_16_bit
from recordio.image.codecs.png_samples import read_simple_stack
from recordio.limit import limit_message
from recordio.strings.fingerprint import fingerprint64
from recordio.tasks import keys
from recordio.tasks.declarations.detection import (
    BOX_KEYS,
    SOURCE_ID_BUCKETS,
    UNCHECKED_CLASSES,
    DetectionDeclaration,
)
from recordio.tasks.fields import bad_field, decode_field, pixel_dtype, rgb_field


class TfExampleDecoder(DetectionDeclaration):
    """Decoder of detection records into an image, boxes, classes and, optionally, instance masks.

    Args:
        include_mask: Whether to decode the instance masks.
        regenerate_source_id: Whether to use a hash of the image as `source_id` even if the record has an id.
        mask_binarize_threshold: If set, masks are 1 where the stored value is above it, and 0 elsewhere.
        attribute_names: Names of integer features under `image/object/attribute/` to decode.
        label_map: A mapping between class names and ids, or the path of a `.pbtxt` file. If set, classes come
            from `image/object/class/text`.
        label_key: The feature that holds the class ids, or None if the boxes have no classes.
        check_classes: Whether a record must have one class for each box. False gives both as they are stored.
        image_dtype: "uint16" keeps all the bits of a 16-bit PNG, and scales 8-bit images to the same range.
            "uint8" keeps the high byte. None makes such an image an error.
        mask_dtype: The same choice for 16-bit masks. 8-bit masks are never scaled.
        storage_options: Passed to fsspec if `label_map` is a URL.

    Example:
        >>> from recordio.testing import create_detection_test_example
        >>> record = create_detection_test_example(48, 64, 3, num_instances=2, output_serialized_example=True)
        >>> sample = TfExampleDecoder(include_mask=True)(record)
        >>> sample["image"].shape, sample["groundtruth_instance_masks"].shape
        ((48, 64, 3), (2, 48, 64))
        >>> sample["groundtruth_boxes"].tolist()
        [[0.0, 0.0, 0.5, 0.5], [0.25, 0.25, 0.75, 0.75]]
    """

    @functools.cached_property
    def _parser(self) -> Parser:
        return make_parser(self.features)

    def decode(self, serialized_example: bytes) -> dict[str, Any]:
        """Decode one record.

        Args:
            serialized_example: A serialized Example.

        Returns:
            A dict with `image`, `source_id`, `height`, `width` and the `groundtruth_` fields, which have one
            row per object. Boxes are (ymin, xmin, ymax, xmax), as fractions of the image.

        Raises:
            ParseError: A required feature is absent or has the wrong type.
            DecodeError: An image or mask is damaged or would lose bits, or the boxes and classes do not
                pair up.

        Example:
            >>> from recordio.testing import create_detection_test_example
            >>> record = create_detection_test_example(48, 64, 3, num_instances=5).SerializeToString()
            >>> TfExampleDecoder().decode(record)["groundtruth_boxes"].shape
            (5, 4)
        """
        parsed = self._parser.one(serialized_example)
        encoded = parsed[keys.KEY_ENCODED_IMAGE]
        image = rgb_field(encoded, keys.KEY_ENCODED_IMAGE, self.image_dtype)
        height, width = int(parsed[keys.KEY_IMAGE_HEIGHT]), int(parsed[keys.KEY_IMAGE_WIDTH])
        if height == -1 or width == -1:
            height, width = image.shape[:2]
        boxes = _boxes(parsed)
        classes = self._classes(parsed)
        if len(classes) != len(boxes) and self.check_classes:
            self._check_classes(parsed, len(classes), len(boxes), serialized_example)
        is_crowd, areas = parsed[keys.KEY_OBJECT_IS_CROWD], parsed[keys.KEY_OBJECT_AREA]
        sample = {
            "source_id": parsed.get(keys.KEY_SOURCE_ID)
            or b"%d" % (fingerprint64(encoded) % SOURCE_ID_BUCKETS),
            "image": image,
            "height": np.int64(height),
            "width": np.int64(width),
            "groundtruth_classes": classes,
            "groundtruth_is_crowd": is_crowd.astype(bool) if len(is_crowd) else np.zeros(len(classes), bool),
            "groundtruth_area": areas if len(areas) else _areas(boxes, height, width),
            "groundtruth_boxes": boxes,
        }
        if self.attribute_keys:
            attributes = {name: parsed[key][:, None] for name, key in self.attribute_keys.items()}
            sample["groundtruth_attributes"] = attributes
        if self.include_mask:
            pngs = parsed[keys.KEY_OBJECT_MASK]
            sample["groundtruth_instance_masks"] = (
                self._masks(pngs) if len(pngs) else _no_masks(height, width)
            )
            sample["groundtruth_instance_masks_png"] = pngs
        return sample

    def _classes(self, parsed: Mapping[str, Any]) -> Any:
        if self.class_ids is None or not len(parsed[keys.KEY_OBJECT_TEXT]):
            return np.empty(0, np.int64) if self.label_key is None else parsed[self.label_key]
        try:
            return np.array([self.class_ids[text] for text in parsed[keys.KEY_OBJECT_TEXT]], np.int64)
        except KeyError as error:
            text, *known = (name.decode(errors="backslashreplace") for name in (*error.args, *self.class_ids))
            hint = "".join(f'. Did you mean "{name}"?' for name in difflib.get_close_matches(text, known, 1))
            reason = f'holds the class "{text[:100]}", which is not in the label map{hint}'
            raise bad_field(keys.KEY_OBJECT_TEXT, reason) from None

    def _check_classes(self, parsed: Mapping[str, Any], classes: int, boxes: int, record: bytes) -> None:
        """Raise for unequal numbers of classes and boxes, unless the options or the masks explain them."""
        if not classes and self.label_key is None:
            return
        if not boxes and classes == len(parsed.get(keys.KEY_OBJECT_MASK, ())):
            return
        key = keys.KEY_OBJECT_TEXT if len(parsed.get(keys.KEY_OBJECT_TEXT, ())) else str(self.label_key)
        hint = _where_classes_are(record) if not classes else _where_boxes_are(record) if not boxes else ""
        raise bad_field(key, f"has {classes} classes for {boxes} boxes. {hint}{UNCHECKED_CLASSES}")

    def _masks(self, pngs: NDArray[np.object_]) -> NDArray[np.float32]:
        key = keys.KEY_OBJECT_MASK
        if (stack := read_simple_stack(pngs.tolist(), 1)) is not None:
            masks = output_array(stack.shape[:3], np.float32)
            masks[...] = self._binarized(stack[..., 0])
            return masks
        for index, png in enumerate(pngs):
            dtype = pixel_dtype(png, key, self.mask_dtype, "mask_dtype") if is_16_bit(png) else np.uint8
            mask = decode_field(decode_png, png, key, channels=1, dtype=dtype)[..., 0]
            if index == 0:
                if reason := limit_message(
                    "max_image_bytes", len(pngs) * mask.size, f"with {len(pngs):,} masks"
                ):
                    raise bad_field(key, reason)
                masks = output_array((len(pngs), *mask.shape), np.float32)
            elif mask.shape != masks.shape[1:]:
                sizes = f"mask 0 is {masks.shape[1:]}, mask {index} is {mask.shape}"
                raise bad_field(key, f"holds masks of unequal size: {sizes}")
            masks[index] = self._binarized(mask)
        return masks

    def _binarized(self, mask: NDArray[Any]) -> NDArray[Any]:
        return mask if self.mask_binarize_threshold is None else mask >= self._lowest_set_level

    @functools.cached_property
    def _lowest_set_level(self) -> int:
        """The smallest integer above the threshold, so that masks can be compared without a cast to float."""
        levels = np.arange(1 << 16, dtype=np.float32)
        return len(levels) - int(np.count_nonzero(levels > np.float32(self.mask_binarize_threshold)))


def _where_classes_are(record: bytes) -> str:
    """Look for a feature that seems to hold a record's classes, and say how to use it."""
    features = Example.FromString(bytes(record)).features.feature
    if features[keys.KEY_OBJECT_TEXT].bytes_list.value:
        return (
            f'Its classes are stored as text in "{keys.KEY_OBJECT_TEXT}": pass label_map= to get their ids. '
        )
    count = len(features[BOX_KEYS[0]].float_list.value)
    # Keys about objects come first, since a whole-image label also has one value if there is one box.
    for key in sorted(features, key=lambda key: ("object" not in key, key)):
        if (
            re.search("label|class|categor", key, re.IGNORECASE)
            and len(features[key].int64_list.value) == count
        ):
            return f"Its classes seem to be under another key: pass label_key={key[:100]!r}. "
    return (
        "If the class ids are under another key, pass it as label_key=; if there are none, label_key=None. "
    )


def _where_boxes_are(record: bytes) -> str:
    """Explain a record that has classes but no boxes under the usual keys."""
    features = Example.FromString(bytes(record)).features.feature
    if (key := keys.BoxPixelFeatureKey().xmin) in features:
        return f'Its boxes are in pixels, as in "{key}": store them as fractions of the image. '
    return "If its objects are masks, pass include_mask=True. " if keys.KEY_OBJECT_MASK in features else ""


def _boxes(parsed: Mapping[str, Any]) -> NDArray[np.float32]:
    boxes = np.empty((len(parsed[BOX_KEYS[0]]), 4), np.float32)
    for column, key in enumerate(BOX_KEYS):
        if len(parsed[key]) != len(boxes):
            raise bad_field(
                key, f'has {len(parsed[key])} values; expected {len(boxes)}, as in "{BOX_KEYS[0]}"'
            )
        boxes[:, column] = parsed[key]
    return boxes


def _areas(boxes: NDArray[np.float32], height: int, width: int) -> NDArray[np.float32]:
    # TensorFlow's graph optimizer groups the Model Garden's product this way, which affects the last bit.
    with np.errstate(all="ignore"):
        sides = boxes[:, 2:] - boxes[:, :2]
        pixels = np.int64(height).astype(np.float32) * np.int64(width).astype(np.float32)
        return sides[:, 1] * sides[:, 0] * pixels


def _no_masks(height: int, width: int) -> NDArray[np.float32]:
    try:
        return np.empty((0, height, width), np.float32)
    except ValueError:
        reason = f'and "{keys.KEY_IMAGE_WIDTH}" are {height} and {width}, which is no possible size'
        raise bad_field(keys.KEY_IMAGE_HEIGHT, reason) from None
