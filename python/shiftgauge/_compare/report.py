"""Where a `Report` that commit 06932ea pickled looks for the class of its bars."""

from shiftgauge._report.records import Bar

__all__ = ["Bar"]
