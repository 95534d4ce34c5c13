"""Fitting a baseline to normal rows, and setting its limits from those that were held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wonted.arrays import Arrays, Floats, Ints, from_arrays, to_arrays
from wonted.errors import WontedError
from wonted.methods.protocol import Context, Learned, Lesson
from wonted.reading.series import Series
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.expected import Expectation, Residuals
from wonted.series.patterns import Detail
from wonted.series.phase import Phase
from wonted.series.rules import Rules
from wonted.series.statistics import Activity, Statistics

# Four windows of the smallest size: one to hold out, and three for it to be compared with.
FEWEST_ROWS = 32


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
    def of(
        cls, lesson: Series, kinds: Mapping[str, str], cycle: int | None, relate: bool = True
    ) -> Self:
        """`kinds` are those that the user gave, by channel, and `cycle` is a number of rows."""
        _check_length(lesson)
        channels = Channels.of(lesson, kinds, lesson.reading.step)
        signals = channels.signals(lesson)
        _check_length(lesson, signals.stretches)
        phase = Phase.of(channels, signals, cycle)
        slots = phase(channels, signals, 0)
        expectation, left, unexplained = Expectation.fit(channels, signals, phase, slots, relate)
        level, _ = expectation(channels, signals, slots)
        explained = np.asarray(expectation.level.weights.any(axis=1))
        explained[expectation.level.profile.columns] |= phase.cyclic
        explained &= channels.kind == Kind.MEASUREMENT
        detail = Detail.fit(channels, signals, level, explained)
        held_out, may_rest = (left, unexplained), lesson.reading.pivot is not None
        details = detail(signals, level)
        return cls(
            channels, phase, expectation, detail, signals, level, details, held_out, may_rest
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
        uncertainty = self.detail.uncertainty(signals, self.level)
        activity, unpredicted = Activity.fit(signals, rest, uncertainty, self.detail)
        residuals = np.array([*self.held_out, unpredicted])
        related = self.expectation.related
        statistics = Statistics.fit(
            channels, signals, residuals, related, pattern, learned.resolution
        )
        rules = Rules.fit(channels, signals, self.may_rest)
        return Baseline(
            channels, self.phase, self.expectation, self.detail, activity, rules, statistics
        )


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
