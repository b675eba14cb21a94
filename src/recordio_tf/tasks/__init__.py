"""The decoders of `recordio.tasks`, in graph ops. Keys, base classes and writers exist only in the core."""

from recordio_tf.tasks import classification, detection, segmentation, video, volumetric

__all__ = ["classification", "detection", "segmentation", "video", "volumetric"]
