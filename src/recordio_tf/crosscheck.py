"""The released import path of the cross-check. `recordio_tf` exports the same names."""

from recordio_tf.comparison.report import FieldReport, Finding, Report, Unmatched
from recordio_tf.comparison.run import crosscheck

__all__ = ["FieldReport", "Finding", "Report", "Unmatched", "crosscheck"]
