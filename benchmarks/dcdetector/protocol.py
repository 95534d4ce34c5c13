"""The paper's data sets and its way of counting: a fixed share flagged, then point adjustment."""

from dataclasses import dataclass

import numpy as np

from benchmarks.datasets import datasets
from wonted.arrays import Bools, Floats, runs
from wonted.evaluation.metrics import any_within, count_alarms, tolerance_of, vus_pr


@dataclass(frozen=True)
class Setting:
    window: int
    patch_sizes: tuple[int, ...]
    flagged: float
    """The share of training and test rows together that passes the threshold."""
    published: float
    """Point-adjusted F1 in Yang et al. 2023."""


SETTINGS = {
    "MSL": Setting(90, (3, 5), 0.01, 96.60),
    "SMAP": Setting(105, (3, 5, 7), 0.0085, 97.02),
    "SMD": Setting(105, (5, 7), 0.006, 87.18),
    "GECCO": Setting(90, (1, 3, 5), 0.01, 46.63),
}


@dataclass(frozen=True)
class Joined:
    """A collection's series joined end to end, standardised on the training part."""

    train: Floats
    test: Floats
    labels: Bools

    @classmethod
    def read(cls, data: str, name: str) -> Joined:
        return cls.of(datasets(data, name.lower()))

    @classmethod
    def of(cls, series) -> Joined:
        train, test, labels = [], [], []
        for dataset in series:
            frame, faulty = dataset.read()
            values = frame.select_dtypes("number").ffill().bfill().to_numpy(np.float64)
            train.append(values[: dataset.train_rows])
            test.append(values[dataset.train_rows :])
            labels.append(faulty[dataset.train_rows :])
        parts = np.concatenate(train), np.concatenate(test)
        mean, spread = parts[0].mean(axis=0), parts[0].std(axis=0)
        scaled = ((part - mean) / np.where(spread > 0, spread, 1) for part in parts)
        return cls(*(part.astype(np.float32) for part in scaled), np.concatenate(labels))

    def vus_pr(self, scores: Floats) -> float:
        return vus_pr(self.labels, scores, tolerance_of(self.test))

    def figures(self, scores: Floats, alarms: Bools) -> dict[str, float]:
        return {
            "Adjusted F1": count_alarms(self.labels, point_adjust(self.labels, alarms)).f1,
            "F1": count_alarms(self.labels, alarms).f1,
            "VUS-PR": self.vus_pr(scores),
        }


def flag_share(train_scores: Floats, test_scores: Floats, share: float) -> Bools:
    """The test rows that reach the authors' threshold, which looks at the test scores too.

    Ties count, as in the paper: a saturated softmax gives many rows a score of exactly 1.
    """
    return test_scores >= np.quantile(np.r_[train_scores, test_scores], 1 - share)


def point_adjust(labels: Bools, alarms: Bools) -> Bools:
    """The alarms, with every row of a fault flagged if any one of them is."""
    adjusted, faults = alarms.copy(), runs(labels)
    for start, stop in faults[any_within(alarms, faults)]:
        adjusted[start:stop] = True
    return adjusted
