"""A series task's model, and the one path from rows to scores: fit, score, save and load.

Rows become signals, signals become residuals and a method's statistic, and calibration makes
scores of them all. Held-out rows take the same path to set the limits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wonted.arrays import Arrays, Bools, Floats, Ints, from_arrays, to_arrays
from wonted.errors import WontedError
from wonted.methods.protocol import Batching, Context, Learned, Lesson, SeriesScorer
from wonted.progress import track
from wonted.reading.series import Series
from wonted.reading.stops import Condition
from wonted.series.calibration import USUAL, unusual
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.corrections import BESIDE_ROWS, Corrections
from wonted.series.expected import Expectation, Residuals
from wonted.series.patterns import EDGE_ROWS, RECENT_ROWS, Detail, confine
from wonted.series.phase import Phase
from wonted.series.rules import Rules, outages, over_limits
from wonted.series.statistics import (
    CAUSES,
    ORDER,
    SPANS,
    Activity,
    Cause,
    Statistics,
)
from wonted.series.windows import count_near

# Four windows of the smallest size: one to hold out, and three for it to be compared with.
FEWEST_ROWS = 32
# Rows are scored in chunks of about this many cells, which bounds the working memory.
CHUNK_CELLS = 250_000


@dataclass(frozen=True)
class Baseline:
    """All that a task's normal rows show, but for the method's state."""

    channels: Channels
    phase: Phase
    expectation: Expectation
    detail: Detail
    activity: Activity
    rules: Rules
    statistics: Statistics

    def save(self) -> Arrays:
        return to_arrays(self)

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        return from_arrays(cls, arrays)


@dataclass(frozen=True, eq=False)
class Fitting:
    """A baseline that waits for the method's held-out statistics."""

    channels: Channels
    phase: Phase
    expectation: Expectation
    detail: Detail
    signals: Signals
    level: Residuals
    details: Floats
    held_out: tuple[Floats, Floats]
    """What the level and the relation leave of held-out rows."""
    may_rest: bool

    @classmethod
    def of(cls, lesson: Series, kinds: Mapping[str, str], cycle: int | None) -> Self:
        """`kinds` are those that the user gave, by channel, and `cycle` is a number of rows."""
        _check_length(lesson)
        channels = Channels.of(lesson, kinds, lesson.reading.step)
        signals = channels.signals(lesson)
        _check_length(lesson, signals.stretches)
        phase = Phase.of(channels, signals, cycle)
        slots = phase(channels, signals, 0)
        expectation, left, unexplained = Expectation.fit(channels, signals, phase, slots)
        level, _ = expectation(channels, signals, slots)
        explained = np.asarray(expectation.level.weights.any(axis=1))
        explained[expectation.level.profile.columns] |= phase.cyclic
        detail = Detail.fit(
            channels, signals, level, explained & (channels.kind == Kind.MEASUREMENT)
        )
        details, may_rest = detail(signals, level), lesson.reading.pivot is not None
        return cls(
            channels,
            phase,
            expectation,
            detail,
            signals,
            level,
            details,
            (left, unexplained),
            may_rest,
        )

    @classmethod
    def plain(cls, lesson: Series, kinds: Mapping[str, str]) -> Self:
        return cls.of(
            lesson, {k: v for k, v in kinds.items() if v not in ("context", "cycle")}, None
        )

    def lesson(self, task: str) -> list[Lesson[Floats]]:
        """What the method is to learn: one lesson, or none if no channel has patterns."""
        rows = self.details[self.channels.columns].T
        segments = [np.ascontiguousarray(rows[a:b]) for a, b in self.signals.stretches]
        return [Lesson(task, segments, first=True)] if rows.size else []

    def by_row(self, segments: Sequence[Floats]) -> Floats:
        """A method's statistics of the lesson's segments, as [channels, rows] with NaN for none."""
        statistics = np.full(self.details.shape, np.nan, np.float32)
        for (start, stop), segment in zip(self.signals.stretches, segments, strict=False):
            statistics[self.channels.columns, start:stop] = segment.T
        return statistics

    def calibrate(self, task: str, learned: Learned[Floats], context: Context) -> Baseline:
        channels, signals = self.channels, self.signals
        pattern = self.by_row(learned.held_out.get(task, ()))
        if np.isnan(pattern[channels.columns]).all(axis=1).any():
            raise WontedError("The method held out no rows to set a threshold by. Teach more rows.")
        pattern[~self.detail.trusted(channels, signals, self.level, context)] = np.nan
        rest = self.detail.rest(signals, self.level)
        doubt = self.detail.doubt(signals, self.level)
        activity, unpredicted = Activity.fit(signals, rest, doubt, self.detail)
        residuals = np.array([*self.held_out, unpredicted])
        related = self.expectation.related
        statistics = Statistics.fit(
            channels, signals, residuals, related, pattern, learned.resolution
        )
        rules = Rules.fit(channels, signals, self.may_rest)
        return Baseline(
            channels, self.phase, self.expectation, self.detail, activity, rules, statistics
        )


@dataclass(frozen=True, eq=False)
class Findings:
    """What the baseline makes of some rows, before corrections and the user's threshold."""

    signals: Signals
    scores: Floats
    """[len(CAUSES), channels, rows], signed."""
    broken: Ints
    level: Residuals
    relation: Residuals

    @property
    def sizes(self) -> Floats:
        """Each cell's score: the highest of its statistics'."""
        return np.maximum(unusual(np.abs(self.scores[:-1]).max(axis=0)), self.scores[-1])


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows in time order, with what was found in each cell. Arrays are [rows, channels]."""

    series: Series
    channel_scores: Floats
    """NaN in a cell that was not judged."""
    causes: Ints
    """Of the cells that alarm."""
    signal: Floats
    steps: Floats
    expected: Floats
    deviation: Floats
    """These four are in the units of the signal."""
    outage: Bools

    @property
    def cells(self) -> tuple[Floats, Ints, Floats, Floats, Floats, Floats]:
        return (
            self.channel_scores,
            self.causes,
            self.signal,
            self.steps,
            self.expected,
            self.deviation,
        )

    def row_scores(self) -> Floats:
        return np.fmax.reduce(self.channel_scores, axis=1).astype(np.float64)

    def part(self, rows: slice, series: Series) -> "Scored":
        """What was found in `rows`; `series` holds the same rows."""
        return Scored(series, *(array[rows] for array in list(vars(self).values())[1:]))


@dataclass(frozen=True, eq=False)
class Model:
    """A baseline, ready to score."""

    baseline: Baseline
    scorer: SeriesScorer | None
    """None where no channel has patterns."""
    threshold: float = 1.0
    limits: Sequence[Condition] = ()
    corrections: Corrections | None = None

    @cached_property
    def context(self) -> Context:
        """How far the scores of a row depend on others."""
        own, baseline = self._own_context, self.baseline
        signals = baseline.channels.reach + baseline.phase.reach + EDGE_ROWS + BESIDE_ROWS
        past = baseline.expectation.reach + RECENT_ROWS + ORDER
        before, after = baseline.rules.reach
        # A method's alarm is confined by the sharp rows and the scores within its reach.
        before = max(own.before + max(own.before, own.after, SPANS[-1], before), before)
        after = max(own.after + max(own.before, own.after, SPANS[-1], after), after)
        before = -(-(before + past + signals) // own.stride) * own.stride
        return Context(before, after + RECENT_ROWS + signals, own.stride)

    @property
    def _own_context(self) -> Context:
        return self.scorer.context if self.scorer else Context(0, 0, 1)

    def score(self, series: Series, first_row: int = 0, at_least: Floats | None = None) -> Scored:
        """Score rows that are numbered from `first_row`.

        The method's statistic [channels, rows] is taken to be `at_least` that, where it is given.
        """
        shape = series.values.shape[::-1]
        scores, signal, steps, expected, deviation = np.zeros((5, *shape), np.float32)
        causes = np.zeros(shape, np.int8)
        for seen, rows in track(list(self._chunks(series)), f"Checking {series.source}"):
            least = None if at_least is None else at_least[:, seen]
            found = self.examine(series.part(seen), first_row + seen.start, least)
            own = np.s_[:, rows.start - seen.start : rows.stop - seen.start]
            scores[:, rows], causes[:, rows] = (x[own] for x in self._verdicts(found))
            signal[:, rows] = found.signals.signal[own]
            moves = np.diff(found.signals.signal, prepend=np.float32(0))
            steps[:, rows] = (moves * (found.signals.age > 0))[own]
            best = self._best_expectation(found, causes[:, rows], own)
            expected[:, rows], deviation[:, rows] = best
        if self.limits:
            over = over_limits(self.limits, series).T
            scores[over], causes[over] = np.fmax(scores[over], 1), Cause.LIMIT
        outage = outages(self.baseline.channels, series)
        return Scored(
            series, scores.T, causes.T, signal.T, steps.T, expected.T, deviation.T, outage
        )

    def examine(
        self, series: Series, first_row: int = 0, at_least: Floats | None = None
    ) -> Findings:
        baseline, channels = self.baseline, self.baseline.channels
        signals = channels.signals(series)
        slots = baseline.phase(channels, signals, first_row)
        level, relation = baseline.expectation(channels, signals, slots)
        details = baseline.detail(signals, level)
        activity = baseline.activity(
            baseline.detail.rest(signals, level), baseline.detail.doubt(signals, level)
        )
        residuals = np.array([level.left, relation.left, activity])

        scores = baseline.statistics(channels, signals, residuals)
        broken = baseline.rules(channels, signals)
        sharp = (np.abs(scores[:-1]).max(axis=0) >= 1) | (broken > 0)
        sharp |= scores[Cause.ACTIVITY * len(SPANS)] >= USUAL  # an edge, if not an alarm

        pattern, context = np.full(details.shape, np.nan, np.float32), self._own_context
        if self.scorer:
            rows = baseline.detail.without_chance(details, sharp)[channels.columns]
            if isinstance(self.scorer, Batching):
                pattern[channels.columns] = self.scorer.over(rows, signals.stretches)
            else:
                for start, stop in signals.stretches.tolist():
                    pattern[channels.columns, start:stop] = self.scorer(rows[:, start:stop].T).T
            pattern = pattern if at_least is None else np.fmax(pattern, at_least)
            pattern[~baseline.detail.trusted(channels, signals, level, context)] = np.nan
        scores[-1] = np.fmax(baseline.statistics.pattern(pattern), 0)
        reach = context.before + RECENT_ROWS * bool(context.before), context.after
        confine(scores[-1], count_near(sharp, EDGE_ROWS, EDGE_ROWS) > 0, signals.stretches, *reach)
        return Findings(signals, scores, broken, level, relation)

    def details(self, series: Series) -> Floats:
        """What the method is given of these rows: [channels, rows]."""
        baseline, signals = self.baseline, self.baseline.channels.signals(series)
        slots = baseline.phase(baseline.channels, signals, 0)
        return baseline.detail(signals, baseline.expectation(baseline.channels, signals, slots)[0])

    def _verdicts(self, found: Findings) -> tuple[Floats, Ints]:
        """Each cell's score, and the cause of each alarm."""
        scores, broken = found.sizes, found.broken
        if self.corrections:
            scores, broken = self.corrections.apply(found, scores)
        scores /= np.float32(self.threshold)
        causes, alarms = broken.copy(), (scores >= 1) & (broken == 0)
        sizes = np.abs(found.scores[:, alarms])
        # A method alarms at nearly any fault, and so says least about which it is.
        sizes[-1] *= sizes[:-1].max(axis=0) < self.threshold
        causes[alarms] = CAUSES[sizes.argmax(axis=0)]
        np.maximum(scores, 1, out=scores, where=broken > 0)
        scores[~found.signals.present] = np.nan
        # A total has no rate in its first row, which is no missing data.
        scores[
            self.baseline.channels.total[:, None]
            & ~found.signals.present
            & ~np.isnan(found.signals.values)
            & (found.signals.age >= 0)
        ] = 0
        return scores, causes

    def _best_expectation(
        self, found: Findings, causes: Ints, own: tuple[slice, slice]
    ) -> tuple[Floats, Floats]:
        """The expected value that raised an alarm, or else the surer one, and its deviation."""
        level, relation = found.level, found.relation
        loose, tight = (r.deviation[own] + r.doubt[own] / 3 for r in (level, relation))
        if relation is level:
            return level.expected[own], loose
        alarming = np.abs(found.scores[: len(SPANS)][:, *own]).max(axis=0) >= self.threshold
        related = np.where(alarming, causes == Cause.RELATION, tight < loose)
        related &= self.baseline.expectation.related[:, None]
        return np.where(related, relation.expected[own], level.expected[own]), np.where(
            related, tight, loose
        )

    def _chunks(self, series: Series) -> Iterator[tuple[slice, slice]]:
        """The rows to look at, and those among them whose scores are then final."""
        before, after, _ = vars(self.context).values()
        size = max(CHUNK_CELLS // len(series.channels), 8 * before)
        stretches = self.baseline.channels.stretches(series) if len(series) > size else None
        for first in range(0, len(series), size):
            start = 0 if stretches is None else self.cut(stretches, max(first - before, 0))
            last = min(first + size, len(series))
            yield slice(start, min(last + after, len(series))), slice(first, last)

    def cut(self, stretches: Ints, row: int) -> int:
        """The last row up to `row` at which rows can be cut without moving the method's windows."""
        start, stop = stretches[(stretches[:, 0] <= row)][-1:].ravel().tolist() or (row, row)
        return row - (row - start) % self.context.stride if row < stop else row


def _check_length(series: Series, stretches: Ints | None = None) -> None:
    longest = int((~series.off).sum() if stretches is None else np.diff(stretches).max(initial=0))
    if longest >= FEWEST_ROWS:
        return
    problem = (
        f"{series.source} has too few rows to learn from: {longest}, and {FEWEST_ROWS} are needed."
    )
    if len(series) == longest:
        raise WontedError(f"{problem} Give a longer stretch of normal data.")
    remedy = "Give a stretch with no gaps and no stops, or resample it with --every."
    if series.off.mean() > 0.5:
        remedy = (
            f"{series.off.mean():.0%} of them are off, in the restart after a stop, or excluded:"
            " check --off and --exclude. A machine that starts every few rows needs no --off."
        )
    raise WontedError(f"{problem} Only unbroken rows count. {remedy}")
