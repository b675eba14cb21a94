"""Segmentation: the decoder's options, and which feature gives which output."""

from __future__ import annotations

from typing import Any

import numpy as np

from recordio.features.specs import FixedLenFeature, VarLenFeature
from recordio.image.options import check_palette, check_sample_dtype
from recordio.tasks import keys
from recordio.tasks.base import Decoder

# `image_name` is the record's one filename. The Model Garden's records have none, so theirs is this feature,
# which is parsed only then. Several filenames, or neither feature, are an error.
FALLBACK_NAME_FEATURES: dict[str, Any] = {keys.KEY_SOURCE_ID: FixedLenFeature((), bytes)}


class SegmentationDeclaration(Decoder):
    """Holds the options, `features`, and `image_keys` and `label_keys` (output name to feature key)."""

    def __init__(
        self,
        is_panoptic_dataset: bool = True,
        is_video_dataset: bool = False,
        *,
        is_depth_dataset: bool = False,
        use_two_frames: bool = False,
        use_next_frame: bool = False,
        decode_groundtruth_label: bool = True,
        dtype: Any = np.uint8,
        palette: str = "indices",
    ) -> None:
        self.is_panoptic_dataset = is_panoptic_dataset
        self.is_video_dataset = is_video_dataset
        self.decode_depth = is_depth_dataset and decode_groundtruth_label
        self.dtype = check_sample_dtype(dtype)
        check_palette(palette)
        self.palette = palette

        self.image_keys = {"image": keys.KEY_ENCODED_IMAGE}
        label_keys = {"label": keys.KEY_ENCODED_LABEL}
        if use_two_frames:
            self.image_keys["prev_image"] = keys.KEY_ENCODED_PREV_IMAGE
            label_keys["prev_label"] = keys.KEY_ENCODED_PREV_LABEL
        if use_next_frame:
            self.image_keys["next_image"] = keys.KEY_ENCODED_NEXT_IMAGE
            label_keys["next_label"] = keys.KEY_ENCODED_NEXT_LABEL
        self.label_keys = label_keys if decode_groundtruth_label else {}

        strings = [keys.KEY_IMAGE_FORMAT, *self.image_keys.values(), *self.label_keys.values()]
        if is_video_dataset:
            strings += [keys.KEY_SEQUENCE_ID, keys.KEY_FRAME_ID]
        sizes = (keys.KEY_IMAGE_HEIGHT, keys.KEY_IMAGE_WIDTH, keys.KEY_IMAGE_CHANNELS)
        self.features: dict[str, Any] = {
            keys.KEY_IMAGE_FILENAME: VarLenFeature(bytes),
            **dict.fromkeys(strings, FixedLenFeature((), bytes)),
            **dict.fromkeys(sizes, FixedLenFeature((), "int64")),
        }
        if self.decode_depth:
            # Where a record names no format, its depth is stored as its labels are.
            usual = b"raw" if is_panoptic_dataset else b"png"
            self.features[keys.KEY_ENCODED_DEPTH] = FixedLenFeature((), bytes)
            self.features[keys.KEY_DEPTH_FORMAT] = FixedLenFeature((), bytes, usual)
