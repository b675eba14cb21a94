"""DeepLab2's segmentation records: semantic and panoptic labels, video frames and depth."""

from recordio_tf.tasks.segmentation.decoder import SegmentationDecoder

__all__ = ["SegmentationDecoder"]
