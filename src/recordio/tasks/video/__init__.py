"""Video clips stored as SequenceExample: one encoded image per step, and the label in the context."""

from recordio.tasks.video.decoder import VideoDecoder
from recordio.tasks.video.training import Augment

__all__ = ["Augment", "VideoDecoder"]
