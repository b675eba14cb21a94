"""Video clips stored as SequenceExample: one encoded image per step, and the label in the context."""

from recordio_tf.tasks.video.decoder import VideoDecoder
from recordio_tf.tasks.video.training import Augment

__all__ = ["Augment", "VideoDecoder"]
