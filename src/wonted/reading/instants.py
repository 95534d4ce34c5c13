"""Instants, and the numbers that stand for them: Unix times and spreadsheets' days."""

import re
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.arrays import Floats

Times: TypeAlias = NDArray[np.datetime64]

# The years that nanoseconds in 64 bits can hold.
YEARS = range(1678, 2262)
# 1989 to 2103: narrow enough that a value's size tells its unit, and that 202401311200 is none.
UNIX_SECONDS = (6e8, 4.2e9)
# 1982 to 2064, as a spreadsheet counts days, and its count for 1 January 1970.
SHEET_DAYS, SHEET_1970 = (30_000, 60_000), 25_569
PACKED = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
PACKED_LAYOUT = "%Y%m%d%H%M%S"


@dataclass(frozen=True, eq=False)
class Instants:
    times: Times
    """Nanoseconds, NaT where a cell is no time; in UTC if there is a zone."""
    zone: str | None = None
    day_first: bool | None = None
    """The order of day and month, if it was given or the cells showed it."""


def from_numbers(numbers: Floats, day_first: bool | None) -> Instants:
    """The size of the numbers tells what they count. Small ones count seconds."""
    known = numbers[np.isfinite(numbers)]
    typical = float(np.median(known)) if len(known) else 0.0
    if units := units_per_second(typical):
        return Instants(after_1970(numbers / units), "UTC", day_first)
    if is_packed(typical):
        digits = pd.Index([f"{number:.0f}".ljust(14, "0") for number in numbers])
        moments = pd.to_datetime(digits, format=PACKED_LAYOUT, errors="coerce")
        times = moments.where(moments.year.isin(YEARS)).to_numpy("M8[ns]")
    elif is_sheet_day(typical):
        # Spreadsheets often write six decimals of a day, so that whole seconds come out uneven.
        seconds = (numbers - SHEET_1970) * 86_400
        whole = seconds.round()
        times = after_1970(np.where(np.abs(seconds - whole) < 0.045, whole, seconds.round(3)))
    else:
        times = after_1970(numbers)
    return Instants(times, None, day_first)


def units_per_second(value: float) -> int | None:
    """The unit in which the value is a Unix time: seconds, or milli-, micro- or nanoseconds."""
    low, high = UNIX_SECONDS
    return next((n for n in (1, 10**3, 10**6, 10**9) if low <= value / n < high), None)


def is_sheet_day(value: float) -> bool:
    return SHEET_DAYS[0] <= value < SHEET_DAYS[1]


def is_packed(value: float) -> bool:
    """Whether the digits spell a date, as 20240131 and 202401311200 do."""
    return PACKED.fullmatch(f"{value:.0f}") is not None


def after_1970(seconds: Floats) -> Times:
    """To the microsecond, which is as much as a float holds of a Unix time."""
    possible = np.abs(seconds) < 9e9
    micro = np.round(np.where(possible, seconds, 0) * 1e6).astype(np.int64)
    return np.where(possible, (micro * 1000).view("M8[ns]"), np.datetime64("NaT", "ns"))


def offset_name(seconds_east: float) -> str:
    """A fixed offset from UTC, as a zone that pandas knows."""
    hours, minutes = divmod(round(abs(seconds_east) / 60), 60)
    sign = "-" if seconds_east < 0 else "+"
    return f"{sign}{hours:02}:{minutes:02}" if 0 < abs(seconds_east) < 86_400 else "UTC"
