"""Teaching a method, checking a labelled series with it, and setting the two against each other."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.evaluation.metrics import (
    AlarmCounts,
    auroc,
    average_precision,
    count_alarms,
    tolerance_of,
    vus_pr,
)
from wonted.evaluation.outcome import ALWAYS, RANDOM, Row, alarm_figures
from wonted.reading.read import load_tables, read_labels
from wonted.reading.table import Table, matching
from wonted.series.result import SeriesResult

TASK = "evaluation"


@dataclass(frozen=True, eq=False)
class Truth:
    """The labels of one series. Alarms count only in its untaught rows."""

    labels: Bools
    untaught: Bools

    def count(self, alarms: Bools, incidents: Ints | None = None) -> AlarmCounts:
        if incidents is not None:
            spans = np.searchsorted(np.flatnonzero(self.untaught), incidents).reshape(-1, 2)
            incidents = spans[spans[:, 0] < spans[:, 1]]
        return count_alarms(self.labels[self.untaught], alarms[self.untaught], incidents)

    def control_alarms(self) -> dict[str, Bools]:
        """Random alarms, as many as there are faulty rows, and an alarm on every row."""
        random = random_scores(len(self.labels)) > 1 - self.labels[self.untaught].mean()
        return {RANDOM: random, ALWAYS: np.ones_like(random)}


def random_scores(rows: int) -> Floats:
    return np.random.default_rng(0).random(rows)


class SeriesTrial:
    """One method, tried on one series after another. A separate normal file is taught once."""

    def __init__(
        self,
        method: str,
        options: Mapping[str, Any],
        *,
        teach_rows: int | None,
        normal: Any,
        labels: Any,
        rank_taught: bool,
    ) -> None:
        self._method, self._options, self._labels = method, options, labels
        self._teach_rows, self._rank_taught = teach_rows or 0, rank_taught
        tables = None if normal is None else load_tables(normal, options.get("encoding"))
        self._detector = None if tables is None else self._taught(tables, rows=None)

    def __call__(self, source: Any) -> dict[str, Row]:
        """The figures of the method, then of the controls."""
        tables = load_tables(source, self._options.get("encoding"))
        began = time.perf_counter()
        detector = self._detector or self._taught(tables, rows=slice(self._teach_rows))
        [judged] = cast(SeriesResult, detector.check(tables, TASK)).parts
        seconds = time.perf_counter() - began

        series, scores = judged.series, judged.scores
        untaught = series.positions >= self._teach_rows
        if not untaught.any():
            raise WontedError(
                f"{series.source} has no rows after the {self._teach_rows:,} that were taught."
                " Teach fewer with --teach-rows."
            )
        truth = Truth(read_labels(tables, series, self._labels), untaught)
        incidents = np.array([(found.rows.start, found.rows.stop) for found in judged.findings])
        counts = {self._method: truth.count(scores >= 1, incidents)}
        counts |= {name: truth.count(alarms) for name, alarms in truth.control_alarms().items()}

        figures = {name: alarm_figures(count) for name, count in counts.items()}
        rows, tolerance = untaught | self._rank_taught, tolerance_of(series.values)
        for name, ranked in {self._method: scores, RANDOM: random_scores(len(scores))}.items():
            figures[name] = _ranking(truth.labels[rows], ranked[rows], tolerance) | figures[name]
        unjudged = int(np.isnan(scores[untaught]).sum())
        figures[self._method] |= {"unjudged_rows": unjudged, "seconds": seconds}
        return figures

    def _taught(self, tables: list[Table], rows: slice | None) -> Detector:
        given = self._options.get("ignore") or []
        ignore = [given] if isinstance(given, str) else list(given)
        # Labels under a name of the user's own would otherwise be taught as a channel.
        if isinstance(self._labels, str) and matching(self._labels, tables[0].names):
            ignore.append(self._labels)
        detector, options = Detector(), {**self._options, "ignore": ignore}
        detector.learn(TASK, tables, method=self._method, rows=rows, **options)
        return detector


def _ranking(labels: Bools, scores: Floats, tolerance: int) -> Row:
    return {
        "vus_pr": vus_pr(labels, scores, tolerance),
        "auroc": auroc(labels, scores),
        "average_precision": average_precision(labels, scores),
    }
