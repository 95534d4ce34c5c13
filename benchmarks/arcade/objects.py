"""Retained accuracy as a user gets it: python -m benchmarks.arcade.objects DATA

Each task is taught its class's first ten pictures through `Detector`. Then as many later pictures
of that class as of untaught ones are checked with no task name, at the default threshold.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.arcade import data
from benchmarks.tables import print_table
from wonted import Detector
from wonted.progress import track

SHOTS, QUERIES = 10, 10


def figures(classes: np.ndarray, tasks: int, sequences: int, **options: object) -> dict[str, float]:
    alarms = []
    for index in track(range(sequences), "Testing sequences"):
        rng, detector, queries = np.random.default_rng(index), Detector(), []
        for usual, *others in np.array_split(rng.permutation(len(classes)), tasks):
            detector.learn(f"class-{usual}", list(classes[usual, :SHOTS]), **options)
            queries += list(rng.permutation(classes[usual, SHOTS:])[:QUERIES])
            queries += [rng.choice(classes[other, SHOTS:]) for other in rng.choice(others, QUERIES)]
        checked = detector.check(queries)
        alarms.append(checked.alarms.reshape(tasks, 2, QUERIES).mean(axis=(0, 2)))
    normal, anomalous = np.transpose(alarms)
    accuracy = (1 - normal + anomalous) / 2
    return {
        "retained accuracy": accuracy.mean(),
        "± (95%)": 1.96 * accuracy.std(ddof=1) / np.sqrt(sequences),
        "normal flagged": normal.mean(),
        "others flagged": anomalous.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", choices=["cifar", "omniglot"], default="cifar")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--tasks", type=int, default=5)
    parser.add_argument("--sequences", type=int, default=10)
    parser.add_argument("--pictures", type=int, default=20, help="the first so many of each class")
    parser.add_argument("--prior", type=Path, nargs="*", default=[None])
    given = parser.parse_args()
    examples = getattr(data.load(given.set, given.data), given.split).examples
    classes = np.broadcast_to(examples, (*examples.shape[:-1], 3))[:, : given.pictures]
    print_table(
        f"{given.set}, {given.tasks} tasks, {given.sequences} sequences; chance is 0.5",
        (
            {"prior": prior.stem if prior else "shipped"}
            | figures(classes, given.tasks, given.sequences, method="arcade", prior=prior)
            for prior in given.prior
        ),
    )


if __name__ == "__main__":
    main()
