"""A learned series task, and the one loop that scores rows with any method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wonted.arrays import Arrays, Bools, Floats, Ints, runs, unnest
from wonted.methods.protocol import Context, SeriesMethod, SeriesScorer, Shared
from wonted.progress import track
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.series.checks import CHECKS, Relations
from wonted.series.checks.protocol import Cause, Check, Observed
from wonted.series.easing import LASTED_ROWS, eased
from wonted.series.evidence import Scored
from wonted.series.preparing import observe
from wonted.series.profile import Profile
from wonted.series.stretches import stretch_of, stretch_spans
from wonted.series.tracking import Tracker
from wonted.store.records import Settings

# Rows are scored in chunks of about this many cells, which bounds the working memory.
CHUNK_CELLS = 500_000
# A hole is an outage from this many rows, or from twice what is bridged in a slow sensor.
OUTAGE_ROWS = 16
# Rows too few for the method alarm when they lie this share of the taught range outside it.
RANGE_MARGIN = 0.5


@dataclass(frozen=True, eq=False)
class SeriesTask:
    name: str | None
    settings: Settings
    group: str | None
    """Set where the task shares its method's state with others."""
    scorer: SeriesScorer | None
    """None where the task has no measurements."""
    calibration: Arrays

    @cached_property
    def reading(self) -> Reading:
        return Reading.of(self.settings.reading)

    @cached_property
    def profile(self) -> Profile:
        return Profile(**unnest("Profile", self.calibration))

    @cached_property
    def columns(self) -> Ints:
        """The channels that the method scores."""
        return self.profile.measured

    @cached_property
    def checks(self) -> list[Check]:
        stored = ((kind, unnest(kind.__name__, self.calibration)) for kind in CHECKS)
        return [kind(**arrays) for kind, arrays in stored if arrays]

    @property
    def bridged(self) -> Ints:
        return self.calibration["bridged"]

    @cached_property
    def context(self) -> Context:
        """The method's context, with that of the checks, the profile and the holes."""
        own = self.scorer.context if self.scorer else Context(0, 0, 1)
        before, after = np.max([(own.before, own.after), *(c.reach for c in self.checks)], axis=0)
        holes = int(self._outage_rows.max())
        before = -(-(before + LASTED_ROWS + self.profile.reach + holes) // own.stride) * own.stride
        return Context(int(before), int(after) + holes, own.stride)

    def tracker(self) -> Tracker:
        channels = self.reading.channels or ()
        partners = {
            column: check.partners(column)
            for check in self.checks
            if isinstance(check, Relations)
            for column in check.columns.tolist()
        }
        return Tracker(self.name, channels, self.profile, partners)

    def judge(self, series: Series) -> Scored:
        shape = series.values.shape
        scores = np.full(shape, np.nan, np.float32)
        causes, signal = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
        for seen, rows in track(list(self._chunks(series)), f"Checking {series.source}"):
            observed = observe(self.profile, stretch_of(series, seen.start, seen.stop), series.zone)
            within = slice(rows.start - seen.start, rows.stop - seen.start)
            found, why = self._score(observed)
            scores[rows], causes[rows] = found[within], why[within]
            signal[rows] = observed.signal[within]
        return Scored(series, scores, causes, signal, signal[:1], self._outages(series))

    def calibrated(self, raw: Floats) -> Floats:
        """The method's raw scores [rows, columns], with 1 as the calibrated threshold."""
        floor, limit = self.calibration["bounds"]
        return (raw - floor) / (limit - floor)

    def _chunks(self, series: Series) -> Iterator[tuple[slice, slice]]:
        """The rows to look at, and those among them whose scores are then final."""
        before, after, stride = vars(self.context).values()
        size = max(CHUNK_CELLS // len(series.channels), 8 * before) // stride * stride
        for start, stop in stretch_spans(series, self.bridged):
            for first in range(start, stop, size):
                last = min(first + size, stop)
                yield slice(max(first - before, start), min(last + after, stop)), slice(first, last)

    def _score(self, observed: Observed) -> tuple[Floats, Ints]:
        """Each cell's score, and its cause."""
        signal, columns = observed.signal, self.columns
        scores, causes = np.zeros(signal.shape, np.float32), np.zeros(signal.shape, np.int8)
        if self.scorer:
            # A total has no rate in its first row, which therefore takes the score of the second.
            lead = int(self.profile.total.any() and len(signal) > 1)
            own = self.calibrated(self.scorer(signal[lead:, columns]))
            own = np.concatenate([own[:1], own]) if lead else own
            if (unjudged := np.isnan(own)).any():
                own[unjudged] = self._beyond_range(signal)[:, columns][unjudged]
                causes[:, columns] = unjudged * Cause.RANGE
            scores[:, columns] = np.maximum(own, 0)
        for check in self.checks:
            found = check(observed)
            scores[:, check.columns] = np.maximum(scores[:, check.columns], found)
            # A frozen sensor makes a strange pattern too, but "stuck" is what to tell people.
            causes[:, check.columns] = np.where(found >= 1, check.cause, causes[:, check.columns])
        scores = eased(scores / np.float32(self.settings.threshold))
        scores[~observed.present] = np.nan
        return scores, causes

    def _beyond_range(self, signal: Floats) -> Floats:
        profile = self.profile
        low, high = ((end - profile.centre) / profile.scale for end in (profile.low, profile.high))
        return np.abs(signal - np.clip(signal, low, high)) / np.maximum(
            RANGE_MARGIN * (high - low), 1
        )

    @cached_property
    def _outage_rows(self) -> Ints:
        return np.maximum(OUTAGE_ROWS, 2 * self.bridged)

    def _outages(self, series: Series) -> Bools:
        missing = np.isnan(series.values) & ~series.off[:, None]
        for channel in np.flatnonzero(missing.any(axis=0)):
            holes = runs(missing[:, channel])
            lengths = holes[:, 1] - holes[:, 0]
            long = lengths >= min(self._outage_rows[channel], len(series))
            missing[missing[:, channel], channel] = np.repeat(long, lengths)
        return missing


def load(
    name: str | None, settings: Settings, method: SeriesMethod, state: Arrays, calibration: Arrays
) -> SeriesTask:
    group = method.group if isinstance(method, Shared) else None
    scorer = method.scorer(state) if calibration["bounds"].size else None
    return SeriesTask(name, settings, group, scorer, calibration)
