"""VUS-PR on TSB-AD, beside the published figures for the same files."""

import pandas as pd

from benchmarks.datasets import Dataset, published
from benchmarks.quality.plan import TASK, Plan
from benchmarks.tables import print_table
from wonted import scan
from wonted.arrays import Bools, Floats
from wonted.evaluation.metrics import average_precision, tolerance_of, vus_pr
from wonted.evaluation.series import random_scores

BEST_PEERS = 5
FAMILIAR_PEERS = ["IForest", "Sub-IForest", "MatrixProfile", "PCA", "Sub-PCA", "AnomalyTransformer"]


def taught(plan: Plan, collection: str) -> None:
    rows = []
    for dataset, frame, labels in plan.series(collection):
        scores = plan.taught(frame, dataset.train_rows).check(frame, TASK).scores
        rows += _measure(plan.name, scores, dataset, frame, labels)
    _print(plan, collection, "VUS-PR", pd.DataFrame(rows))


def scanned(plan: Plan) -> None:
    rows = []
    for dataset, frame, labels in plan.series("tsb-u"):
        rows += _measure("wonted scan", scan(frame).scores, dataset, frame, labels)
    _print(plan, "tsb-u", "VUS-PR with nothing taught", pd.DataFrame(rows).drop(columns="untaught"))


def _measure(
    method: str, scores: Floats, dataset: Dataset, frame: pd.DataFrame, labels: Bools
) -> list[dict[str, object]]:
    tolerance = tolerance_of(frame.select_dtypes("number").iloc[:, 0])
    random, rest = random_scores(len(labels)), slice(dataset.train_rows, None)
    return [
        {
            "method": name,
            "name": dataset.name,
            "source": dataset.source,
            "whole": vus_pr(labels, ranked, tolerance),
            "untaught": vus_pr(labels[rest], ranked[rest], tolerance),
            "precision": average_precision(labels, ranked),
        }
        for name, ranked in {method: scores, "random scores": random}.items()
    ]


def _print(plan: Plan, collection: str, what: str, measured: pd.DataFrame) -> None:
    files = measured[["name", "source"]].drop_duplicates()
    # A peer counts only where it has a figure for every file.
    peers = published(plan.data, collection).reindex(files["name"]).dropna(axis="columns")
    ranking = peers.mean().sort_values(ascending=False).index
    shown = [peer for n, peer in enumerate(ranking) if n < BEST_PEERS or peer in FAMILIAR_PEERS]
    theirs = peers[shown].add_suffix(" (published)")
    theirs = theirs.melt(var_name="method", value_name="whole", ignore_index=False)
    everyone = pd.concat([measured, files.join(theirs, on="name", how="inner")])
    rows = [
        {
            "Method": method,
            "Whole series": figures["whole"].mean(),
            **({"Untaught rows": figures["untaught"].mean()} if "untaught" in figures else {}),
            "Mean over sources": figures.groupby("source")["whole"].mean().mean(),
            "Average precision": figures["precision"].mean(),
        }
        for method, figures in everyone.groupby("method")
    ]
    title = f"{collection}: {what}, {len(files)} {' and '.join(plan.splits)} files"
    print_table(title, sorted(rows, key=lambda row: -row["Whole series"]))
