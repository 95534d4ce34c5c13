"""Measuring methods on labelled data, each beside trivial controls."""

from wonted.evaluation.comparison import evaluate
from wonted.evaluation.outcome import Evaluation
from wonted.evaluation.thresholds import trade_off

__all__ = ["Evaluation", "evaluate", "trade_off"]
