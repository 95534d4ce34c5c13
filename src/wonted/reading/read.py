"""From tables to a `Series`: find the columns, put the rows in time order, select rows."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.cells import ambiguity_error, numbers_of
from wonted.reading.columns import (
    infer_columns,
    locate,
    no_channels,
    reason_to_leave_out,
    refuse_long_table,
    wanted_channels,
)
from wonted.reading.files import load_tables
from wonted.reading.labels import event_rows, read_labels
from wonted.reading.options import NOTATION, Reading, Selection
from wonted.reading.pivoting import pivot
from wonted.reading.quality import bad_rows
from wonted.reading.resampling import resample
from wonted.reading.series import Series
from wonted.reading.stops import stopped_rows, with_restart
from wonted.reading.table import Table, groups, matching, name_key, name_of_all, no_rows, split_by
from wonted.reading.time_axis import (
    RATE_FACTOR,
    breaks,
    check_rate,
    span_name,
    step_and_gap,
    steps_back,
    time_order,
)
from wonted.reading.times import on_clock_of, read_times

__all__ = [
    "Table",
    "has_channels",
    "load_tables",
    "read_labels",
    "read_series",
    "split_by",
    "to_series",
]


EVERYTHING = Selection()
# Nearly every column shows within these rows that it is not empty.
FIRST_ROWS = 1000
# Columns are turned into rows in blocks of this many cells, which stay in the processor's cache.
BLOCK_CELLS = 2**19
# From this length, columns of text take longer to convert than threads take to start.
THREADED_ROWS = 10_000


def read_series(
    source: Any, reading: Reading, options: Mapping[str, Any]
) -> tuple[Series, Reading]:
    """`to_series` of any input, with the `SELECTION_OPTIONS` that came with it."""
    chosen = dict(options)
    if notation := {key: chosen.pop(key) for key in NOTATION & chosen.keys()}:
        reading = Reading.of({**vars(reading), **notation})
    return to_series(load_tables(source, reading.encoding), reading, Selection(**chosen))


def to_series(
    tables: list[Table], reading: Reading, selection: Selection = EVERYTHING
) -> tuple[Series, Reading]:
    """The series in the tables, and the reading that gives later input the same treatment.

    A reading without channels is inferred from these tables. After that, nothing depends on an
    input's statistics, so a row is read the same whatever else comes with it.
    """
    filled = [table for table in tables if len(table.frame)]
    if not filled:
        raise no_rows(tables)
    first_lesson = reading.channels is None
    filled = [_with_decimal(table, reading) for table in filled]
    if first_lesson and reading.decimal is None and filled[0].regional:
        reading = replace(reading, decimal=filled[0].decimal)
    left_out, ignore = dict[str, str](), reading.ignore
    if reading.pivot is not None:
        # What was ignored may be a column of the long table, which will be gone.
        ignore = tuple(name for name in ignore if not matching(name, filled[0].names))
        wide, reading, left_out = pivot(filled, reading)
        filled = [wide]
    if first_lesson:
        inferred, reasons = infer_columns(filled[0], replace(reading, ignore=ignore))
        reading = inferred if reading.pivot is None else replace(inferred, ignore=reading.ignore)
        left_out |= reasons

    series = _concatenated(filled, reading)
    series = replace(series, left_out={**series.left_out, **left_out})
    if reading.every is not None and reading.pivot is None:
        series = resample(_with_source_step(series), reading.every, first_lesson)
    if first_lesson:
        series = _with_schema(series, select(series, selection))
    if series.stopped is not None:  # before the selection, as a restart may reach into it
        series = replace(series, off=with_restart(series.stopped, series.reading.step))
    series = _split_at_gaps(select(series, selection))
    if selection.exclude is not None:
        excluded = event_rows(selection.exclude, series, filled[0].machine)
        notes = () if excluded.any() else (f"No listed event falls within {series.source}.",)
        series = replace(series, off=series.off | excluded, notes=series.notes + notes)
    return series, series.reading


def has_channels(tables: list[Table], reading: Reading) -> bool:
    """Whether the tables have all of a taught task's channels. Only names are compared."""
    if reading.pivot is not None:
        columns = [matching(reading.pivot, table.names) for table in tables]
        labels = (groups(table, c)[1] for table, c in zip(tables, columns, strict=True) if c)
        tags = {name_key(tag) for some in labels for tag in some}
        needed = {name_key(name) for name in wanted_channels(reading) if name not in reading.flat}
        return all(columns) and needed <= tags
    try:
        for table in tables:
            locate(table, reading)
    except WontedError:
        return False
    return True


def _with_decimal(table: Table, reading: Reading) -> Table:
    """Apply the task's or the user's decimal mark to numbers such as 10.844, or ask for one."""
    if table.ambiguous and reading.decimal:
        return replace(table, decimal=reading.decimal)
    for name, cell in table.ambiguous.items():
        unwanted = matching(name, (*reading.ignore, *reading.unused))
        if not (unwanted or reason_to_leave_out(table, name)):
            remedy = 'Give the mark with --decimal . or --decimal , (in Python, decimal=".").'
            raise ambiguity_error(f'Column "{name}" of {table.source}', cell, remedy)
    return table


def _with_schema(series: Series, lesson: Series) -> Series:
    """Infer what only a first lesson's values show: its step, and which columns are empty."""
    empty = np.asarray(np.isnan(lesson.values[:FIRST_ROWS]).all(axis=0))
    empty[empty] = np.isnan(lesson.values[:, empty]).all(axis=0)
    names = np.array(series.channels, object)
    left_out = {**series.left_out, **dict.fromkeys(names[empty], "empty")}
    if empty.all():
        raise no_channels(series.source, left_out)
    step, gap = (None, None) if lesson.times is None else step_and_gap(lesson.times)
    reading = replace(
        series.reading,
        channels=tuple(names[~empty]),
        unused=tuple(left_out),
        step=step,
        gap=gap,
        flat={} if series.reading.pivot is None else _flat_tags(lesson),
    )
    values = series.values.compress(~empty, axis=1) if empty.any() else series.values
    channels = wanted_channels(reading)
    return replace(series, values=values, channels=channels, left_out=left_out, reading=reading)


def _flat_tags(lesson: Series) -> dict[str, float]:
    lowest, highest = np.fmin.reduce(lesson.values), np.fmax.reduce(lesson.values)
    levels = zip(lesson.channels, lowest.tolist(), highest.tolist(), strict=True)
    return {name: low for name, low, high in levels if low == high}


def _with_source_step(series: Series) -> Series:
    """Note the step before resampling. Means of fewer rows than taught are noisier, and alarm."""
    taught = series.reading.source_step
    step = None if series.times is None else step_and_gap(series.times)[0]
    if taught is None:
        return replace(series, reading=replace(series.reading, source_step=step))
    if step is None or 1 / RATE_FACTOR < step / taught < RATE_FACTOR:
        return series
    note = (
        f"{series.source} has a row every {span_name(step)}, and the task was taught on means of"
        f" rows {span_name(taught)} apart. If it alarms throughout, teach it on such an export."
    )
    return replace(series, notes=(*series.notes, note))


def _split_at_gaps(series: Series) -> Series:
    """Check the rate of the rows, and cut them at each gap."""
    step, gap = series.reading.step, series.reading.gap
    if series.times is None:
        return series
    if step is not None:
        check_rate(series.times, step, gap, series.source)
    starts = breaks(series.times, series.zone is not None, step, gap)
    starts[series.starts] = True
    return replace(series, starts=np.flatnonzero(starts))


def _concatenated(tables: list[Table], reading: Reading) -> Series:
    """Each table is one segment, the earliest first. Gaps and restarts are not marked yet."""
    parts = []
    for table in tables:
        parts.append(_read_table(table, reading))
        reading = parts[-1].reading
    if len(parts) == 1:
        return parts[0]
    for what, field in (("a time column", "times"), ("a time zone", "zone")):
        sources = {getattr(part, field) is None: part.source for part in reversed(parts)}
        if len(sources) == 2:
            raise WontedError(
                f"{sources[False]} has {what} and {sources[True]} has none. Give each by itself."
            )
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    parts.sort(key=lambda part: 0 if part.times is None else int(part.times[0].astype(np.int64)))
    arrays: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in parts])
        for field in ("values", "off", "positions", "times", "stopped")
        if getattr(parts[0], field) is not None
    }
    return replace(
        parts[0],
        **arrays,
        starts=np.cumsum([0, *map(len, parts[:-1])]),
        index=parts[0].index.append([part.index for part in parts[1:]]),
        source=name_of_all(tables),
        left_out={name: why for part in parts for name, why in part.left_out.items()},
        notes=notes,
        reading=reading,
    )


def _read_table(table: Table, reading: Reading) -> Series:
    """One table's channels, in time order."""
    columns, channels, units = locate(table, reading), wanted_channels(reading), dict(reading.units)
    notes, times, zone = [*table.notes, *columns.notes], None, None
    rows: Ints | slice = slice(None)
    untimed = np.zeros(len(table.frame), bool)
    if columns.time is not None:
        times, zone, day_first = read_times(table, columns.time, reading)
        reading, untimed = replace(reading, day_first=day_first), np.isnat(times)
        if untimed.any():  # such a row stays where it stood, beside its neighbour
            donors = np.where(untimed, untimed.argmin(), np.arange(len(times)))
            times = times[np.maximum.accumulate(donors)]
            notes.append(
                f"{counted(untimed.sum(), 'row')} of {table.source} had no readable time and went"
                f" unused, starting at row {table.positions[untimed].min():,}."
            )
        refuse_long_table(table, times, columns, reading.ignore)
        if (order := time_order(times, zone is not None)) is not None:
            rows, times = order, times[order]
        if steps_back(times):
            notes.append(
                f"The times of {table.source} go back and repeat, as they do when summer time"
                " ends; both runs were kept."
            )
        elif order is not None:
            notes.append(f"The rows of {table.source} were put in time order.")

    own = dict(zip(channels, columns.channels, strict=True))
    bad = bad_rows(table, reading) if reading.quality else {}

    def numbers(channel: str) -> Floats:
        found = numbers_of(table, own[channel], channel, units, reading.identifiers)
        return np.where(bad[own[channel]], np.nan, found) if own[channel] in bad else found

    values = _stacked(_mapped(numbers, channels, len(table.frame) > THREADED_ROWS), rows)
    values[untimed[rows]] = np.nan
    stopped = None if reading.off is None else stopped_rows(table, reading.off, own, units)[rows]
    return Series(
        values,
        channels,
        starts=np.zeros(1, int),
        off=np.zeros(len(values), bool),
        positions=table.positions[rows],
        index=table.frame.index[rows],
        times=times,
        zone=zone,
        source=table.source,
        left_out=columns.left_out,
        notes=tuple(notes),
        stopped=stopped,
        reading=replace(reading, units=dict(sorted(units.items()))),
    )


def _stacked(columns: list[Floats], rows: Ints | slice) -> Floats:
    """The columns as one array [rows, columns], in the order of `rows`. Infinity becomes NaN."""
    values, size = np.empty((len(columns[0]), len(columns))), BLOCK_CELLS // len(columns)

    def fill(first: int) -> None:
        here = slice(first, first + size)
        chosen = here if isinstance(rows, slice) else rows[here]
        block = np.stack([column[chosen] for column in columns], axis=1, out=values[here])
        if (infinite := np.isinf(block)).any():
            block[infinite] = np.nan

    _mapped(fill, range(0, len(values), size), len(values) > size)
    return values


def _mapped[T](function: Callable[[Any], T], items: Iterable[Any], threaded: bool) -> list[T]:
    if not threaded:
        return list(map(function, items))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


def select(series: Series, selection: Selection) -> Series:
    """The rows that `selection` keeps. They keep their positions, and their segments."""
    if selection.rows is None and selection.start is None and selection.end is None:
        return series
    keep = _by_position(series, selection.rows)
    for option, bound in (("--from", selection.start), ("--to", selection.end)):
        if bound is not None:
            times, (moment,) = on_clock_of(series, pd.Series([bound]), option)
            keep &= times >= moment if option == "--from" else times < moment
    rows = np.flatnonzero(keep)
    if not len(rows):
        span = f", from {series.time_at(0)} to {series.time_at(-1)}"
        raise WontedError(
            f"No rows of {series.source} are in the chosen range. It has {len(series):,} rows"
            f"{'' if series.times is None else span}. Choose another with --rows, --from or --to."
        )
    segments = np.searchsorted(series.starts, rows, side="right")
    part = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
    return series.take(part, np.flatnonzero(np.diff(segments, prepend=0)))


def _by_position(series: Series, rows: Any) -> Bools:
    if rows is None:
        return np.ones(len(series), bool)
    rows = slice(*rows) if isinstance(rows, tuple | list) and 0 < len(rows) < 4 else rows
    ends = (rows.start, rows.stop) if isinstance(rows, slice | range) else ("", "")
    if not all(isinstance(end, int | np.integer | None) for end in ends) or (rows.step or 1) != 1:
        raise WontedError(f"rows={rows!r} is not a run of rows. Give one such as slice(0, 400).")
    start, stop, _ = slice(*ends).indices(int(series.positions.max()) + 1)
    return (start <= series.positions) & (series.positions < stop)
