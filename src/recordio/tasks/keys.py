"""Every feature key that the tasks read or write.

The `KEY_` constants keep DeepLab2's names where it has one. The classes are the Model Garden's: each groups
the keys of one kind of annotation, optionally under a prefix.

>>> EncodedImageFeatureKey("depth").encoded
'depth/image/encoded'
"""

from __future__ import annotations

from dataclasses import InitVar, dataclass, fields

__all__ = [
    "KEY_AUDIO",
    "KEY_BOX_CONFIDENCE",
    "KEY_BOX_XMAX",
    "KEY_BOX_XMIN",
    "KEY_BOX_YMAX",
    "KEY_BOX_YMIN",
    "KEY_CLASS_LABEL",
    "KEY_CLIP_LABEL",
    "KEY_DEPTH_FORMAT",
    "KEY_ENCODED_DEPTH",
    "KEY_ENCODED_IMAGE",
    "KEY_ENCODED_LABEL",
    "KEY_ENCODED_NEXT_IMAGE",
    "KEY_ENCODED_NEXT_LABEL",
    "KEY_ENCODED_PREV_IMAGE",
    "KEY_ENCODED_PREV_LABEL",
    "KEY_FRAME_ID",
    "KEY_IMAGE_CHANNELS",
    "KEY_IMAGE_FILENAME",
    "KEY_IMAGE_FORMAT",
    "KEY_IMAGE_HEIGHT",
    "KEY_IMAGE_WIDTH",
    "KEY_LABEL_FORMAT",
    "KEY_OBJECT_AREA",
    "KEY_OBJECT_ATTRIBUTE",
    "KEY_OBJECT_IS_CROWD",
    "KEY_OBJECT_LABEL",
    "KEY_OBJECT_MASK",
    "KEY_OBJECT_TEXT",
    "KEY_SEQUENCE_ID",
    "KEY_SOFT_LABELS",
    "KEY_SOURCE_ID",
    "BoxFeatureKey",
    "BoxPixelFeatureKey",
    "EncodedImageFeatureKey",
    "EncodedInstanceMaskFeatureKey",
    "EncodedPanopticMaskFeatureKey",
    "EncodedSemanticMaskFeatureKey",
    "TfExampleFeatureKeyBase",
]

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
    """Base class for a group of feature keys. A subclass is a dataclass with one field for each key.

    Args:
        prefix: If set, each key becomes `prefix/key`.

    Example:
        >>> BoxFeatureKey(prefix="predicted").xmin
        'predicted/image/object/bbox/xmin'
    """

    prefix: InitVar[str | None] = None

    def __post_init__(self, prefix: str | None) -> None:
        if prefix:
            for field in fields(self):
                setattr(self, field.name, f"{prefix}/{getattr(self, field.name)}")


@dataclass
class EncodedImageFeatureKey(TfExampleFeatureKeyBase):
    """The keys of an image and its class.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        encoded: The key of the encoded image.
        format: The key of its format's name.
        height: The key of its height.
        width: The key of its width.
        num_channels: The key of its number of channels.
        source_id: The key of its id.
        label: The key of its class ids.

    Example:
        >>> EncodedImageFeatureKey().num_channels
        'image/channels'
    """

    encoded: str = KEY_ENCODED_IMAGE
    format: str = KEY_IMAGE_FORMAT
    height: str = KEY_IMAGE_HEIGHT
    width: str = KEY_IMAGE_WIDTH
    num_channels: str = KEY_IMAGE_CHANNELS
    source_id: str = KEY_SOURCE_ID
    label: str = KEY_CLASS_LABEL


@dataclass
class BoxFeatureKey(TfExampleFeatureKeyBase):
    """The keys of boxes whose coordinates are fractions of the image's size.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        xmin: The key of the left edges.
        xmax: The key of the right edges.
        ymin: The key of the top edges.
        ymax: The key of the bottom edges.
        label: The key of the class ids.
        confidence: The key of the scores.

    Example:
        >>> BoxFeatureKey().xmin
        'image/object/bbox/xmin'
    """

    xmin: str = KEY_BOX_XMIN
    xmax: str = KEY_BOX_XMAX
    ymin: str = KEY_BOX_YMIN
    ymax: str = KEY_BOX_YMAX
    label: str = KEY_OBJECT_LABEL
    confidence: str = KEY_BOX_CONFIDENCE


@dataclass
class BoxPixelFeatureKey(BoxFeatureKey):
    """The keys of boxes whose coordinates are in pixels.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        xmin: The key of the left edges.
        xmax: The key of the right edges.
        ymin: The key of the top edges.
        ymax: The key of the bottom edges.
        label: The key of the class ids.
        confidence: The key of the scores.

    Example:
        >>> BoxPixelFeatureKey().xmin
        'image/object/bbox/xmin_pixels'
    """

    xmin: str = f"{KEY_BOX_XMIN}_pixels"
    xmax: str = f"{KEY_BOX_XMAX}_pixels"
    ymin: str = f"{KEY_BOX_YMIN}_pixels"
    ymax: str = f"{KEY_BOX_YMAX}_pixels"


@dataclass
class EncodedInstanceMaskFeatureKey(TfExampleFeatureKeyBase):
    """The keys of instance masks, of which there is one for each object.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        mask: The key of the encoded masks.
        area: The key of their areas.

    Example:
        >>> EncodedInstanceMaskFeatureKey().mask
        'image/object/mask'
    """

    mask: str = KEY_OBJECT_MASK
    area: str = KEY_OBJECT_AREA


@dataclass
class EncodedSemanticMaskFeatureKey(TfExampleFeatureKeyBase):
    """The keys of a semantic mask, which gives each pixel a class.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        mask: The key of the encoded mask.
        mask_format: The key of its format's name.
        visualization_mask: The key of an encoded colour rendering of the mask.
        visualization_mask_format: The key of that rendering's format.

    Example:
        >>> EncodedSemanticMaskFeatureKey().mask
        'image/segmentation/class/encoded'
    """

    mask: str = KEY_ENCODED_LABEL
    mask_format: str = KEY_LABEL_FORMAT
    visualization_mask: str = "image/segmentation/class/visualization/encoded"
    visualization_mask_format: str = "image/segmentation/class/visualization/format"


@dataclass
class EncodedPanopticMaskFeatureKey(TfExampleFeatureKeyBase):
    """The keys of a panoptic mask, which gives each pixel a class and an instance id.

    Args:
        prefix: If set, each key becomes `prefix/key`.
        category_mask: The key of the encoded mask of classes.
        category_mask_format: The key of its format's name.
        instance_mask: The key of the encoded mask of instance ids.
        instance_mask_format: The key of its format's name.

    Example:
        >>> EncodedPanopticMaskFeatureKey().instance_mask
        'image/panoptic/instance/encoded'
    """

    category_mask: str = "image/panoptic/category/encoded"
    category_mask_format: str = "image/panoptic/category/format"
    instance_mask: str = "image/panoptic/instance/encoded"
    instance_mask_format: str = "image/panoptic/instance/format"
