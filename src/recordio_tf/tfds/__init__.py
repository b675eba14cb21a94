"""Read folders that TensorFlow Datasets (TFDS) has prepared, RLDS included, with graph ops."""

from recordio.tfds import decode, features
from recordio.tfds.decode import PartialDecoding, SkipDecoding
from recordio.tfds.metadata import DatasetInfo
from recordio.tfds.splits import SplitInfo, even_splits
from recordio_tf.tfds.builders import DatasetBuilder, builder, builder_from_directory, load

__all__ = [
    "DatasetBuilder",
    "DatasetInfo",
    "PartialDecoding",
    "SkipDecoding",
    "SplitInfo",
    "builder",
    "builder_from_directory",
    "decode",
    "even_splits",
    "features",
    "load",
]
