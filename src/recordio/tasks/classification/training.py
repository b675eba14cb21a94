"""The Model Garden's training input for image classification."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordio import image as ops
from recordio.features.parsing.parse import make_parser
from recordio.features.parsing.parser import Parser
from recordio.image.codecs import jpeg, jpeg_crop, jpeg_kernel
from recordio.image.declarations.options import JpegOptions
from recordio.image.dtypes import cast
from recordio.image.ops.bilinear import NO_STATISTICS, resize_window
from recordio.kernels.loader import load
from recordio.limit import limits
from recordio.random import philox, split, stateless_uniform
from recordio.random.declarations.options import Seed
from recordio.tasks.classification import enhance
from recordio.tasks.classification.evaluation import offset_label
from recordio.tasks.declarations.classification import UINT16_SCALES, DecoderDeclaration
from recordio.tasks.declarations.recipes import ClassificationRecipe, normalization
from recordio.tasks.fields import decode_field, numpy_dtype, rgb_field
from recordio.tasks.pixels import Window, normalized, random_window

_STATISTICS = np.array(normalization(255))
_JPEG_OPTIONS = JpegOptions()


class Decoder(DecoderDeclaration):
    """Decoder that extracts a record's encoded image and its label, for `Augment`.

    Args:
        image_field_key: The feature that holds the encoded image.
        label_field_key: The feature that holds the class id.

    Example:
        >>> from recordio.testing import create_classification_example
        >>> int(Decoder()(create_classification_example(30, 40))["image/class/label"])
        0
    """

    @functools.cached_property
    def _parser(self) -> Parser:
        return make_parser(self.features)

    def _only_parser(self) -> Parser:
        """Tell `dataset` that this decoder does nothing but parse, which it can do in blocks."""
        return self._parser

    def decode(self, serialized_example: bytes) -> dict[str, Any]:
        """Extract the two features of one record. The image stays encoded, so that a crop can be decoded.

        Args:
            serialized_example: A serialized Example.

        Returns:
            A dict from the two keys to the image's bytes and the int64 label, which is -1 if absent.

        Example:
            >>> sorted(Decoder().decode(rio.serialize_example({"image/encoded": b"1234"})))
            ['image/class/label', 'image/encoded']
        """
        return dict(self._parser.one(serialized_example))


class Augment(ClassificationRecipe):
    """The training recipe for classification: crop, flip, colour jitter, resize, RandAugment, normalization.

    Use it as a `random_transform`, or call it with a sample and a seed. The sample is a dict, such as that of
    `Decoder`, with a label and an image that is either encoded or RGB pixels. The result has `image`, of
    shape (height, width, 3), `label`, and the sample's other fields.

    Args:
        output_size: The output's (height, width), or one integer for a square.
        image_field_key: The sample's key for the image.
        label_field_key: The sample's key for the label.
        aug_crop: Whether to take an Inception-style crop, with a random area and an aspect ratio from 3/4 to
            4/3. If that gives the whole image, a central square is taken instead.
        crop_area_range: Bounds on the crop's share of the image's area.
        center_crop_fraction: The side of the central square, as a fraction of the image's short side.
        aug_rand_hflip: Whether to mirror half of the images.
        color_jitter: Brightness, contrast and saturation are each scaled by a random factor within this
            distance of 1.
        tf_resize_method: One of the methods of `image.resize`.
        aug_type: A `RandAugment` or `AutoAugment` to apply after resizing, or None.
        normalize: Whether to subtract ImageNet's channel means and divide by its standard deviations.
            Otherwise values run from 0 to 255.
        dtype: The output image's dtype: "float32", "float16" or "bfloat16".
        label_offset: Added to the label. -1 suits records whose classes count from 1.
        image_dtype: "uint16" uses all the bits of a 16-bit PNG, and "uint8" its high byte. None makes such
            an image an error. `color_jitter` and `aug_type` work on 8 bits, so 16-bit images need "uint8".
        include_seed: Whether to add a field `seed`, which `MixupAndCutmix` needs as a `batch_transform`.

    Example:
        >>> from recordio.testing import create_classification_example
        >>> sample = Decoder()(create_classification_example(30, 40))
        >>> tuple(Augment(24, color_jitter=0.4)(sample, seed=(1, 2))["image"].shape)
        (24, 24, 3)
    """

    def __call__(self, sample: Mapping[str, Any], seed: Seed) -> dict[str, Any]:
        """Augment one sample. The same seed gives the same result in both backends."""
        result = self._with_label(sample)
        seeds = split(seed, 5)  # For the crop, the flip, the jitter, the policy and the batch.
        crop_seed, flip_seed = seeds.tolist()[:2]

        def choose_window(height: int, width: int) -> Window:
            window = random_window(height, width, crop_seed, self.crop_options)
            return self._central_window(height, width) if window[2:] == (height, width) else window

        image = sample[self.image_field_key]
        if not isinstance(image, bytes):
            self._check_bits(np.asarray(image).dtype)
        image = self._crop(image, choose_window)
        mirror = bool(self.aug_rand_hflip) and philox.unit_float(flip_seed) < 0.5
        if self.jitter_range:
            image, mirror = ops.flip_left_right(image) if mirror else image, False
            brightness, contrast, saturation = stateless_uniform([3], seeds[2], *self.jitter_range)
            image = enhance.brightness(image.astype(np.uint8, copy=False), brightness)
            image = enhance.color(ops.adjust_contrast(image, contrast), saturation)
        if self.aug_type is None:
            result["image"] = self._resize_and_finish(image, mirror)
        else:
            result["image"] = self._finish(self.aug_type.distort(self._resize(image, mirror), seeds[3]))
        if self.include_seed:
            result["seed"] = seeds[4]
        return result

    def evaluate(self, sample: Mapping[str, Any]) -> dict[str, Any]:
        """Prepare a sample to evaluate a model trained with this recipe: central crop, resize, normalization.

        Args:
            sample: A dict with the image and the label, as for training.

        Returns:
            A dict with `image`, `label` and the sample's other fields.

        Example:
            >>> from recordio.testing import create_classification_example
            >>> tuple(Augment(24).evaluate(Decoder()(create_classification_example(30, 40)))["image"].shape)
            (24, 24, 3)
        """
        result = self._with_label(sample)
        image = self._crop(sample[self.image_field_key], self._central_window)
        result["image"] = self._resize_and_finish(image, mirror=False)
        return result

    def _compiled(self, count: int) -> Callable[..., dict[str, Any] | None] | None:
        """Offer `dataset` one kernel for its next `count` samples. See `pipeline/stages/shortcuts.py`."""
        is_plain = self.aug_crop and self.tf_resize_method == "bilinear" and self.image_dtype != np.uint16
        if not is_plain or self.jitter_range or self.aug_type is not None or self.include_seed:
            return None
        if (workspace := jpeg_kernel.workspace()) is None or not (kernels := load("training", count * 7e-5)):
            return None
        options, shape, dtype = self.crop_options, (*self.output_size, 3), np.dtype(numpy_dtype(self.dtype))
        augment = functools.partial(
            kernels.augment,
            workspace,
            min(limits.max_image_bytes, sys.maxsize),
            options["max_attempts"],
            options["min_object_covered"],
            *options["aspect_ratio_range"],
            *options["area_range"],
            bool(self.aug_rand_hflip),
            _STATISTICS if self.normalize else NO_STATISTICS,
        )
        wide = None if dtype == np.float32 else np.empty(shape, np.float32)

        def call(sample: Any, first: int, second: int, place: Callable[..., Any]) -> dict[str, Any] | None:
            result, data = self._with_label(sample), sample[self.image_field_key]
            if type(data) is not bytes:
                return None
            image = result["image"] = place("image", shape, dtype)
            if not augment(data, first, second, image if wide is None else wide):
                return None
            if wide is not None:
                cast(wide, dtype, image)
            return result

        return call

    def _with_label(self, sample: Mapping[str, Any]) -> dict[str, Any]:
        result = self._other_fields(sample)
        label = sample[self.label_field_key]
        if type(label) is not np.int64:
            label = np.array(label)
            for index in np.ndindex(label.shape) if self.label_offset else ():
                label[index] = offset_label(int(label[index]), self.label_offset, self.label_field_key)
            label = label[()]
        elif self.label_offset:
            label = np.int64(offset_label(int(label), self.label_offset, self.label_field_key))
        result["label"] = label
        return result

    def _central_window(self, height: int, width: int) -> Window:
        side = np.float32(self.center_crop_fraction) * np.float32(min(height, width))
        top, left = ((np.array([height, width], np.float32) - side) / 2).astype(int).tolist()
        return top, left, max(int(side), 1), max(int(side), 1)

    def _crop(self, image: Any, choose_window: Callable[[int, int], Window]) -> NDArray[Any]:
        """Decode and crop an image. The result has values from 0 to 255."""
        key = self.image_field_key
        if isinstance(image, bytes):
            if self.aug_crop and image.startswith(b"\xff\xd8\xff") and self.image_dtype != np.uint16:
                return decode_field(_decode_window, image, key, choose_window=choose_window)
            image = rgb_field(image, key, self.image_dtype)
        pixels = np.asarray(image)
        if pixels.ndim != 3 or pixels.shape[2] != 3:
            raise ValueError(f'"{key}" must be an encoded image or have shape (H, W, 3), not {pixels.shape}')
        if self.aug_crop:
            pixels = ops.crop_to_bounding_box(pixels, *choose_window(*pixels.shape[:2]))
        return pixels * np.float32(UINT16_SCALES["crop"]) if pixels.dtype == np.uint16 else pixels

    def _resize(self, image: NDArray[Any], mirror: bool) -> NDArray[Any]:
        image = ops.flip_left_right(image) if mirror else image
        return ops.resize(image, self.output_size, self.tf_resize_method)

    def _finish(self, image: NDArray[Any]) -> NDArray[Any]:
        image = image.astype(np.float32, copy=False)
        return self._in_dtype(normalized(image, 255) if self.normalize else image)

    def _resize_and_finish(self, image: NDArray[Any], mirror: bool) -> NDArray[Any]:
        """Do `_resize` and `_finish`, in one pass over the pixels where the method allows."""
        if self.tf_resize_method != "bilinear" or image.dtype != np.uint8:
            return self._finish(self._resize(image, mirror))
        statistics = _STATISTICS if self.normalize else NO_STATISTICS
        return self._in_dtype(resize_window(image, self.output_size, mirror=mirror, statistics=statistics))

    def _in_dtype(self, image: NDArray[np.float32]) -> NDArray[Any]:
        return image if self.dtype == "float32" else cast(image, numpy_dtype(self.dtype))


def _decode_window(data: bytes, choose_window: Callable[[int, int], Window]) -> NDArray[np.uint8]:
    """Do `extract_jpeg_shape` and `decode_and_crop_jpeg`, without their checks, which hold the GIL."""
    height, width, _ = jpeg.shape(data)
    return jpeg_crop.decode(data, 3, _JPEG_OPTIONS, choose_window(height, width))
