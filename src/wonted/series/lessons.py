"""A series as a lesson: read from the user's input, kept in the store, and read back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Arrays, Bools, Floats, nest, runs, unnest
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.columns import best_label, find_name
from wonted.reading.labels import label_columns, read_labels
from wonted.reading.options import READING_OPTIONS, Reading
from wonted.reading.read import load_tables, read_series
from wonted.reading.series import Series
from wonted.reading.table import Table, matching
from wonted.series.baseline import FEWEST_ROWS, Baseline
from wonted.series.notes import reading_notes
from wonted.series.settings import kinds_of, limits_of, named_columns, without
from wonted.store.records import LessonRecord, Material, Settings

# As float64 and with their times, this many fit SQLite's limit of 1 GB for one value.
MOST_LESSON_CELLS = 100_000_000
# The rows kept either side of a correction or a known fault. Windows reach no further.
AROUND_ROWS = 512
# The normal rows that a task keeps, to pad a correction that came without such neighbours.
PADDING_ROWS = 1024
# The padding is chosen to match this many rows at each end.
SEAM_ROWS = 8


def reading_for(settings: Settings) -> Reading:
    """How a task's input is read. A column that the user gave a kind is a channel."""
    reading, named = Reading.of(settings.reading), named_columns(settings.model)
    if reading.channels is not None:
        return reading
    angles = tuple(name for name, kind in named.items() if kind == "angle")
    cycles = tuple(name for name, kind in named.items() if kind == "cycle")
    return replace(reading, keep=tuple(named), angles=angles, identifiers=cycles)


def read_lesson(
    source: Any, settings: Settings, selection: Mapping[str, Any], faulty: bool = False
) -> tuple[Settings, Material, list[str]]:
    """The task's settings after this lesson, the lesson to store, and notes for the user."""
    stored = reading_for(settings)
    source = load_tables(source, selection.get("encoding") or stored.encoding)
    series, reading = read_series(source, stored, selection)
    if len(series) * (len(series.channels) + 1) > MOST_LESSON_CELLS:
        raise WontedError(
            f"{series.source} has more than {MOST_LESSON_CELLS:,} cells, the limit for one lesson."
            " Teach a part of it with --rows, or resample it with --every."
        )
    notes = reading_notes(series, reading)
    if not faulty:
        series, remarks = _without_labelled(source, series)
        notes += remarks
    about: dict[str, Any] = {}
    kept, around = series, {}
    if stored.channels is not None:
        reading = replace(stored, channels=series.channels)
        around = _rows_around(source, series, selection)
        if series.left_out.keys() - {*stored.unused, *stored.ignore}:
            # It has columns of its own, which count if it ever becomes the first lesson.
            own, schema = read_series(
                source, reading_for(with_first_lesson(settings, None)), selection
            )
            if {*own.channels} > {*series.channels} and len(own) == len(series):
                kept = replace(own, off=series.off)
                about = {"reading": schema.stored(), "around": series.channels}
    settings = replace(settings, reading=reading.stored())
    _check_names(settings)

    began = series.time_at(0)
    about |= {"channels": kept.channels, "zone": series.zone, "row": int(series.positions.min())}
    about |= {} if began is None else {"began": began.isoformat(timespec="seconds")}
    return settings, Material(_arrays(kept) | around, len(series), series.source, about), notes


def with_first_lesson(settings: Settings, first: LessonRecord | None) -> Settings:
    """The settings as they would be had `first` been the first lesson, or with no lesson yet."""
    if first is None:
        asked = {key: x for key, x in settings.reading.items() if key in READING_OPTIONS}
        return replace(settings, reading=asked)
    if "reading" not in first.about:
        return settings
    ignored = [
        name for name in settings.reading.get("ignore", ()) if name in first.about["channels"]
    ]
    return without_channels("", replace(settings, reading=first.about["reading"]), ignored)


def series_of(lesson: Material, reading: Reading, prefix: str = "") -> Series:
    """A stored lesson with its task's channels. One that it lacks is empty."""
    arrays, about, channels = (
        unnest(prefix, lesson.arrays) if prefix else lesson.arrays,
        lesson.about,
        reading.channels or (),
    )
    values = arrays["values"]
    names = about.get("around", about["channels"]) if prefix else about["channels"]
    if tuple(channels) != tuple(names):
        values = (
            pd.DataFrame(values, columns=list(names)).reindex(columns=list(channels)).to_numpy()
        )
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
        reading=reading,
    )


def surrounded(lesson: Material, reading: Reading) -> tuple[Series, Bools]:
    """A correction or a known fault with any neighbouring rows, and a mask of its own rows."""
    if "around/values" in lesson.arrays:
        return series_of(lesson, reading, "around"), lesson.arrays["around/own"]
    series = series_of(lesson, reading)
    return series, ~series.off


def padded(series: Series, normal: Floats, baseline: Baseline) -> Series:
    """The series, padded at both ends with the normal rows from `normal` that best continue it."""
    side = min(len(normal), AROUND_ROWS) // 2
    drifts = np.where(baseline.channels.total, 1, baseline.detail.drift)
    before = _continuation(normal[::-1], series.values[::-1], drifts, side)[::-1]
    values = np.concatenate(
        [before, series.values, _continuation(normal, series.values, drifts, side)]
    )
    times, step = series.times, np.timedelta64(round((series.reading.step or 0) * 1e9), "ns")
    if times is not None:
        steps = step * np.arange(1, side + 1)
        times = np.r_[times[0] - steps[::-1], times, times[-1] + steps]
    return replace(
        series,
        values=values,
        starts=np.r_[0, series.starts[1:] + side],
        off=np.pad(series.off, side),
        positions=np.arange(len(values)),
        index=pd.RangeIndex(len(values)),
        times=times,
    )


def joined(lessons: Sequence[Series]) -> Series:
    """Several lessons as one, in an order that does not depend on when each was taught."""
    if len(lessons) == 1:
        return lessons[0]
    timed = all(lesson.times is not None for lesson in lessons)

    def place(lesson: Series) -> tuple[int, bytes]:
        start = lesson.times[0].astype(np.int64) if timed and lesson.times is not None else 0
        return int(start), lesson.values[:SEAM_ROWS].tobytes()

    lessons = sorted(lessons, key=place)
    firsts = np.cumsum([0, *map(len, lessons)])
    return replace(
        lessons[0],
        values=np.concatenate([lesson.values for lesson in lessons]),
        starts=np.concatenate([a + x.starts for a, x in zip(firsts, lessons, strict=False)]),
        off=np.concatenate([lesson.off for lesson in lessons]),
        positions=np.concatenate([lesson.positions for lesson in lessons]),
        index=pd.RangeIndex(firsts[-1]),
        times=np.concatenate([x.times for x in lessons if x.times is not None]) if timed else None,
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
    settings = without(replace(settings, reading=reading.stored()), dropped)
    _check_names(settings)
    return settings


def _check_names(settings: Settings) -> None:
    """Refuse a kind, a context, a cycle or a limit for a column that is no channel."""
    reading = Reading.of(settings.reading)
    channels = reading.channels or ()
    for name, kind in named_columns(settings.model).items():
        if matching(name, reading.unused) and not matching(name, channels):
            remedy = (
                f'Teach the task afresh with --cycle "{name}".'
                if kind == "cycle"
                else f'It must hold numbers. If it does, teach the task afresh with --kind "{name}'
                '=measurement".'
            )
            raise WontedError(f'"{name}" is no channel of the task. {remedy}')
    kinds, _ = kinds_of(settings.model, channels)
    for name in channels:
        if matching(name, reading.identifiers) and kinds.get(name) != "cycle":
            raise WontedError(
                f'"{name}" holds IDs, which only tell cycles apart. Also give --ignore "{name}".'
            )
    limits_of(settings)


def _without_labelled(tables: list[Table], series: Series) -> tuple[Series, list[str]]:
    """A lesson without the rows that its own column of labels calls faulty, and a note on them."""
    names = [name for name in label_columns(tables[0]) if not matching(name, series.reading.ignore)]
    if not names:
        return series, []
    try:
        faulty = read_labels(tables, series, name := best_label(names)) & ~series.off
    except WontedError:  # they are not labels of faults after all
        return series, []
    if not faulty.any():
        return series, []
    rows, off = (
        f'{counted(int(faulty.sum()), "row")} that "{name}" labels faulty',
        series.off | faulty,
    )
    if np.diff(runs(~off)).max(initial=0) < min(FEWEST_ROWS, len(series) / 2):
        return series, [f"Taught as normal all the same, for want of others: {rows}."]
    return replace(series, off=off), [f'Not taught: {rows}. To teach them, give --ignore "{name}".']


def _arrays(series: Series) -> Arrays:
    arrays = {"values": series.values, "starts": series.starts, "off": series.off}
    return arrays if series.times is None else arrays | {"times": series.times.view(np.int64)}


def _rows_around(source: Any, series: Series, selection: Mapping[str, Any]) -> Arrays:
    """The chosen rows with those either side of them, where they are a part of their input."""
    choice = {"rows", "start", "end"} & selection.keys()
    if not choice:
        return {}
    others = {key: value for key, value in selection.items() if key not in choice}
    whole = read_series(source, series.reading, others)[0]
    own = np.isin(whole.positions, series.positions[~series.off])
    if own.all() or not own.any():
        return {}
    first, last = np.flatnonzero(own)[[0, -1]]
    rows = slice(max(first - AROUND_ROWS, 0), last + 1 + AROUND_ROWS)
    return nest("around", _arrays(whole.part(rows)) | {"own": own[rows]})


def _continuation(normal: Floats, rows: Floats, drifts: Floats, count: int) -> Floats:
    """For each channel, the `count` rows of `normal` that best continue `rows`.

    `drifts` is 1 for a total or a drifting channel, whose level is shifted to fit.
    """
    seam = rows[-SEAM_ROWS:].T
    windows = sliding_window_view(normal[: len(normal) - count], seam.shape[1], axis=0)
    apart = np.nan_to_num(seam - windows)
    shifts = drifts * apart.mean(axis=2)
    with np.errstate(over="ignore"):
        best = np.square(apart - shifts[..., None]).sum(axis=2).argmin(axis=0)
    columns = np.arange(normal.shape[1])
    return normal[best + seam.shape[1] + np.arange(count)[:, None], columns] + shifts[best, columns]
