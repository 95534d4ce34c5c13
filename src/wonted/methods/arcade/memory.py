"""The wide head as a store keeps it: one matrix, whatever the number of tasks and examples."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.arcade.wide import WideLearner

# A first lesson is scored a fold at a time, by a head that was not taught that fold.
FOLDS = 5
# An example taught with weight w is left with a novelty under 1 / w. This puts the examples of a
# later lesson below any threshold that a first lesson is likely to set.
TRUST = 300.0
BATCH = 1024


class Memory:
    """Adds up lessons. Its sums are float64, and so stay on the CPU."""

    def __init__(self, learner: WideLearner) -> None:
        self.learner = learner
        self._sums: dict[int, Tensor] = defaultdict(
            lambda: torch.zeros(learner.size, learner.size, dtype=torch.float64)
        )

    def teach(self, examples: Floats, folds: Ints | int = 0, weight: float = 1.0) -> None:
        """Learn normal examples. Bit f of an example's `folds` withholds it from fold f's head."""
        for bits in np.unique(folds):
            alike = examples[np.broadcast_to(folds == bits, len(examples))]
            for first in range(0, len(alike), BATCH):
                features = _features(self.learner, alike[first : first + BATCH]).cpu().double()
                self._sums[bits].addmm_(features.T, features, alpha=weight)

    def head(self, without: int | None = None) -> "Head":
        """The head that has learned everything, or everything but one fold."""
        identity = torch.eye(self.learner.size, dtype=torch.float64)
        withheld = 0 if without is None else 1 << without
        precision = sum((s for bits, s in self._sums.items() if not bits & withheld), identity)
        factor = torch.linalg.cholesky(precision)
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
