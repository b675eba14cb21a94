"""Object detection records, as the Model Garden and the Object Detection API write them."""

from recordio.tasks.declarations.label_map import read_label_map
from recordio_tf.tasks.detection.decoder import TfExampleDecoder
from recordio_tf.tasks.detection.padding import pad
from recordio_tf.tasks.detection.training import Augment

__all__ = ["Augment", "TfExampleDecoder", "pad", "read_label_map"]
