"""Decode, resize and crop images in a graph, with the arguments and results of `recordio.image`."""

from recordio_tf.image.decode import (
    decode_and_crop_jpeg,
    decode_image,
    decode_jpeg,
    decode_label,
    decode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from recordio_tf.image.dtypes import convert_image_dtype
from recordio_tf.image.ops.crop import central_crop, crop_to_bounding_box
from recordio_tf.image.ops.resize import resize

__all__ = [
    "central_crop",
    "convert_image_dtype",
    "crop_to_bounding_box",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_label",
    "decode_png",
    "extract_jpeg_shape",
    "is_jpeg",
    "resize",
]
