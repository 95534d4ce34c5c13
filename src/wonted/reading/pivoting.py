"""From one row for each tag and time to one column for each tag."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wonted.arrays import Floats, Ints
from wonted.errors import WontedError
from wonted.phrases import counted, listed
from wonted.reading.cells import numbers_of, to_numbers
from wonted.reading.columns import (
    every_option,
    infer_time,
    later_time,
    reason_to_leave_out,
    time_columns,
)
from wonted.reading.options import Reading
from wonted.reading.quality import bad_rows, find_quality
from wonted.reading.resampling import (
    bin_numbers,
    bin_times,
    infer_aggregation,
    span_values,
    within_hours,
)
from wonted.reading.series import Times, time_index
from wonted.reading.stops import parse_condition
from wonted.reading.table import (
    Table,
    check_shape,
    groups,
    is_value,
    matching,
    name_key,
    name_of_all,
    rows_by_group,
)
from wonted.reading.time_axis import SteadyClock, logging_order
from wonted.reading.times import read_times

# A tag is rare if it has at most this many values, and another has this many times more. It is a
# channel only if it is a setting: written early in the first lesson, and either never changed
# or written more than twice.
RARE_ROWS, RARE_FACTOR = 32, 10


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


def pivot(tables: list[Table], reading: Reading) -> tuple[Table, Reading, dict[str, str]]:
    """One column for each tag, on a grid of times. A tag keeps its value until its next row.

    Also gives the reason for each tag that is left out.
    """
    (log, reading), source = read_log(tables, reading), name_of_all(tables)
    log, rare = _without_rare_tags(log, reading)
    clock = SteadyClock(log.times.view(np.int64))
    if log.zone is None and within_hours(reading.every):
        clock = SteadyClock.of(clock.times, log.tags)
    log = replace(log, times=clock.times.view("M8[ns]"))
    grid = _grid(log, reading, source)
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
    return Table(frame, source, positions, notes=tuple(notes), machine=machine), reading, rare


def read_log(tables: list[Table], reading: Reading) -> tuple[Log, Reading]:
    places: dict[str, int] = {}
    parts, notes = [], [note for table in tables for note in table.notes]
    zone, units = None, dict(reading.units)
    for table in tables:
        time, tag, value, reading = _long_columns(table, reading)
        codes, labels = groups(table, tag)
        instants = read_times(table, time, reading, codes)
        reading, zone = replace(reading, day_first=instants.day_first), zone or instants.zone
        usable = (codes >= 0) & ~np.isnat(instants.times)
        if not usable.all():
            notes.append(f"Skipped {counted(int((~usable).sum()), 'row')} with no tag or time.")
        own = np.array([places.setdefault(label, len(places)) for label in labels], int)
        numbers = _tag_numbers(table, value, codes, labels, reading, units)
        numbers = np.where(bad_rows(table, reading).get(value, False), np.nan, numbers)
        rows = np.flatnonzero(usable)[logging_order(instants.times[usable])]
        parts.append((instants.times[rows], own[codes[rows]], numbers[rows]))
    if not places:
        raise WontedError(
            f'Column "{tag}" of {name_of_all(tables)} is empty. Give --pivot the column of tags.'
        )
    times, tags, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    seams = np.cumsum([len(part[0]) for part in parts])
    log = Log(times, tags, values, list(places), seams, zone, notes)
    return log, replace(reading, time=time, units=units)


def _tag_numbers(
    table: Table,
    value: str,
    codes: Ints,
    labels: list[str],
    reading: Reading,
    units: dict[str, str],
) -> Floats:
    """The column of values as numbers. Where it is text, each tag may have its own unit."""
    if table.frame[value].dtype.kind in "biuf":
        return to_numbers(table.frame[value])
    numbers, values = np.full(len(codes), np.nan), replace(table, frame=table.frame[[value]])
    unwanted = {name_key(name) for name in (*reading.ignore, *reading.unused)} - {_off_key(reading)}
    for label, rows in zip(labels, rows_by_group(codes, len(labels)), strict=True):
        if name_key(label) not in unwanted:
            own = label if label in units or not units else matching(label, units) or label
            numbers[rows] = numbers_of(values.take(rows), value, own, units, reading.identifiers)
    return numbers


def _without_rare_tags(log: Log, reading: Reading) -> tuple[Log, dict[str, str]]:
    """Drop tags such as a logger's start and stop marks, whose times would add rows to the grid."""
    known = np.isfinite(log.values)
    counts = np.bincount(log.tags[known], minlength=len(log.labels))
    rare = (counts <= RARE_ROWS) & (RARE_FACTOR * counts < counts.max())
    asked = {name_key(name) for name in (*(reading.channels or ()), *reading.keep, *reading.ignore)}
    if not rare.any():
        return log, {}
    by_tag = rows_by_group(np.where(known, log.tags, -1), len(log.labels))
    middle = np.sort(log.times)[len(log.times) // 2]
    for tag in np.flatnonzero(rare):
        own, label = by_tag[tag], name_key(log.labels[tag])
        early = reading.channels is None and (log.times[own] <= middle).any()
        setting = early and (len(own) > 2 or np.ptp(log.values[own]) == 0)
        rare[tag] = not (setting or label in asked or label == _off_key(reading))
    rows, labels = ~rare[log.tags], np.array(log.labels, object)
    reasons = {labels[n]: counted(counts[n], "value") for n in np.flatnonzero(rare)}
    tags, seams = np.cumsum(~rare)[log.tags[rows]] - 1, np.r_[0, np.cumsum(rows)][log.seams]
    kept = Log(
        log.times[rows], tags, log.values[rows], list(labels[~rare]), seams, log.zone, log.notes
    )
    return kept, reasons


def _off_key(reading: Reading) -> str | None:
    """The key of the tag that tells when the machine is off."""
    return reading.off and name_key(parse_condition(reading.off).column)


def _columns(log: Log, grid: Times, reading: Reading) -> tuple[dict[str, Floats], Reading]:
    """Each tag's mean in each row of the grid where it was written, else its last value."""
    wide, flat = {}, {name_key(name): level for name, level in reading.flat.items()}
    counts = np.bincount(log.tags, minlength=len(log.labels))
    by_tag = np.split(np.lexsort((log.times, log.tags)), counts.cumsum())
    for label, rows in zip(log.labels, by_tag, strict=False):
        times, values = log.times[rows], log.values[rows]
        cells = np.searchsorted(grid, times, side="right") - 1
        last = np.searchsorted(cells, np.arange(len(grid)), side="right")
        wide[label] = np.concatenate([[flat.get(name_key(label), np.nan)], values])[last]
        # A mean over the span in which the machine stops would look neither running nor stopped.
        if not len(rows) or name_key(label) == _off_key(reading):
            continue
        written, firsts = np.unique(cells, return_index=True)
        if reading.channels is None and reading.every:
            reading = infer_aggregation(reading, label, values, firsts)
        wide[label][written] = span_values(label, values, times, firsts, reading)
    return wide, reading


def _long_columns(table: Table, reading: Reading) -> tuple[str, str, str, Reading]:
    """The columns of time, tag and value. A first lesson also infers their qualifiers."""
    tag = table.name_of(reading.pivot or "", "to take the tags from")
    if first_lesson := reading.channels is None:
        inferred = infer_time(table, reading)
        reading = replace(reading, subsecond=inferred.subsecond)
    time = inferred.time if first_lesson else later_time(table, reading)
    if time is None:
        raise WontedError(
            f"--pivot needs times, and {table.source} has none. Name them with --time."
        )
    taken = {tag, *time_columns(table, time, reading), *table.present(reading.ignore)}
    rest = [name for name in table.names if name not in taken]
    values = list(filter(is_value, rest)) or [n for n in rest if not reason_to_leave_out(table, n)]
    if first_lesson and not reading.quality:
        reading = replace(reading, quality=find_quality(table, values, taken))
    values = [name for name in values if name not in table.present(reading.quality)]
    if len(values) != 1:
        raise WontedError(
            f"--pivot needs one column of values, and {table.source} has"
            f" {listed(values) or 'none'}. Leave others out with --ignore, or use --by instead."
        )
    return time, tag, values[0], reading


def _grid(log: Log, reading: Reading, source: str) -> Times:
    """The start of each row. No value is carried across the time between two files."""
    spans, tags = [span for span in np.split(log.times, log.seams) if len(span)], len(log.labels)
    if reading.every is None:
        grid = np.unique(log.times)
        if reading.channels is None and 2 * len(log.times) < len(grid) * (tags + 1):
            raise WontedError(
                f"The tags of {source} are written at different times."
                f" Add{every_option(log.times, log.tags)}, say, to put them on one grid."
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
