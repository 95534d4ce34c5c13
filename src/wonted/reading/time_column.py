"""Which column is time, and when each row happened."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from wonted.errors import WontedError
from wonted.reading.cells import SAMPLE, Column, is_missing, to_numbers
from wonted.reading.date_text import from_text, is_clock, is_date
from wonted.reading.instants import (
    Instants,
    from_numbers,
    is_packed,
    is_sheet_day,
    offset_name,
    units_per_second,
)
from wonted.reading.table import Table, words

DATE_WORDS = {"date", "datetime", "timestamp", "datum", "zeitstempel", "fecha"}
TIME_WORDS = DATE_WORDS | {"time", "t", "ts", "ds", "epoch", "unix", "unixtime", "zeit", "elapsed"}
# These may stand beside a time word. Any other word makes a measurement: "response time".
QUALIFIERS = {"utc", "local", "stamp", "in", "s", "sec", "secs", "seconds", "ms", "us", "ns", "min"}
# The share of steps that are equal in a clock or a counter, and in no measurement.
REGULAR = 0.9
# A few rows without a time go unjudged. More than this share means that the column was misread.
MOST_UNREAD, FEW_UNREAD = 0.1, 3
FEW_CELLS = 12


def is_time_name(name: str) -> bool:
    parts = set(words(name))
    return bool(parts & TIME_WORDS) and parts <= TIME_WORDS | QUALIFIERS


def find_time(table: Table, taken: Collection[str] = ()) -> str | None:
    """The column that says when each row happened, among those not `taken`."""
    dated = [name for name in table.names if name not in taken and holds_times(table, name)]
    # A date that never changes is that of the export, or of the last service.
    moving = [name for name in dated if _moves(table, name)]
    return next(filter(is_time_name, moving), moving[0] if moving else None)


def holds_times(table: Table, name: str) -> bool:
    column = table.frame[name]
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind not in "iuf":
        cells = _cells(column)
        if 2 * sum(map(is_date, cells)) > len(cells):
            return True
    parts = set(words(name))
    hinted = bool(parts & (TIME_WORDS | {"at"}))
    if len(table.names) == 1 or not (hinted or name == table.names[0]):
        return False
    numbers = to_numbers(column.iloc[:SAMPLE], table.decimal)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return False
    typical, steps = float(np.median(numbers)), np.diff(numbers)
    if is_time_name(name):
        # Elapsed seconds go in round steps; an hour or a minute is no round share of a day.
        odd = not np.allclose(steps, steps.round(3), rtol=0, atol=1e-7) and np.abs(steps).min() < 1
        days = is_sheet_day(typical) and (parts & DATE_WORDS or (odd and not parts & QUALIFIERS))
        return bool(units_per_second(typical) or is_packed(typical) or days)
    regular = len(steps) > 1 and np.mean(steps == np.median(steps)) >= REGULAR and steps.any()
    return bool(units_per_second(typical) and regular)


def clock_beside(table: Table, name: str) -> str | None:
    """The column with the time of day, where `name` has the date alone."""
    place = table.names.index(name)
    for other in table.names[place + 1 : place + 2] + table.names[max(place - 1, 0) : place]:
        column = table.frame[other]
        if column.dtype.kind not in "biufM" and any(map(is_clock, _cells(column))):
            dates = _cells(table.frame[name])
            return None if any(":" in cell for cell in dates) else other
    return None


def read_times(table: Table, name: str, day_first: bool | None) -> Instants:
    """The time of each row. It is an error for more than a few to be unreadable."""
    column, where = table.frame[name], f'Column "{name}" of {table.source}'
    if clock := clock_beside(table, name):
        column = column.astype("string").str.strip() + " " + table.frame[clock].astype("string")
    instants = to_instants(column, day_first, where, table.decimal)
    unread = np.flatnonzero(np.isnat(instants.times))
    if len(unread) > max(FEW_UNREAD, MOST_UNREAD * len(column)) or len(unread) == len(column):
        cell = column.iloc[unread[0]]
        shown = "nothing" if pd.isna(cell) or cell == "" else repr(str(cell)[:40])
        raise WontedError(
            f"{where} has no time in {len(unread):,} of {len(column):,} rows: row"
            f" {table.positions[unread[0]]} holds {shown}. Write times such as 2024-01-31 14:30:00,"
            " name another column with --time, or leave this one out with --ignore."
        )
    return instants


def to_instants(column: Column, day_first: bool | None, where: str, decimal: str = ".") -> Instants:
    """Read a column of times of any type. `where` names it in an error."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.Series(column.dt.to_timestamp())
    if column.dtype.kind == "M":
        return replace(_from_moments(pd.DatetimeIndex(column), where), day_first=day_first)
    if column.dtype.kind not in "iuf" and (first := next(filter(is_date, _cells(column)), None)):
        return from_text(column, first, day_first, where)
    return from_numbers(to_numbers(column, decimal), day_first)


def _from_moments(moments: pd.DatetimeIndex, where: str) -> Instants:
    try:
        times = moments.as_unit("ns").to_numpy("M8[ns]", copy=True)
    except ValueError as error:
        raise WontedError(f"{where} has dates outside 1678 to 2261. Correct them.") from error
    if moments.tz is None or moments.isna().all():
        return Instants(times)
    name = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)
    offset = moments.min().utcoffset()
    return Instants(times, name or offset_name(offset.total_seconds() if offset else 0))


def _cells(column: Column) -> list[str]:
    """A few cells from all over the column, which is enough to tell dates from other text."""
    stride = len(column) // FEW_CELLS + 1
    few = column.iloc[::stride].dropna().tolist() or column.dropna().iloc[:FEW_CELLS].tolist()
    return [cell for cell in (str(value).strip() for value in few) if not is_missing(cell)]


def _moves(table: Table, name: str) -> bool:
    column = table.frame[name]
    if len(column) < 2 or str(column.iloc[0]) != str(column.iloc[-1]):
        return True
    return bool(column.nunique() > 1 or clock_beside(table, name))
