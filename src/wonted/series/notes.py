"""What `learn` tells the user that it understood."""

from collections.abc import Sequence

import numpy as np

from wonted.arrays import Bools, Ints
from wonted.phrases import counted, listed
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.reading.time_axis import span_name
from wonted.series.profile import ChannelKind, Profile

# The length of lesson at which the rate of false incidents is measured.
FIRM_ROWS = 1000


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


def gap_notes(series: Series) -> list[str]:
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


def channel_notes(channels: Sequence[str], profile: Profile) -> list[str]:
    plain = ~profile.total & (profile.memory == 0)
    kinds: dict[str, Bools] = {
        "Measurements": plain & (profile.kind == ChannelKind.MEASUREMENT),
        "Wandering, so judged by how fast they change": profile.memory > 0,
        "Running totals, judged by their rate": profile.total,
        "On/off": plain & (profile.kind == ChannelKind.ON_OFF),
        "Constant": plain & (profile.kind == ChannelKind.CONSTANT),
    }
    return [
        f"{kind}: {listed([channels[c] for c in np.flatnonzero(members).tolist()])}."
        for kind, members in kinds.items()
        if members.any()
    ]


def suspect_notes(series: Series, spans: Ints, culprits: Sequence[int]) -> list[str]:
    places = []
    for (start, stop), channel in zip(spans.tolist(), culprits, strict=True):
        when = "" if series.times is None else f" at {series.time_at(start)}"
        rows = f"rows {series.positions[start]}:{series.positions[stop - 1] + 1}"
        places.append(f"{rows}{when} ({series.channels[channel]})")
    if not places:
        return []
    return [
        f"Suspect, and not learned as normal: {listed(places)}."
        " If that is normal, teach it as a lesson of its own."
    ]


def threshold_note(rows: int) -> str:
    if rows >= FIRM_ROWS:
        return f"The threshold is firm: it rests on {rows:,} rows."
    return (
        f"The threshold is rough: it rests on {rows:,} rows."
        f" A first lesson of {FIRM_ROWS:,} or more makes it firm."
    )
