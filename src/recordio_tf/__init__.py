"""recordio's API on TensorFlow graph ops: the same arguments, giving tensors or a `tf.data.Dataset`.

Bad data raises TensorFlow's own errors (`tf.errors.OpError`), since a graph can raise no others.
"""

# ruff: noqa: E402
from recordio.extras import require

require("tensorflow", "recordio_tf")

from recordio.features.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from recordio.records.writer import RecordWriter
from recordio_tf import image, random, tasks
from recordio_tf.crosscheck import crosscheck
from recordio_tf.features.parse import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from recordio_tf.features.tensor import decode_raw, parse_tensor, serialize_tensor
from recordio_tf.pipeline.dataset import dataset
from recordio_tf.records.reader import read_records

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "RecordWriter",
    "SparseFeature",
    "VarLenFeature",
    "crosscheck",
    "dataset",
    "decode_raw",
    "image",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "random",
    "read_records",
    "serialize_tensor",
    "tasks",
]
