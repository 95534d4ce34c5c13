"""ARCADe's speed: python -m benchmarks.arcade.speed"""

import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.tables import print_table
from wonted import Detector
from wonted.methods.arcade import Classes, Design, MetaTraining, Schedule, Source, draw_sequence
from wonted.methods.arcade.patch_tasks import generate_photos
from wonted.methods.arcade.series_tasks import generate_channels

TASKS = 100
OMNIGLOT = Design("blocks", (28, 28, 1), "H", "published")


def plain_step(source: Source) -> Callable[[], None]:
    """Algorithm 1 for ARCADe-H, line by line: every loss runs the whole network."""
    layers = []
    for inputs in 1, 64, 64, 64:
        layers += [nn.Conv2d(inputs, 64, 3, padding=1), nn.ReLU()]
        layers += [nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(64, eps=1e-3)]
    backbone, start = nn.Sequential(*layers, nn.Flatten()), list(nn.Linear(256, 1).parameters())
    rates = [torch.full_like(weight, 0.01, requires_grad=True) for weight in start]
    optimiser = torch.optim.Adam([*backbone.parameters(), *start, *rates])
    rng = np.random.default_rng(0)

    def loss(
        head: list[torch.Tensor], pictures: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        features = backbone(1 - pictures.squeeze(3).unsqueeze(1) / 255)
        return F.binary_cross_entropy_with_logits(F.linear(features, *head)[:, 0], labels)

    def step() -> None:
        sequence, head, total = draw_sequence(source, rng, 10, 10, 10), start, 0
        for task, support in enumerate(sequence.support):
            for _ in range(3):
                slopes = torch.autograd.grad(loss(head, support, sequence.support_labels), head)
                head = [w - a.clamp(0, 1) * g for w, a, g in zip(head, rates, slopes, strict=True)]
            total += loss(head, sequence.queries[task], sequence.labels)
            if task:
                total += loss(head, sequence.queries[rng.integers(task)], sequence.labels)
        total += sum(loss(head, queries, sequence.labels) for queries in sequence.queries)
        optimiser.zero_grad()
        total.backward()
        optimiser.step()

    return step


def meta_training() -> None:
    source = Classes(np.random.default_rng(0).integers(256, size=(800, 20, 28, 28, 1), dtype="u1"))
    steps = {"plain loop": plain_step(source)}
    for name, bfloat16 in ("float32", False), ("bfloat16", True):
        learner = OMNIGLOT.build(bfloat16=bfloat16)
        steps[name] = MetaTraining(learner, source, source, Schedule(warm_up=0)).advance
    times = {name: _median_seconds(step, 5) for name, step in steps.items()}
    print_table(
        "One meta-training step of ARCADe-H: 10 tasks of Omniglot's size",
        (
            {"code": name, "ms": round(1e3 * t), "speed-up": f"{times['plain loop'] / t:.1f}"}
            for name, t in times.items()
        ),
    )


def teaching() -> None:
    """Through `Detector`, into a store on disk."""
    rng = np.random.default_rng(0)
    lessons = {
        "500 rows": [channel[:500] for channel in generate_channels(TASKS, seed=3)],
        "2 photos at 168 px": [generate_photos(rng)[:2] for _ in range(TASKS)],
    }
    rows = []
    for name, tasks in lessons.items():
        options = {"method": "arcade"} | ({"resolution": 168} if "photos" in name else {})
        with TemporaryDirectory() as folder:
            firsts = [_taught(Detector(f"{folder}/{n}.db"), tasks[n], n, options) for n in range(6)]
            detector = Detector(f"{folder}/all.db")
            times = [_taught(detector, lesson, n, options) for n, lesson in enumerate(tasks)]
        first, last = np.median(firsts[1:], axis=0), np.median(times[-5:], axis=0)
        rows += [
            {"lesson": name, "clock": clock, "first, s": a, "last, s": b, "ratio": b / a}
            for clock, a, b in zip(("wall", "CPU"), first, last, strict=True)
        ]
    print_table(f"Teaching the first of {TASKS} tasks and the last: medians of five", rows)


def _taught(detector: Detector, lesson: object, number: int, options: dict) -> np.ndarray:
    began = time.perf_counter(), time.process_time()
    detector.learn(f"task-{number}", lesson, **options)
    return np.subtract((time.perf_counter(), time.process_time()), began)


def _median_seconds(work: Callable[[], object], repeats: int) -> float:
    moments = []
    for _ in range(2 + repeats):  # The first two warm the caches, and are not counted.
        work()
        moments.append(time.perf_counter())
    return float(np.median(np.diff(moments[1:])))


if __name__ == "__main__":
    meta_training()
    teaching()
