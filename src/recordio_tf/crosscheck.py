"""The cross-check and the types of its report. `recordio_tf` exports the same names."""

from recordio_tf.comparison.report import Cause, FieldReport, Finding, Report, Unmatched
from recordio_tf.comparison.run import crosscheck

__all__ = ["Cause", "FieldReport", "Finding", "Report", "Unmatched", "crosscheck"]

# The attribute `recordio_tf.crosscheck` is the function, which hides this module. Giving the function the
# module's names makes `recordio_tf.crosscheck.Report` work too.
vars(crosscheck).update({name: globals()[name] for name in __all__})
