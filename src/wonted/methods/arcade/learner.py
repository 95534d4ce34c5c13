"""The paper's learner: gradient descent on task after task, with a learned rate per parameter."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from wonted.methods.arcade.sequences import TaskSequence

type Weights = dict[str, Tensor]
Scoring = Literal["alone", "published"]
"""The protocol. `alone` scores each example by itself. `published` scores a task's queries as one
batch, with batch norm on that batch's own statistics, as the paper's authors did."""

type Question = tuple[int, int]
"""How many tasks have been learned, and the task whose queries are then scored."""

# `functional_call` swaps a module's weights in place, and photos are scored in several threads.
_SWAPPING = Lock()


class Learner(nn.Module):
    """A network and its way of learning. Its parameters are the prior; no task changes them."""

    network: nn.Sequential
    """The backbone, and then the layer that reads it."""
    protocol: Scoring = "alone"
    experts: int = 1
    """How many copies there are of the part that tasks change."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, sequence: TaskSequence, questions: Sequence[Question]) -> Tensor:
        """Learn the tasks in turn. Logits [questions, queries] of being anomalous."""
        raise NotImplementedError

    def embed(self, backbone: nn.Module, sets: Tensor) -> Tensor:
        """Features [sets, examples, ...] of sets of examples, batched as the protocol says."""
        if self.protocol == "published":
            return torch.stack([backbone(examples) for examples in sets])
        return backbone(sets.flatten(0, 1)).unflatten(0, sets.shape[:2])


class GradientLearner(Learner):
    """ARCADe-H, which adapts the output layer, or with `whole` ARCADe-M, which adapts them all.

    `backbone` is any module from examples to [examples, `features`].
    """

    def __init__(
        self,
        backbone: nn.Module,
        features: int,
        *,
        whole: bool = False,
        protocol: Scoring = "alone",
        rate: float = 0.01,
        steps: int = 3,
    ) -> None:
        super().__init__()
        self.protocol, self.steps, self.whole = protocol, steps, whole
        self.network = nn.Sequential(backbone, nn.Linear(features, 1))
        self.rates = nn.ParameterList(torch.full_like(w, rate) for w in self.plastic.parameters())
        self.train()

    @property
    def plastic(self) -> nn.Module:
        """The part that tasks adapt."""
        return self.network if self.whole else self.network[1]

    def named_rates(self) -> Weights:
        """The learning rates, by the name of their parameter."""
        return dict(zip(dict(self.plastic.named_parameters()), self.rates, strict=True))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # ARCADe-M meets one task at a time, so a batch's statistics would give that task away.
        batch_statistics = self.protocol == "published" or (mode and not self.whole)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.train(batch_statistics)
        return self

    def forward(self, sequence: TaskSequence, questions: Sequence[Question]) -> Tensor:
        support, queries = sequence.support, sequence.queries
        if not self.whole:  # The backbone never changes, so each example passes it once.
            with torch.no_grad():
                support = self.embed(self.network[0], support)
            queries = self.embed(self.network[0], queries)
        elif self.training and self.protocol == "alone":
            self._update_statistics(queries.flatten(0, 1))

        history: list[Weights] = [dict(self.plastic.named_parameters())]
        for examples in support[: max(learned for learned, _ in questions)]:
            history.append(self.adapted(history[-1], examples, sequence.support_labels))
        answers = {
            (learned, task): self.logits(history[learned], queries[task])
            for learned, task in dict.fromkeys(questions)
        }
        return torch.stack([answers[question] for question in questions])

    @torch.no_grad()
    def _update_statistics(self, examples: Tensor) -> None:
        """Move batch norm's running statistics towards those of a batch under the prior's weights.

        The batch mixes all the tasks of a sequence, so its statistics give none of them away.
        """
        self.network.train()(examples)
        self.train()

    def inputs(self, examples: Tensor) -> Tensor:
        """The input of the part that tasks adapt: examples for M, and their features for H."""
        return examples if self.whole else self.network[0](examples)

    def logits(self, weights: Weights, inputs: Tensor) -> Tensor:
        with _SWAPPING:
            return functional_call(self.plastic, weights, inputs, tie_weights=False).squeeze(-1)

    def adapted(self, weights: Weights, inputs: Tensor, labels: Tensor) -> Weights:
        """The plastic part's weights after one more task."""

        def loss(weights: Weights) -> Tensor:
            return F.binary_cross_entropy_with_logits(self.logits(weights, inputs), labels)

        return adapt(weights, self.named_rates(), loss, self.steps)


def adapt(
    weights: Weights, rates: Weights, loss: Callable[[Weights], Tensor], steps: int
) -> Weights:
    """Learn one task. To first order: gradients reach the weights and rates, not the slopes."""
    here = {name: w.detach() for name, w in weights.items()}
    # A negative rate would climb the loss; clipping freezes that parameter instead.
    rates = {name: rate.clamp(0, 1) for name, rate in rates.items()}
    total = {name: torch.zeros_like(w) for name, w in here.items()}
    for _ in range(steps):
        for name, slope in _slopes(loss, here).items():
            here[name] = here[name].addcmul(rates[name].detach(), slope, value=-1)
            total[name] += slope
    # Equal to `here`, but in one step, so the meta-gradient has a short graph.
    return {name: w - rates[name] * total[name] for name, w in weights.items()}


@torch.enable_grad()
def _slopes(loss: Callable[[Weights], Tensor], weights: Weights) -> Weights:
    leaves = {name: w.detach().requires_grad_() for name, w in weights.items()}
    return dict(zip(leaves, torch.autograd.grad(loss(leaves), list(leaves.values())), strict=True))
