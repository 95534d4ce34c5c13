"""What one run of the benchmark measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.datasets import Dataset, datasets
from wonted import Detector
from wonted.arrays import Bools
from wonted.progress import track

TASK = "benchmark"


@dataclass(frozen=True)
class Plan:
    data: str
    method: str
    splits: Sequence[str]
    """Of the TSB-AD collections. The others have none."""
    files: int | None
    peers: bool

    @property
    def name(self) -> str:
        return f"wonted {self.method}"

    def series(self, collection: str) -> Iterator[tuple[Dataset, pd.DataFrame, Bools]]:
        chosen = datasets(self.data, collection, self.splits if "tsb" in collection else ())
        if self.files and self.files < len(chosen):
            chosen = [chosen[i] for i in np.linspace(0, len(chosen) - 1, self.files, dtype=int)]
        for dataset in track(chosen, collection):
            yield dataset, *dataset.read()

    def taught(self, frame: pd.DataFrame, rows: int) -> Detector:
        """A detector with default settings that has learned the first rows."""
        detector = Detector()
        detector.learn(TASK, frame, method=self.method, rows=slice(rows))
        return detector
