"""Dates and times of day as people write them."""

import re
from collections.abc import Collection
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.reading.cells import Column, to_text
from wonted.reading.instants import YEARS, Instants, after_1970, offset_name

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
