"""From whatever users bring to a `Series`: decode, settle the columns, assemble, select."""

from dataclasses import replace

import numpy as np

from wonted.errors import WontedError
from wonted.reading.assembly import assemble
from wonted.reading.columns import locate, no_channels, settle, wanted_channels
from wonted.reading.decoding.marks import OTHER_MARK, unclear_error
from wonted.reading.decoding.sources import groups, load_tables, no_rows, split_by
from wonted.reading.grid import resample
from wonted.reading.labels import event_rows, read_labels
from wonted.reading.options import Reading, Selection
from wonted.reading.pivoting import pivot
from wonted.reading.roles import reason_to_leave_out
from wonted.reading.selection import select
from wonted.reading.series import Series
from wonted.reading.stops import with_restart
from wonted.reading.table import Table, key, matching
from wonted.reading.time_axis import RATE_FACTOR, breaks, check_rate, pace, span_name

__all__ = ["Table", "has_channels", "load_tables", "read_labels", "split_by", "to_series"]

EVERYTHING = Selection()
# Nearly every column shows within these rows that it is not empty.
FIRST_ROWS = 1000


def to_series(
    tables: list[Table], reading: Reading, selection: Selection = EVERYTHING
) -> tuple[Series, Reading]:
    """The series in the tables, and the reading that gives later input the same treatment.

    A reading without channels is settled from these tables. After that, their own statistics
    decide nothing, so a row is read alike whatever else comes with it.
    """
    filled = [table for table in tables if len(table.frame)]
    if not filled:
        raise no_rows(tables)
    first_lesson = reading.channels is None
    filled = [_with_decimal(table, reading) for table in filled]
    if first_lesson and reading.decimal is None and filled[0].regional:
        reading = replace(reading, decimal=filled[0].decimal)
    to_settle = reading
    if reading.pivot is not None:
        wide, reading = pivot(filled, reading)
        # What was ignored may have been a column of the long table, which is gone now.
        tags = tuple(name for name in reading.ignore if not matching(name, filled[0].names))
        filled, to_settle = [wide], replace(reading, ignore=tags)
    left_out: dict[str, str] = {}
    if first_lesson:
        settled, left_out = settle(filled[0], to_settle)
        reading = settled if reading.pivot is None else replace(settled, ignore=reading.ignore)

    series = assemble(filled, reading)
    series = replace(series, left_out={**series.left_out, **left_out})
    if reading.every is not None and reading.pivot is None:
        series = resample(_with_source_step(series), reading.every, first_lesson)
    if first_lesson:
        series = _settled_on(series, select(series, selection))
    series = _checked(select(_with_stops(series), selection))
    if selection.exclude is not None:
        excluded = event_rows(selection.exclude, series, filled[0].machine)
        notes = () if excluded.any() else (f"No listed event falls within {series.source}.",)
        series = replace(series, off=series.off | excluded, notes=series.notes + notes)
    return series, series.reading


def has_channels(tables: list[Table], reading: Reading) -> bool:
    """Whether the tables have all the channels of a settled reading. Only names are compared."""
    if reading.pivot is not None:
        columns = [matching(reading.pivot, table.names) for table in tables]
        tags = {
            key(tag) for t, c in zip(tables, columns, strict=True) if c for tag in groups(t, c)[1]
        }
        needed = {key(name) for name in wanted_channels(reading) if name not in reading.flat}
        return all(columns) and needed <= tags
    try:
        for table in tables:
            locate(table, reading)
    except WontedError:
        return False
    return True


def _with_decimal(table: Table, reading: Reading) -> Table:
    """Numbers such as 10.844 are read as the task or the user says, and never by a guess."""
    if reading.decimal not in (None, *OTHER_MARK):
        raise WontedError(f'--decimal cannot use {reading.decimal!r}. Give "." or ",".')
    if table.unclear and reading.decimal:
        return replace(table, decimal=reading.decimal)
    for name, cell in table.unclear.items():
        unwanted = matching(name, (*reading.ignore, *reading.unused))
        if not (unwanted or reason_to_leave_out(table, name)):
            remedy = (
                'Give the decimal mark with --decimal . or --decimal , (in Python, decimal=".").'
            )
            raise unclear_error(f'Column "{name}" of {table.source}', cell, remedy)
    return table


def _settled_on(series: Series, lesson: Series) -> Series:
    """Settle what only a first lesson's values can tell: its pace, and which columns are empty."""
    empty = np.asarray(np.isnan(lesson.values[:FIRST_ROWS]).all(axis=0))
    empty[empty] = np.isnan(lesson.values[:, empty]).all(axis=0)
    names = np.array(series.channels, object)
    left_out = {**series.left_out, **dict.fromkeys(names[empty], "empty")}
    if empty.all():
        raise no_channels(series.source, left_out)
    step, gap = (None, None) if lesson.times is None else pace(lesson.times)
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
    """A mean of fewer rows is noisier, which would alarm with no cause in sight."""
    taught, step = (
        series.reading.source_step,
        None if series.times is None else pace(series.times)[0],
    )
    if taught is None:
        return replace(series, reading=replace(series.reading, source_step=step))
    if step is None or 1 / RATE_FACTOR < step / taught < RATE_FACTOR:
        return series
    note = (
        f"{series.source} has a row every {span_name(step)}, and the task was taught on means of"
        f" rows {span_name(taught)} apart. If it alarms throughout, teach it on such an export."
    )
    return replace(series, notes=(*series.notes, note))


def _with_stops(series: Series) -> Series:
    """Marked before any selection, because a restart may reach into the chosen rows."""
    if series.stopped is None:
        return series
    return replace(series, off=with_restart(series.stopped, series.reading.step))


def _checked(series: Series) -> Series:
    """Check the rate of the rows, and cut them at each gap."""
    step, gap = series.reading.step, series.reading.gap
    if series.times is None:
        return series
    if step is not None:
        check_rate(series.times, step, gap, series.source)
    starts = breaks(series.times, series.zone is not None, step, gap)
    starts[series.starts] = True
    return replace(series, starts=np.flatnonzero(starts))
