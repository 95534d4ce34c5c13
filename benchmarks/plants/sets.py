"""The ten sets: seven in the data folder's `plants`, and three among its series.

`plants/index.csv` lists each machine with its `context` and `cycle`. `<set>/<machine>/lesson` holds
the files of one lesson, and `tests` holds files with a `label` column.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.datasets import datasets
from wonted import Detector
from wonted.arrays import Bools

TASK = "benchmark"
# Settings were chosen on the first five.
TUNING = ("tep", "hydraulic", "wind", "skab", "nab")
SETS = (*TUNING, "cmapss", "hvac", "bearings", "pv", "smd")


@dataclass(frozen=True, eq=False)
class Machine:
    name: str
    lesson: list[pd.DataFrame]
    tests: dict[str, tuple[pd.DataFrame, Bools]]
    """Each file without its labels, and the labels."""
    options: dict[str, Any] = field(default_factory=dict)
    """The context and the cycle that its owner would name."""

    def taught(self, method: str | None = None, **options: Any) -> Detector:
        detector = Detector()
        detector.learn(TASK, self.lesson, method=method, **options)
        return detector


def machines(data: str, name: str) -> Iterator[Machine]:
    index = pd.read_csv(Path(data, "plants/index.csv"), dtype=str, keep_default_na=False)
    if name not in set(index["set"]):
        for dataset in datasets(data, name):
            (frame, labels), rows = dataset.read(), dataset.train_rows
            yield Machine(
                dataset.name, [frame[:rows]], {dataset.name: (frame[rows:], labels[rows:])}
            )
    for entry in index[index["set"] == name].itertuples():
        folder = Path(data, "plants", name, entry.machine)
        lesson = [pd.read_parquet(file) for file in sorted((folder / "lesson").iterdir())]
        tests = {file.stem: pd.read_parquet(file) for file in sorted((folder / "tests").iterdir())}
        options = {"context": entry.context.split(";")} if entry.context else {}
        yield Machine(
            entry.machine,
            [frame.drop(columns="label", errors="ignore") for frame in lesson],
            {n: (x.drop(columns="label"), x["label"].to_numpy(bool)) for n, x in tests.items()},
            options | ({"cycle": entry.cycle} if entry.cycle else {}),
        )
