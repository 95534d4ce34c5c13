"""The wide head as a store keeps it: one matrix, whatever the number of tasks and examples."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.arcade.wide import WideLearner

# A first lesson is scored a fold at a time, by a head that was not taught that fold.
FOLDS = 5
EVERY_FOLD = 2**FOLDS - 1
# A later lesson is brought down to this quantile of its task's held-out scores. Thresholds lie
# above it, and going lower would hide faults that only resemble what was taught.
ORDINARY = 0.98
# Float32 features cannot tell scores under this apart.
LEAST_SCORE = 1e-3
BATCH = 1024


class Memory:
    """Adds up lessons. Its sums are float64, and so stay on the CPU."""

    def __init__(self, learner: WideLearner) -> None:
        self.learner = learner
        zeros = partial(torch.zeros, learner.size, learner.size, dtype=torch.float64)
        self._sums: dict[int, Tensor] = defaultdict(zeros)

    def teach(self, examples: Floats, folds: Ints | int = 0, weights: Floats | float = 1) -> None:
        """Learn normal examples. Bit f of an example's `folds` withholds it from fold f."""
        folds, roots = (np.broadcast_to(x, len(examples)) for x in (folds, np.sqrt(weights)))
        for bits in np.unique(folds):
            alike = np.flatnonzero(folds == bits)
            for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
                features = _features(self.learner, examples[batch]).cpu().double()
                features *= torch.tensor(roots[batch, None])
                self._sums[bits].addmm_(features.T, features)

    def trust(self, examples: Floats, so_far: "Head", ordinary: Floats) -> None:
        """Learn a later lesson, each example just firmly enough to score like `ordinary` ones.

        Teaching an example with weight w takes its novelty from n to at most 1 / (1 / n + w).
        """
        goal = max(float(np.nanquantile(ordinary, ORDINARY)), LEAST_SCORE)
        needed = goal**-2 - so_far(examples).clip(min=goal) ** -2
        self.teach(examples, EVERY_FOLD, needed.clip(min=1))

    def head(self) -> "Head":
        """The head that has learned everything."""
        return self._head(self._sums.values())

    def held_out_heads(self) -> list["Head"]:
        """For each fold, a head without it. None has later lessons, which move no threshold."""
        return [
            self._head(total for bits, total in self._sums.items() if not bits >> fold & 1)
            for fold in range(FOLDS)
        ]

    def _head(self, sums: Iterable[Tensor]) -> "Head":
        identity = torch.eye(self.learner.size, dtype=torch.float64)
        factor = torch.linalg.cholesky(sum(sums, identity))
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
        return Head.load(self.learner, {"whitening": whitening.float().contiguous().numpy()})


@dataclass(frozen=True)
class Head:
    """Scores examples one by one, with no word of their task."""

    learner: WideLearner
    whitening: Tensor
    """W, where WᵀW is the inverse of the precision."""

    @classmethod
    def load(cls, learner: WideLearner, state: Arrays) -> "Head":
        return cls(learner, torch.tensor(state["whitening"], device=learner.frequencies.device))

    @property
    def state(self) -> Arrays:
        return {"whitening": self.whitening.cpu().numpy()}

    def __call__(self, examples: Floats) -> Floats:
        """The root of each example's novelty, which grows like a distance."""
        scores = np.empty(len(examples), np.float32)
        for first in range(0, len(examples), BATCH):
            features = _features(self.learner, examples[first : first + BATCH])
            scores[first : first + BATCH] = (features @ self.whitening.T).norm(dim=1).cpu().numpy()
        return scores


@torch.no_grad()
def _features(learner: WideLearner, examples: Floats) -> Tensor:
    batch = torch.tensor(examples, dtype=torch.float32, device=learner.frequencies.device)
    return learner.widen(learner.network(batch))
