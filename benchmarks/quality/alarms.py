"""Alarms at the default threshold, on the untaught rows, with no point adjustment."""

from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.datasets import series_folder
from benchmarks.quality.plan import TASK, Plan
from benchmarks.tables import print_table
from wonted import Result
from wonted.arrays import Bools, Ints
from wonted.evaluation.metrics import AlarmCounts
from wonted.evaluation.series import Truth

ANOMALY_FREE_TAUGHT = 2000


def pooled(plan: Plan, collection: str) -> None:
    totals, files = defaultdict(AlarmCounts), 0
    for dataset, frame, labels in plan.series(collection):
        files += 1
        for method, counts in _contest(plan, frame, labels, dataset.train_rows).items():
            totals[method] += counts
    rows = [
        {
            "Method": method,
            "F1": counts.f1,
            "Healthy rows flagged": f"{counts.healthy_flagged:.1%}",
            "Faulty rows missed": f"{counts.faulty_missed:.1%}",
            "Faults found": f"{counts.faults_found} of {counts.faults}",
            "False incidents": counts.false_incidents,
        }
        for method, counts in totals.items()
    ]
    print_table(f"{collection}: alarms, pooled over {files} files", rows)


def anomaly_free(plan: Plan) -> None:
    path = series_folder(plan.data) / "raw/anomaly-free/anomaly-free.csv"
    frame = pd.read_csv(path, sep=";", parse_dates=["datetime"])
    contest = _contest(plan, frame, np.zeros(len(frame), bool), ANOMALY_FREE_TAUGHT)
    rows = [
        {
            "Method": method,
            "Rows flagged": f"{counts.healthy_flagged:.1%}",
            "Incidents": counts.false_incidents,
        }
        for method, counts in contest.items()
    ]
    print_table(f"anomaly-free: taught its first {ANOMALY_FREE_TAUGHT:,} rows", rows)


def blame(plan: Plan) -> None:
    """A fault's blame is the first channel of the incident that fits its rows most closely."""
    known = pd.read_csv(series_folder(plan.data) / "smd/blame.csv", dtype={"channels": str})
    faults, right, by_chance = 0, [], []
    for dataset, frame, _ in plan.series("smd"):
        result = plan.taught(frame, dataset.train_rows).check(frame, TASK)
        spans, channels = _spans(result), frame.select_dtypes("number").columns
        for fault in known[known["name"] == dataset.name].itertuples():
            faults += 1
            if result.alarms[fault.start : fault.stop].any():
                shared = np.minimum(spans[:, 1], fault.stop) - np.maximum(spans[:, 0], fault.start)
                either = np.maximum(spans[:, 1], fault.stop) - np.minimum(spans[:, 0], fault.start)
                closest = result.incidents[(shared / either).argmax()]
                guilty = channels[[int(number) for number in fault.channels.split()]]
                right.append(closest.channels[0] in guilty)
                by_chance.append(len(guilty) / len(channels))
    rows = [
        {"Method": method, "A guilty channel is blamed first": f"{np.mean(outcomes):.1%}"}
        for method, outcomes in {plan.name: right, "a random channel": by_chance}.items()
    ]
    print_table(f"smd: blame, in the {len(right)} faults found of {faults}", rows)


def _contest(plan: Plan, frame: pd.DataFrame, labels: Bools, taught: int) -> dict[str, AlarmCounts]:
    truth = Truth(labels, untaught=np.arange(len(labels)) >= taught)
    result = plan.taught(frame, taught).check(frame, TASK)
    counts = {plan.name: truth.count(result.alarms, _spans(result))}
    if plan.peers:
        counts["PyOD IForest"] = truth.count(iforest_alarms(frame, taught))
    if labels.any():
        counts |= {name: truth.count(alarms) for name, alarms in truth.control_alarms().items()}
    return counts


def iforest_alarms(frame: pd.DataFrame, taught: int) -> Bools:
    """PyOD's IForest as it comes: row by row, with its own threshold."""
    from pyod.models.iforest import IForest

    values = frame.select_dtypes("number").to_numpy()
    return IForest(random_state=0).fit(values[:taught]).predict(values).astype(bool)


def _spans(result: Result) -> Ints:
    spans = [(incident.start_row, incident.stop_row) for incident in result.incidents]
    return np.array(spans, int).reshape(-1, 2)
