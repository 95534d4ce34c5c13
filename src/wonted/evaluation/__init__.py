"""Measuring methods on labelled data, each beside trivial controls."""

from wonted.evaluation.comparison import evaluate
from wonted.evaluation.outcome import Evaluation

__all__ = ["Evaluation", "evaluate"]
