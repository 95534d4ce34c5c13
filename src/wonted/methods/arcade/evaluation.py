"""Retained accuracy: how many queries of all its tasks a learner gets right after the last."""

import copy
import math
from collections.abc import Sequence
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


@torch.no_grad()
def retained_accuracy(
    learner: Learner,
    source: Source,
    lengths: Sequence[int],
    *,
    sequences: int = 500,
    shots: int = 10,
    queries: int = 10,
    control: Control | None = None,
    seed: int = 0,
) -> dict[int, Accuracy]:
    """Retained accuracy after each of `lengths` tasks, under the learner's protocol.

    Shorter sequences are the beginnings of the longest. A `control` withholds what the learner
    should need: it is taught nothing, or as many tasks that share no class with those tested.
    """
    learner = copy.deepcopy(learner).eval()  # the published protocol moves running statistics
    device, longest = next(learner.parameters()).device, max(lengths)
    questions = [
        (0 if control == "no adaptation" else length, task)
        for length in lengths
        for task in range(length)
    ]
    drawn = 2 * longest if control == "other classes" else longest
    shares = []
    for index in track(range(sequences), "Testing sequences"):
        rng = np.random.default_rng([seed, index])
        sequence = draw_sequence(source, rng, drawn, shots, queries, device=device)
        sequence = replace(sequence[:longest], support=sequence.support[-longest:])
        right = (learner(sequence, questions) > 0) == sequence.labels.bool()
        shares.append([part.float().mean().item() for part in right.split(list(lengths))])
    errors = np.std(shares, axis=0) / math.sqrt(max(sequences - 1, 1))
    return {
        length: Accuracy(float(mean), float(NORMAL_QUANTILE_95 * error))
        for length, mean, error in zip(lengths, np.mean(shares, axis=0), errors, strict=True)
    }
