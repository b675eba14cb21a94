"""Decode, resize and augment images in a graph, with the arguments and results of `recordio.image`."""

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
from recordio_tf.image.ops.augment import (
    stateless_random_brightness,
    stateless_random_contrast,
    stateless_random_crop,
    stateless_random_flip_left_right,
    stateless_random_flip_up_down,
    stateless_random_hue,
    stateless_random_saturation,
)
from recordio_tf.image.ops.boxes import crop_and_resize, stateless_sample_distorted_bounding_box
from recordio_tf.image.ops.color import (
    adjust_brightness,
    adjust_contrast,
    adjust_gamma,
    grayscale_to_rgb,
    per_image_standardization,
    rgb_to_grayscale,
)
from recordio_tf.image.ops.crop import central_crop, crop_to_bounding_box, resize_with_crop_or_pad
from recordio_tf.image.ops.geometry import (
    flip_left_right,
    flip_up_down,
    pad_to_bounding_box,
    rot90,
    transpose,
)
from recordio_tf.image.ops.hsv import adjust_hue, adjust_saturation, hsv_to_rgb, rgb_to_hsv
from recordio_tf.image.ops.resize import resize, resize_with_pad
from recordio_tf.image.ops.warp import projective_transform

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "central_crop",
    "convert_image_dtype",
    "crop_and_resize",
    "crop_to_bounding_box",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_label",
    "decode_png",
    "extract_jpeg_shape",
    "flip_left_right",
    "flip_up_down",
    "grayscale_to_rgb",
    "hsv_to_rgb",
    "is_jpeg",
    "pad_to_bounding_box",
    "per_image_standardization",
    "projective_transform",
    "resize",
    "resize_with_crop_or_pad",
    "resize_with_pad",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "rot90",
    "stateless_random_brightness",
    "stateless_random_contrast",
    "stateless_random_crop",
    "stateless_random_flip_left_right",
    "stateless_random_flip_up_down",
    "stateless_random_hue",
    "stateless_random_saturation",
    "stateless_sample_distorted_bounding_box",
    "transpose",
]
