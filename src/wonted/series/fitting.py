"""Learning a group of series tasks, and calibrating each."""

from collections.abc import Sequence

import numpy as np

from wonted.arrays import Arrays, Floats, nest
from wonted.errors import WontedError
from wonted.methods.protocol import Learned, Lesson, SeriesMethod
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.series.calibration import threshold
from wonted.series.checks import CHECKS, Stuck
from wonted.series.lessons import series_of
from wonted.series.notes import channel_notes, suspect_notes, threshold_note
from wonted.series.preparing import Prepared, prepare
from wonted.series.screening import screen
from wonted.tasks.protocol import Fit, Taught


def fit(method: SeriesMethod, group: Sequence[Taught]) -> Fit:
    readings = {task.name: Reading.of(task.settings.reading) for task in group}
    prepared, notes = {}, {}
    lessons: list[tuple[int, Lesson[Floats]]] = []
    for task in group:
        reading = readings[task.name]
        taught = [series_of(lesson, reading.channels or ()) for lesson in task.lessons]
        prepared[task.name], notes[task.name] = _screened(taught, reading)
        orders = [lesson.order for lesson in task.lessons]
        lessons += zip(orders, prepared[task.name].lessons(task.name), strict=False)

    learned = learn(method, [lesson for _, lesson in sorted(lessons, key=lambda pair: pair[0])])
    calibrations = {
        name: calibrate(name, prepared[name], readings[name], learned) for name in notes
    }
    return Fit(learned.state, calibrations, notes)


def learn(method: SeriesMethod, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
    """A task with no measurements gives a method nothing to learn. The checks judge it."""
    return method.learn(lessons) if lessons else Learned({}, {})


def calibrate(task: str, prepared: Prepared, reading: Reading, learned: Learned[Floats]) -> Arrays:
    """Everything but the method's state that a task needs in order to score."""
    profile = prepared.profile
    held_out = list(np.concatenate(learned.held_out[task]).T) if len(profile.measured) else []
    if any(np.isnan(scores).all() for scores in held_out):
        raise WontedError("The method held out no rows to set a threshold by. Teach more rows.")
    bounds = [threshold(scores, len(profile.kind), learned.resolution) for scores in held_out]
    arrays = {"bounds": np.reshape(bounds, (-1, 2)).T, "bridged": prepared.bridged}
    arrays |= nest("Profile", vars(profile))
    later = [observed for lesson in prepared.later for observed in lesson]
    for kind in CHECKS:
        # A historian writes a tag only when it changes, so a flat one is not stuck.
        if not (kind is Stuck and reading.pivot):
            check = kind.learn(profile, prepared.first, later)
            arrays |= nest(kind.__name__, vars(check)) if check else {}
    return arrays


def _screened(lessons: list[Series], reading: Reading) -> tuple[Prepared, list[str]]:
    """The lessons without the first one's suspect stretches, and what to tell the user."""
    first, *later = lessons
    prepared = prepare([first], reading.step)
    screened = screen(first, prepared)
    if later or len(screened.spans):
        prepared = prepare([screened.lesson, *later], reading.step)

    notes = channel_notes(first.channels, prepared.profile)
    if not later:
        notes += suspect_notes(first, screened.spans, screened.culprits)
        notes.append(threshold_note(sum(len(observed.signal) for observed in prepared.first)))
    return prepared, notes
