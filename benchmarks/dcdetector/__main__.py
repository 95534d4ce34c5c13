"""The paper's table and an ablation: `python -m benchmarks.dcdetector DATA`.

Each finished cell is kept under `--cache`, so an interrupted run resumes. Delete that folder after
changing the code.
"""

import argparse
import json
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.datasets import Dataset, datasets
from benchmarks.dcdetector.forms import Form, authors_form
from benchmarks.dcdetector.protocol import SETTINGS, Joined, flag_share
from benchmarks.tables import print_table
from wonted import Detector
from wonted.evaluation.metrics import tolerance_of, vus_pr
from wonted.methods import build_method
from wonted.methods.protocol import Lesson

# Windows in a batch: the authors' form sees all the channels of each, and ours sees one channel.
AUTHORS_BATCH, OUR_BATCH = 8, 32
OUR_STEPS = 150

AUTHORS_VARIANTS = {
    "The authors' form": {},
    "Untrained": {"trained": False},
    "No stop-gradient": {"stop_gradients": (False, False)},
    "Stop-gradient in the patch-wise half only": {"stop_gradients": (True, False)},
    "Stop-gradient in the in-patch half only": {"stop_gradients": (False, True)},
    "No instance normalisation": {"instance_norm": False},
    "Patch size 5 only": {"patch_sizes": (5,)},
    "Halves summed": {"signs": (1, 1)},
    "Opposite sign": {"signs": (1, -1)},
}
OUR_VARIANTS = {
    "Our form, one network, bare discrepancy": {},
    "Untrained": {"trained": False},
    "No stop-gradient": {"stop_gradients": (False, False)},
    "Instance normalisation": {"instance_norm": True},
    "Patch size 4 only": {"patch_sizes": (4,)},
    "Patch size 12 only": {"patch_sizes": (12,)},
    "Maps summed over patch sizes": {"summed_maps": True},
    "The authors' loss": {"signs": (-1, 1)},
    "Opposite sign": {"signs": (-1, -1)},
}
METHOD_VARIANTS = {
    "Scored by departure from the usual discrepancy": {"window": Form.window},
    "The same, with up to three windows (the default)": {},
}

joined = lru_cache(maxsize=1)(Joined.read)


@dataclass(frozen=True)
class Run:
    data: str
    steps: int
    cache: Path

    def cell(self, measure, *arguments):
        """What `measure` returns, from the cache if it has been run before."""
        key = repr((self.data, measure.__name__, arguments))
        path = self.cache / f"{sha256(key.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            unfinished = path.with_suffix(".part")
            unfinished.write_text(json.dumps(measure(self.data, *arguments)))
            unfinished.replace(path)
        return json.loads(path.read_text())


def by_share(data: str, name: str, form: Form | None, steps: int) -> dict[str, float]:
    """A form's scores, or random ones, under the authors' threshold."""
    series = joined(data, name)
    if form is None:
        random = np.random.default_rng(0)
        train, test = random.random(len(series.train)), random.random(len(series.test))
    else:
        model = form.fit(series.train, steps, AUTHORS_BATCH)
        train, test = form.score(model, series.train), form.score(model, series.test)
    return series.figures(test, flag_share(train, test, SETTINGS[name].flagged))


def by_detector(data: str, name: str, method: str) -> dict[str, float]:
    """A method of the product, with default settings and its own threshold."""
    series, detector = joined(data, name), Detector()
    detector.learn(name, series.train, method=method)
    result = detector.check(series.test)
    return series.figures(result.scores, result.alarms)


def method_scores(train, rows, options: dict):
    """The method's highest raw score in each row: no calibration, and none of the shared checks."""
    method = build_method("dcdetector", "series", options)
    state = method.learn([Lesson("task", [train], first=True)]).state
    return method.scorer(state)(rows).max(axis=1)


def alone(data: str, dataset: Dataset) -> float:
    """VUS-PR over a whole series, from the channels that took more than two values when taught."""
    series, (frame, labels) = Joined.of([dataset]), dataset.read()
    measured = np.array([len(np.unique(channel)) > 2 for channel in series.train.T])
    rows = np.concatenate([series.train, series.test])[:, measured | ~measured.any()]
    scores = method_scores(rows[: dataset.train_rows], rows, {})
    return vus_pr(labels, scores, tolerance_of(frame.select_dtypes("number").iloc[:, 0]))


def on_tuning_files(data: str, variant: Form | dict | None) -> float:
    """Mean VUS-PR on the untaught rows: of a form, of the method's options, or of random scores."""
    figures = []
    for dataset in datasets(data, "tsb-u", ["tuning"]):
        series = Joined.of([dataset])
        if variant is None:
            scores = np.random.default_rng(0).random(len(series.test))
        elif isinstance(variant, Form):
            scores = variant.score(variant.fit(series.train, OUR_STEPS, OUR_BATCH), series.test)
        else:
            scores = method_scores(series.train, series.test, variant)
        figures.append(series.vus_pr(scores))
    return float(np.mean(figures))


def paper_form(name: str, **changes) -> Form:
    return replace(authors_form(SETTINGS[name].window, SETTINGS[name].patch_sizes), **changes)


def percent(share: float) -> str:
    return f"{100 * share:.2f}"


def paper_tables(run: Run) -> None:
    adjusted, unadjusted = [], []
    for name, setting in SETTINGS.items():
        cells = {
            "Authors' form": run.cell(by_share, name, paper_form(name), run.steps),
            "Untrained": run.cell(by_share, name, paper_form(name, trained=False), run.steps),
            "Random": run.cell(by_share, name, None, run.steps),
        }
        row = {"Data": name, "Paper": f"{setting.published:.2f}"}
        adjusted.append(row | {key: percent(cell["Adjusted F1"]) for key, cell in cells.items()})
        cells |= {
            method: run.cell(by_detector, name, method) for method in ("dcdetector", "nearest")
        }
        for figure in ("VUS-PR", "F1"):
            row = {"Data": name, "Figure": figure}
            unadjusted.append(row | {key: cell[figure] for key, cell in cells.items()})
    print_table(f"Point-adjusted F1, after {run.steps} steps of {AUTHORS_BATCH} windows", adjusted)
    print_table("The same data without point adjustment", unadjusted)


def ablation_tables(run: Run) -> None:
    forms = {title: paper_form("MSL", **changes) for title, changes in AUTHORS_VARIANTS.items()}
    rows = []
    for title, form in (forms | {"Random scores": None}).items():
        cell = run.cell(by_share, "MSL", form, run.steps)
        rows.append({"Variant": title} | cell | {"Adjusted F1": percent(cell["Adjusted F1"])})
    print_table("Ablation of the authors' form, on MSL", rows)

    forms = {title: Form(**changes) for title, changes in OUR_VARIANTS.items()}
    variants = forms | METHOD_VARIANTS | {"Random scores": None}
    print_table(
        "Ablation of our form, on the untaught rows of the tsb-u tuning files",
        (
            {"Variant": key, "VUS-PR": run.cell(on_tuning_files, each)}
            for key, each in variants.items()
        ),
    )


def alone_table(run: Run) -> None:
    row = {
        collection: np.mean(
            [run.cell(alone, each) for each in datasets(run.data, collection, ["eva"])]
        )
        for collection in ("tsb-u", "tsb-m")
    }
    print_table("VUS-PR of the method alone, on the eva files", [row])


TABLES = {"paper": paper_tables, "ablation": ablation_tables, "alone": alone_table}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds series/index.csv")
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--steps", type=int, default=600, help="of training, for the authors' form")
    parser.add_argument("--cache", type=Path, default=Path("runs/dcdetector"))
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    for table in [given.only] if given.only else TABLES:
        TABLES[table](Run(given.data, given.steps, given.cache))
