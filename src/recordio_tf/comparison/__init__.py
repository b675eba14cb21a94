"""Running a NumPy decoder and a TensorFlow decoder over the same files, and reporting where they differ."""
