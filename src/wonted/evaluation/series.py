"""Teaching a method, checking a labelled series with it, and measuring the result."""

import time
from collections.abc import Mapping, Sequence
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
from wonted.evaluation.outcome import ALWAYS, RANDOM, TASK, Row, alarm_figures
from wonted.reading.labels import label_columns
from wonted.reading.read import load_tables, read_labels
from wonted.reading.table import Table, matching
from wonted.series.result import SeriesResult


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

    def control_alarms(self, rate: float | None = None) -> dict[str, Bools]:
        """Each control's alarms. Random ones come at `rate`, by default that of faulty rows."""
        rate = self.labels[self.untaught].mean() if rate is None else rate
        random = random_scores(len(self.labels)) > 1 - rate
        return {RANDOM: random, ALWAYS: np.ones_like(random)}


@dataclass(frozen=True, eq=False)
class Checked:
    """One method's scores of one series."""

    truth: Truth
    scores: Floats
    ranked: Bools
    """The rows that count in the rankings."""
    tolerance: int
    figures: Row
    """The figures that do not depend on the other series."""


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

    def __call__(self, source: Any) -> Checked:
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
        figures = alarm_figures(truth.count(scores >= 1, incidents))
        figures |= {"unjudged_rows": int(np.isnan(scores[untaught]).sum()), "seconds": seconds}
        ranked = untaught | self._rank_taught
        return Checked(truth, scores, ranked, tolerance_of(series.values), figures)

    def figures(self, checked: Sequence[Checked]) -> list[dict[str, Row]]:
        """For each series, the figures of the method and then of the controls.

        A series that is faulty throughout says nothing by itself. It is ranked against the healthy
        rows of the others, and random alarms come as often as faulty rows do in all.
        """
        rate = np.concatenate([x.truth.labels[x.truth.untaught] for x in checked]).mean()
        healthy = np.concatenate([x.scores[x.ranked & ~x.truth.labels] for x in checked])
        results = []
        for one in checked:
            labels, scores = one.truth.labels[one.ranked], one.scores[one.ranked]
            random = random_scores(len(one.scores))[one.ranked]
            if labels.all():
                labels, scores = np.r_[np.zeros(len(healthy), bool), labels], np.r_[healthy, scores]
                random = random_scores(len(labels))
            controls = one.truth.control_alarms(rate).items()
            rows = {name: alarm_figures(one.truth.count(alarms)) for name, alarms in controls}
            rows[RANDOM] = _ranking(labels, random, one.tolerance) | rows[RANDOM]
            results.append(
                {self._method: _ranking(labels, scores, one.tolerance) | one.figures, **rows}
            )
        return results

    def _taught(self, tables: list[Table], rows: slice | None) -> Detector:
        given = self._options.get("ignore") or []
        ignore = [given] if isinstance(given, str) else list(given)
        # No label reaches learning, not even to leave rows out.
        ignore += label_columns(tables[0])
        # Labels under a name of the user's own would otherwise be taught as a channel.
        if isinstance(self._labels, str) and matching(self._labels, tables[0].names):
            ignore.append(self._labels)
        detector, options = Detector(), {**self._options, "ignore": ignore}
        detector.learn(TASK, tables, method=self._method, rows=rows, **options)
        return detector


def _ranking(labels: Bools, scores: Floats, tolerance: int) -> Row:
    if labels.all():  # any scores at all would be perfect
        return dict.fromkeys(("vus_pr", "auroc", "average_precision"), np.nan)
    return {
        "vus_pr": vus_pr(labels, scores, tolerance),
        "auroc": auroc(labels, scores),
        "average_precision": average_precision(labels, scores),
    }
