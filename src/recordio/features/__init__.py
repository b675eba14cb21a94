"""Bytes to arrays and back: Examples, SequenceExamples and tensors. No I/O, except in `infer`."""
