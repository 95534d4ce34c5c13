"""Retained accuracy: how many queries of all its tasks a learner gets right after the last."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from wonted.methods.arcade.learner import Learner
from wonted.methods.arcade.sequences import Source, draw_sequence
from wonted.progress import track

NORMAL_QUANTILE_95 = 1.96


@dataclass(frozen=True)
class Accuracy:
    """A mean over sequences and the half-width of its 95% interval, both as shares of 1."""

    mean: float
    interval: float
    sequences: int


@torch.no_grad()
def retained_accuracy(
    learner: Learner,
    source: Source,
    tasks: int,
    *,
    sequences: int = 500,
    shots: int = 10,
    queries: int = 10,
    adapt: bool = True,
    taught_from: Source | None = None,
    seed: int = 0,
) -> Accuracy:
    """Retained accuracy on sequences of `tasks` tasks, under the learner's protocol.

    Two controls withhold what the learner should need. Without `adapt` it is taught nothing.
    With `taught_from`, a source of other classes, it is taught their tasks instead.
    """
    learner = copy.deepcopy(learner).eval()  # the published protocol moves running statistics
    device = learner.device
    questions = [(tasks if adapt else 0, task) for task in range(tasks)]
    shares = []
    for index in track(range(sequences), "Testing sequences"):
        rng = np.random.default_rng([seed, index])
        sequence = draw_sequence(source, rng, tasks, shots, queries, device=device)
        if taught_from is not None:
            others = draw_sequence(taught_from, rng, tasks, shots, queries, device=device)
            sequence = replace(sequence, support=others.support)
        right = (learner(sequence, questions) > 0) == sequence.labels.bool()
        shares.append(right.float().mean().item())
    error = float(np.std(shares)) / math.sqrt(max(sequences - 1, 1))
    return Accuracy(float(np.mean(shares)), NORMAL_QUANTILE_95 * error, sequences)
