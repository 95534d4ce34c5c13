"""Gathering tables' channels into one series, in time order."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wonted.arrays import Bools, Floats, Ints
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.cells import to_numbers
from wonted.reading.columns import Columns, locate, wanted_channels
from wonted.reading.decoding.sources import name_of_all
from wonted.reading.instants import Times
from wonted.reading.long_tables import MACHINE_WORDS, refuse_long
from wonted.reading.options import Reading
from wonted.reading.series import Series
from wonted.reading.stops import stopped_rows
from wonted.reading.table import Table, words
from wonted.reading.time_axis import steps_back, time_order
from wonted.reading.time_column import read_times

# Columns are turned into rows in blocks of this many cells, which stay in the processor's cache.
BLOCK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Part:
    """One table in time order."""

    table: Table
    columns: Columns
    rows: Ints | slice
    times: Times | None = None
    zone: str | None = None
    untimed: Bools | None = None
    """Rows whose time could not be read, if there are any."""


def assemble(tables: list[Table], reading: Reading) -> Series:
    """Each table is one segment, the earliest first. Gaps and restarts are not marked yet."""
    parts, notes = [], []
    for table in tables:
        part, reading = _in_order(table, reading)
        parts.append(part)
        notes += [*table.notes, *part.columns.notes, *_remarks(part)]
    _check_alike(parts)
    timed = parts[0].times is not None
    parts.sort(key=lambda part: 0 if part.times is None else int(part.times[0].astype(np.int64)))

    channels = wanted_channels(reading)
    bounds = np.cumsum([0, *(len(part.table.frame) for part in parts)])
    values = np.empty((bounds[-1], len(channels)))
    for part, block in zip(parts, np.split(values, bounds[1:-1]), strict=True):
        _fill(block, part)
    first, *later = (part.table.frame.index[part.rows] for part in parts)
    stopped = [_stopped(part, reading.off, channels) for part in parts if reading.off is not None]
    return Series(
        values,
        channels,
        starts=bounds[:-1],
        off=np.zeros(len(values), bool),
        positions=_joined([part.table.positions[part.rows] for part in parts]),
        index=first.append(later) if later else first,
        times=_joined([p.times for p in parts if p.times is not None]) if timed else None,
        zone=parts[0].zone,
        source=name_of_all(tables),
        left_out={name: why for part in parts for name, why in part.columns.left_out.items()},
        notes=tuple(dict.fromkeys(notes)),
        stopped=_joined(stopped) if stopped else None,
        reading=reading,
    )


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _stopped(part: Part, off: str, channels: tuple[str, ...]) -> Bools:
    own = dict(zip(channels, part.columns.channels, strict=True))
    return stopped_rows(part.table, off, own)[part.rows]


def _in_order(table: Table, reading: Reading) -> tuple[Part, Reading]:
    columns = locate(table, reading)
    if columns.time is None:
        return Part(table, columns, slice(None)), reading
    instants = read_times(table, columns.time, reading.day_first)
    times, untimed = instants.times, np.isnat(instants.times)
    if untimed.any():  # such a row stays where it stood, beside its neighbour
        donors = np.where(untimed, untimed.argmin(), np.arange(len(times)))
        times = times[np.maximum.accumulate(donors)]
    others = [name for name in columns.left_out if name not in reading.ignore]
    others += [name for name in columns.channels if MACHINE_WORDS & set(words(name))]
    refuse_long(table, times, others, columns.channels)
    order = time_order(times, instants.zone is not None)
    rows = slice(None) if order is None else order
    part = Part(
        table, columns, rows, times[rows], instants.zone, untimed[rows] if untimed.any() else None
    )
    return part, replace(reading, day_first=instants.day_first)


def _remarks(part: Part) -> list[str]:
    table, remarks = part.table, []
    if part.untimed is not None:
        rows = table.positions[part.rows][part.untimed]
        remarks.append(
            f"{counted(len(rows), 'row')} of {table.source} had no readable time and went unused,"
            f" starting at row {rows.min():,}."
        )
    if part.times is not None and steps_back(part.times):
        remarks.append(f"The times of {table.source} go back and repeat; both runs were kept.")
    elif not isinstance(part.rows, slice):
        remarks.append(f"The rows of {table.source} were put in time order.")
    return remarks


def _check_alike(parts: list[Part]) -> None:
    """One series cannot mix rows with and without times, or with and without a zone."""
    for what, has in (
        ("a time column", [part.times is not None for part in parts]),
        ("a time zone", [part.zone is not None for part in parts]),
    ):
        if any(has) and not all(has):
            one, other = (parts[has.index(answer)].table.source for answer in (True, False))
            raise WontedError(f"{one} has {what} and {other} has none. Give them one at a time.")


def _fill(values: Floats, part: Part) -> None:
    table = part.table
    columns = [to_numbers(table.frame[name], table.decimal) for name in part.columns.channels]

    def fill(first: int) -> None:
        here = slice(first, first + size)
        rows = here if isinstance(part.rows, slice) else part.rows[here]
        block = np.stack([column[rows] for column in columns], axis=1, out=values[here])
        if (infinite := np.isinf(block)).any():
            block[infinite] = np.nan

    size = BLOCK_CELLS // len(columns)
    if len(values) <= size:
        fill(0)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, range(0, len(values), size)))
    if part.untimed is not None:
        values[part.untimed] = np.nan
