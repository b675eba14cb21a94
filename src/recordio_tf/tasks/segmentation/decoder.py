"""DeepLab2's segmentation records: semantic and panoptic labels, video frames and depth."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from recordio.tasks import keys
from recordio.tasks.declarations.segmentation import FALLBACK_NAME_FEATURES, SegmentationDeclaration
from recordio_tf.features.parse import parse_single_example
from recordio_tf.graph import checked, graph_ops
from recordio_tf.image import decode_label, png_chunks
from recordio_tf.tasks.fields import raw_field, rgb_field


class SegmentationDecoder(SegmentationDeclaration):
    """Decodes a record to its image and label and, as asked, a neighbouring frame's, and depth.

    Panoptic labels are raw int32. Others are images, read by `decode_label` with `dtype` and `palette`.

    >>> from recordio.tasks.segmentation import create_tfexample
    >>> image = rio.image.encode_image(np.zeros((2, 2, 3), np.uint8), "png")
    >>> example = create_tfexample(image, "png", "a", np.int32([0, 1, 2, 7000]).tobytes(), "raw")
    >>> SegmentationDecoder()(example.SerializeToString())["label"][..., 0].numpy().tolist()
    [[0, 1], [2, 7000]]
    """

    @graph_ops
    def decode(self, serialized_example: Any) -> dict[str, Any]:
        """The fields of one record."""
        parsed = parse_single_example(serialized_example, self.features)
        height, width = parsed[keys.KEY_IMAGE_HEIGHT], parsed[keys.KEY_IMAGE_WIDTH]
        shape = (height, width, 1)
        sample = {name: rgb_field(parsed[key]) for name, key in self.image_keys.items()}
        sample["image_name"] = _name(parsed[keys.KEY_IMAGE_FILENAME], serialized_example)
        sample.update(height=tf.cast(height, tf.int32), width=tf.cast(width, tf.int32), label=None)
        for name, key in self.label_keys.items():
            if self.is_panoptic_dataset:
                sample[name] = raw_field(parsed[key], key, tf.int32, shape)
            else:
                sample[name] = decode_label(parsed[key], self.dtype, self.palette)
        if self.is_video_dataset:
            sample["sequence"] = parsed[keys.KEY_SEQUENCE_ID]
        if self.decode_depth:
            sample["depth"] = _depth(parsed[keys.KEY_ENCODED_DEPTH], parsed[keys.KEY_DEPTH_FORMAT], shape)
        return sample


def _name(filenames: tf.Tensor, record: Any) -> tf.Tensor:
    count = tf.size(filenames)
    return tf.cond(
        count == 0,
        lambda: parse_single_example(record, FALLBACK_NAME_FEATURES)[keys.KEY_SOURCE_ID],
        lambda: checked(filenames, count == 1, f"{keys.KEY_IMAGE_FILENAME} must have one value:", filenames)[
            0
        ],
    )


def _depth(data: tf.Tensor, stored: tf.Tensor, shape: tuple[Any, ...]) -> tf.Tensor:
    stored = tf.strings.lower(stored)

    def from_png() -> tf.Tensor:
        png = checked(data, stored == b"png", f"{keys.KEY_DEPTH_FORMAT} must be png or raw, not", stored)
        return tf.cond(
            png_chunks.read_header(png)[0] == 16,
            lambda: tf.cast(tf.io.decode_png(png, 1, tf.uint16), tf.int32),
            lambda: tf.cast(decode_label(png), tf.int32),
        )

    return tf.cond(
        stored == b"raw", lambda: raw_field(data, keys.KEY_ENCODED_DEPTH, tf.int32, shape), from_png
    )
