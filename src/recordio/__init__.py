"""Read, write, parse and decode TFRecord files without TensorFlow."""

from recordio.errors import CorruptRecordError, DecodeError, ParseError, RecordError, RecordWarning
from recordio.limit import limits

__version__ = "0.1.0"

__all__ = [
    "CorruptRecordError",
    "DecodeError",
    "ParseError",
    "RecordError",
    "RecordWarning",
    "limits",
]
