"""Read, write, parse and decode TFRecord files without TensorFlow."""

from recordio.errors import CorruptRecordError, DecodeError, ParseError, RecordError, RecordWarning
from recordio.features.messages import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from recordio.features.parse import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from recordio.features.ragged import Ragged
from recordio.features.serialize import (
    serialize_example,
    serialize_examples,
    serialize_sequence_example,
    update_example,
)
from recordio.features.sparse import Sparse
from recordio.features.specs import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from recordio.features.tensor import decode_raw, parse_tensor, serialize_tensor
from recordio.limit import limits

__version__ = "0.1.0"

__all__ = [
    "BytesList",
    "CorruptRecordError",
    "DecodeError",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "FloatList",
    "Int64List",
    "ParseError",
    "Ragged",
    "RaggedFeature",
    "RecordError",
    "RecordWarning",
    "SequenceExample",
    "Sparse",
    "SparseFeature",
    "VarLenFeature",
    "decode_raw",
    "limits",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "serialize_example",
    "serialize_examples",
    "serialize_sequence_example",
    "serialize_tensor",
    "update_example",
]
