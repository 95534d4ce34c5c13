"""ARCADe: one network that learns task after task from normal examples.

Frikha, Krompaß and Tresp, "ARCADe: A Rapid Continual Anomaly Detector", ICPR 2020. These names are
what it takes to meta-train and measure a backbone of your own.
"""

from wonted.methods.arcade.accuracy import Accuracy, retained_accuracy
from wonted.methods.arcade.learner import GradientLearner, Learner
from wonted.methods.arcade.prior import Design, Prior
from wonted.methods.arcade.sequences import Classes, Source, TaskSequence, draw_sequence
from wonted.methods.arcade.training import MetaTraining, Schedule
from wonted.methods.arcade.wide import WideLearner

__all__ = [
    "Accuracy",
    "Classes",
    "Design",
    "GradientLearner",
    "Learner",
    "MetaTraining",
    "Prior",
    "Schedule",
    "Source",
    "TaskSequence",
    "WideLearner",
    "draw_sequence",
    "retained_accuracy",
]
