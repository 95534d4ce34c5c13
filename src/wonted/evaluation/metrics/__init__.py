"""How well scores rank faults, and how well alarms find them. Nothing is point-adjusted.

Labels are true, or non-zero, in faulty rows. A NaN score ranks below every other, so a method
gains nothing by declining to judge. A figure that the labels leave undefined is NaN.
"""

from wonted.evaluation.metrics.counts import AlarmCounts, any_within, count_alarms, events
from wonted.evaluation.metrics.ranking import auroc, average_precision
from wonted.evaluation.metrics.vus import tolerance_of, vus_pr

__all__ = [
    "AlarmCounts",
    "any_within",
    "auroc",
    "average_precision",
    "count_alarms",
    "events",
    "tolerance_of",
    "vus_pr",
]
