"""A series task: learned from its baseline lessons, and made ready to score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wonted.arrays import Arrays, Bools, Floats, from_arrays, to_arrays
from wonted.methods.protocol import Context, Extending, Learned, SeriesMethod, Shared
from wonted.phrases import listed
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.series.baseline import Baseline, Fitting
from wonted.series.corrections import APART_ROWS, Corrections
from wonted.series.incidents import Tracker
from wonted.series.lessons import PADDING_ROWS, joined, padded, series_of, surrounded
from wonted.series.model import Findings, Model
from wonted.series.moving import count_near
from wonted.series.notes import baseline_notes, suspect_notes
from wonted.series.reasons import Observation, signature
from wonted.series.rules import over_limits
from wonted.series.screening import MOST_SHARE, screen
from wonted.series.settings import kinds_of, limits_of
from wonted.series.statistics import ORDER
from wonted.store.records import Fault, Material, Role, Settings
from wonted.tasks.kinds import Fit, Judgement, Taught

# A lesson that alarms is a correction if it has under this share of the baseline's rows. A longer
# one shows a new way of running, unless one clear incident is all that alarms in it.
SHORT_LESSON = 0.5
CLEAR = 2


@dataclass(frozen=True, eq=False)
class SeriesTask:
    name: str | None
    settings: Settings
    group: str | None
    """Set where the task shares its method's state with others."""
    model: Model
    normal: Floats
    """Some unbroken taught rows, to set a short correction among."""
    taught_rows: int
    known_faults: Sequence[tuple[str, Floats]] = ()
    """What to call each, and its signature."""

    @cached_property
    def reading(self) -> Reading:
        return Reading.of(self.settings.reading)

    def tracker(self, first_row: int = 0) -> Tracker:
        channels, model = self.reading.channels or (), self.model
        return Tracker(
            self.name, channels, model.baseline, model.limits, self.known_faults, first_row
        )

    def judge_lesson(self, lesson: Material, role: Role | None) -> Judgement:
        long = lesson.count >= SHORT_LESSON * self.taught_rows
        if role == "baseline" or (role is None and lesson.count > self.taught_rows / SHORT_LESSON):
            return Judgement("baseline")
        series, own = surrounded(lesson, self.reading)
        found, alarm_at = self.model.examine(series), min(self.settings.threshold, 1)
        seen = [(found, found.alarms(alarm_at) & own)]
        if len(series) <= PADDING_ROWS and not self.model.baseline.phase.cyclic:
            seen.append(self._padded(series, own, seen[0][1], alarm_at))
        correction = Corrections.joined([Corrections.of(*pair, alarm_at) for pair in seen])
        if role is None:
            rows = np.flatnonzero(seen[0][1].any(axis=0))
            lone = (np.diff(rows) <= APART_ROWS).all() and len(rows) < MOST_SHARE * lesson.count
            clear = lone and found.sizes[:, rows].max(initial=0) >= CLEAR * alarm_at
            if not len(correction.channel) or (long and not clear):
                return Judgement("baseline")
        names = [series.channels[c] for c in np.unique(correction.channel).tolist()]
        note = f"It excuses what alarmed in {listed(names)}." if names else "Nothing in it alarms."
        if over_limits(self.model.limits, series)[own].any():
            note += " It passes a limit, which stays an incident: change that with set --limit."
        return Judgement("correction", to_arrays(correction), [note])

    def judge_fault(self, fault: Material) -> Arrays:
        series, own = surrounded(fault, self.reading)
        scored = replace(self.model, threshold=1).score(series)
        channels = self.model.baseline.channels
        alarms = (scored.channel_scores >= 1) & own[:, None]
        blamed = {
            c: Observation.of(scored, channels, 0, c, np.flatnonzero(alarms[:, c]))
            for c in np.flatnonzero(alarms.any(axis=0)).tolist()
        }
        return {"signature": signature(blamed, len(series.channels))}

    def peak(self, fault: Material) -> float:
        series, own = surrounded(fault, self.reading)
        scored = self.model.score(series)
        absent = np.isin(series.channels, fault.about["channels"], invert=True)
        outage = scored.outage[own][:, ~absent].any()
        return float(np.fmax.reduce(scored.row_scores()[own], initial=outage))

    def with_corrections(
        self, corrections: Sequence[Arrays], faults: Sequence[tuple[Fault, Arrays]]
    ) -> Self:
        each = [from_arrays(Corrections, arrays) for arrays in corrections]
        model = replace(self.model, corrections=Corrections.joined(each) if each else None)
        known = [(fault.title, arrays["signature"]) for fault, arrays in faults]
        return replace(self, model=model, known_faults=known)

    def _padded(
        self, series: Series, own: Bools, alarms: Bools, alarm_at: float
    ) -> tuple[Findings, Bools]:
        """A short lesson's `alarms` as long windows will see them, and with their edges.

        Borrowed rows do not fit the context or the other channels, so they make no alarm of their
        own, unless the lesson is too short to show any and no channel is predicted from others.
        """
        baseline = self.model.baseline
        longer = padded(series, self.normal, baseline)
        found, side = self.model.examine(longer), (len(longer) - len(series)) // 2
        near = count_near(np.pad(alarms, ((0, 0), (side, side))), ORDER, ORDER) > 0
        alone = not (baseline.expectation.related.any() or baseline.detail.explained.any())
        blind = alone and len(series) < APART_ROWS and not alarms.any()
        return found, found.alarms(alarm_at) & (near | blind) & np.pad(own, side)


def fit(method: SeriesMethod, group: Sequence[Taught], state: Arrays | None = None) -> Fit:
    """Learn some tasks or, where the method can be extended, add them to its `state`."""
    state, calibrations, notes = state or {}, {}, {}
    prepared = {task.name: _prepared(task) for task in group}
    together = [[name] for name in prepared] if isinstance(method, Extending) else [list(prepared)]
    for names in together:
        lessons = [lesson for name in names for lesson in prepared[name][1].lesson(name)]
        learned: Learned[Floats] = Learned(state, {})  # no channel has patterns
        if lessons and isinstance(method, Extending):
            learned = method.extend(state, lessons)
        elif lessons:
            learned = method.learn(lessons)
        state = learned.state
        for name in names:
            lesson, fitting, remarks = prepared[name]
            baseline = calibrated(method, name, fitting, learned)
            calibrations[name] = save(baseline, lesson)
            notes[name] = baseline_notes(lesson, baseline, fitting.signals) + remarks
    return Fit(state, calibrations, notes)


def calibrated(
    method: SeriesMethod, task: str, fitting: Fitting, learned: Learned[Floats]
) -> Baseline:
    patterned = len(fitting.channels.columns) > 0
    context = method.scorer(learned.state).context if patterned else Context(0, 0, 1)
    return fitting.calibrate(task, learned, context)


def save(baseline: Baseline, lesson: Series) -> Arrays:
    """Everything but the method's state that a task needs in order to score."""
    stretches = baseline.channels.stretches(lesson)
    start, stop = stretches[np.diff(stretches).argmax()]
    normal = lesson.values[start:stop][:PADDING_ROWS]
    return baseline.save() | {"normal": normal, "rows": np.array(len(lesson))}


def load(
    name: str | None, settings: Settings, method: SeriesMethod, state: Arrays, calibration: Arrays
) -> SeriesTask:
    baseline = Baseline.load(calibration)
    scorer = method.scorer(state) if len(baseline.channels.columns) else None
    model = Model(baseline, scorer, settings.threshold, limits_of(settings))
    group = method.group if isinstance(method, Shared) else None
    return SeriesTask(name, settings, group, model, calibration["normal"], int(calibration["rows"]))


def _prepared(task: Taught) -> tuple[Series, Fitting, list[str]]:
    """The baseline's rows without the suspect ones, what they show, and notes on the suspects."""
    reading = Reading.of(task.settings.reading)
    kinds, cycle = kinds_of(task.settings.model, reading.channels or ())
    screened = screen(joined([series_of(lesson, reading) for lesson in task.lessons]), kinds)
    return screened.lesson, Fitting.of(screened.lesson, kinds, cycle), suspect_notes(screened)
