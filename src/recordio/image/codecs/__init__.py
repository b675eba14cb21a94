"""Decoders for each image format, which give TensorFlow's pixels."""
