"""Converting between bytes and arrays: Examples, SequenceExamples and tensors. Only `inference` does I/O."""
