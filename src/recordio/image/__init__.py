"""Decode, resize and crop images as `tf.image` does, bit for bit, on NumPy arrays."""

from recordio.image.decode import (
    decode_and_crop_jpeg,
    decode_image,
    decode_jpeg,
    decode_label,
    decode_png,
    extract_jpeg_shape,
    image_info,
    is_jpeg,
)
from recordio.image.dtypes import convert_image_dtype
from recordio.image.encode import encode_image
from recordio.image.header import ImageInfo
from recordio.image.ops.crop import central_crop, crop_to_bounding_box
from recordio.image.ops.resize import resize

__all__ = [
    "ImageInfo",
    "central_crop",
    "convert_image_dtype",
    "crop_to_bounding_box",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_label",
    "decode_png",
    "encode_image",
    "extract_jpeg_shape",
    "image_info",
    "is_jpeg",
    "resize",
]
