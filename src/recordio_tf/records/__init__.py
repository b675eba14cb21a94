"""Record files through TensorFlow's own reader."""
