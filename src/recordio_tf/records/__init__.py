"""Reading record files with TensorFlow's reader."""
