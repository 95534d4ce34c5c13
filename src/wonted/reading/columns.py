"""Settling a task's columns at its first lesson, and finding them again in later input."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.options import Reading
from wonted.reading.roles import reason_to_leave_out
from wonted.reading.table import Table, key, matching, suggestion
from wonted.reading.time_column import clock_beside, find_time, holds_times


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


def first_time(table: Table, reading: Reading) -> str | None:
    """The time column of a first lesson."""
    if reading.time is not None:
        return table.name_of(reading.time, "to take the time from")
    return find_time(table, _present(table, reading.ignore))


def later_time(table: Table, reading: Reading, channels: Collection[str] = ()) -> str | None:
    """The taught time column or, where an export calls it otherwise, the one that holds dates."""
    time = reading.time and matching(reading.time, table.names)
    if time and (table.named or holds_times(table, time)):
        return time
    return find_time(table, _present(table, (*reading.ignore, *reading.unused, *channels)))


def settle(table: Table, reading: Reading) -> tuple[Reading, dict[str, str]]:
    """Decide every column's role. Also gives the reason for each that is left out."""
    ignore = tuple(table.name_of(name, "to ignore") for name in reading.ignore)
    time = first_time(table, reading)
    timing = {time, time and clock_beside(table, time)}
    reasons = {
        name: "ignored" if name in ignore else reason_to_leave_out(table, name)
        for name in table.names
        if name not in timing
    }
    left_out = {name: reason for name, reason in reasons.items() if reason}
    channels = tuple(name for name in reasons if name not in left_out)
    settled = replace(reading, ignore=ignore, time=time, channels=channels, unused=tuple(left_out))
    if not channels:
        raise no_channels(table.source, left_out)
    return settled, left_out


def no_channels(source: str, left_out: dict[str, str]) -> WontedError:
    others = listed(f"{name} ({reason})" for name, reason in left_out.items())
    return WontedError(
        f"There is no numeric column to learn from in {source}."
        + (f" These were left out: {others}." if others else "")
        + " Give a table with a column of numbers for each sensor."
    )


def wanted_channels(reading: Reading) -> tuple[str, ...]:
    channels = reading.channels or ()
    dropped = {matching(name, channels) for name in reading.ignore}
    return tuple(name for name in channels if name not in dropped)


def locate(table: Table, reading: Reading) -> Columns:
    """Find a settled task's columns by name, or by position where there are no names."""
    wanted, names = wanted_channels(reading), table.names
    exact = set(names).intersection(wanted)
    by_key = {key(name): name for name in names if name not in exact}
    found = [name if name in exact else by_key.pop(key(name), None) for name in wanted]
    time = later_time(table, reading, [name for name in found if name and table.named])
    timing = {time, time and clock_beside(table, time)}
    rest = [name for name in names if name not in timing]
    known = _present(table, (*reading.ignore, *reading.unused))
    extra = [name for name in rest if name not in found and name not in known]

    if not table.named and (None in found or extra or timing.intersection(found) - {None}):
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
    left_out = {n: "not taught" if n in extra else "ignored" for n in rest if n not in found}
    return Columns(time, [name for name in found if name], left_out, tuple(notes))


def _present(table: Table, names: Collection[str]) -> set[str]:
    own = set(table.names)
    return {name if name in own else matching(name, own) or name for name in names}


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
