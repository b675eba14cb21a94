"""DeepLab2's training input, as graph ops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from recordio.tasks.declarations.recipes import SegmentationRecipe, check_fields, white_level
from recordio_tf.graph import checked, graph_ops
from recordio_tf.random import split, stateless_uniform
from recordio_tf.tasks.pixels import cropped, divide, flipped, random_below


class Augment(SegmentationRecipe):
    """The training recipe for segmentation: random scale, pad, crop and flip.

    Use it as a `random_transform`, or call it with the output of `SegmentationDecoder` and a seed. All of a
    sample's images, labels and depth get the same geometry. Images become float32, keep their range, and are
    padded with mid-grey. Labels become int32 and are resized by nearest neighbour, so the only value that
    they can gain is the padding. Depth is divided by the scale factor, since a larger object looks nearer.

    Args:
        crop_size: The output's (height, width), or one integer for a square.
        min_resize_value: If set, the image is first resized, with its aspect ratio kept, to just cover this
            size.
        max_resize_value: If set, the image is then shrunk if necessary to fit within this size.
        resize_factor: If set with either of those, each side is rounded up to a multiple of this, plus one.
        min_scale_factor: The smallest random scale factor.
        max_scale_factor: The largest random scale factor.
        scale_factor_step_size: The step between the factors to choose from. 0 allows any factor.
        aug_rand_hflip: Whether to mirror half of the samples.
        ignore_label: The class that pads the labels.
        panoptic_label_divisor: For panoptic labels, which are `class * divisor + instance`, the divisor.
            They are padded with `ignore_label * divisor`.
        ignore_depth: The value that pads the depth.

    Example:
        >>> sample = {"image": np.zeros((1, 2, 3), np.uint8), "label": np.int32([[[7001], [7002]]])}
        >>> augment = Augment((1, 3), panoptic_label_divisor=1000)
        >>> np.unique(augment(sample, seed=(1, 2))["label"]).tolist()
        [7001, 7002, 255000]
    """

    @graph_ops
    def __call__(self, sample: Mapping[str, Any], seed: Any) -> dict[str, Any]:
        """Augment one sample. The same seed gives the same result in both backends."""
        check_fields(sample, ["image"], "SegmentationDecoder")
        scale_seed, offset_seed, flip_seed = tf.unstack(split(seed, 3))
        stored, crop = tf.shape(sample["image"])[:2], tf.constant(self.crop_size)
        fitted, scale = self._fitted_size(stored), self._scale(scale_seed)
        scaled = tf.maximum(_times(fitted, scale), 1)
        # Along each axis, the image is either cropped or padded, at a random offset.
        surplus = scaled - crop
        offset = random_below(tf.where(surplus < 0, -surplus, surplus + 1), offset_seed)
        window = tf.concat([tf.where(surplus < 0, 0, offset), crop], 0)
        before = tf.where(surplus < 0, offset, 0)
        paddings = tf.pad(tf.stack([before, tf.maximum(-surplus, 0) - before], 1), [[0, 1], [0, 0]])
        is_flipped = stateless_uniform([], flip_seed) < (0.5 if self.aug_rand_hflip else 0)

        result = dict(sample)
        for key in (*self.IMAGES, *self.padding):
            if sample.get(key) is None:
                continue
            values = tf.convert_to_tensor(sample[key])
            size, channels, grey = tf.shape(values)[:2], values.shape[2], white_level(values.dtype) / 2
            message = f"{key} has the height and width", size, "; expected the image's,", stored
            values = checked(values, tf.reduce_all(size == stored), *message)
            method, dtype = ("bilinear", tf.float32) if key in self.IMAGES else ("nearest", tf.int32)
            values = tf.cast(values, dtype)
            for new_size in (fitted, scaled) if self.min_size or self.max_size else (scaled,):
                values = tf.compat.v1.image.resize(values, new_size, method, align_corners=True)
            values = cropped(values, window)
            if key == "depth":
                values = tf.cast(divide(tf.cast(values, tf.float32), scale), tf.int32)
            if key in self.IMAGES:
                values = tf.pad(values - grey, paddings) + grey
            else:
                values = tf.pad(values, paddings, constant_values=self.padding[key])
            result[key] = tf.ensure_shape(flipped(values, is_flipped, 1), [*self.crop_size, channels])
        return result

    def _fitted_size(self, size: tf.Tensor) -> tf.Tensor:
        """Return the size after `min_resize_value`, `max_resize_value` and `resize_factor`."""
        if self.min_size:
            size = _times(size, tf.reduce_max(divide(self.min_size, size)))
        if self.max_size:
            size = _times(size, tf.minimum(tf.reduce_min(divide(self.max_size, size)), 1))
        if self.min_size or self.max_size:
            size = tf.maximum(size, 1)
            size += (1 - size) % self.resize_factor
        return size

    def _scale(self, seed: tf.Tensor) -> tf.Tensor:
        if self.scales is None:
            return stateless_uniform([], seed, *self.scale_range)
        return tf.gather(self.scales, random_below([len(self.scales)], seed)[0])


def _times(size: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.cast(size, tf.float32) * factor, tf.int32)
