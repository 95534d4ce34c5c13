"""What a network has been taught, as a store keeps it: a fixed number of experts of a fixed size.

An expert is one copy of the part of a learner that tasks change. Tasks that are given different
experts cannot interfere with each other. A new task needs only its experts, and no earlier lesson.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wonted.arrays import Floats, Ints
from wonted.methods.arcade.learner import GradientLearner, Learner, Weights
from wonted.methods.arcade.wide import WideLearner

# A lesson is scored a fold at a time, by an expert that was not taught that fold.
FOLDS = 5
# Examples that pass the backbone at once, and the fewest that are worth a call to one expert.
BATCH, LEAST_BATCH = 1024, 32
# ARCADe-H and M descend the mean loss of a task's examples, and this many estimate it well.
MOST_SHOTS = 256

type Examples = Iterable[tuple[Floats, Ints]]
"""Batches of normal examples. Bit f of the number beside an example withholds it from fold f."""


class Expert(ABC):
    """Scores each example alone, without its task's name. Teaching returns a new expert."""

    learner: Learner

    @staticmethod
    def of(learner: Learner, packed: Floats | None = None) -> Expert:
        """The expert with that `packed` state or, without it, one that has learned nothing."""
        if isinstance(learner, WideLearner):
            return WideExpert.load(learner, packed)
        assert isinstance(learner, GradientLearner)
        return GradientExpert.load(learner, packed)

    @property
    @abstractmethod
    def packed(self) -> Floats:
        """All that it has learned, in one float32 row."""

    @abstractmethod
    def taught(self, examples: Examples, full_weight: bool = False) -> tuple[Expert, list[Expert]]:
        """This expert after one more task, and for each fold the same without that fold.

        With `full_weight`, the remaining folds are weighted up to the count of all examples. Where
        examples far outnumber features, novelty is inversely proportional to that count.
        """

    @abstractmethod
    def inputs(self, examples: Floats) -> Tensor:
        """The examples' features, which are the same for every expert of a learner."""

    @abstractmethod
    def scores(self, inputs: Tensor) -> Tensor:
        """Scores of those features: 0 or more, and growing like a distance."""

    def __call__(self, examples: Floats) -> Floats:
        return score_columns([self], examples[:, None])[:, 0]


@torch.no_grad()
def score_columns(experts: Sequence[Expert], examples: Floats) -> Floats:
    """Scores of examples [rows, experts, ...], each column by its own expert of one learner."""
    scores = np.empty(examples.shape[:2], np.float32)
    step = max(BATCH // len(experts), LEAST_BATCH)
    for first in range(0, len(examples), step):
        columns = examples[first : first + step].swapaxes(0, 1)
        inputs = experts[0].inputs(np.concatenate(columns)).chunk(len(experts))
        found = [expert.scores(own) for expert, own in zip(experts, inputs, strict=True)]
        scores[first : first + step] = torch.stack(found, 1).cpu().numpy()
    return scores


@torch.no_grad()
def score_with_each(experts: Sequence[Expert], examples: Floats) -> Floats:
    """Every expert's score [examples, experts] of each of a few examples."""
    inputs = experts[0].inputs(examples)
    return torch.stack([expert.scores(inputs) for expert in experts], 1).cpu().numpy()


def _tensor(examples: Floats, learner: Learner) -> Tensor:
    return torch.tensor(examples, dtype=torch.float32, device=learner.device)


@dataclass(frozen=True)
class WideExpert(Expert):
    """The wide head. An example scores the root of its novelty."""

    learner: WideLearner
    factor: Tensor
    """The precision's Cholesky factor. Unlike the precision, it loses nothing in float32."""

    @classmethod
    def load(cls, learner: WideLearner, packed: Floats | None) -> Self:
        factor = np.eye(learner.size, dtype=np.float32)
        if packed is not None:
            factor[np.tri(learner.size, dtype=bool)] = packed
        return cls(learner, torch.from_numpy(factor).to(learner.device))

    @property
    def packed(self) -> Floats:
        return self.factor.cpu().numpy()[np.tri(self.learner.size, dtype=bool)]

    @torch.no_grad()
    def taught(self, examples: Examples, full_weight: bool = False) -> tuple[Expert, list[Expert]]:
        before = self.factor.cpu().double()  # Not every GPU has float64.
        sums: dict[int, Tensor] = defaultdict(partial(torch.zeros_like, before))
        counts: Counter[int] = Counter()
        for batch, folds in examples:
            for bits in np.unique(folds):
                alike = np.flatnonzero(folds == bits)
                for part in np.split(alike, range(BATCH, len(alike), BATCH)):
                    features = self.inputs(batch[part]).cpu().double()
                    sums[bits].addmm_(features.T, features)
                counts[bits] += len(alike)
        precision = before @ before.T

        def without(withheld: int) -> Expert:
            kept, total = [bits for bits in sums if not bits & withheld], precision.clone()
            for bits in kept:
                weight = counts.total() / sum(counts[each] for each in kept) if full_weight else 1
                total.add_(sums[bits], alpha=weight)
            factor = torch.linalg.cholesky(total).float().contiguous()
            return WideExpert(self.learner, factor.to(self.learner.device))

        return without(0), [without(1 << fold) for fold in range(FOLDS)]

    def inputs(self, examples: Floats) -> Tensor:
        return self.learner.widen(self.learner.network(_tensor(examples, self.learner)))

    def scores(self, inputs: Tensor) -> Tensor:
        whitened = torch.linalg.solve_triangular(self.factor.T, inputs, upper=True, left=False)
        return whitened.norm(dim=1)


@dataclass(frozen=True)
class GradientExpert(Expert):
    """ARCADe-H or M. An example scores the loss that it would have as a normal one."""

    learner: GradientLearner
    weights: Weights

    @classmethod
    def load(cls, learner: GradientLearner, packed: Floats | None) -> Self:
        weights = {name: w.detach() for name, w in learner.plastic.named_parameters()}
        if packed is not None:
            sizes = [w.numel() for w in weights.values()]
            parts = torch.tensor(packed, device=learner.device).split(sizes)
            pairs = zip(weights.items(), parts, strict=True)
            weights = {name: part.view(w.shape) for (name, w), part in pairs}
        return cls(learner, weights)

    @property
    def packed(self) -> Floats:
        return torch.cat([w.flatten() for w in self.weights.values()]).cpu().numpy()

    @torch.no_grad()
    def taught(self, examples: Examples, full_weight: bool = False) -> tuple[Expert, list[Expert]]:
        batches, bits = map(np.concatenate, zip(*examples, strict=True))
        shots = np.random.default_rng(0).permutation(len(batches))[:MOST_SHOTS]
        inputs, folds = self.inputs(batches[shots]), bits[shots]

        def without(withheld: int) -> Expert:
            kept = inputs[torch.from_numpy(folds & withheld == 0)]
            if not len(kept):
                return self
            normal = kept.new_zeros(len(kept))
            return GradientExpert(self.learner, self.learner.adapted(self.weights, kept, normal))

        return without(0), [without(1 << fold) for fold in range(FOLDS)]

    def inputs(self, examples: Floats) -> Tensor:
        return self.learner.inputs(_tensor(examples, self.learner))

    def scores(self, inputs: Tensor) -> Tensor:
        return F.softplus(self.learner.logits(self.weights, inputs))


@dataclass(frozen=True)
class Memory:
    """A learner's experts, each unpacked when it is first asked for."""

    learner: Learner
    table: Floats
    """[experts, size of a packed expert]"""
    _unpacked: dict[int, Expert] = field(default_factory=dict)

    @classmethod
    def of(cls, learner: Learner, table: Floats | None) -> Self:
        """With no table, its experts have learned nothing."""
        if table is None:
            table = np.tile(Expert.of(learner).packed, (learner.experts, 1))
        return cls(learner, table)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int) -> Expert:
        if index not in self._unpacked:
            self._unpacked[index] = Expert.of(self.learner, self.table[index])
        return self._unpacked[index]

    def replacing(self, experts: Mapping[int, Expert]) -> Self:
        table = self.table.copy()
        for index, expert in experts.items():
            table[index] = expert.packed
        return type(self)(self.learner, table)
