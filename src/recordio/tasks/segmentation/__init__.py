"""DeepLab2's segmentation records: semantic and panoptic labels, video frames and depth."""

from recordio.tasks.segmentation.decoder import SegmentationDecoder
from recordio.tasks.segmentation.training import Augment
from recordio.tasks.segmentation.writer import (
    create_features,
    create_tfexample,
    create_video_and_depth_tfexample,
    create_video_tfexample,
    get_image_dims,
    read_image,
)

__all__ = [
    "Augment",
    "SegmentationDecoder",
    "create_features",
    "create_tfexample",
    "create_video_and_depth_tfexample",
    "create_video_tfexample",
    "get_image_dims",
    "read_image",
]
