"""The Model Garden's 3D segmentation records: an image and a label, each stored as raw bytes."""

from recordio_tf.tasks.volumetric.decoder import Decoder, Parser
from recordio_tf.tasks.volumetric.training import Augment

__all__ = ["Augment", "Decoder", "Parser"]
