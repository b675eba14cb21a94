"""The options of each task's `Augment`, and the constants that the recipes share.

Both backends must round alike, but TensorFlow's graph optimizer turns a division by a constant into a product
and regroups chains of constants. So its recipes divide with `divide_no_nan`, which is left alone, or in
float64.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from recordio.arguments import check_choice, check_int
from recordio.features.specs import dtype_name
from recordio.image.declarations.checks import ResizeMethod, check_resize_method
from recordio.tasks import keys
from recordio.tasks.declarations.bit_depth import check_pixel_dtype
from recordio.tasks.declarations.checks import check_image_size, check_number, check_range
from recordio.tasks.declarations.classification import CENTRAL_FRACTION
from recordio.tasks.declarations.rand_augment import PolicyDeclaration
from recordio.tasks.declarations.volumetric import OUTPUT_DTYPES

# ImageNet's channel statistics, for values from 0 to 1.
MEAN, STDDEV = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WHOLE_IMAGE = [[[0.0, 0.0, 1.0, 1.0]]]
INT32_MAX = 2**31 - 1
_MAPPINGS = (dict, Mapping)  # Testing for a dict first skips the slow check of an abstract class.


def white_level(dtype: Any) -> int:
    """Return the value of white in an image of this NumPy or TensorFlow dtype. Floats count as 0 to 255."""
    return 65535 if dtype.name == "uint16" else 255


def normalization(white: int) -> tuple[Any, Any]:
    """Return what to subtract from each channel, and what to divide it by, for values up to `white`."""
    mean, stddev = (white * np.array([MEAN, STDDEV])).astype(np.float32)
    return mean, stddev


class ClassificationRecipe:
    """The options of `classification.Augment`. `crop_options` are the arguments of the crop sampler."""

    def __init__(
        self,
        output_size: int | Sequence[int],
        *,
        image_field_key: str = keys.KEY_ENCODED_IMAGE,
        label_field_key: str = keys.KEY_CLASS_LABEL,
        aug_crop: bool = True,
        crop_area_range: Sequence[float] = (0.08, 1.0),
        center_crop_fraction: float = CENTRAL_FRACTION,
        aug_rand_hflip: bool = True,
        color_jitter: float = 0.0,
        tf_resize_method: ResizeMethod = "bilinear",
        aug_type: PolicyDeclaration | None = None,
        normalize: bool = True,
        dtype: Any = "float32",
        label_offset: int = 0,
        image_dtype: Any = None,
        include_seed: bool = False,
    ) -> None:
        check_resize_method(tf_resize_method)
        if aug_type is not None and _backend(aug_type, PolicyDeclaration) != _backend(
            self, ClassificationRecipe
        ):
            raise TypeError(
                f"aug_type must be a RandAugment or AutoAugment of the same backend, not {aug_type!r}"
            )
        area_range = check_range("crop_area_range", crop_area_range, 1)
        jitter = check_number("color_jitter", color_jitter)
        self.output_size = check_image_size("output_size", output_size)
        self.image_field_key = image_field_key
        self.label_field_key = label_field_key
        self.aug_crop = aug_crop
        self.crop_options: dict[str, Any] = {
            "min_object_covered": area_range[0],
            "aspect_ratio_range": (3 / 4, 4 / 3),
            "area_range": area_range,
            "max_attempts": 10,
        }
        self.center_crop_fraction = check_number("center_crop_fraction", center_crop_fraction, 0.001, 1)
        self.aug_rand_hflip = aug_rand_hflip
        self.jitter_range = (max(0, 1 - jitter), 1 + jitter) if jitter else None
        self.tf_resize_method = tf_resize_method
        self.aug_type: Any = aug_type
        self.normalize = normalize
        self.dtype = check_choice("dtype", dtype_name(dtype), OUTPUT_DTYPES)
        self.label_offset = operator.index(label_offset)
        self.image_dtype = check_pixel_dtype("image_dtype", image_dtype)
        self.include_seed = include_seed
        if self.image_dtype is not None:
            self._check_bits(self.image_dtype)

    def _check_bits(self, dtype: Any) -> None:
        """Reject 16-bit pixels if a step would cut them to 8 bits, unless `image_dtype` accepts that."""
        is_accepted = self.image_dtype is not None and self.image_dtype == np.uint8
        if dtype.name == "uint16" and (self.jitter_range or self.aug_type is not None) and not is_accepted:
            raise ValueError(
                "color_jitter and aug_type work on 8 bits, so they would cut 16-bit images. "
                'Leave them out, or pass image_dtype="uint8" to accept the loss.'
            )

    def _other_fields(self, sample: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields of `sample` that pass through unchanged."""
        image, label = self.image_field_key, self.label_field_key
        if type(sample) is not dict or image not in sample or label not in sample:
            check_fields(sample, [image, label], "classification.Decoder")
        others = dict(sample)
        del others[image]
        others.pop(label, None)
        return others


class DetectionRecipe:
    """The options of `detection.Augment`."""

    def __init__(
        self,
        output_size: int | Sequence[int],
        max_num_instances: int = 100,
        *,
        aug_rand_hflip: bool = False,
        aug_rand_vflip: bool = False,
        aug_scale_min: float = 1.0,
        aug_scale_max: float = 1.0,
        skip_crowd_during_training: bool = True,
        mask_crop_size: int | None = None,
        normalize: bool = True,
        dtype: Any = "float32",
        on_overflow: Literal["raise", "truncate"] = "raise",
        on_invalid_box: Literal["raise", "drop"] = "raise",
    ) -> None:
        self.output_size = check_image_size("output_size", output_size)
        self.max_num_instances = check_int("max_num_instances", max_num_instances, 1)
        self.flip_probabilities = np.array([bool(aug_rand_vflip), bool(aug_rand_hflip)], np.float32) / 2
        self.scale_range = check_range("aug_scale_min and aug_scale_max", (aug_scale_min, aug_scale_max))
        self.skip_crowd_during_training = skip_crowd_during_training
        self.mask_crop_size = (
            None if mask_crop_size is None else check_int("mask_crop_size", mask_crop_size, 1)
        )
        self.normalize = normalize
        self.dtype = check_choice("dtype", dtype_name(dtype), OUTPUT_DTYPES)
        self.on_overflow = check_choice("on_overflow", on_overflow, ("raise", "truncate"))
        self.on_invalid_box = check_choice("on_invalid_box", on_invalid_box, ("raise", "drop"))


class SegmentationRecipe:
    """The options of `segmentation.Augment`. `scales` lists the scale factors, unless they are continuous."""

    IMAGES = ("image", "prev_image", "next_image")

    def __init__(
        self,
        crop_size: int | Sequence[int],
        *,
        min_resize_value: int | Sequence[int] | None = None,
        max_resize_value: int | Sequence[int] | None = None,
        resize_factor: int | None = None,
        min_scale_factor: float = 1.0,
        max_scale_factor: float = 1.0,
        scale_factor_step_size: float = 0,
        aug_rand_hflip: bool = True,
        ignore_label: int = 255,
        panoptic_label_divisor: int = 1,
        ignore_depth: int = 0,
    ) -> None:
        self.crop_size = check_image_size("crop_size", crop_size)
        # As in DeepLab2's configuration files, 0 means that an option is not set.
        self.resize_factor = check_int("resize_factor", resize_factor or 1, 1)
        self.min_size = check_image_size("min_resize_value", min_resize_value) if min_resize_value else None
        self.max_size = None
        if max_resize_value:  # Rounded down, so that rounding a side up to the factor cannot exceed it.
            sides = check_image_size("max_resize_value", max_resize_value)
            self.max_size = [side - (side - 1) % self.resize_factor for side in sides]

        bounds = (min_scale_factor, max_scale_factor)
        low, high = self.scale_range = check_range("min_scale_factor and max_scale_factor", bounds)
        self.scales = None
        if step := check_number("scale_factor_step_size", scale_factor_step_size):
            # The margin keeps the last step of a range such as 0.5 to 1.2 by 0.1, which is 6.999... steps.
            self.scales = np.linspace(low, high, int((high - low) / step + 1e-9) + 1).astype(np.float32)
        self.aug_rand_hflip = aug_rand_hflip

        void = operator.index(ignore_label) * check_int("panoptic_label_divisor", panoptic_label_divisor, 1)
        self.padding = dict.fromkeys(("label", "prev_label", "next_label"), void)
        self.padding["depth"] = operator.index(ignore_depth)
        if max(map(abs, self.padding.values())) > INT32_MAX:
            raise ValueError("ignore_label * panoptic_label_divisor and ignore_depth must fit int32")


class VideoRecipe:
    """The options of `video.Augment`. `crop_options` are the arguments of the crop sampler."""

    def __init__(
        self,
        crop_size: int | Sequence[int] = 224,
        num_frames: int | None = None,
        stride: int = 1,
        *,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        min_area_ratio: float = 0.49,
        max_area_ratio: float = 1.0,
        aug_rand_hflip: bool = True,
        normalize: bool = True,
        zero_centering_image: bool = False,
        image_dtype: Any = None,
    ) -> None:
        height, width = self.crop_size = check_image_size("crop_size", crop_size)
        self.num_frames = None if num_frames is None else check_int("num_frames", num_frames, 1)
        self.stride = check_int("stride", stride, 1)
        if num_frames is None and stride != 1:
            raise ValueError("stride needs num_frames; to thin out a whole clip, give it to VideoDecoder")
        ratios = check_range("min_aspect_ratio and max_aspect_ratio", (min_aspect_ratio, max_aspect_ratio))
        areas = check_range("min_area_ratio and max_area_ratio", (min_area_ratio, max_area_ratio), 1)
        self.crop_options: dict[str, Any] = {
            "aspect_ratio_range": [ratio * (width / height) for ratio in ratios],
            "area_range": areas,
        }
        self.aug_rand_hflip = aug_rand_hflip
        self.normalize = normalize
        self.zero_centering_image = zero_centering_image
        self.image_dtype = check_pixel_dtype("image_dtype", image_dtype)

    def ragged_keys(self, sample: Mapping[str, Any]) -> list[str]:
        """Name the fields that `dataset` should batch as ragged: the audio, and a vector of labels.

        Args:
            sample: One element, before batching.

        Returns:
            The keys of those fields.
        """
        return [key for key in ("label", "audio") if len(getattr(sample.get(key), "shape", ()))]


class VolumetricRecipe:
    """The options of `volumetric.Augment`."""

    def __init__(self, patch_size: Sequence[int], *, flip_axes: Sequence[int] | None = None) -> None:
        self.patch_size = [check_int("patch_size", side, 1) for side in patch_size]
        axes = range(len(self.patch_size))
        flipped = [
            check_choice("flip_axes", axis, axes) for axis in (axes if flip_axes is None else flip_axes)
        ]
        self.flip_probabilities = np.array([axis in flipped for axis in axes], np.float32) / 2

    @staticmethod
    def _check_pair(sample: Any) -> Sequence[Any]:
        if not isinstance(sample, tuple | list) or len(sample) != 2:
            found = type(sample).__name__
            raise TypeError(f"expected the (image, label) pair that volumetric.Parser gives, not {found}")
        return sample


def check_fields(sample: Any, required: Sequence[str], decoder: str) -> None:
    """Check that a recipe was given what `decoder` returns."""
    if not isinstance(sample, _MAPPINGS):
        found = type(sample).__name__
        raise TypeError(f"expected the dict that {decoder} returns, not {found}; pass it as transform=")
    if missing := [key for key in required if key not in sample]:
        raise ValueError(f'the sample has no "{missing[0]}", only {sorted(sample)}; see {decoder}')


def _backend(value: object, declaration: type) -> str | None:
    """Return the name of the backend whose subclass of `declaration` made `value`, if there is one."""
    modules = [cls.__module__ for cls in reversed(type(value).__mro__) if issubclass(cls, declaration)]
    return next((name.partition(".")[0] for name in modules if not name.startswith(f"{__package__}.")), None)
