"""Bytes to tensors: Examples, SequenceExamples and serialized tensors."""
