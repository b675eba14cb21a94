"""Running a NumPy decoder and a TensorFlow decoder over the same files, and reporting where they differ."""

from recordio_tf.crosscheck.report import FieldReport, Finding, Report, Unmatched
from recordio_tf.crosscheck.run import crosscheck

__all__ = ["FieldReport", "Finding", "Report", "Unmatched", "crosscheck"]
