"""recordio beside tf.data and other input pipelines. Run with `make bench`; see docs/performance.md."""
