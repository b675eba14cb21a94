"""ImageNet evaluation, as in Intel's reference models: JPEG records to float32 batches."""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf

from recordio.storage.stores import StorageOptions
from recordio.tasks import keys
from recordio.tasks.declarations import classification as declared
from recordio_tf.features.parse import parse_single_example
from recordio_tf.graph import graph_ops
from recordio_tf.image import central_crop, convert_image_dtype, decode_jpeg, resize
from recordio_tf.records.files import check_locations, find_sources
from recordio_tf.records.reader import listed, open_file


@graph_ops
def parse_example_proto(example_serialized: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The encoded image (b"" if absent) and the label, of shape (1,) (-1 if absent).

    >>> image, label = parse_example_proto(rio.serialize_example({"image/class/label": 7}))
    >>> image.numpy(), label.numpy().tolist()
    (b'', [7])
    """
    parsed = parse_single_example(example_serialized, declared.FEATURES)
    return parsed[keys.KEY_ENCODED_IMAGE], tf.cast(parsed[keys.KEY_CLASS_LABEL], tf.int32)


@graph_ops
def eval_image(
    image: Any,
    height: int | None,
    width: int | None,
    resize_method: str,
    central_fraction: float | None = declared.CENTRAL_FRACTION,
    scope: str | None = None,
) -> tf.Tensor:
    """An (H, W, C) image as a model takes it. `scope` names the operations.

    "crop" resizes the short side to 256 and takes the middle; values keep their range. "bilinear" takes the
    middle `central_fraction`, resizes that, and gives values in -1..1.

    >>> eval_image(np.full((375, 500, 3), 255, np.uint8), 224, 224, "bilinear").shape.as_list()
    [224, 224, 3]
    """
    declared.check_eval_options(height, width, resize_method)
    pixels = tf.convert_to_tensor(image)
    if pixels.shape.rank != 3 or 0 in pixels.shape.as_list():
        raise ValueError(f"image must have the shape (H, W, C), not {pixels.shape}")
    with tf.name_scope(scope or "eval_image"):
        if height and width and resize_method == "crop":
            return _crop(pixels, height, width)
        if central_fraction:  # First, so that fewer pixels are converted.
            pixels = central_crop(pixels, central_fraction)
        pixels = convert_image_dtype(pixels, tf.float32)
        return ((resize(pixels, (height, width)) if height and width else pixels) - 0.5) * 2


def _crop(image: tf.Tensor, height: int, width: int) -> tf.Tensor:
    sides = tf.shape(image)[:2]
    size = declared.SHORT_SIDE * sides // tf.reduce_min(sides)
    # Unlike indexing, `tf.slice` refuses a window that does not fit.
    window = tf.slice(
        resize(image, size), tf.pad((size - [height, width]) // 2, [[0, 1]]), [height, width, -1]
    )
    window.set_shape([height, width, image.shape[2]])
    return window


class RecordInputImagePreprocessor(declared.PreprocessorDeclaration):
    """Decodes ImageNet records for evaluation, one at a time or in batches.

    `label_offset` is added to each stored label: -1 suits a model of 1,000 classes rather than 1,001.

    >>> from recordio.testing import create_classification_example, dump_to_tfrecord
    >>> dump_to_tfrecord("validation-00000-of-00001", [create_classification_example(30, 40)] * 3)
    >>> preprocessor = RecordInputImagePreprocessor(224, 224, batch_size=2, num_cores=2)
    >>> [images.shape.as_list() for images, labels in preprocessor.minibatch(".", "validation")]
    [[2, 224, 224, 3], [1, 224, 224, 3]]
    """

    @graph_ops
    def parse_and_preprocess(self, value: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """The image, (height, width, 3), and the label, (1,), of one record."""
        encoded, label = parse_example_proto(value)
        image = decode_jpeg(encoded, **declared.JPEG_OPTIONS)
        image = tf.ensure_shape(image, [None, None, 3])  # A WebP has a fourth axis.
        if self.label_offset:
            label = tf.where(label == declared.ABSENT_LABEL, label, label + self.label_offset)
        return eval_image(image, self.height, self.width, self.resize_method), label

    def minibatch(
        self,
        dataset: declared.HasRecordPattern | str | os.PathLike[str],
        subset: str,
        cache_data: bool = False,
        *,
        storage_options: StorageOptions = None,
    ) -> tf.data.Dataset:
        """Batches of (images, labels) from the files `<subset>-*-of-*` in a folder; the last may be short.

        `dataset` may also be an object with a method `tf_record_pattern(subset)`. The order is fixed: five
        records at a time from each of `num_cores` files. `cache_data` repeats the first record for ever.
        """
        check_locations([dataset], storage_options)
        records = listed(find_sources(declared.find_files(dataset, subset))).interleave(
            open_file, self.num_cores, declared.BLOCK_LENGTH, tf.data.AUTOTUNE, deterministic=True
        )
        if cache_data:
            records = records.take(1).cache().repeat()
        samples = records.map(self.parse_and_preprocess, tf.data.AUTOTUNE, deterministic=True)
        flatten = graph_ops(lambda images, labels: (images, labels[:, 0]))
        return samples.batch(self.batch_size).map(flatten).prefetch(tf.data.AUTOTUNE)
