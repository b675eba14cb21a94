"""DeepLab2's segmentation records: semantic and panoptic labels, video frames and depth."""

from recordio_tf.tasks.segmentation.decoder import SegmentationDecoder
from recordio_tf.tasks.segmentation.training import Augment

__all__ = ["Augment", "SegmentationDecoder"]
