"""Which column is time, and when each row happened."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.reading.cells import SAMPLE, Column, is_missing, to_numbers, to_text
from wonted.reading.series import Series
from wonted.reading.table import DATE_WORDS, QUALIFIERS, TIME_WORDS, Table, is_time_name, words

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


MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Hours east of UTC, for the abbreviations that commonly mean only one zone.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
LONGEST_DATE = 64

YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?|(\d{4})(\d\d)(\d\d)")
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
WITH_HOUR = re.compile(r"(.*?)[ T,_@-]+(\d\d?)")
CLOCK = re.compile(r"\d\d?:\d\d[\d:.,]*\s*([AaPp]\.?[Mm]\.?)?")
# Two forms that are first rewritten: 20240131T143000, and Wed Jan 31 14:30:00 UTC 2024.
REWRITES = {
    r"^(\d{8})[T_ ](\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\w+ \w+ +\d+) (\d+:[\d:]+[ A-Z]*) (\d{4})$": r"\1 \3 \2",
}
PAST_THE_HOUR = (
    r"^(?:(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"[\s\p{Zs}]*(?:(?P<half>[AaPp])\.?[Mm]\.?)?\s*(?P<zone>[A-Z]{1,4})?\s*"
    r"(?:(?P<hours_east>[+-]\d\d?):?(?P<minutes_east>[0-5]\d)?)?(?:\s*[A-Z]{3,4}|\[.*\])?:)?$"
)


def is_date(cell: str) -> bool:
    """Whether the cell is a date, with or without a time of day, and could not be a number."""
    if len(cell) > LONGEST_DATE or re.fullmatch(r"\d*\.?\d*", cell):
        return False
    for pattern, replacement in REWRITES.items():
        cell = re.sub(pattern, replacement, cell)
    day, _ = _day_and_hour(cell.partition(":")[0])
    return _is_day(day)


def is_clock(cell: str) -> bool:
    """Whether the cell is a time of day with no date."""
    return CLOCK.fullmatch(cell) is not None


def from_text(column: Column, first: str, day_first: bool | None, where: str) -> Instants:
    """Read a column of dates like `first`. Arrow does it at once if they are all ISO 8601."""
    try:
        offset = datetime.fromisoformat(first).utcoffset()
        times = pa.array(column.astype("string")).cast(
            pa.timestamp("ns", None if offset is None else "UTC")
        )
    except ValueError:
        text = to_text(column)
        for pattern, replacement in REWRITES.items():
            if re.match(pattern, first):
                text = pc.replace_substring_regex(text, pattern, replacement)
        return _from_any_text(text, day_first, where)
    zone = None if offset is None else offset_name(offset.total_seconds())
    return Instants(times.to_numpy(zero_copy_only=False), zone, day_first)


def _from_any_text(text: Any, day_first: bool | None, where: str) -> Instants:
    """Cut at the first colon: "31/01/2024 10" and "14:33 PM" both repeat, and are read once."""
    nothing, colon = (pa.scalar(end, text.type) for end in ("", ":"))
    ended = pc.binary_join_element_wise(text.fill_null(""), nothing, colon)
    halves = pc.split_pattern(ended, ":", max_splits=1)
    heads, tails = (pc.dictionary_encode(pc.list_element(halves, half)) for half in (0, 1))
    head, tail = np.asarray(heads.indices), np.asarray(tails.indices)

    spellings, hours = zip(*map(_day_and_hour, heads.dictionary.to_pylist()), strict=True)
    day_first = _order(dict.fromkeys(spellings), day_first, where)
    days = {spelling: _day(spelling, day_first) for spelling in set(spellings)}
    midnight = np.array([days[spelling] for spelling in spellings], "M8[ns]")[head]
    hour = np.array(hours)[head]

    seconds, afternoon, east = (part[tail] for part in _past_the_hour(tails.dictionary))
    seconds += 3600 * np.where(np.isnan(afternoon), hour, hour % 12 + 12 * afternoon)
    offsets = east[~np.isnan(east)]
    if len(offsets):
        seconds -= np.nan_to_num(east, nan=offsets[0])
    times = midnight + (after_1970(seconds) - np.datetime64(0, "ns"))
    return Instants(times, offset_name(offsets[0]) if len(offsets) else None, day_first)


def _past_the_hour(tails: Any) -> tuple[Floats, Floats, Floats]:
    """The seconds past the hour, 1 for PM and 0 for AM, and the seconds east of UTC; or NaN."""
    parts = pc.extract_regex(tails, PAST_THE_HOUR)

    def part(name: str) -> Any:
        return pc.struct_field(parts, name)

    def number(name: str, absent: str = "0") -> Floats:
        filled = pc.if_else(pc.equal(part(name), ""), absent, part(name))
        return np.array(filled.cast(pa.float64()))

    def look_up(name: str, table: dict[str, int]) -> Floats:
        place = pc.index_in(part(name), pa.array(list(table))).fill_null(len(table))
        return np.array([*table.values(), np.nan])[np.asarray(place)]

    fraction = number("fraction") * 0.1 ** np.asarray(pc.utf8_length(part("fraction")))
    hours = number("hours_east", "nan")
    hours += np.copysign(number("minutes_east") / 60, hours)
    return (
        60 * number("minute") + number("second") + fraction,
        look_up("half", {"A": 0, "a": 0, "P": 1, "p": 1}),
        3600 * np.where(np.isnan(hours), look_up("zone", ZONES), hours),
    )


def _order(spellings: Collection[str], day_first: bool | None, where: str) -> bool | None:
    """Whether the day comes first: as given, or as the dates show. Never a guess."""
    readings = {s: (_day(s, True), _day(s, False)) for s in spellings if YEAR_LAST.fullmatch(s)}
    proofs = {bool(day): s for s, (day, month) in readings.items() if bool(day) != bool(month)}
    if day_first is not None and (not day_first) in proofs:
        order, option = ("day", "--month-first") if day_first else ("month", "--day-first")
        raise WontedError(
            f"{where} has the date {proofs[not day_first]}, but is being read with the {order}"
            f" first. Give {option} (in Python, day_first={not day_first})."
        )
    if len(proofs) == 2:
        raise WontedError(
            f"{where} has both {proofs[True]} and {proofs[False]}, so neither the day nor the month"
            " always comes first. Export it again with dates such as 2024-01-31."
        )
    if day_first is not None or proofs:
        return next(iter(proofs), day_first)
    if readings and all("." in spelling for spelling in readings):
        return True  # no country puts the month first between dots
    for spelling, (day, month) in readings.items():
        if day != month:
            raise WontedError(
                f"{where} has dates such as {spelling}, which could be {day:%d %B} or"
                f" {month:%d %B}. Give --day-first or --month-first"
                " (in Python, day_first=True or False)."
            )
    return None


def _day_and_hour(head: str) -> tuple[str, float]:
    found = WITH_HOUR.fullmatch(head) if len(head) <= LONGEST_DATE else None
    if found and _is_day(found[1]) and not re.fullmatch(r"\d{4}-\d\d?", found[1]):
        return found[1], float(found[2]) if int(found[2]) <= 24 else np.nan
    return head, 0.0


def _is_day(spelling: str) -> bool:
    return bool(_day(spelling, True) or _day(spelling, False))


def _day(spelling: str, day_first: bool | None) -> date | None:
    if found := YEAR_FIRST.fullmatch(spelling):
        year, month, day, *_ = (*filter(None, found.groups()), "1")
    elif found := YEAR_LAST.fullmatch(spelling):
        month, _, day, year = found.groups()
        if day_first:
            day, month = month, day
    else:
        named = [w for w in re.findall(r"[a-z]{3,9}", spelling.lower()) if w[:3] in MONTHS]
        numbers = re.findall(r"\d{1,4}", spelling)
        if len(named) != 1 or len(numbers) != 2:
            return None
        month = str(MONTHS.index(named[0][:3]) + 1)
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    century = 0 if len(year) != 2 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    try:
        result = date(century + int(year), int(month), int(day))
    except ValueError:
        return None
    return result if result.year in YEARS else None


# The share of steps that are equal in a clock or a counter, and in no measurement.
REGULAR = 0.9
# A few rows without a time go unjudged. More than this share means that the column was misread.
MOST_UNREAD, FEW_UNREAD = 0.1, 3
FEW_CELLS = 12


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


def on_clock_of(series: Series, given: "pd.Series[Any]", where: str) -> tuple[Times, Times]:
    """The series' times, and the given ones. A time without a zone is on the series' clock."""
    if series.times is None:
        raise WontedError(
            f"{where} gives times, but {series.source} has no time column. Give rows instead."
        )
    instants = to_instants(given, series.reading.day_first, where)
    moments = pd.DatetimeIndex(instants.times)
    # A small number would count seconds, and "2024" is not 34 minutes into 1970.
    unread = (moments.isna() | (moments.year == 1970)) & (series.times[0] >= np.datetime64("1971"))
    unread = (unread | moments.isna()) & given.notna().to_numpy()
    if unread.any():
        raise WontedError(
            f"{where} has {str(given.iloc[unread.argmax()])[:40]!r}, which is not a time."
            " Write it as 2024-01-31 or 2024-01-31 14:30."
        )
    if series.zone and not instants.zone:
        summer = np.ones(len(moments), bool)
        moments = moments.tz_localize(series.zone, ambiguous=summer, nonexistent="shift_forward")
    elif instants.zone and not series.zone:
        moments = moments.tz_localize("UTC").tz_convert(instants.zone).tz_localize(None)
    return series.times, moments.to_numpy("M8[ns]")
