"""`dataset` and `mix` as tf.data pipelines."""
