"""The one path from rows to scores.

Rows become signals, signals become residuals and a method's statistic, and calibration makes
scores of them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.methods.protocol import Batching, Context, SeriesScorer
from wonted.progress import track
from wonted.reading.series import Series
from wonted.reading.stops import Condition
from wonted.series.baseline import Baseline
from wonted.series.calibration import USUAL, unusual
from wonted.series.channels import Signals
from wonted.series.corrections import BESIDE_ROWS, Corrections
from wonted.series.expected import BAND, Residuals
from wonted.series.moving import count_near
from wonted.series.patterns import EDGE_ROWS, RECENT_ROWS, confine
from wonted.series.rules import outages, over_limits
from wonted.series.statistics import CAUSES, ORDER, PATTERN, SPANS, Cause

# Rows are scored in chunks of about this many cells, which bounds the working memory.
CHUNK_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Findings:
    """What the baseline makes of some rows, before corrections and the user's threshold."""

    signals: Signals
    scores: Floats
    """[len(CAUSES), channels, rows], signed."""
    sizes: Floats
    """[channels, rows]: each cell's score, which is the highest of those."""
    broken: Ints
    level: Residuals
    relation: Residuals

    def alarms(self, alarm_at: float) -> Bools:
        return (self.sizes >= alarm_at) | (self.broken > 0)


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

    def part(self, rows: slice, series: Series) -> Scored:
        """What was found in `rows`; `series` holds the same rows."""
        _, *arrays = vars(self).values()
        return Scored(series, *(array[rows] for array in arrays))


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
        within = max(own.before, own.after, SPANS[-1])
        before, after = own.before + max(within, before), own.after + max(within, after)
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
        broken = baseline.rules(channels, signals)
        # A stuck sensor says nothing of the others.
        working = replace(signals, known=signals.known & (broken != Cause.STUCK))
        level, relation = baseline.expectation(channels, working, slots)
        details = baseline.detail(signals, level)
        rest, uncertainty = (
            baseline.detail.rest(signals, level),
            baseline.detail.uncertainty(signals, level),
        )
        residuals = np.array([level.values, relation.values, baseline.activity(rest, uncertainty)])

        scores = baseline.statistics(
            channels, signals, residuals, baseline.expectation.relation.gains
        )
        highest = np.maximum(scores.max(axis=0), -scores.min(axis=0))
        sharp = (highest >= 1) | (broken > 0)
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
        scores[PATTERN] = np.fmax(baseline.statistics.pattern(pattern), 0)
        reach = context.before + RECENT_ROWS * bool(context.before), context.after
        confine(
            scores[PATTERN], count_near(sharp, EDGE_ROWS, EDGE_ROWS) > 0, signals.stretches, *reach
        )
        sizes = np.maximum(unusual(highest), scores[PATTERN])
        return Findings(signals, scores, sizes, broken, level, relation)

    def details(self, series: Series) -> Floats:
        """What the method is given of these rows: [channels, rows]."""
        baseline, signals = self.baseline, self.baseline.channels.signals(series)
        slots = baseline.phase(baseline.channels, signals, 0)
        return baseline.detail(signals, baseline.expectation(baseline.channels, signals, slots)[0])

    def _verdicts(self, found: Findings) -> tuple[Floats, Ints]:
        """Each cell's score, and the cause of each alarm."""
        scores, broken = found.sizes, found.broken
        if self.corrections:
            scores, broken = self.corrections.apply(found)
        scores = scores / np.float32(self.threshold)
        causes, alarms = broken.copy(), (scores >= 1) & (broken == 0)
        sizes = np.abs(found.scores[:, alarms])
        # A method alarms at nearly any fault, and so says least about which it is.
        sizes[PATTERN] *= sizes[:PATTERN].max(axis=0) < self.threshold
        causes[alarms] = CAUSES[sizes.argmax(axis=0)]
        np.maximum(scores, 1, out=scores, where=broken > 0)
        # A total has no rate in its first row, which scores 0 and is no missing data.
        scores[np.isnan(found.signals.values) | (found.signals.age < 0)] = np.nan
        return scores, causes

    def _best_expectation(
        self, found: Findings, causes: Ints, own: tuple[slice, slice]
    ) -> tuple[Floats, Floats]:
        """The expected value that raised an alarm, or else the surer one, and its deviation."""
        level, relation = found.level, found.relation
        loose, tight = (r.deviation[own] + r.uncertainty[own] / BAND for r in (level, relation))
        if relation is level:
            return level.expected[own], loose
        alarming = np.abs(found.scores[: len(SPANS)][:, *own]).max(axis=0) >= self.threshold
        related = np.where(alarming, causes == Cause.RELATION, tight < loose)
        related &= self.baseline.expectation.related[:, None]
        expected = np.where(related, relation.expected[own], level.expected[own])
        return expected, np.where(related, tight, loose)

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
