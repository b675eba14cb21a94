"""The decoders and training transforms of `recordio.tasks`, in graph ops.

Keys, base classes and writers exist only in `recordio.tasks`.
"""

from recordio_tf.tasks import classification, detection, segmentation, video, volumetric

__all__ = ["classification", "detection", "segmentation", "video", "volumetric"]
