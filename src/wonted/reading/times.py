"""Which column is time, and when each row happened."""

import re
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.reading.cells import FEW, SAMPLE, Column, is_missing, to_numbers, to_text
from wonted.reading.options import Reading
from wonted.reading.series import Series, Times
from wonted.reading.table import (
    DATE_WORDS,
    QUALIFIERS,
    TIME_WORDS,
    Table,
    is_time_name,
    name_key,
    words,
)
from wonted.reading.time_axis import in_utc

# The years that nanoseconds in 64 bits can hold.
YEARS = range(1678, 2262)
# 1989 to 2103: narrow enough that a value's size tells its unit, and that 202401311200 is none.
UNIX_SECONDS = (6e8, 4.2e9)
# 1982 to 2064, as a spreadsheet counts days, and its count for 1 January 1970.
SHEET_DAYS, SHEET_1970 = (30_000, 60_000), 25_569
PACKED = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
# Hours east of UTC, for the abbreviations that commonly mean only one zone.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# The share of steps that are equal in a clock or a counter, and in no measurement.
REGULAR = 0.9
# A few rows without a time go unjudged. More than this share means that the column was misread.
MOST_UNREAD, FEW_UNREAD = 0.1, 3
LONGEST_DATE = 64

_MONTH = "(?:jan(?:uar[y]?)?|feb(?:ruar[y]?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?"
_MONTH += "|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
_DAY, _YEAR, _AND = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)", "[-/., ]"
YEAR_LAST = re.compile(rf"[0-3]?\d(?P<mark>[-/.]) ?[0-3]?\d(?P=mark) ?{_YEAR}")
# What comes before a time's first colon: a date, and perhaps the hour.
HEAD = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(?P<date>"
    rf"[12]\d{{3}}(?:[-/._][01]?\d[-/._][0-3]?\d|[-/.][01]?\d$|[01]\d[0-3]\d)|{YEAR_LAST.pattern}"
    rf"|(?:{_DAY}{_AND}*{_MONTH}{_AND}*|{_MONTH}{_AND}*{_DAY}{_AND}+){_YEAR}"
    rf"|\d{{4}}{_AND}*{_MONTH}{_AND}*{_DAY})(?:(?:[ T,_@-]+| at )(?P<hour>[01]?\d|2[0-4]))?",
    re.IGNORECASE,
)
# A date's parts, with spaces between them. `{}` is the day and month, in the order that holds.
DATE_FORMATS = ["%Y %m %d", "{} %Y", "{} %y", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"]
DATE_FORMATS += ["%Y %b %d", "%Y%m%d", "%Y %m"]
# What comes after the first colon.
TAIL = (
    r"^(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"[\s\p{Zs}]*(?:(?P<half>[AaPp])\.?[Mm]\.?)?\s*(?P<zone>[A-Z]{1,4})?\s*"
    r"(?:(?P<hours_east>[+-]\d\d?):?(?P<minutes_east>[0-5]\d)?)?(?:\s*[A-Z]{3,4}|\[.*\])?$"
)
CLOCK = re.compile(r"\d\d?:\d\d[\d:.,]*\s*([AaPp]\.?[Mm]\.?)?")
# These are first given colons, or their year: 20240131T143000, 2024.01.31.14.30.00,
# 31.01.2024 14.30 and Wed Jan 31 14:30:00 UTC 2024.
REWRITES = {
    r"^(\d{8})[T_ -](\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d+[-/._]\d+[-/._]\d+)[T ._-](\d\d?)[._-](\d\d)[._-](\d\d)": r"\1 \2:\3:\4",
    r"^(\d+[-/._]\d+[-/._]\d+)[T ._-](\d\d?)[._h](\d\d)$": r"\1 \2:\3",
    r"^(\w+ \w+ +\d+) (\d+:[\d:]+[ A-Z]*) (\d{4})$": r"\1 \3 \2",
}
SUBSECOND = re.compile(r"(?:time)?\W*(m|μ|u|n|milli|micro|nano)(s|secs?|seconds?|tm)\W*")
NANOSECONDS = {"m": 10**6, "milli": 10**6, "μ": 1000, "u": 1000, "micro": 1000, "n": 1, "nano": 1}


class Instants(NamedTuple):
    times: Times
    """Nanoseconds, NaT where a cell is no time; in UTC if there is a zone."""
    zone: str | None = None
    day_first: bool | None = None
    """The order of day and month, if it was given or the cells showed it."""


def find_time(table: Table, taken: Collection[str], time_format: str | None) -> str | None:
    """The column that says when each row happened, among those not `taken`."""
    names = [name for name in table.names if name not in taken]
    dated = [name for name in names if _matches_format(table.frame[name], time_format)]
    # A date that never changes is that of the export, or of the last service.
    moving = [n for n in dated or names if (dated or holds_times(table, n)) and _varies(table, n)]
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
        days = _is_sheet_day(typical) and (parts & DATE_WORDS or (odd and not parts & QUALIFIERS))
        return bool(units_per_second(typical) or PACKED.fullmatch(f"{typical:.0f}") or days)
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


def subsecond_beside(table: Table, name: str) -> str | None:
    """The column after the time that counts the milli-, micro- or nanoseconds of each second.

    A bare "ms" may as well be a latency. So it must put the rows of one second in order or, where
    each has its own second, never change or follow separate columns of date and time.
    """
    clock, top = clock_beside(table, name), table.frame.iloc[: 10 * SAMPLE]
    after = max(table.names.index(part) for part in (name, clock or name)) + 1
    other = table.names[after] if after < len(table.names) else ""
    if not (found := SUBSECOND.fullmatch(name_key(other))) or len(table.names) == 2 + bool(clock):
        return None
    counts, seconds = to_numbers(top[other]), top[clock or name].astype(str).to_numpy()
    fits = (counts == counts.round()) & (counts >= 0) & (counts < 1e9 / NANOSECONDS[found[1]])
    if len(steps := np.diff(counts)[seconds[1:] == seconds[:-1]]):
        shown = abs(np.sign(np.nan_to_num(steps)).mean()) >= REGULAR
    else:
        shown = clock or len(found[1]) > 1 or not np.diff(counts).any()
    return other if shown and fits.mean() >= REGULAR else None


def read_times(table: Table, name: str, reading: Reading, tags: Ints | None = None) -> Instants:
    """The time of each row. It is an error for more than a few to be unreadable.

    In a long table, `tags` tell which rows follow one another on the clock.
    """
    column, where = table.frame[name], f'Column "{name}" of {table.source}'
    written = column
    if _matches_format(column, reading.time_format):
        column = _by_format(column, reading.time_format or "")
    if clock := clock_beside(table, name):
        written = column.astype("string").str.strip() + " " + table.frame[clock].astype("string")
    column = written if clock else column
    times, zone, day_first = to_instants(column, reading.day_first, where, table.decimal)
    unread = np.flatnonzero(np.isnat(times))
    if len(unread) > max(FEW_UNREAD, MOST_UNREAD * len(times)) or len(unread) == len(times):
        cell = written.iloc[unread[0]]
        shown = "nothing" if pd.isna(cell) or cell == "" else repr(str(cell)[:40])
        raise WontedError(
            f"{where} has no time in {len(unread):,} of {len(times):,} rows: row"
            f" {table.positions[unread[0]]} holds {shown}. Give the form with --time-format, name"
            " another column with --time, or leave this one out with --ignore."
        )
    for fraction in table.present([reading.subsecond]):
        unit = NANOSECONDS[SUBSECOND.findall(name_key(fraction))[0][0]]
        counts = np.nan_to_num(to_numbers(table.frame[fraction])).clip(0, 1e9 / unit)
        times = times.astype("M8[s]") + (counts * unit).astype("m8[ns]")
    if reading.timezone is not None:
        times, zone = times if zone else in_utc(times, reading.timezone, tags), reading.timezone
    return Instants(times, zone, day_first)


def on_clock_of(series: Series, given: Column, where: str) -> tuple[Times, Times]:
    """The series' times, and the given ones. A time without a zone is on the series' clock."""
    if series.times is None:
        raise WontedError(
            f"{where} gives times, but {series.source} has no time column. Give rows instead."
        )
    if _matches_format(given, series.reading.time_format):
        given = _by_format(given, series.reading.time_format or "")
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


def to_instants(column: Column, day_first: bool | None, where: str, decimal: str = ".") -> Instants:
    """Read a column of times of any type. `where` names it in an error."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.Series(column.dt.to_timestamp())
    if column.dtype.kind == "M":
        return Instants(*_from_index(pd.DatetimeIndex(column)), day_first)
    if column.dtype.kind not in "iuf" and (first := next(filter(is_date, _cells(column)), None)):
        return _from_text(column, first, day_first, where)
    return Instants(*_from_numbers(to_numbers(column, decimal)), day_first)


def is_date(cell: str) -> bool:
    """Whether the cell is a date, with or without a time of day, and could not be a number."""
    if len(cell) > LONGEST_DATE or re.fullmatch(r"\d*\.?\d*", cell):
        return False
    for pattern, replacement in REWRITES.items():
        cell = re.sub(pattern, replacement, cell)
    return HEAD.fullmatch(cell.partition(":")[0]) is not None


def is_clock(cell: str) -> bool:
    """Whether the cell is a time of day with no date."""
    return CLOCK.fullmatch(cell) is not None


def units_per_second(value: float) -> int | None:
    """The unit in which the value is a Unix time: seconds, or milli-, micro- or nanoseconds."""
    low, high = UNIX_SECONDS
    return next((n for n in (1, 10**3, 10**6, 10**9) if low <= value / n < high), None)


def _cells(column: Column) -> list[str]:
    """A few cells from all over the column, which is enough to tell dates from other text."""
    # One by one: a strided slice would first join all the chunks of an Arrow column.
    spread = (column.iloc[row] for row in range(0, len(column), len(column) // FEW + 1))
    few = [cell for cell in spread if pd.notna(cell) is not False] or column.dropna().iloc[:FEW]
    return [cell for cell in (str(value).strip() for value in few) if not is_missing(cell)]


def _varies(table: Table, name: str) -> bool:
    column = table.frame[name]
    if len(column) < 2 or str(column.iloc[0]) != str(column.iloc[-1]):
        return True
    return bool(column.nunique() > 1 or clock_beside(table, name))


def _matches_format(column: Column, time_format: str | None) -> bool:
    """Whether the column is written in the user's format."""
    if time_format is None or column.dtype.kind == "M" or not (cells := _cells(column)):
        return False
    return bool(_by_format(pd.Series(cells), time_format).notna().mean() > 0.5)


def _by_format(column: Column, time_format: str) -> Column:
    zoned = "%z" in time_format.lower()
    try:
        if "%" in time_format:
            text = column.astype("string").str.strip()
            return pd.to_datetime(text, format=time_format, errors="coerce", utc=zoned)
    except ValueError, re.error:
        pass
    raise WontedError(
        f"--time-format cannot use {time_format!r}. Give strftime's codes, each once, such as"
        ' "%d.%m.%Y %H:%M".'
    )


def _from_index(moments: pd.DatetimeIndex) -> tuple[Times, str | None]:
    if moments.min().year not in YEARS or moments.max().year not in YEARS:
        moments = pd.DatetimeIndex(moments.where(moments.year.isin(YEARS)))
    times = moments.as_unit("ns").to_numpy("M8[ns]", copy=True)
    if moments.tz is None or moments.isna().all():
        return times, None
    name = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)
    offset = moments.min().utcoffset()
    return times, name or _offset_name(offset.total_seconds() if offset else 0)


def _from_numbers(numbers: Floats) -> tuple[Times, str | None]:
    """The size of the numbers tells what they count. Small ones count seconds."""
    known = numbers[np.isfinite(numbers)]
    typical = float(np.median(known)) if len(known) else 0.0
    if units := units_per_second(typical):
        return _after_1970(numbers / units), "UTC"
    if PACKED.fullmatch(f"{typical:.0f}"):
        digits = [f"{number:.0f}".ljust(14, "0") for number in numbers]
        return _parsed(digits, "%Y%m%d%H%M%S"), None
    if _is_sheet_day(typical):
        # Spreadsheets often write six decimals of a day, so that whole seconds come out uneven.
        seconds = (numbers - SHEET_1970) * 86_400
        whole = seconds.round()
        numbers = np.where(np.abs(seconds - whole) < 0.045, whole, seconds.round(3))
    return _after_1970(numbers), None


def _from_text(column: Column, first: str, day_first: bool | None, where: str) -> Instants:
    """Read a column of dates like `first`. Arrow does it at once if they are all ISO 8601."""
    try:
        offset = datetime.fromisoformat(first).utcoffset()
        # In nanoseconds, older Arrow lets the year 9999 wrap round.
        unit = "ns" if re.search(r"\.\d{7}", first) else "us"
        kind = pa.timestamp(unit, None if offset is None else "UTC")
        moments = pa.array(column.astype("string")).cast(kind).to_numpy(zero_copy_only=False)
        times, _ = _from_index(pd.DatetimeIndex(moments))
        zone = None if offset is None else _offset_name(offset.total_seconds())
        return Instants(times, zone, day_first)
    except ValueError:
        text = to_text(column)
    for pattern, replacement in REWRITES.items():
        if re.match(pattern, first):
            text = pc.replace_substring_regex(text, pattern, replacement)
    # Cut at the first colon, "31/01/2024 10" and "14:33 PM" both repeat and are read only once.
    # That is ten times as fast as pandas on the whole cells.
    halves = pc.split_pattern(text.fill_null(""), ":", max_splits=1)
    pieces, bounds = halves.flatten(), np.asarray(halves.offsets)
    heads = pieces.take(bounds[:-1]).dictionary_encode()
    after_colon = pa.array(bounds[1:] - 1, mask=np.diff(bounds) == 1)
    tails = pieces.take(after_colon).fill_null("00").dictionary_encode()
    head, tail = np.asarray(heads.indices), np.asarray(tails.indices)

    found = [HEAD.fullmatch(cell[:LONGEST_DATE]) for cell in heads.dictionary.to_pylist()]
    day, dates = pd.factorize(np.array([match["date"] if match else "" for match in found], object))
    days, day_first = _days(tuple(dates), day_first, where)
    hour = np.array([int(match["hour"] or 0) if match else 0 for match in found])[head]
    seconds, afternoon, east = (part[tail] for part in _past_the_hour(tails.dictionary))
    seconds += 3600 * np.where(np.isnan(afternoon), hour, hour % 12 + 12 * afternoon)
    offsets = east[~np.isnan(east)]
    if len(offsets):
        seconds -= np.nan_to_num(east, nan=offsets[0])
    times = days[day][head] + (_after_1970(seconds) - np.datetime64(0, "ns"))
    return Instants(times, _offset_name(offsets[0]) if len(offsets) else None, day_first)


@lru_cache(8)  # a stream asks again with every row
def _days(dates: tuple[str, ...], day_first: bool | None, where: str) -> tuple[Times, bool | None]:
    """The dates, and whether the day comes first: as given, or as they show. Never a guess."""
    parts = (re.findall(r"(\d+)(?:st|nd|rd|th)?|([a-z]{3})[a-z]*", date.lower()) for date in dates)
    spaced = [" ".join(map("".join, found)) for found in parts]
    days = {order: np.full(len(dates), "NaT", "M8[ns]") for order in (True, False)}
    for layout in DATE_FORMATS:
        for order, known in days.items():
            if np.isnat(known).any():
                parsed = _parsed(spaced, layout.format("%d %m" if order else "%m %d"))
                np.copyto(known, parsed, where=np.isnat(known))
    only = {order: ~np.isnat(days[order]) & np.isnat(days[not order]) for order in days}
    proofs = {order: dates[rows.argmax()] for order, rows in only.items() if rows.any()}
    if day_first is not None and (not day_first) in proofs:
        first, option = ("day", "--month-first") if day_first else ("month", "--day-first")
        raise WontedError(
            f"{where} has the date {proofs[not day_first]}, but is being read with the {first}"
            f" first. Give {option} (in Python, day_first={not day_first})."
        )
    if len(proofs) == 2:
        raise WontedError(
            f"{where} has both {proofs[True]} and {proofs[False]}, so neither the day nor the month"
            " always comes first. Export it again with dates such as 2024-01-31."
        )
    day_first = next(iter(proofs), day_first)
    marks = {found["mark"] for found in map(YEAR_LAST.fullmatch, dates) if found}
    if day_first is None and marks == {"."}:
        day_first = True  # no country puts the month first between dots
    if day_first is None and (differ := days[True].view(int) != days[False].view(int)).any():
        one, other = (pd.Timestamp(known[differ.argmax()]) for known in days.values())
        raise WontedError(
            f"{where} has dates such as {dates[differ.argmax()]}, which could be {one:%d %B} or"
            f" {other:%d %B}. Give --day-first or --month-first"
            " (in Python, day_first=True or False)."
        )
    return days[bool(day_first)], day_first


def _past_the_hour(tails: Any) -> tuple[Floats, Floats, Floats]:
    """The seconds past the hour, 1 for PM and 0 for AM, and the seconds east of UTC; or NaN."""
    parts = pc.extract_regex(tails, TAIL)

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


def _parsed(cells: list[str], layout: str) -> Times:
    return _from_index(pd.to_datetime(cells, format=layout, errors="coerce"))[0]


def _is_sheet_day(value: float) -> bool:
    return SHEET_DAYS[0] <= value < SHEET_DAYS[1]


def _after_1970(seconds: Floats) -> Times:
    """To the microsecond, which is as much as a float holds of a Unix time."""
    possible = np.abs(seconds) < 9e9
    micro = np.round(np.where(possible, seconds, 0) * 1e6).astype(np.int64)
    return np.where(possible, (micro * 1000).view("M8[ns]"), np.datetime64("NaT", "ns"))


def _offset_name(seconds_east: float) -> str:
    """A fixed offset from UTC, as a zone that pandas knows."""
    hours, minutes = divmod(round(abs(seconds_east) / 60), 60)
    sign = "-" if seconds_east < 0 else "+"
    return f"{sign}{hours:02}:{minutes:02}" if 0 < abs(seconds_east) < 86_400 else "UTC"
