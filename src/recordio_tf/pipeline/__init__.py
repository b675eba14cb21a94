"""`dataset` as a tf.data pipeline."""
