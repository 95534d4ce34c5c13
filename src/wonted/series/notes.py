"""What `learn` and `check` tell the user that they understood."""

import re

import numpy as np

from wonted.arrays import Bools, where
from wonted.phrases import counted, listed
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.reading.time_axis import span_name
from wonted.series.baseline import Baseline
from wonted.series.channels import Channels, Kind, Signals
from wonted.series.model import Scored
from wonted.series.reasons import figures
from wonted.series.rules import EVENT_ROWS
from wonted.series.screening import Screened
from wonted.series.statistics import GROSS

# The false alarms of a lesson of this many independent values are as measured. With under
# DRIFTING, a channel's limits are far wider than its noise.
FIRM, DRIFTING = 100, 8
# Context that lies this many taught ranges outside its range is far from what was taught.
FAR = 0.25
CONTEXT_WORDS = re.compile(
    r"ambient|outdoor|outside|weather|irradia|humidity|wind.?speed|set.?point|demand|\bload\b",
    re.IGNORECASE,
)


def reading_notes(series: Series, reading: Reading) -> list[str]:
    if series.times is None:
        notes = ["Time: none, so the rows are taken as evenly spaced."]
    else:
        column = f'"{reading.time}"' if reading.time else "the index"
        pace = f", a row every {span_name(reading.step)}" if reading.step else ""
        gaps = f", in {len(series.starts):,} unbroken parts" if len(series.starts) > 1 else ""
        notes = [f"Time: {column}{pace}{gaps}."]
    if series.left_out:
        notes.append(f"Left out: {listed([f'{c} ({why})' for c, why in series.left_out.items()])}.")
    if series.off.any():
        notes.append(f"Not taught: {series.off.sum():,} rows that were off or excluded.")
    return notes + list(series.notes)


def check_notes(scored: Scored, baseline: Baseline) -> list[str]:
    """What a check could not judge in full, though no status shows it."""
    series, channels = scored.series, baseline.channels
    notes = _gap_notes(series) + clock_notes(series, baseline) + _off_notes(series, channels)
    for c in where(channels.kind == Kind.CONTEXT):
        levels, low, high = (
            channels.level(scored.signal[:, c], c),
            channels.low[c],
            channels.high[c],
        )
        far = np.abs(levels - np.clip(levels, low, high)) > FAR * (high - low) + channels.quantum[c]
        if len(rows := series.positions[far & ~np.isnan(scored.channel_scores[:, c])]):
            taught = " to ".join(figures(end, channels.scale[c]) for end in (low, high))
            notes.append(
                f'The context "{series.channels[c]}" is far outside its taught range of {taught} in'
                f" {counted(len(rows), 'row')}, within {rows.min()}:{rows.max() + 1}. Limits are"
                " wider there. If the machine was healthy, teach those rows."
            )
    return notes


def clock_notes(series: Series, baseline: Baseline) -> list[str]:
    """Times in UTC and times in no zone may be hours apart, and nothing tells by how many."""
    expectation, taught = baseline.expectation, baseline.channels.zone.tobytes().decode()
    phased = len(expectation.level.profile.columns) + len(expectation.relation.profile.columns)
    zones = {taught or None, series.zone}
    if not phased or baseline.phase.cyclic or series.times is None or zones != {None, "UTC"}:
        return []
    own, lessons = (f"in {zone or 'no zone'}" for zone in (series.zone, taught))
    return [
        f"These times are {own}, and the lesson's were {lessons}. Unless they are the same clock,"
        " the time of day is misjudged: teach the task again with --replace and --timezone."
    ]


def _off_notes(series: Series, channels: Channels) -> list[str]:
    """A machine that is stopped should not go far beyond what it did when running."""
    if series.stopped is None or not series.stopped.any():
        return []
    low, high = np.minimum(channels.low, 0), np.maximum(channels.high, 0)
    values = series.values[series.stopped]
    far = np.abs(values - np.clip(values, low, high)) > GROSS * (high - low)
    measured = (channels.kind == Kind.MEASUREMENT) & ~channels.total
    names = [series.channels[c] for c in where(measured & (far.sum(axis=0) >= EVENT_ROWS / 2))]
    if not names:
        return []
    return [
        f"Far beyond the taught range in rows that are off, and so not judged: {listed(names)}."
        f' If the machine was running, "{series.reading.off}" does not show its stops.'
    ]


def _gap_notes(series: Series) -> list[str]:
    """Rows that are absent have no status to show it, so a check says where time is missing."""
    if series.times is None:
        return []
    after = series.starts[1:]
    pauses = (series.times[after] - series.times[after - 1]) / np.timedelta64(1, "s")
    if not (gaps := int((pauses > 0).sum())):
        return []
    row = int(after[pauses.argmax()])
    return [
        f"{counted(gaps, 'gap')} in time had no rows to judge. The longest is from"
        f" {series.time_at(row - 1)} to {series.time_at(row)}."
    ]


def baseline_notes(lesson: Series, baseline: Baseline, signals: Signals) -> list[str]:
    """What each channel was taken for, what it is compared with, and what would be seen in it."""
    names, channels, expectation = lesson.channels, baseline.channels, baseline.expectation
    plain, everyone = ~channels.total, np.arange(len(names))
    independent = channels.independent
    phased = np.isin(
        everyone, [*expectation.level.profile.columns, *expectation.relation.profile.columns]
    )
    suggested = np.array([bool(CONTEXT_WORDS.search(name.replace("_", " "))) for name in names])
    measured = channels.judged & (channels.kind != Kind.CONSTANT)
    groups: dict[str, Bools] = {
        "Measurements": plain & (channels.kind == Kind.MEASUREMENT),
        "Running totals, judged by their rate": channels.total & channels.judged,
        "On/off": plain & (channels.kind == Kind.SWITCH),
        "Constant": plain & (channels.kind == Kind.CONSTANT),
        "Angles": channels.kind == Kind.ANGLE,
        "Context, which never alarms": channels.kind == Kind.CONTEXT,
        f"Following the {'cycle' if baseline.phase.cyclic else 'calendar'}": phased & measured,
        "Predicted by the other channels": expectation.related,
        "Drifting, so with wide limits on their level": measured & (independent < DRIFTING),
        "Perhaps context, which --context would keep from alarming": suggested
        & measured
        & (len(names) > 1),
    }
    notes = [
        f"{title}: {listed([names[c] for c in everyone[members]])}."
        for title, members in groups.items()
        if members.any()
    ]
    shifts = baseline.statistics.smallest_shift() * channels.scale / channels.density
    shifts = np.minimum(shifts, (GROSS + 1) * (channels.high - channels.low))
    seen = [
        f"{names[c]} {figures(shifts[c], 10 * shifts[c])}{' a row' * int(channels.total[c])}"
        for c in everyone[measured & (channels.kind != Kind.SWITCH) & (shifts > 0)]
    ]
    if seen:
        notes.append(f"The smallest lasting shift that alarms: {', '.join(seen)}.")
    if not measured.any():
        return notes
    rows = int((signals.age >= 0).sum())
    values = round(np.median(independent[measured]))
    basis = f"it rests on about {counted(max(values, 1), 'independent value')} in {rows:,} rows"
    if values >= FIRM and independent[measured].min(initial=FIRM) >= DRIFTING:
        return [*notes, f"The threshold is firm: {basis}."]
    least = ", and fewer in the channels that drift" if values >= FIRM else ""
    return [*notes, f"The threshold is rough: {basis}{least}. More normal data makes it firmer."]


def suspect_notes(screened: Screened) -> list[str]:
    series, places = screened.lesson, []
    for (start, stop), channel in zip(screened.spans.tolist(), screened.culprits, strict=True):
        when = "" if series.times is None else f" at {series.time_at(start)}"
        rows = f"rows {series.positions[start]}:{series.positions[stop - 1] + 1}"
        places.append(f"{rows}{when} ({series.channels[channel]})")
    if not places:
        return []
    return [
        f"Suspect, and not learned as normal: {listed(places)}."
        " If that is normal, teach it as a lesson of its own."
    ]
