"""Every feature key that the tasks read or write.

The `KEY_` constants keep DeepLab2's names where it has one. The classes are the Model Garden's: each groups
the keys of one kind of annotation, optionally under a prefix.

>>> EncodedImageFeatureKey("depth").encoded
'depth/image/encoded'
"""

from __future__ import annotations

from dataclasses import InitVar, dataclass, fields

KEY_ENCODED_IMAGE = "image/encoded"
KEY_IMAGE_FILENAME = "image/filename"
KEY_IMAGE_FORMAT = "image/format"
KEY_IMAGE_HEIGHT = "image/height"
KEY_IMAGE_WIDTH = "image/width"
KEY_IMAGE_CHANNELS = "image/channels"
KEY_SOURCE_ID = "image/source_id"

KEY_CLASS_LABEL = "image/class/label"
KEY_SOFT_LABELS = "image/class/soft_labels"

KEY_BOX_XMIN = "image/object/bbox/xmin"
KEY_BOX_XMAX = "image/object/bbox/xmax"
KEY_BOX_YMIN = "image/object/bbox/ymin"
KEY_BOX_YMAX = "image/object/bbox/ymax"
KEY_BOX_CONFIDENCE = "image/object/bbox/confidence"
KEY_OBJECT_LABEL = "image/object/class/label"
KEY_OBJECT_TEXT = "image/object/class/text"
KEY_OBJECT_AREA = "image/object/area"
KEY_OBJECT_IS_CROWD = "image/object/is_crowd"
KEY_OBJECT_MASK = "image/object/mask"
KEY_OBJECT_ATTRIBUTE = "image/object/attribute/%s"

KEY_ENCODED_LABEL = "image/segmentation/class/encoded"
KEY_LABEL_FORMAT = "image/segmentation/class/format"
KEY_ENCODED_PREV_IMAGE = "prev_image/encoded"
KEY_ENCODED_PREV_LABEL = "prev_image/segmentation/class/encoded"
KEY_ENCODED_NEXT_IMAGE = "next_image/encoded"
KEY_ENCODED_NEXT_LABEL = "next_image/segmentation/class/encoded"
KEY_ENCODED_DEPTH = "image/depth/encoded"
KEY_DEPTH_FORMAT = "image/depth/format"
KEY_SEQUENCE_ID = "video/sequence_id"
KEY_FRAME_ID = "video/frame_id"

KEY_CLIP_LABEL = "clip/label/index"
KEY_AUDIO = "features/audio"


@dataclass
class TfExampleFeatureKeyBase:
    """A group of keys, one to a field. A prefix turns each into `prefix/key`."""

    prefix: InitVar[str | None] = None

    def __post_init__(self, prefix: str | None) -> None:
        if prefix:
            for field in fields(self):
                setattr(self, field.name, f"{prefix}/{getattr(self, field.name)}")


@dataclass
class EncodedImageFeatureKey(TfExampleFeatureKeyBase):
    """An image and its class."""

    encoded: str = KEY_ENCODED_IMAGE
    format: str = KEY_IMAGE_FORMAT
    height: str = KEY_IMAGE_HEIGHT
    width: str = KEY_IMAGE_WIDTH
    num_channels: str = KEY_IMAGE_CHANNELS
    source_id: str = KEY_SOURCE_ID
    label: str = KEY_CLASS_LABEL


@dataclass
class BoxFeatureKey(TfExampleFeatureKeyBase):
    """Boxes, as fractions of the image's size."""

    xmin: str = KEY_BOX_XMIN
    xmax: str = KEY_BOX_XMAX
    ymin: str = KEY_BOX_YMIN
    ymax: str = KEY_BOX_YMAX
    label: str = KEY_OBJECT_LABEL
    confidence: str = KEY_BOX_CONFIDENCE


@dataclass
class BoxPixelFeatureKey(BoxFeatureKey):
    """Boxes, in pixels."""

    xmin: str = f"{KEY_BOX_XMIN}_pixels"
    xmax: str = f"{KEY_BOX_XMAX}_pixels"
    ymin: str = f"{KEY_BOX_YMIN}_pixels"
    ymax: str = f"{KEY_BOX_YMAX}_pixels"


@dataclass
class EncodedInstanceMaskFeatureKey(TfExampleFeatureKeyBase):
    """One mask for each object."""

    mask: str = KEY_OBJECT_MASK
    area: str = KEY_OBJECT_AREA


@dataclass
class EncodedSemanticMaskFeatureKey(TfExampleFeatureKeyBase):
    """A class for each pixel, and a picture of it."""

    mask: str = KEY_ENCODED_LABEL
    mask_format: str = KEY_LABEL_FORMAT
    visualization_mask: str = "image/segmentation/class/visualization/encoded"
    visualization_mask_format: str = "image/segmentation/class/visualization/format"


@dataclass
class EncodedPanopticMaskFeatureKey(TfExampleFeatureKeyBase):
    """A class and an instance number for each pixel."""

    category_mask: str = "image/panoptic/category/encoded"
    category_mask_format: str = "image/panoptic/category/format"
    instance_mask: str = "image/panoptic/instance/encoded"
    instance_mask_format: str = "image/panoptic/instance/format"
