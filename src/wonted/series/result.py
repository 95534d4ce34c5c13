"""The result of checking a series: scored rows, put back into the input's order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from wonted.arrays import Floats, Ints, where
from wonted.methods.protocol import Illustrated
from wonted.reading.series import Series, time_index
from wonted.result import Finding, Judged, Result, Status
from wonted.series.channels import Kind
from wonted.series.expected import BAND
from wonted.series.model import Scored
from wonted.series.task import SeriesTask

# Enough of each taught segment to find a likeness in, however long the lessons are.
SEARCHED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class TaskResult:
    """One task's rows of a result. It reads the lessons only if a report asks about them."""

    task: SeriesTask
    scored: Scored
    findings: Sequence[Finding]
    read_lessons: Callable[[], Sequence[Series]] = list

    def judged(self) -> Judged:
        series, totals = self.scored.series, self.task.model.baseline.channels.total
        return Judged(
            self.task.name,
            self.task.settings.method,
            series,
            self.scored.row_scores(),
            self.findings,
            self.nearest_taught,
            self.illustrate,
            list(compress(series.channels, totals)),
            self.expected_band,
        )

    def frame(self, cells: Floats) -> pd.DataFrame:
        """Cells [rows, channels] by name, without a column that only numbers cycles."""
        series, kinds = self.scored.series, self.task.model.baseline.channels.kind
        frame = pd.DataFrame(cells, series.index, series.channels, copy=False)
        return frame.loc[:, kinds != Kind.CYCLE] if Kind.CYCLE in kinds else frame

    def expected(self) -> Floats:
        """[rows, channels]. A total's is its last reading plus the expected rise."""
        channels, series = self.task.model.baseline.channels, self.scored.series
        expected = channels.centre + channels.scale * self.scored.expected
        for c in where(channels.total):
            expected[:, c] += np.r_[np.nan, series.values[:-1, c]]
            expected[series.starts, c] = np.nan
        for c in where(channels.turn):
            expected[:, c] %= channels.turn[c]
        expected[:, ~channels.judged] = series.values[:, ~channels.judged]
        expected[np.isnan(self.scored.channel_scores).all(axis=1)] = np.nan
        return expected

    def expected_band(self, channel: str, rows: slice) -> tuple[Floats, Floats]:
        channels, c = self.task.model.baseline.channels, self.scored.series.channels.index(channel)
        middle = channels.level(self.scored.expected[rows, c].astype(np.float64), c)
        width = BAND * channels.scale[c] * self.scored.deviation[rows, c]
        middle[np.isnan(self.scored.channel_scores[rows, c]) | ~channels.judged[c]] = np.nan
        return middle - width, middle + width

    def nearest_taught(self, channel: str, rows: slice) -> Floats:
        series, baseline = self.scored.series, self.task.model.baseline
        c = series.channels.index(channel)
        taught = [
            lesson.values[start : min(stop, start + SEARCHED_ROWS), c]
            for lesson in self._lessons
            for start, stop in pairwise([*lesson.starts, len(lesson)])
        ]
        seen = series.values[rows, c][: max(map(len, taught), default=0)]
        by_shape = bool(baseline.channels.total[c] or baseline.detail.drift[c] > 0.5)
        matches = [_match(seen, t, by_shape) for t in taught if len(t) >= len(seen)]
        return min(matches, key=lambda match: match[0])[1] if matches else seen[:0]

    def illustrate(self, channel: str, row: int) -> dict[str, tuple[Floats, Floats]]:
        model, c = self.task.model, self.scored.series.channels.index(channel)
        scorer = model.scorer
        if not isinstance(scorer, Illustrated) or c not in model.baseline.channels.columns:
            return {}

        def maps(series: Series, row: int) -> dict[str, Floats]:
            start = max(row - model.context.before, 0)
            rows = series.part(slice(start, row + model.context.after + 1))
            return scorer.illustrate(model.details(rows)[c], row - start)

        taught = maps(self._lessons[0], len(self._lessons[0]) // 2)
        here = maps(self.scored.series, row)
        return {title: (taught[title], here[title]) for title in here if title in taught}

    @cached_property
    def _lessons(self) -> Sequence[Series]:
        return self.read_lessons()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SeriesResult(Result):
    channel_scores: pd.DataFrame
    """A column per channel, on the input's index. A row's score is the highest of them."""
    parts: Sequence[Judged]
    """One for each task: several where a long table was split by machine."""
    by_task: Sequence[TaskResult] = ()

    @property
    def expected(self) -> pd.DataFrame:
        """Each channel's expected value in its own units, shaped like `channel_scores`."""
        return _in_order(self.by_task, [one.expected() for one in self.by_task])

    def to_table(self) -> pd.DataFrame:
        """`to_frame`, led by each row's time where the input had times but not as its index."""
        frame, all_series = self.to_frame(), [part.series for part in self.parts]
        times = [series.times for series in all_series if series.times is not None]
        if len(times) == len(all_series) and not isinstance(frame.index, pd.DatetimeIndex):
            in_order = np.concatenate(times)[_order(all_series)]
            frame.insert(0, "time", time_index(in_order, all_series[0].zone, None))
        return frame

    def page(self) -> str:
        from wonted.report.series_page import series_page

        return series_page(self, self.parts)


def assemble(by_task: Sequence[TaskResult]) -> SeriesResult:
    parts = [one.judged() for one in by_task]
    all_series = [part.series for part in parts]
    order = _order(all_series)
    scores = np.concatenate([part.scores for part in parts])
    status = np.where(np.isnan(scores), np.int8(Status.NO_DATA), np.int8(Status.JUDGED))
    status[np.concatenate([series.off for series in all_series])] = Status.OFF
    channel_scores = _in_order(by_task, [one.scored.channel_scores for one in by_task])
    names = [part.task for part in parts if part.task is not None]
    codes = np.repeat(np.arange(len(parts)) if names else -1, [len(s) for s in all_series])
    return SeriesResult(
        scores=scores[order],
        incidents=[finding.incident for part in parts for finding in part.findings],
        tasks=pd.Categorical.from_codes(codes[order], pd.Index(names), validate=False),
        status_codes=status[order],
        index=channel_scores.index,
        notes=tuple(dict.fromkeys(note for series in all_series for note in series.notes)),
        channel_scores=channel_scores,
        parts=parts,
        by_task=by_task,
    )


def _order(all_series: Sequence[Series]) -> slice | Ints:
    """What puts the rows of these series, end to end, into the input's order."""
    positions = np.concatenate([series.positions for series in all_series])
    in_order = (positions[1:] > positions[:-1]).all()
    return slice(None) if in_order else np.argsort(positions, kind="stable")


def _in_order(by_task: Sequence[TaskResult], cells: Sequence[Floats]) -> pd.DataFrame:
    frames = [one.frame(own) for one, own in zip(by_task, cells, strict=True)]
    order = _order([one.scored.series for one in by_task])
    return (pd.concat(frames) if len(frames) > 1 else frames[0]).iloc[order]


def _match(seen: Floats, taught: Floats, by_shape: bool) -> tuple[float, Floats]:
    """The least squared distance from `seen` to a stretch of `taught`, and that stretch."""
    from scipy.signal import correlate  # slow to import, and only a report needs it

    known = taught[~np.isnan(taught)]
    centre = known.mean() if len(known) else 0
    query, pool = np.nan_to_num(seen - centre), np.nan_to_num(taught - centre)
    rows = len(query)
    if by_shape:
        query = query - query.mean()
    sums, squares = (np.cumsum(np.r_[0, pool**power]) for power in (1, 2))
    distances = (
        squares[rows:] - squares[:-rows] - 2 * correlate(pool, query, "valid") + query @ query
    )
    if by_shape:
        distances -= (sums[rows:] - sums[:-rows]) ** 2 / rows
    best = int(distances.argmin())
    return float(distances[best]), taught[best : best + rows]
