"""Parsing Examples, SequenceExamples and serialized tensors with graph ops."""
