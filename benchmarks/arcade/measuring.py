"""Training and testing one cell. Both are kept in the runs folder, and neither is done twice."""

import copy
import hashlib
import json
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.arcade import data
from benchmarks.arcade.cells import Cell
from benchmarks.arcade.pretraining import pretrain
from wonted.methods.arcade import Classes, GradientLearner, Learner, MetaTraining, Prior, Source
from wonted.methods.arcade.accuracy import retained_accuracy
from wonted.methods.arcade.training import Recipe, write_whole

CONTROLS = ("no adaptation", "other classes")
SEQUENCES = 500  # as in the paper


@dataclass(frozen=True)
class Bench:
    data: Path
    runs: Path
    budget: float = 1.0
    device: str = "auto"
    bfloat16: bool = False

    def train(self, cell: Cell) -> Prior:
        splits = data.load(cell.data, self.data)
        steps, minutes = cell.schedule.steps, cell.schedule.minutes
        schedule = replace(
            cell.schedule,
            steps=max(1, round(self.budget * steps)),
            minutes=minutes and self.budget * minutes,
        )
        if cell.pretraining:
            return self._pretrained(cell, splits, self.budget * cell.pretraining)
        return Recipe(cell.design, schedule, splits.training, splits.validation).train(
            self.runs / f"{cell.name}.checkpoint",
            device=self.device,
            bfloat16=self.bfloat16,
            on_validation=lambda step, share: print(
                cell.name, step, f"{share:.1%}", file=sys.stderr
            ),
        )

    def _pretrained(self, cell: Cell, splits: data.Splits, minutes: float) -> Prior:
        """The head's scalars are meta-trained on the validation classes: the backbone knows its
        own classes too well for them to show where the boundary lies."""
        learner = cell.design.build(bfloat16=self.bfloat16)
        network, checkpoint = learner.network, self.runs / f"{cell.name}.pretraining"
        steps, seconds = pretrain(network, splits.training.examples, minutes, checkpoint)
        with torch.no_grad():
            codes = [network.eval()(torch.tensor(c)).numpy() for c in splits.validation.examples]
        learner.network = torch.nn.Sequential()
        run = MetaTraining(learner, Classes(codes), Classes(codes), cell.schedule)
        list(run.run(self.runs / f"{cell.name}.checkpoint"))
        learner.network = network
        return Prior(
            cell.design, learner.eval(), {"steps": steps + run.step}, seconds + run.cpu_seconds
        )

    def measure(self, cell: Cell, sequences: int, curve_sequences: int) -> None:
        """Add to the cell's results whatever has not been measured on this many sequences yet."""
        prior = self.train(cell)
        write_whole(self.runs / f"{cell.name}.safetensors", content := prior.to_bytes())
        digest, results = hashlib.sha256(content).hexdigest(), self.results(cell)
        if results.get("prior") != digest:
            cost = {"steps": prior.training["steps"], "cpu_seconds": prior.cpu_seconds}
            results = {"prior": digest, "training": cost, "rates": _rates(prior.learner)}
        splits = data.load(cell.data, self.data)
        learner, (test, others) = _embedded(prior.learner, [splits.test, splits.validation])
        controls = zip(CONTROLS, [{"adapt": False}, {"taught_from": others}], strict=True)
        queries = 15 if cell.data.startswith("cifar") else 10
        for name, tasks, control, count in [
            (str(cell.tasks), cell.tasks, {}, sequences),
            *((str(tasks), tasks, {}, curve_sequences) for tasks in cell.lengths),
            *((name, cell.tasks, control, curve_sequences) for name, control in controls),
        ]:
            if results.get(name, {}).get("sequences", 0) < count:
                found = retained_accuracy(
                    learner,
                    test,
                    tasks,
                    sequences=count,
                    shots=cell.schedule.shots,
                    queries=queries,
                    **control,
                )
                results[name] = asdict(found)
                write_whole(self.runs / f"{cell.name}.json", json.dumps(results).encode())

    def results(self, cell: Cell) -> dict:
        path = self.runs / f"{cell.name}.json"
        return json.loads(path.read_text()) if path.exists() else {}


@torch.no_grad()
def _embedded(learner: Learner, sources: list[Source]) -> tuple[Learner, list[Source]]:
    """Where an example's features depend on nothing else, compute them once for all sequences."""
    if learner.protocol == "published" or _is_whole(learner) or not isinstance(sources[0], Classes):
        return learner, sources
    head, device = copy.deepcopy(learner), learner.device
    head.network[0] = torch.nn.Identity()

    def features(examples: np.ndarray) -> np.ndarray:
        return learner.network[0](torch.as_tensor(examples, device=device)).cpu().numpy()

    return head, [Classes(list(map(features, source.examples))) for source in sources]


def _rates(learner: Learner) -> dict[str, dict[str, float]]:
    """For each layer of ARCADe-M, the share of its learning rates above 0, and their mean."""
    if not _is_whole(learner):
        return {}
    layers: dict[str, list[torch.Tensor]] = {}
    for name, rates in learner.named_rates().items():
        part, block, *_ = name.split(".")
        layer = f"block {int(block) + 1}" if part == "0" else "output"
        layers.setdefault(layer, []).append(rates.detach().flatten().clamp(0, 1))
    joined = {layer: torch.cat(parts) for layer, parts in layers.items()}
    return {
        layer: {"share": (r > 0).float().mean().item(), "mean": r[r > 0].mean().item()}
        for layer, r in joined.items()
    }


def _is_whole(learner: Learner) -> bool:
    return isinstance(learner, GradientLearner) and learner.whole
