"""From one row for each tag and time to one column for each tag."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.phrases import counted, listed
from wonted.reading.cells import to_numbers
from wonted.reading.columns import first_time, later_time, reason_to_leave_out
from wonted.reading.grid import bin_numbers, bin_times, span_values, usual_rise, within_hours
from wonted.reading.options import Reading
from wonted.reading.series import time_index
from wonted.reading.stops import parse_condition
from wonted.reading.table import Table, check_shape, groups, key, matching, name_of_all, words
from wonted.reading.time_axis import SteadyClock, as_logged
from wonted.reading.times import Times, clock_beside, read_times

VALUE_WORDS = {"value", "val", "wert", "reading"}


@dataclass(frozen=True, eq=False)
class Log:
    """The usable rows of long tables, end to end."""

    times: Times
    tags: Ints
    """Places in `labels`."""
    values: Floats
    labels: list[str]
    seams: Ints
    """Where each table ends."""
    zone: str | None
    notes: list[str]


def pivot(tables: list[Table], reading: Reading) -> tuple[Table, Reading]:
    """One column for each tag, on a grid of times. A tag keeps its value until its next row."""
    (log, reading), source = _read_log(tables, reading), name_of_all(tables)
    clock = SteadyClock(log.times.view(np.int64))
    if log.zone is None and within_hours(reading.every):
        clock = SteadyClock.of(clock.times, log.tags)
    log = replace(log, times=clock.times.view("M8[ns]"))
    spans = [span for span in np.split(log.times, log.seams) if len(span)]
    grid = _grid(spans, len(log.labels), reading, source)
    wide, reading = _columns(log, grid, reading)

    notes = log.notes
    for label, level in reading.flat.items():
        if label not in wide and matching(label, wide) is None:
            wide[label] = np.full(len(grid), level)
            notes.append(
                f'{source} never mentions "{label}", so it counts as unchanged: {level:g}.'
            )
    index = time_index(clock.shown(grid.view(np.int64)).view("M8[ns]"), log.zone, reading.time)
    frame = pd.DataFrame({**wide, str(reading.time): index}, index=index)
    positions, machine = np.arange(len(grid)), tables[-1].machine
    return Table(frame, source, positions, notes=tuple(notes), machine=machine), reading


def _read_log(tables: list[Table], reading: Reading) -> tuple[Log, Reading]:
    places: dict[str, int] = {}
    parts, notes = [], [note for table in tables for note in table.notes]
    day_first, zone = reading.day_first, None
    for table in tables:
        time, tag, value = _long_columns(table, reading)
        instants = read_times(table, time, day_first)
        day_first, zone = instants.day_first, zone or instants.zone
        codes, labels = groups(table, tag)
        usable = (codes >= 0) & ~np.isnat(instants.times)
        if not usable.all():
            notes.append(f"Skipped {counted((~usable).sum(), 'row')} with no tag or time.")
        own = np.array([places.setdefault(label, len(places)) for label in labels], int)
        numbers = to_numbers(table.frame[value], table.decimal)
        rows = np.flatnonzero(usable)[as_logged(instants.times[usable])]
        parts.append((instants.times[rows], own[codes[rows]], numbers[rows]))
    if not places:
        raise WontedError(
            f'Column "{tag}" of {name_of_all(tables)} is empty. Give --pivot the column of tags.'
        )
    times, tags, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    seams = np.cumsum([len(part[0]) for part in parts])
    log = Log(times, tags, values, list(places), seams, zone, notes)
    return log, replace(reading, time=time, day_first=day_first)


def _columns(log: Log, grid: Times, reading: Reading) -> tuple[dict[str, Floats], Reading]:
    """Each tag's mean in each row of the grid where it was written, else its last value."""
    # A mean over the span in which the machine stops would look neither running nor stopped.
    switch = reading.off and matching(parse_condition(reading.off).column, log.labels)
    wide, totals = {}, dict(reading.totals or {})
    flat, rises = ({key(n): x for n, x in own.items()} for own in (reading.flat, totals))
    counts = np.bincount(log.tags, minlength=len(log.labels))
    by_tag = np.split(np.lexsort((log.times, log.tags)), counts.cumsum())
    for label, rows in zip(log.labels, by_tag, strict=False):
        times, values = log.times[rows], log.values[rows]
        cells = np.searchsorted(grid, times, side="right") - 1
        last = np.searchsorted(cells, np.arange(len(grid)), side="right")
        wide[label] = np.concatenate([[flat.get(key(label), np.nan)], values])[last]
        if not len(rows) or label == switch:
            continue
        written, firsts = np.unique(cells, return_index=True)
        rise = rises.get(key(label))
        if reading.channels is None and reading.every and (rise := usual_rise(values, firsts)):
            totals[label] = rise
        wide[label][written] = span_values(values, times, firsts, reading.every, rise)
    return wide, replace(reading, totals=totals or None)


def _long_columns(table: Table, reading: Reading) -> tuple[str, str, str]:
    """The columns of time, tag and value."""
    tag = table.name_of(reading.pivot or "", "to take the tags from")
    time = (first_time if reading.channels is None else later_time)(table, reading)
    if time is None:
        raise WontedError(
            f"--pivot needs times, and {table.source} has none. Name them with --time."
        )
    taken = {key(name) for name in (time, tag, clock_beside(table, time) or "", *reading.ignore)}
    rest = [name for name in table.names if key(name) not in taken]
    values = [name for name in rest if VALUE_WORDS.issuperset(words(name) or [name])] or [
        name for name in rest if reason_to_leave_out(table, name) is None
    ]
    if len(values) != 1:
        raise WontedError(
            f"--pivot needs one column of values, and {table.source} has"
            f" {listed(values) or 'none'}. Leave others out with --ignore, or use --by instead."
        )
    return time, tag, values[0]


def _grid(spans: list[Times], tags: int, reading: Reading, source: str) -> Times:
    """The start of each row. No value is carried across the time between two files."""
    if reading.every is None:
        grid = np.unique(np.concatenate(spans))
        if reading.channels is None and 2 * sum(map(len, spans)) < len(grid) * (tags + 1):
            raise WontedError(
                f"The tags of {source} are written at different times."
                " Add --every, such as --every 1min, to put them on one grid."
            )
        check_shape(source, len(grid), tags)
        return grid
    ends = sorted(bin_numbers(np.array([t.min(), t.max()]), reading.every).tolist() for t in spans)
    ranges, reached = [], ends[0][0]
    for first, last in ends:
        ranges.append(range(max(first, reached), last + 1))
        reached = max(reached, last + 1)
    check_shape(f"{source}, at --every {reading.every},", sum(map(len, ranges)), tags)
    return bin_times(np.concatenate([np.arange(r.start, r.stop) for r in ranges]), reading.every)
