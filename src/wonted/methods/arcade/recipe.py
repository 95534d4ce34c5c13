"""Everything that a prior is made from."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from wonted.methods.arcade.prior import Design, Prior
from wonted.methods.arcade.sequences import Source
from wonted.methods.arcade.training import MetaTraining, Schedule
from wonted.methods.device import choose_device


@dataclass(frozen=True)
class Recipe:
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
