"""Read folders that TensorFlow Datasets (TFDS) has prepared, RLDS included, without TensorFlow."""

from recordio.tfds import decode, features
from recordio.tfds.builders import DatasetBuilder, builder, builder_from_directory, data_source, load
from recordio.tfds.decode import PartialDecoding, SkipDecoding
from recordio.tfds.metadata import DatasetInfo
from recordio.tfds.splits import SplitInfo, even_splits

__all__ = [
    "DatasetBuilder",
    "DatasetInfo",
    "PartialDecoding",
    "SkipDecoding",
    "SplitInfo",
    "builder",
    "builder_from_directory",
    "data_source",
    "decode",
    "even_splits",
    "features",
    "load",
]
