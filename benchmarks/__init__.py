"""recordio beside tf.data and the `tfrecord` package. Run with `make bench`; see docs/performance.md."""
