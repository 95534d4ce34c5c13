"""Retained accuracy: how many queries of all its tasks a learner gets right after the last."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import torch

from wonted.methods.arcade.learner import Learner
from wonted.methods.arcade.sequences import Source, draw_sequence
from wonted.progress import track

Control: TypeAlias = Literal["no adaptation", "other classes"]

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
    control: Control | None = None,
    seed: int = 0,
) -> Accuracy:
    """Retained accuracy on sequences of `tasks` tasks, under the learner's protocol.

    A `control` withholds what the learner should need: it is taught nothing, or as many tasks
    that share no class with those tested.
    """
    learner = copy.deepcopy(learner).eval()  # the published protocol moves running statistics
    device = next(learner.parameters()).device
    questions = [(0 if control == "no adaptation" else tasks, task) for task in range(tasks)]
    drawn = 2 * tasks if control == "other classes" else tasks
    shares = []
    for index in track(range(sequences), "Testing sequences"):
        rng = np.random.default_rng([seed, index])
        sequence = draw_sequence(source, rng, drawn, shots, queries, device=device)
        sequence = replace(
            sequence, support=sequence.support[-tasks:], queries=sequence.queries[:tasks]
        )
        right = (learner(sequence, questions) > 0) == sequence.labels.bool()
        shares.append(right.float().mean().item())
    error = float(np.std(shares)) / math.sqrt(max(sequences - 1, 1))
    return Accuracy(float(np.mean(shares)), NORMAL_QUANTILE_95 * error, sequences)
