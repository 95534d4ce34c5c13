"""What other thresholds would do to a task's known faults, and to healthy data."""

from typing import Any

import numpy as np
import pandas as pd

from wonted.detector import Detector
from wonted.errors import WontedError

THRESHOLDS = (0.5, 0.7, 1, 1.25, 1.5, 2, 3, 5)
# At this threshold, only a broken rule alarms.
UNREACHABLE = 1e30


def trade_off(detector: Detector, task: str, healthy: Any, **selection: Any) -> pd.DataFrame:
    """By threshold: the share of `healthy` data that alarms, and the known faults that pass."""
    faults, own = detector.faults(task), detector.task(task).settings.threshold
    if not faults:
        raise WontedError(
            f'Task "{task}" has no known faults to weigh false alarms against.'
            " Keep some with: wonted fault TASK INPUT --name NAME"
        )
    trial = Detector()
    detector.copy_to(trial, [task])
    scores = []
    for threshold in (1, UNREACHABLE):
        trial.set(task, threshold=threshold, force=True)
        rows = trial.check(healthy, task, **selection).scores
        scores.append(np.r_[trial.fault_scores(task), rows[~np.isnan(rows)]])
    table = {}
    for threshold in sorted({*THRESHOLDS, own}):
        alarms = np.where(scores[1] >= 1, True, scores[0] >= threshold)
        found, flagged = alarms[: len(faults)], alarms[len(faults) :]
        passing = tuple(fault.name for fault, seen in zip(faults, found, strict=True) if not seen)
        table[threshold] = flagged.sum() / max(len(flagged), 1), int(found.sum()), passing
    columns = ["healthy_flagged", "faults_found", "passing"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("threshold")
