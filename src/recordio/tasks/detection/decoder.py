"""Object detection records, as the Model Garden and the Object Detection API write them."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio.features.parsing.parse import Parser, make_parser
from recordio.image import decode_png
from recordio.limit import limit_message
from recordio.tasks import keys
from recordio.tasks.declarations.detection import BOX_KEYS, SOURCE_ID_BUCKETS, DetectionDeclaration
from recordio.tasks.detection.fingerprint import fingerprint64
from recordio.tasks.fields import bad_field, decode_field, rgb_field


class TfExampleDecoder(DetectionDeclaration):
    """Decodes a record to its image, boxes, classes and, with `include_mask`, instance masks.

    `label_map`, a mapping or the path of a `.pbtxt` file, takes the classes from their stored names.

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
        """The fields of one record."""
        parsed = self._parser.one(serialized_example)
        encoded = parsed[keys.KEY_ENCODED_IMAGE]
        image = rgb_field(encoded, keys.KEY_ENCODED_IMAGE)
        height, width = int(parsed[keys.KEY_IMAGE_HEIGHT]), int(parsed[keys.KEY_IMAGE_WIDTH])
        if height == -1 or width == -1:
            height, width = image.shape[:2]
        boxes = _boxes(parsed)
        classes = self._classes(parsed)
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
            return parsed[keys.KEY_OBJECT_LABEL]
        try:
            return np.array([self.class_ids[text] for text in parsed[keys.KEY_OBJECT_TEXT]], np.int64)
        except KeyError as error:
            text, *known = (name.decode(errors="backslashreplace") for name in (*error.args, *self.class_ids))
            hint = "".join(f'. Did you mean "{name}"?' for name in difflib.get_close_matches(text, known, 1))
            reason = f'holds the class "{text[:100]}", which is not in the label map{hint}'
            raise bad_field(keys.KEY_OBJECT_TEXT, reason) from None

    def _masks(self, pngs: NDArray[np.object_]) -> NDArray[np.float32]:
        key = keys.KEY_OBJECT_MASK
        for index, png in enumerate(pngs):
            mask = decode_field(decode_png, png, key, channels=1)[..., 0]
            if index == 0:
                if reason := limit_message(
                    "max_image_bytes", len(pngs) * mask.size, f"with {len(pngs):,} masks"
                ):
                    raise bad_field(key, reason)
                masks = np.empty((len(pngs), *mask.shape), np.float32)
            elif mask.shape != masks.shape[1:]:
                sizes = f"mask 0 is {masks.shape[1:]}, mask {index} is {mask.shape}"
                raise bad_field(key, f"holds masks of unequal size: {sizes}")
            masks[index] = mask if self.mask_binarize_threshold is None else mask >= self._lowest_set_level
        return masks

    @functools.cached_property
    def _lowest_set_level(self) -> int:
        """The first byte value over the threshold, so that masks are compared as bytes, not as floats."""
        levels = np.arange(256, dtype=np.float32)
        return 256 - int(np.count_nonzero(levels > np.float32(self.mask_binarize_threshold)))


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
    # Grouped as TensorFlow's graph optimiser groups the Model Garden's product, which shows in the last bit.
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
