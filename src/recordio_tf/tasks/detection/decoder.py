"""Object detection records, as the Model Garden and the Object Detection API write them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from recordio.tasks import keys
from recordio.tasks.declarations.detection import BOX_KEYS, SOURCE_ID_BUCKETS, DetectionDeclaration
from recordio_tf.features.parse import parse_single_example
from recordio_tf.graph import checked, graph_ops
from recordio_tf.tasks.fields import rgb_field, stacked


class TfExampleDecoder(DetectionDeclaration):
    """Decodes a record to its image, boxes, classes and, with `include_mask`, instance masks.

    `label_map`, a mapping or the path of a `.pbtxt` file, takes the classes from their stored names.

    >>> from recordio.testing import create_detection_test_example
    >>> record = create_detection_test_example(48, 64, 3, num_instances=2, output_serialized_example=True)
    >>> TfExampleDecoder(include_mask=True)(record)["groundtruth_instance_masks"].shape.as_list()
    [2, 48, 64]
    """

    @graph_ops
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """The fields of one record."""
        parsed = parse_single_example(serialized_example, self.features)
        image = rgb_field(parsed[keys.KEY_ENCODED_IMAGE])
        stored = tf.stack([parsed[keys.KEY_IMAGE_HEIGHT], parsed[keys.KEY_IMAGE_WIDTH]])
        size = tf.where(tf.reduce_any(stored == -1), tf.shape(image, tf.int64)[:2], stored)
        height, width = tf.unstack(size, 2)
        boxes = tf.stack([parsed[key] for key in BOX_KEYS], 1, name="box_coordinate_lists")
        classes = self._classes(parsed)
        is_crowd = tf.cast(parsed[keys.KEY_OBJECT_IS_CROWD], tf.bool)
        sample = {
            "source_id": _source_id(parsed),
            "image": image,
            "height": height,
            "width": width,
            "groundtruth_classes": classes,
            "groundtruth_is_crowd": _or_else(is_crowd, lambda: tf.zeros_like(classes, tf.bool)),
            "groundtruth_area": _or_else(parsed[keys.KEY_OBJECT_AREA], lambda: _areas(boxes, size)),
            "groundtruth_boxes": boxes,
        }
        if self.attribute_keys:
            attributes = {name: parsed[key][:, None] for name, key in self.attribute_keys.items()}
            sample["groundtruth_attributes"] = attributes
        if self.include_mask:
            pngs = parsed[keys.KEY_OBJECT_MASK]
            sample["groundtruth_instance_masks"] = tf.cond(
                tf.size(pngs) > 0, lambda: self._masks(pngs), lambda: tf.zeros([0, height, width])
            )
            sample["groundtruth_instance_masks_png"] = pngs
        return sample

    def _classes(self, parsed: Mapping[str, Any]) -> tf.Tensor:
        labels = parsed[keys.KEY_OBJECT_LABEL]
        if self.class_ids is None:
            return labels
        # A comparison with constants, since a lookup table is a resource that would have to be initialised,
        # kept alive and sent to every worker.
        texts = parsed[keys.KEY_OBJECT_TEXT]
        matches = texts[:, None] == tf.constant(list(self.class_ids))
        unknown = tf.boolean_mask(texts, ~tf.reduce_any(matches, 1))
        ids = tf.gather(tf.constant(list(self.class_ids.values()), tf.int64), tf.argmax(matches, 1))
        message = f"{keys.KEY_OBJECT_TEXT} holds classes that are not in the label map:"
        return _or_else(checked(ids, tf.size(unknown) == 0, message, unknown), lambda: labels)

    def _masks(self, pngs: tf.Tensor) -> tf.Tensor:
        decode = graph_ops(lambda png: tf.squeeze(tf.io.decode_png(png, 1), -1))
        masks = tf.cast(stacked(decode, pngs, [None, None]), tf.float32)
        if self.mask_binarize_threshold is None:
            return masks
        return tf.cast(masks > float(self.mask_binarize_threshold), tf.float32)


def _or_else(values: tf.Tensor, fallback: Any) -> tf.Tensor:
    return tf.cond(tf.size(values) > 0, lambda: values, fallback)


def _source_id(parsed: Mapping[str, Any]) -> tf.Tensor:
    def generated() -> tf.Tensor:
        return tf.as_string(tf.strings.to_hash_bucket_fast(parsed[keys.KEY_ENCODED_IMAGE], SOURCE_ID_BUCKETS))

    stored = parsed.get(keys.KEY_SOURCE_ID)
    return generated() if stored is None else tf.cond(stored == b"", generated, lambda: stored)


def _areas(boxes: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    # Reductions, because the graph optimiser regroups a chain of products, which shows in the last bit.
    return tf.reduce_prod(boxes[:, 2:] - boxes[:, :2], 1) * tf.reduce_prod(tf.cast(size, tf.float32))
