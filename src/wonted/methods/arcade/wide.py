"""The wide head: a learner that works when each example is scored alone.

A linear head has one boundary for all its tasks, and normal examples can only push it outwards.
This head instead keeps a matrix over wide random features φ of the backbone's output:

    precision = I + Σ φ φᵀ  over every example taught,      novelty(φ) = φᵀ precision⁻¹ φ.

Its inverse is the linear map A that minimises Σ |A φ|² + |A − I|², so adding a task to the sum is
one Newton step on that task's loss, where the paper takes three gradient steps. Teaching lowers
novelty near what was taught and raises it nowhere.

Random features are never quite orthogonal, so each task also lowers novelty a little everywhere.
The head therefore has several such matrices, its experts. Tasks take them in turn, and an example
is judged by the expert that finds it least novel.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wonted.methods.arcade.learner import Learner, Question
from wonted.methods.arcade.sequences import TaskSequence

# Enough to tell a hundred tasks apart, and few enough for random features to cover.
CODE = 64
# Novelty is a difference of float32 sums, which is rounding error below this.
ROUNDING = 1e-6


class WideLearner(Learner):
    """`backbone` is any module from examples to [examples, `features`].

    With `unit`, an example's code is a direction, which suits telling classes apart. Without it,
    novelty keeps growing with the distance from what was taught. With no `code` size, the
    features are only reweighted, which suits a backbone that was trained on far more data.
    """

    frequencies: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        features: int,
        *,
        width: int = 1024,
        code: int | None = CODE,
        unit: bool = True,
        experts: int = 1,
    ) -> None:
        super().__init__()
        projection = nn.Linear(features, code) if code else Gains(features)
        code = code or features
        self.unit, self.size, self.experts = unit, width + code, experts
        self.network = nn.Sequential(backbone, projection)
        self.register_buffer("frequencies", _orthogonal_frequencies(code, width // 2))
        self.log_sharpness = nn.Parameter(torch.tensor(0.0))
        self.log_rate = nn.Parameter(torch.tensor(0.0))
        self.log_linear = nn.Parameter(torch.tensor(-2.0))
        # From log novelty to a logit. More tasks cover more ground, so the bias counts them.
        self.gain = nn.Parameter(torch.tensor(2.0))
        self.bias = nn.Parameter(torch.tensor(2.0))
        self.crowding = nn.Parameter(torch.tensor(0.0))

    def widen(self, codes: Tensor) -> Tensor:
        """Features [..., size] of the network's output: a Gaussian kernel's, and a linear one's."""
        codes = F.normalize(codes, dim=-1) if self.unit else codes
        angles = (codes * self.log_sharpness.exp()) @ self.frequencies
        waves = torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(angles.shape[-1])
        return torch.cat([waves, codes * self.log_linear.exp()], -1) * (self.log_rate / 2).exp()

    def forward(self, sequence: TaskSequence, questions: Sequence[Question]) -> Tensor:
        tasks, shots = sequence.support.shape[:2]
        # One batch, so that batch norm treats support and queries alike during meta-training.
        both = torch.cat([sequence.support, sequence.queries], 1)
        features = self.widen(self.embed(self.network, both))
        taught, queries = features[:, :shots], features[:, shots:]

        # Tasks interact only within an expert, so group them: [experts, turns × shots, size].
        experts = min(self.experts, tasks)
        taught = F.pad(taught, (0, 0, 0, 0, 0, -tasks % experts)).unflatten(0, (-1, experts))
        taught = taught.transpose(0, 1).flatten(1, 2)

        # By the Woodbury identity the few examples stand in for the wide matrix. The factor is
        # triangular, so its first rows answer for the first tasks: one solve serves every prefix.
        gram = taught @ taught.mT + torch.eye(taught.shape[1], device=taught.device)
        overlap = taught @ queries.flatten(0, 1).T
        solved = torch.linalg.solve_triangular(torch.linalg.cholesky(gram), overlap, upper=False)
        explained = solved.square().unflatten(1, (-1, shots)).sum(2).cumsum(1)
        # An expert only ever explains more, so the best so far is the best now.
        explained = explained.transpose(0, 1).flatten(0, 1)[:tasks].cummax(0).values
        explained = F.pad(explained, (0, 0, 1, 0)).unflatten(1, (tasks, -1))
        novelty = queries.square().sum(-1) - explained

        learned, task = torch.tensor(questions, device=novelty.device).T
        log_novelty = novelty[learned, task].clamp(min=ROUNDING).log() - self.log_rate
        bias = self.bias + self.crowding * learned.clamp(min=1).log()
        return self.gain * log_novelty + bias[:, None]


def linear_head(features: int, experts: int) -> WideLearner:
    """A head with no random features and nothing to meta-train. Novelty is then the share of an
    example's direction that the taught ones leave unexplained, in a ridge regression."""
    head = WideLearner(nn.Identity(), features, width=0, code=None, experts=experts)
    nn.init.zeros_(head.log_linear)
    return head


class Gains(nn.Module):
    """A learned weight for each feature."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))

    def forward(self, features: Tensor) -> Tensor:
        return features * self.weight


def _orthogonal_frequencies(code: int, count: int) -> Tensor:
    """Gaussian columns [code, count], orthogonal in blocks: the same kernel with less noise."""
    blocks = torch.linalg.qr(torch.randn(math.ceil(count / code), code, code)).Q
    return blocks.transpose(0, 1).flatten(1)[:, :count] * torch.randn(code, count).norm(dim=0)
