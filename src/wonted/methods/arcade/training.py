"""Meta-training: Algorithm 1 of the paper, seeded and resumable."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import Tensor

from wonted.errors import WontedError
from wonted.methods.arcade.accuracy import retained_accuracy
from wonted.methods.arcade.learner import GradientLearner, Learner, Weights
from wonted.methods.arcade.prior import Design, Prior
from wonted.methods.arcade.sequences import Source, TaskSequence, draw_sequence
from wonted.methods.device import choose_device
from wonted.progress import track

# The meta-rate holds and then falls to zero, so a finished run loses little by being extended.
DECAY_SHARE = 0.5
# Adam moves each weight by about the rate, which is too slow for a lone gain or bias.
SCALAR_RATE_FACTOR = 10
# The meta-gradient is clipped, so that one odd sequence cannot undo a run.
MAX_GRADIENT_NORM = 5.0
# A step keeps the activations of every example in its sequence.
MOST_EXAMPLES = 10_000


@dataclass(frozen=True)
class Schedule:
    """How to meta-train. The shape of a task and the meta-rate are the paper's."""

    steps: int = 2000
    batch: int = 1
    """Sequences in each step."""
    tasks: int = 10
    shots: int = 10
    queries: int = 10
    """Normal queries for each task, and as many anomalous ones."""
    meta_rate: float = 1e-3
    warm_up: int | None = 100
    """Steps before the learning rates are themselves learned. With None they stay constant."""
    both_classes: bool = False
    """Adapt on anomalies too, as SeqFOMAML does in meta-training."""
    validate_every: int = 100
    validation_sequences: int = 20
    seed: int = 0
    minutes: float | None = None
    """CPU minutes after which to stop, if sooner than `steps`. Such a run is not repeatable."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if (
                name not in ("warm_up", "both_classes", "seed")
                and value is not None
                and not value > 0
            ):
                raise WontedError(f"Meta-training needs {name} above 0, not {value}.")
        if self.seed < 0:
            raise WontedError(f"The seed must be 0 or more, not {self.seed}.")
        if (examples := self.tasks * (self.shots + 2 * self.queries)) > MOST_EXAMPLES:
            raise WontedError(
                f"A sequence would hold {examples:,} examples, and the most is {MOST_EXAMPLES:,}."
                " Ask for fewer tasks, shots or queries."
            )


def sequence_loss(learner: Learner, sequence: TaskSequence, rng: np.random.Generator) -> Tensor:
    """Each task just after it is learned, one earlier task at that moment, and all at the end."""
    tasks = range(len(sequence))
    questions = [
        *((task + 1, task) for task in tasks),
        *((task + 1, int(rng.integers(task))) for task in tasks[1:]),
        *((len(tasks), task) for task in tasks),
    ]
    logits = learner(sequence, questions)
    return F.binary_cross_entropy_with_logits(logits, sequence.labels.expand_as(logits))


class MetaTraining:
    """A run of meta-training. It trains `learner` in place, and remembers its best weights."""

    def __init__(
        self, learner: Learner, training: Source, validation: Source, schedule: Schedule
    ) -> None:
        self.learner, self.schedule = learner.train(), schedule
        self.training, self.validation = training, validation
        self.step, self.cpu_seconds = 0, 0.0
        self.best: Weights = {}
        self.best_accuracy = -1.0
        scalars = [w for w in learner.parameters() if w.ndim == 0]
        others = [w for w in learner.parameters() if w.ndim > 0]
        groups = [
            {"params": others, "factor": 1},
            {"params": scalars, "factor": SCALAR_RATE_FACTOR},
        ]
        self.optimiser = torch.optim.Adam(groups, fused=True)

    @property
    def progress(self) -> float:
        """The share of the schedule that is done. Validation is not counted as training time."""
        plan = self.schedule
        return max(self.step / plan.steps, self.cpu_seconds / 60 / (plan.minutes or math.inf))

    def run(self, checkpoint: Path | None = None) -> Iterator[float]:
        """Train to the end of the schedule, from `checkpoint` if it exists, yielding the accuracy
        of each validation. The learner is left with the weights that validated best."""
        if checkpoint and checkpoint.exists():
            self._restore(load_file(checkpoint))
        # Too little validation data should be refused now, and not after the first hundred steps.
        plan = self.schedule
        self.validation.draw(np.random.default_rng(0), plan.tasks, plan.shots + plan.queries, 1)
        for _ in track(range(self.step, plan.steps), "Meta-training"):
            if self.progress >= 1:
                break
            began = time.process_time()
            self.advance()
            self.cpu_seconds += time.process_time() - began
            if self.step % plan.validate_every == 0 or self.progress >= 1:
                accuracy = self._validate()
                if checkpoint:
                    write_whole(checkpoint, self._snapshot())
                yield accuracy
        self.learner.load_state_dict(self.best)

    def advance(self) -> None:
        """One meta-update. Its randomness comes from the seed and the step's number alone."""
        plan, learner = self.schedule, self.learner
        rng = np.random.default_rng([plan.seed, self.step, 1])
        if isinstance(learner, GradientLearner):
            learner.rates.requires_grad_(plan.warm_up is not None and self.step >= plan.warm_up)
        self.optimiser.zero_grad()
        for _ in range(plan.batch):
            sequence = draw_sequence(
                self.training,
                rng,
                plan.tasks,
                plan.shots,
                plan.queries,
                both_classes=plan.both_classes,
                device=learner.device,
            )
            (sequence_loss(learner, sequence, rng) / plan.batch).backward()
        if not torch.nn.utils.clip_grad_norm_(learner.parameters(), MAX_GRADIENT_NORM).isfinite():
            raise WontedError(f"Meta-training diverged at step {self.step}. Lower the meta-rate.")
        decay = min(1, (1 - self.progress) / DECAY_SHARE)
        for group in self.optimiser.param_groups:
            group["lr"] = plan.meta_rate * decay * group["factor"]
        self.optimiser.step()
        self.step += 1

    def _validate(self) -> float:
        plan = self.schedule
        accuracy = retained_accuracy(
            self.learner,
            self.validation,
            plan.tasks,
            sequences=plan.validation_sequences,
            shots=plan.shots,
            queries=plan.queries,
            seed=plan.seed,
        ).mean
        if accuracy >= self.best_accuracy:
            self.best = {name: w.clone() for name, w in self.learner.state_dict().items()}
            self.best_accuracy = accuracy
        return accuracy

    def _snapshot(self) -> bytes:
        counters = [self.step, self.cpu_seconds, self.best_accuracy]
        tensors = {"counters": torch.tensor(counters, dtype=torch.float64)}
        for name, weight in self.learner.state_dict().items():
            tensors |= {f"now/{name}": weight, f"best/{name}": self.best[name]}
        for name, weight in self.learner.named_parameters():
            tensors |= {f"{part}/{name}": t for part, t in self.optimiser.state[weight].items()}
        return save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})

    def _restore(self, tensors: Weights) -> None:
        step, self.cpu_seconds, self.best_accuracy = tensors["counters"].tolist()
        self.step, names = int(step), self.learner.state_dict()
        self.learner.load_state_dict({name: tensors[f"now/{name}"] for name in names})
        self.best = {name: tensors[f"best/{name}"].clone() for name in names}
        for name, weight in self.learner.named_parameters():
            if f"step/{name}" in tensors:  # Fused Adam needs moments laid out like their weight.
                self.optimiser.state[weight] = {
                    "step": tensors[f"step/{name}"].to(weight.device, copy=True),
                    **{
                        part: torch.empty_like(weight).copy_(tensors[f"{part}/{name}"])
                        for part in ("exp_avg", "exp_avg_sq")
                    },
                }


@dataclass(frozen=True)
class Recipe:
    """Everything that a prior is made from."""

    design: Design
    schedule: Schedule
    training: Source
    validation: Source

    def train(
        self,
        checkpoint: Path | None = None,
        *,
        device: str = "auto",
        bfloat16: bool = False,
        on_validation: Callable[[int, float], None] | None = None,
    ) -> Prior:
        """Meta-train, going on from `checkpoint` if it exists."""
        learner = self.design.build(self.schedule.seed, bfloat16).to(choose_device(device))
        run = MetaTraining(learner, self.training, self.validation, self.schedule)
        for accuracy in run.run(checkpoint):
            if on_validation:
                on_validation(run.step, accuracy)
        facts = {"steps": run.step, "accuracy": run.best_accuracy}
        return Prior(self.design, learner.eval(), asdict(self.schedule) | facts, run.cpu_seconds)


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file by renaming, so that a killed run never leaves half of one."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)
