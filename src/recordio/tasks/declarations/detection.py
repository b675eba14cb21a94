"""Detection: the decoder's options and features, and the options of `pad`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from recordio.arguments import check_choice, check_int
from recordio.features.specs import FixedLenFeature, VarLenFeature
from recordio.tasks import keys
from recordio.tasks.base import Decoder
from recordio.tasks.declarations.label_map import LabelMap, class_ids

# The columns of `groundtruth_boxes`.
BOX_KEYS = (keys.KEY_BOX_YMIN, keys.KEY_BOX_XMIN, keys.KEY_BOX_YMAX, keys.KEY_BOX_XMAX)

# A generated source id is the image's Fingerprint64 modulo this, which float32 holds exactly.
SOURCE_ID_BUCKETS = 2**22 - 1

# The outputs with a row for each object, and what `pad` fills the spare rows with.
INSTANCE_PADDING = {
    "groundtruth_boxes": 0,
    "groundtruth_classes": -1,
    "groundtruth_is_crowd": False,
    "groundtruth_area": 0,
    "groundtruth_attributes": -1,
    "groundtruth_instance_masks": 0,
}


class DetectionDeclaration(Decoder):
    """Holds the options, `features`, and `class_ids` (class text to id; None without a label map)."""

    def __init__(
        self,
        include_mask: bool = False,
        regenerate_source_id: bool = False,
        mask_binarize_threshold: float | None = None,
        attribute_names: Sequence[str] | None = None,
        *,
        label_map: LabelMap | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        threshold: object = mask_binarize_threshold
        if threshold is not None and not isinstance(threshold, Real):
            raise TypeError(f"mask_binarize_threshold must be a number or None, not {threshold!r}")
        if isinstance(attribute_names, str | bytes):
            raise TypeError(f"attribute_names must be a list of names, such as [{attribute_names!r}]")
        self.include_mask = include_mask
        self.regenerate_source_id = regenerate_source_id
        self.mask_binarize_threshold = mask_binarize_threshold
        self.attribute_keys = {name: keys.KEY_OBJECT_ATTRIBUTE % name for name in attribute_names or ()}
        self.class_ids = None if label_map is None else class_ids(label_map, storage_options)

        integers = (keys.KEY_OBJECT_LABEL, keys.KEY_OBJECT_IS_CROWD, *self.attribute_keys.values())
        self.features: dict[str, Any] = {
            keys.KEY_ENCODED_IMAGE: FixedLenFeature((), bytes),
            keys.KEY_IMAGE_HEIGHT: FixedLenFeature((), "int64", -1),
            keys.KEY_IMAGE_WIDTH: FixedLenFeature((), "int64", -1),
            **dict.fromkeys((*BOX_KEYS, keys.KEY_OBJECT_AREA), VarLenFeature("float32")),
            **dict.fromkeys(integers, VarLenFeature("int64")),
        }
        if not regenerate_source_id:
            self.features[keys.KEY_SOURCE_ID] = FixedLenFeature((), bytes, b"")
        if include_mask:
            self.features[keys.KEY_OBJECT_MASK] = VarLenFeature(bytes)
        if self.class_ids is not None:
            self.features[keys.KEY_OBJECT_TEXT] = VarLenFeature(bytes)

    def ragged_keys(self, sample: Mapping[str, Any]) -> list[str]:
        """The fields that `dataset` batches as ragged: those with a row for each object, until padded."""
        return [] if "num_instances" in sample else [key for key in sample if key.startswith("groundtruth_")]


def pad_options(image_size: Any, max_instances: int, on_overflow: str) -> tuple[int, int, int]:
    """Checks the arguments of `pad`, and gives (height, width, max_instances)."""
    check_choice("on_overflow", on_overflow, ("raise", "truncate"))
    size = [image_size] * 2 if isinstance(image_size, Integral) else list(image_size)
    if len(size) != 2:
        raise ValueError(f"image_size must be one integer or (height, width), not {image_size!r}")
    height, width = (check_int("image_size", side, 1) for side in size)
    return height, width, check_int("max_instances", max_instances, 1)
