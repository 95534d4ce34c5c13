"""Inferring each column's role from a first lesson, and finding the columns in later input."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.cells import holds_numbers, to_numbers
from wonted.reading.options import Reading
from wonted.reading.quality import find_quality
from wonted.reading.series import Times
from wonted.reading.table import (
    Table,
    groups,
    is_time_name,
    matching,
    name_key,
    suggestion,
    tidy,
    words,
)
from wonted.reading.time_axis import span_name, step_and_gap
from wonted.reading.times import REGULAR, clock_beside, find_time, holds_times, subsecond_beside

# The first is the best column of labels, where a table has several.
LABEL_WORDS = (
    *("label", "labels", "anomaly", "anomalies", "anomalous", "outlier", "attack", "abnormal"),
    *("truth", "groundtruth", "isanomaly", "changepoint"),
)
# These also name measurements: a target temperature, a fault current.
MAYBE_LABEL_WORDS = ("fault", "faulty", "failure", "class", "target")
LABEL_FILLERS = {"is", "has", "flag", "ground", "true", "gt", "type", "code", "normal", "machine"}
ID_WORDS = {"id", "uuid", "guid", "serial", "unnamed"}
COUNTER_WORDS = {"index", "idx", "row", "no", "nr", "num", "number", "seq", "sequence", "sample"}
COUNTER_WORDS |= {"record", "line", "n", "#"}
# A total that rises by one in each row, as the hours run do in an hourly log, is still a total.
TOTAL_WORDS = {"total", "hours", "hrs", "energy", "kwh", "wh", "bytes", "runtime", "uptime"}
CALENDAR = {"year", "month", "day", "hour", "minute", "second", "weekday"}
# In fewer rows, a measurement may count up by chance.
FEWEST_TO_COUNT = 8
TAG_WORDS = {"tag", "tagname", "sensor", "signal", "metric", "variable", "parameter", "point"}
TAG_WORDS |= {"channel", "item", "field", "measurement", "name"}
MACHINE_WORDS = {"machine", "device", "asset", "host", "unit", "equipment", "station", "instance"}
# Rows to look at, and the share of them that repeat a time or change tag in a long table.
FEWEST_ROWS, LOOKED_AT, OFTEN = 20, 200_000, 0.2
ROUND_SECONDS = (0.01, 0.1, 1, 5, 10, 30, 60, 300, 600, 900, 1800, 3600, 86_400)


@dataclass(frozen=True)
class Columns:
    """Where one table has what a task needs."""

    time: str | None
    channels: list[str]
    """The table's own name for each of the task's channels."""
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()


def find_name(wanted: str, names: Collection[str], what: str = "channel") -> str:
    """The name that `wanted` means, regardless of case and spacing."""
    found = matching(wanted, names)
    if found is None:
        raise WontedError(
            f'There is no {what} "{wanted}".{suggestion(wanted, names)} There are: {listed(names)}.'
        )
    return found


def infer_time(table: Table, reading: Reading) -> Reading:
    """Find the columns that tell the time in a first lesson."""
    time = _first_time(table, reading)
    subsecond = time and subsecond_beside(table, time)
    if subsecond in table.present((*reading.ignore, *reading.keep)):
        subsecond = None
    return replace(reading, time=time, subsecond=subsecond or reading.subsecond)


def time_columns(table: Table, time: str | None, reading: Reading) -> set[str]:
    """The time column, and those beside it with the time of day and the fraction of the second."""
    return table.present([time, clock_beside(table, time), reading.subsecond] if time else [])


def _first_time(table: Table, reading: Reading) -> str | None:
    if reading.time is not None:
        return table.name_of(reading.time, "to take the time from")
    time = find_time(table, table.present((*reading.ignore, *reading.keep)), reading.time_format)
    if time is None and reading.time_format is not None:
        raise WontedError(
            f'No column of {table.source} has times that fit --time-format "{reading.time_format}".'
            f" Its first row is: {listed(map(tidy, table.frame.iloc[0]))}."
        )
    return time


def later_time(table: Table, reading: Reading, channels: Collection[str] = ()) -> str | None:
    """The taught time column or, where an export calls it otherwise, the one that holds dates."""
    time = reading.time and matching(reading.time, table.names)
    if time and (table.named or reading.time_format or holds_times(table, time)):
        return time
    taken = table.present((*reading.ignore, *reading.unused, *channels))
    return find_time(table, taken, reading.time_format)


def infer_columns(table: Table, reading: Reading) -> tuple[Reading, dict[str, str]]:
    """Decide every column's role. Also gives the reason for each that is left out."""
    ignore = tuple(table.name_of(name, "to ignore") for name in reading.ignore)
    keep = {table.name_of(name, "to keep as a channel") for name in reading.keep}
    reading = infer_time(table, replace(reading, ignore=ignore))
    timing = time_columns(table, reading.time, reading)
    reasons = {
        name: None if name in keep else reason_to_leave_out(table, name)
        for name in table.names
        if name not in timing
    }
    if reading.pivot is None:
        numeric = [name for name, reason in reasons.items() if not reason and name not in ignore]
        reading = replace(reading, quality=find_quality(table, numeric, {*ignore, *keep}))
        reasons |= {name: f"the quality of {of}" for name, (of, _) in reading.quality.items()}
        worded = [n for n in table.present(reading.identifiers) if table.frame[n].dtype.kind == "O"]
        reading = replace(reading, identifiers=tuple(worded))
    if reading.subsecond in timing:  # named, as it could be taken for a sensor
        reasons[str(reading.subsecond)] = "part of the time"
    reasons |= dict.fromkeys(ignore, "ignored")
    left_out = {name: reason for name, reason in reasons.items() if reason}
    channels = tuple(name for name in reasons if name not in left_out)
    if not channels:
        raise no_channels(table.source, left_out)
    return replace(reading, channels=channels, unused=tuple(left_out)), left_out


def no_channels(source: str, left_out: dict[str, str]) -> WontedError:
    others = listed(f"{name} ({reason})" for name, reason in left_out.items())
    return WontedError(
        f"There is no numeric column to learn from in {source}."
        + (f" These were left out: {others}." if others else "")
        + " Give a table with a column of numbers for each sensor."
    )


def wanted_channels(reading: Reading) -> tuple[str, ...]:
    """The task's channels, less any that have been ignored since."""
    channels = reading.channels or ()
    dropped = {matching(name, channels) for name in reading.ignore}
    return tuple(name for name in channels if name not in dropped)


def locate(table: Table, reading: Reading) -> Columns:
    """Find a taught task's columns by name, or by position where there are no names."""
    wanted, names = wanted_channels(reading), table.names
    exact = set(names).intersection(wanted)
    by_key = {name_key(name): name for name in names if name not in exact}
    found = [name if name in exact else by_key.pop(name_key(name), None) for name in wanted]
    time = later_time(table, reading, [name for name in found if name and table.named])
    timing = time_columns(table, time, reading)
    rest = [name for name in names if name not in timing]
    expected = {*found, *table.present((*reading.ignore, *reading.unused))}
    extra = [name for name in rest if name not in expected]

    if not table.named and (None in found or extra or timing.intersection(found)):
        return Columns(time, _by_position(table, rest, wanted, reading), {})
    if wanted == ("0",) and None in found:  # taught from a bare array, so any one channel will do
        numeric = [name for name in extra if reason_to_leave_out(table, name) is None]
        if len(numeric) == 1:
            found, extra = [numeric[0]], [name for name in extra if name != numeric[0]]
    if None in found:
        raise _missing(table, [w for w, name in zip(wanted, found, strict=True) if not name], extra)

    notes = []
    if extra:
        notes.append(
            f"Ignored what the task was not taught with in {table.source}: {listed(extra)}."
        )
    if time is None and reading.step is not None:
        notes.append(f"With no time column in {table.source}, its rows count as evenly spaced.")
    used = set(found)
    left_out = {n: "ignored" if n in expected else "not taught" for n in rest if n not in used}
    return Columns(time, [name for name in found if name], left_out, tuple(notes))


def _by_position(
    table: Table, names: list[str], wanted: tuple[str, ...], reading: Reading
) -> list[str]:
    for taught in (wanted, reading.channels or ()):
        if len(names) == len(taught):
            return [names[taught.index(channel)] for channel in wanted]
    raise WontedError(
        f"There are no column names in {table.source}, and its width is {len(names):,} where the"
        f" task has {len(wanted):,}: {listed(wanted)}. Give those columns in that order, one row"
        " for each time, or add a header."
    )


def _missing(table: Table, missing: list[str], extra: list[str]) -> WontedError:
    quoted = listed(f'"{name}"' for name in missing)
    return WontedError(
        f"{table.source} has no column {quoted}, which the task was taught with."
        f"{suggestion(missing[0], extra)} Its columns are: {listed(table.names)}. Rename or add"
        f' it or, if the sensor is gone for good, run: wonted set TASK --ignore "{missing[0]}"'
    )


def reason_to_leave_out(table: Table, name: str) -> str | None:
    """Why a column is no channel, in a few words; None if it is one."""
    column, alone = table.frame[name], len(table.names) == 1
    if not alone and is_label(table, name):
        return "labels"
    if column.dtype.kind == "m":
        return "elapsed time"
    if not holds_numbers(column, table.decimal):
        if holds_times(table, name):
            return "dates"
        return "times that need --time-format" if is_time_name(name) and len(name) > 2 else "text"
    if alone:
        return None
    if holds_times(table, name):
        return "dates"
    if name in table.frame.index.names:
        return "part of the index"
    if name.lower() in CALENDAR and {"month", "day"} <= {other.lower() for other in table.names}:
        return "part of the date"
    parts = words(name)
    axis = is_time_name(name) or parts[:2] in (["x", "value"], ["x", "axis"])
    if axis and _is_monotonic(to_numbers(column, table.decimal), strictly=name.lower() == "t"):
        return "elapsed time"
    first = to_numbers(column.iloc[:FEWEST_TO_COUNT], table.decimal)
    if not (first.round() == first).any():
        return None
    return _counter_or_id(to_numbers(column, table.decimal), parts, table.named or name == "0")


def is_label(table: Table, name: str) -> bool:
    parts = set(words(name))
    if not parts & {*LABEL_WORDS, *MAYBE_LABEL_WORDS}:
        return False
    if parts <= {*LABEL_WORDS, *LABEL_FILLERS}:
        return True
    # "fault", or "label 2": labels if they hold nothing but yes and no, or words.
    numbers = to_numbers(table.frame[name], table.decimal)
    known = numbers[np.isfinite(numbers)]
    named_so = bool(parts & set(LABEL_WORDS)) or parts <= {*MAYBE_LABEL_WORDS, *LABEL_FILLERS}
    return named_so and bool(np.isin(known, (0, 1)).all())


def best_label(names: Collection[str]) -> str:
    """Of several columns of labels, the one that marks whole faults."""
    order = (*LABEL_WORDS[:-1], *MAYBE_LABEL_WORDS, LABEL_WORDS[-1])
    return next(name for word in order for name in names if word in words(name))


def _counter_or_id(numbers: Floats, parts: list[str], may_count: bool) -> str | None:
    """The reason to leave out whole numbers that count rows or name things, if they do."""
    known = numbers[np.isfinite(numbers)]
    if (known != known.round()).any() or TOTAL_WORDS & set(parts):
        return None
    # "ID Fan Speed" is that of an induced-draught fan. An ID names a thing, or never comes back.
    things = COUNTER_WORDS | TAG_WORDS | MACHINE_WORDS
    leads = bool(ID_WORDS & set(parts[:1]))
    if leads and any(part.isalpha() and part not in things for part in parts[1:]):
        leads = 1 < len(np.unique(known)) > int(np.count_nonzero(np.diff(known)))
    if leads or ID_WORDS & set(parts[-1:]):
        return "a row counter" if "unnamed" in parts else "an ID"
    if len(known) < FEWEST_TO_COUNT or not may_count:
        return None
    # Sorted, because rows may be out of order; unsorted, because a counter may start again.
    steps = np.diff(np.sort(known))
    by_ones = steps.all() and np.mean(steps == 1) >= REGULAR
    again = np.mean(np.diff(known) == 1) >= REGULAR and np.diff(known).all()
    named_so = bool(COUNTER_WORDS & set(parts[-1:]))
    return "a row counter" if by_ones or (named_so and (steps.all() or again)) else None


def _is_monotonic(numbers: Floats, strictly: bool) -> bool:
    """Whether it only rises or only falls. T may be a temperature, so that must do so evenly."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    if not steps.any():
        return False
    if strictly:
        return bool(np.mean(np.isclose(steps, np.median(steps)) & (steps != 0)) >= REGULAR)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= REGULAR)


def refuse_long_table(
    table: Table, times: Times, columns: Columns, ignore: Collection[str]
) -> None:
    """Refuse to take several tags or machines for one series."""
    channels, others = columns.channels, [name for name in columns.left_out if name not in ignore]
    others += [name for name in channels if MACHINE_WORDS & set(words(name))]
    if len(times) < FEWEST_ROWS or not others:
        return
    rows = np.argsort(times, kind="stable")[:LOOKED_AT]
    repeats = np.diff(times[rows]) == np.timedelta64(0, "ns")
    for name in others:
        parts = set(words(name))
        named = name not in channels and parts & (TAG_WORDS | MACHINE_WORDS)
        if repeats.mean() < OFTEN and not named:
            continue
        codes, labels = groups(table.take(rows), name)
        changes = np.diff(codes) != 0
        # Rows of one time must differ in this column, and tags must take turns.
        parted = not repeats.any() or changes[repeats].mean() > 1 - OFTEN
        if 1 < len(labels) <= len(rows) / 4 and changes.mean() >= OFTEN and parted:
            by, pivot = f'--by "{name}"', f'--pivot "{name}"'
            if repeats.mean() < 1 - 1 / len(labels) - OFTEN / 2:  # the tags have their own times
                pivot += every_option(times[rows], codes)
            if parts & MACHINE_WORDS or not (len(channels) == 1 or parts & TAG_WORDS):
                advice = f"Teach it with {by} for one task per machine (or, for tags, {pivot})."
            else:
                advice = f"Teach it with {pivot} for one task over all tags (or {by} for one each)."
            raise WontedError(
                f'{table.source} holds several series in turn, named in "{name}": {listed(labels)}.'
                f' {advice} If it is one series, give --ignore "{name}".'
            )


def every_option(times: Times, tags: Ints) -> str:
    """An --every that suits a long table: about the step of its busiest tag."""
    step, _ = step_and_gap(np.sort(times[tags == np.bincount(tags[tags >= 0]).argmax()]))
    span = min(ROUND_SECONDS, key=lambda seconds: abs(np.log(seconds / (step or 60))))
    return f" --every {span_name(span).replace(' ', '')}"
