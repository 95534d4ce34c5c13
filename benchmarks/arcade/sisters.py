"""What meta-training is for: python -m benchmarks.arcade.sisters DATA

Each machine is taught the last 128 of its healthy rows, and judged on its test rows. Its prior is
meta-trained, as `wonted meta-train` does by default, on the healthy rows of other machines.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import datasets
from benchmarks.tables import print_table
from wonted import Detector, meta_train
from wonted.arrays import Bools
from wonted.evaluation.metrics import average_precision
from wonted.methods.arcade import Prior

ROWS = 128
FOLDS = {"smd": 3, "pv": 2}


@dataclass(frozen=True)
class Machine:
    name: str
    healthy: pd.DataFrame
    test: pd.DataFrame
    labels: Bools


def machines(data: Path, collection: str) -> Iterator[Machine]:
    for dataset in datasets(data, collection):
        (frame, labels), taught = dataset.read(), dataset.train_rows
        yield Machine(dataset.name, frame[:taught], frame[taught:], labels[taught:])
    for folder in sorted(data.glob(f"plants/{collection}/*")):
        healthy, test = pd.read_parquet(folder / "lesson"), pd.read_parquet(folder / "tests")
        yield Machine(
            folder.name, healthy, test.drop(columns="label"), test["label"].to_numpy(bool)
        )


def precisions(machine: Machine, sisters: Prior) -> dict[str, float]:
    untrained = Prior(sisters.design, sisters.design.build(), {})
    found = {}
    for name, options in {
        "sisters' prior": {"method": "arcade", "prior": sisters.to_bytes()},
        "not meta-trained": {"method": "arcade", "prior": untrained.to_bytes()},
        "shipped prior": {"method": "arcade"},
        "nearest": {},
    }.items():
        detector = Detector()
        detector.learn("machine", machine.healthy[-ROWS:], **options)
        found[name] = average_precision(machine.labels, detector.check(machine.test).scores)
    random = np.random.default_rng(0).random(len(machine.labels))
    return found | {"random scores": average_precision(machine.labels, random)}


def unseen(fleet: list[Machine], folds: int, runs: Path) -> Iterator[dict[str, object]]:
    for fold in range(folds):
        folder = runs / str(fold)
        folder.mkdir(parents=True, exist_ok=True)
        for index, machine in enumerate(fleet):
            if index % folds != fold and not (file := folder / f"{machine.name}.parquet").exists():
                machine.healthy.to_parquet(file)
        prior = meta_train(folder, folder.with_suffix(".safetensors"))
        for machine in fleet[fold::folds]:
            if machine.labels.any():
                yield {"machine": machine.name, **precisions(machine, prior)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=FOLDS, action="append")
    parser.add_argument("--runs", type=Path, default=Path("runs/sisters"))
    given = parser.parse_args()
    for collection in given.only or FOLDS:
        fleet = list(machines(given.data, collection))
        rows = list(unseen(fleet, FOLDS[collection], given.runs / collection))
        mean = {"machine": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}
        print_table(f"{collection}: average precision after {ROWS} rows", [*rows, mean])


if __name__ == "__main__":
    main()
