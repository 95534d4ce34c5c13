"""What `evaluate` returns, and the names that its trials of series and of photos share."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import pandas as pd

from wonted.evaluation.metrics import AlarmCounts

TASK = "evaluation"
RANDOM, ALWAYS = CONTROLS = "random", "always alarm"
COUNTS = [field.name for field in fields(AlarmCounts)]

type Row = dict[str, object]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The figures of each method and control on each file."""

    files: pd.DataFrame
    """A row per file and method. Where `error` says why it failed, the figures are empty."""

    @property
    def failures(self) -> pd.DataFrame:
        return self.files.loc[self.files["error"].notna(), ["file", "method", "error"]]

    def summary(self) -> pd.DataFrame:
        """A row per method: rankings are means over files, and alarms are pooled over rows.

        So that the rows compare, it takes only the files that all its methods finished.
        """
        done = self.files[self.files["error"].isna()]
        finished = done.groupby("file")["method"].transform("size") == done["method"].nunique()
        methods = done[finished].groupby("method", sort=False)
        rows = {method: _pooled(files) for method, files in methods}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def __repr__(self) -> str:
        failed = f"\n{len(self.failures)} failed: see .failures" if len(self.failures) else ""
        return self.summary().round(3).to_string() + failed


def alarm_figures(counts: AlarmCounts) -> Row:
    f1 = counts.f1 if counts.healthy_rows else math.nan  # else always alarming would be perfect
    figures = {"f1": f1, "event_f1": counts.event_f1}
    return {**figures, "healthy_flagged": counts.healthy_flagged, **asdict(counts)}


def _pooled(files: pd.DataFrame) -> dict[Any, Any]:
    row: dict[Any, Any] = {"files": len(files), **files.select_dtypes("number").mean().to_dict()}
    totals = files.filter(["unjudged_rows", "seconds"]).sum(min_count=1)
    if set(COUNTS) <= set(files):
        row |= alarm_figures(AlarmCounts(*map(int, files[COUNTS].sum())))
    return row | totals.to_dict()
