"""A series as a lesson: read from the user's input, kept in the store, and read back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wonted.errors import WontedError
from wonted.reading.columns import find_name
from wonted.reading.options import Reading
from wonted.reading.read import read_series
from wonted.reading.series import Series
from wonted.series.notes import reading_notes
from wonted.store.records import Material, Settings

# As float64 and with their times, this many fit SQLite's limit of 1 GB for one value.
MOST_LESSON_CELLS = 100_000_000


def read_lesson(
    source: Any, settings: Settings, selection: Mapping[str, Any]
) -> tuple[Settings, Material, list[str]]:
    stored = Reading.of(settings.reading)
    series, reading = read_series(source, stored, selection)
    if len(series) * (len(series.channels) + 1) > MOST_LESSON_CELLS:
        raise WontedError(
            f"{series.source} has more than {MOST_LESSON_CELLS:,} cells, the limit for one lesson."
            " Teach a part of it with --rows, or resample it with --every."
        )
    if stored.channels is not None:
        reading = replace(stored, channels=series.channels)
    arrays = {"values": series.values, "starts": series.starts, "off": series.off}
    if series.times is not None:
        arrays["times"] = series.times.view(np.int64)
    about = {"channels": series.channels, "zone": series.zone, "row": int(series.positions.min())}
    material = Material(arrays, len(series), series.source, about)
    return replace(settings, reading=reading.stored()), material, reading_notes(series, reading)


def series_of(lesson: Material, channels: Sequence[str]) -> Series:
    """A stored lesson, with just the channels that its task still has."""
    arrays, about = lesson.arrays, lesson.about
    values = arrays["values"]
    if tuple(channels) != tuple(about["channels"]):
        values = values[:, [about["channels"].index(channel) for channel in channels]]
    return Series(
        values=values,
        channels=tuple(channels),
        starts=arrays["starts"],
        off=arrays["off"],
        positions=about["row"] + np.arange(len(values)),
        index=pd.RangeIndex(len(values)),
        times=arrays["times"].view("datetime64[ns]") if "times" in arrays else None,
        zone=about["zone"],
        source=lesson.source,
    )


def without_channels(task: str, settings: Settings, names: str | Sequence[str]) -> Settings:
    """The settings of a task that no longer watches some channels. Its lessons keep them."""
    if settings.kind != "series":
        raise WontedError(f'Task "{task}" holds images, which have no channels to ignore.')
    reading = Reading.of(settings.reading)
    channels = reading.channels or ()
    known = (*channels, *reading.ignore, *reading.unused)
    asked = Reading.of({"ignore": names}).ignore
    dropped = [find_name(name, known) for name in asked]
    kept = tuple(channel for channel in channels if channel not in dropped)
    if not kept:
        raise WontedError(f'That would leave task "{task}" no channel. To remove it, use forget.')
    reading = replace(
        reading, channels=kept, ignore=tuple(dict.fromkeys([*reading.ignore, *dropped]))
    )
    return replace(settings, reading=reading.stored())
