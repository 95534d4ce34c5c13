"""Tables that hold several tags or machines in turn, one to a row."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from wonted.arrays import Floats, Ints
from wonted.data.cells import to_numbers
from wonted.data.columns import first_time, later_time
from wonted.data.decoding.sources import groups, name_of_all
from wonted.data.grid import bin_means, bin_numbers, bin_times, time_index
from wonted.data.instants import Times
from wonted.data.limits import check_shape
from wonted.data.reading import Reading
from wonted.data.roles import reason_to_leave_out
from wonted.data.stops import parse_condition
from wonted.data.table import Table, counted, key, listed, matching, words
from wonted.data.time_column import clock_beside, read_times
from wonted.errors import WontedError

TAG_WORDS = {"tag", "tagname", "sensor", "signal", "metric", "variable", "parameter", "point"}
TAG_WORDS |= {"channel", "item", "field", "measurement", "name"}
MACHINE_WORDS = {"machine", "device", "asset", "host", "unit", "equipment", "station", "instance"}
VALUE_WORDS = {"value", "val", "wert", "reading"}
# Rows to look at, and the share of them that repeat a time or change tag in a long table.
FEWEST_ROWS, LOOKED_AT, OFTEN = 20, 200_000, 0.2


def refuse_long(table: Table, times: Times, others: list[str], channels: Collection[str]) -> None:
    """Refuse to take several tags or machines for one series. `others` may name them."""
    if len(times) < FEWEST_ROWS or not others:
        return
    rows = np.argsort(times, kind="stable")[:LOOKED_AT]
    repeats = np.diff(times[rows]) == np.timedelta64(0)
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
            by, pivot = f'--by "{name}"', f'--pivot "{name}" --every 1min'
            if parts & MACHINE_WORDS or not (len(channels) == 1 or parts & TAG_WORDS):
                advice = f"Teach it with {by} for one task per machine (or, for tags, {pivot})."
            else:
                advice = f"Teach it with {pivot} for one task over all tags (or {by} for one each)."
            raise WontedError(
                f'{table.source} holds several series in turn, named in "{name}": {listed(labels)}.'
                f' {advice} If it is one series, give --ignore "{name}".'
            )


def pivot(tables: list[Table], reading: Reading) -> tuple[Table, Reading]:
    """One column for each tag, on a grid of times. A tag keeps its value until its next row."""
    source, day_first, zone = name_of_all(tables), reading.day_first, None
    places: dict[str, int] = {}
    parts, notes = [], [note for table in tables for note in table.notes]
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
        parts.append((instants.times[usable], own[codes[usable]], numbers[usable]))
    if not places:
        raise WontedError(f'Column "{tag}" of {source} is empty. Give --pivot the column of tags.')
    times, tags, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    grid = _grid([part[0] for part in parts if len(part[0])], len(places), reading, source)
    cells = np.searchsorted(grid, times, side="right") - 1

    # A mean over the span in which the machine stops would look neither running nor stopped.
    switch = reading.off and matching(parse_condition(reading.off).column, places)
    by_tag = np.split(np.lexsort((times, tags)), np.bincount(tags, minlength=len(places)).cumsum())
    wide = {
        label: _held(cells[rows], values[rows], len(grid), label != switch)
        for label, rows in zip(places, by_tag, strict=False)
    }
    for label, level in reading.flat.items():
        name = matching(label, wide) or label
        if name not in wide:
            notes.append(
                f'{source} never mentions "{label}", so it counts as unchanged: {level:g}.'
            )
        first = cells[by_tag[places[name]]].min(initial=len(grid)) if name in places else None
        wide.setdefault(name, np.empty(len(grid)))[:first] = level
    index = time_index(grid, zone, time)
    frame = pd.DataFrame({**wide, time: index}, index=index)
    table = Table(frame, source, np.arange(len(grid)), notes=tuple(notes), machine=table.machine)
    return table, replace(reading, time=time, day_first=day_first)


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


def _held(cells: Ints, values: Floats, length: int, averaged: bool) -> Floats:
    """A tag's mean in each cell of the grid where it was written, and elsewhere its last value."""
    last = np.searchsorted(cells, np.arange(length), side="right")
    column = np.concatenate([[np.nan], values])[last]
    if averaged and len(cells):
        written, firsts = np.unique(cells, return_index=True)
        column[written] = bin_means(values, firsts)
    return column
