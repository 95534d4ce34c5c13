"""Rows that are pushed to a stream, whether by a program, a pipe or a broker.

They are read as a file's are. A row with the same keys as an earlier one takes a fast path of
microseconds, once that path has given the same bytes as the file reader.
"""

import csv
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Real
from operator import call, itemgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wonted.errors import WontedError
from wonted.reading.cells import (
    SWITCHES,
    ambiguity_error,
    ambiguous_number,
    identifier_number,
    is_missing,
    numbers_of,
    shown_mark,
    usual_mark,
    with_point,
)
from wonted.reading.columns import Columns, locate
from wonted.reading.layout import Layout, find_layout, has_values
from wonted.reading.options import Reading
from wonted.reading.pivoting import read_log
from wonted.reading.read import load_tables, to_series
from wonted.reading.series import Series
from wonted.reading.stops import Condition, parse_condition
from wonted.reading.table import check_shape, from_memory, is_time_name, matching, no_rows
from wonted.reading.text import TOP_LINES, Text, sniff
from wonted.reading.times import is_clock, read_times, units_per_second

NAIVE_1970, UTC_1970 = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
TIME = struct.Struct("<q")
# In nanoseconds from 1970: a time beyond this leaves no room in 64 bits to be put on a grid.
LATEST = 9 * 10**18
# What a fast path raises when it meets a cell that it cannot read.
NOT_PLAIN = (ValueError, TypeError, KeyError, OverflowError, struct.error)
# A sender may add keys to some of its rows. This many sets of keys keep their fast path.
MOST_KEY_SETS = 16


type Cells = dict[str, str] | list[list[str]]
"""One row: by name, or as a table without names."""


class Rows(NamedTuple):
    content: bytes
    """Of `row_type`, in time order."""
    timed: bool
    zone: str | None
    notes: tuple[str, ...] = ()


def row_type(reading: Reading) -> np.dtype[np.void]:
    """How a stream keeps a row. Its time is in nanoseconds, or 0 where there are none."""
    return np.dtype(
        [("time", "<i8"), ("stopped", "?"), ("values", "<f8", (len(reading.channels or ()),))]
    )


def pack_rows(series: Series) -> bytes:
    """The rows of a series, as bytes of `row_type`."""
    rows = np.zeros(len(series), row_type(series.reading))
    rows["values"] = series.values
    if series.times is not None:
        rows["time"] = series.times.view(np.int64)
    if series.stopped is not None:
        rows["stopped"] = series.stopped
    return rows.tobytes()


def time_name(reading: Reading) -> str:
    return reading.time or "time"


def off_column(reading: Reading) -> str | None:
    """The column that tells when the machine is off."""
    column = reading.off and parse_condition(reading.off).column
    return column and (matching(column, reading.channels or ()) or column)


def needed_columns(reading: Reading) -> list[str]:
    """The columns that every row must have."""
    return list(dict.fromkeys(filter(None, (*(reading.channels or ()), off_column(reading)))))


def is_qualifier(name: str, cell: Any, reading: Reading) -> bool:
    """Whether a cell says more about the others: their quality, or a part of their time."""
    clock = isinstance(cell, str) and is_time_name(name) and is_clock(cell)
    return clock or name in reading.quality or name == reading.subsecond


def wide_reading(reading: Reading) -> Reading:
    """How a stream reads whole rows. Tags and spans are gathered by the stream itself."""
    return replace(reading, pivot=None, every=None, quality={}) if reading.pivot else reading


class RowReader:
    """Reads what is pushed to one task's stream."""

    def __init__(self, reading: Reading) -> None:
        self._taught, reading = reading, wide_reading(reading)
        self._reading = replace(reading, every=None, step=None) if reading.every else reading
        self._pack = struct.Struct(f"<q?{len(reading.channels or ())}d").pack
        self._clock = ZoneInfo(reading.timezone) if reading.timezone else None
        self._off = _off_condition(reading)
        self._parsers = {
            name: _identifier if matching(name, reading.identifiers) else _number
            for name in reading.channels or ()
        }
        self._fast_paths: dict[tuple[Any, ...], Callable[[Mapping[Any, Any]], Rows]] = {}
        self._expects_times = bool(self._taught.step)
        self._zones: list[str | None] = []  # the zone of `read_time`, once its fast path works

    def read(self, source: Any) -> Rows:
        row = source if type(source) is dict else self._one_row(source)
        if row is not None and (fast_path := self._fast_paths.get(tuple(row))):
            try:
                return fast_path(row)
            except NOT_PLAIN:
                pass
        if type(source) is dict:
            check_shape("the data", 1, len(source))
            row = self._one_row(source)

        tables = load_tables(source if row is None else [row], self._reading.encoding)
        series, _ = to_series(tables, self._reading)
        rows = Rows(pack_rows(series), series.times is not None, series.zone, series.notes)
        if row is not None:
            columns = locate(tables[0], self._reading)
            self._refuse_lost_time(row, columns)
            self._add_fast_path(row, columns, rows)
        self._expects_times |= rows.timed
        return rows

    def read_at(self, cells: Mapping[str, Any], time: int | None, zone: str | None) -> Rows:
        """A row whose time is known already."""
        content = self.read(cells).content[TIME.size :]
        return Rows(TIME.pack(time or 0) + content, time is not None, zone)

    def read_time(self, cells: Mapping[str, Any]) -> tuple[int, str | None]:
        """The nanoseconds and the zone of a row that may have no other cell."""
        name, reading = time_name(self._reading), self._reading
        parts = {key: cell for key, cell in cells.items() if is_qualifier(key, cell, reading)}
        parts.pop(name, None)
        for zone in () if parts else self._zones:
            with suppress(*NOT_PLAIN):
                if abs(time := self._nanoseconds(cells[name], zone is not None)) < LATEST:
                    return time, zone
        instants = read_times(from_memory({name: cells[name], **parts}, "the data"), name, reading)
        if abs(time := int(instants.times.view(np.int64)[0])) >= LATEST:
            raise _no_time(name, cells[name])
        with suppress(*NOT_PLAIN):
            if self._nanoseconds(cells[name], instants.zone is not None) == time:
                self._zones = [instants.zone]
        return time, instants.zone

    def read_tags(self, source: Any) -> Iterator[tuple[int, str | None, dict[str, Any]]]:
        """The time, zone and value of each row of a table of tags, in time order."""
        tables = load_tables(source, self._taught.encoding)
        if not any(len(table.frame) for table in tables):
            raise no_rows(tables)
        log, _ = read_log(tables, self._taught)
        needed = needed_columns(self._taught)
        names = [matching(label, needed) for label in log.labels]
        order = np.argsort(log.times, kind="stable")
        columns = log.times.view(np.int64)[order], log.tags[order], log.values[order]
        for time, tag, value in zip(*(column.tolist() for column in columns), strict=True):
            yield time, log.zone, {name: value} if (name := names[tag]) else {}

    def numbers(self, cells: Mapping[str, Any]) -> dict[str, float]:
        """Each cell as a number, in its channel's unit."""
        with suppress(*NOT_PLAIN):
            return {name: self._parsers.get(name, _number)(cell) for name, cell in cells.items()}
        table, units = from_memory(dict(cells), "the data"), dict(self._reading.units)
        identifiers = self._reading.identifiers
        return {name: float(numbers_of(table, name, name, units, identifiers)[0]) for name in cells}

    def _refuse_lost_time(self, row: Mapping[Any, Any], columns: Columns) -> None:
        """A row whose time cannot be read would otherwise pass for one that has none."""
        for name, why in () if columns.time else columns.left_out.items():
            cell = row.get(name)
            named = why == "not taught" and is_time_name(name) and not isinstance(cell, Real)
            if named and (self._expects_times or not is_clock(str(cell))):
                raise _no_time(name, cell)

    def _add_fast_path(self, row: Mapping[Any, Any], columns: Columns, expected: Rows) -> None:
        if any(
            is_qualifier(name, row[name], self._reading) for name in row if name != columns.time
        ):
            return
        if not expected.timed and any(map(is_time_name, map(str, columns.left_out))):
            return  # the next such row may have a time there
        pack, time, zone, off = self._pack, columns.time, expected.zone, self._off
        switch = off and matching(off.column, map(str, row))
        cells_of, lone = itemgetter(*columns.channels), len(columns.channels) == 1

        def fast_path(row: Mapping[Any, Any]) -> Rows:
            """Raises one of NOT_PLAIN where a cell needs the file reader."""
            cells = (cells_of(row),) if lone else cells_of(row)
            moment = 0 if time is None else self._nanoseconds(row[time], zone is not None)
            stopped = off is not None and self._stopped(row[switch])
            try:
                if math.isfinite(math.fsum(cells)):
                    return Rows(pack(moment, stopped, *cells), time is not None, zone)
            except NOT_PLAIN:
                pass
            numbers = map(call, self._parsers.values(), cells, strict=True)
            return Rows(pack(moment, stopped, *numbers), time is not None, zone)

        with suppress(*NOT_PLAIN):
            if fast_path(row).content == expected.content:
                if len(self._fast_paths) >= MOST_KEY_SETS:
                    del self._fast_paths[next(iter(self._fast_paths))]
                self._fast_paths[tuple(row)] = fast_path

    def _one_row(self, source: Any) -> Mapping[Any, Any] | None:
        """The cells by name, if `source` is a single row."""
        channels, time = self._reading.channels or (), time_name(self._reading)
        if isinstance(source, dict):
            first = next(iter(source.values()), ())
            return None if pd.api.types.is_list_like(first) else source
        if isinstance(source, pd.DataFrame):
            if len(source) != 1 or source.columns.inferred_type != "string":
                return None
            row, label = dict(zip(source, source.to_numpy()[0], strict=True)), source.index[0]
        elif isinstance(source, pd.Series):
            if source.index.inferred_type != "string" or not source.index.isin(channels).any():
                return None
            row, label = dict(source.items()), source.name
        elif set(channels).issubset(getattr(source, "_fields", ())):  # as from itertuples
            row = source._asdict()
            label = row.pop("Index", None)
        else:
            cells = _bare_cells(source)
            return dict(zip(channels, cells, strict=True)) if len(cells) == len(channels) else None
        return {time: label, **row} if isinstance(label, datetime | str) else row

    def _stopped(self, cell: Any) -> bool:
        assert self._off is not None
        if isinstance(self._off.value, float):
            return not math.isnan(number := _number(cell)) and self._off.holds(number)
        if not isinstance(cell, str) or is_missing(cell.strip()):
            raise TypeError(cell)
        return self._off.holds(cell.strip().casefold())

    def _nanoseconds(self, cell: Any, zoned: bool) -> int:
        """Raises unless it is a plain date, a datetime or a Unix time, zoned as the others are."""
        if isinstance(cell, str):
            if form := self._reading.time_format:
                cell = datetime.strptime(cell, form)
            else:
                cell = (
                    float(cell) if cell.replace(".", "").isdigit() else datetime.fromisoformat(cell)
                )
        if isinstance(cell, datetime):
            if self._clock and cell.tzinfo is None:
                cell = cell.replace(tzinfo=self._clock)
            return (cell - (UTC_1970 if zoned else NAIVE_1970)) // MICROSECOND * 1000
        if not (zoned and (units := units_per_second(cell))):
            raise ValueError(cell)
        return round(cell / units * 1e6) * 1000


def _no_time(name: str, cell: Any) -> WontedError:
    return WontedError(f'"{name}" is {str(cell)[:40]!r}, which is not a time.')


def _off_condition(reading: Reading) -> Condition | None:
    """The task's `off` comparison, in the unit of its column."""
    if reading.off is None:
        return None
    off = parse_condition(reading.off)
    return off.in_unit(reading.units.get(matching(off.column, reading.units) or ""))


def _bare_cells(source: Any) -> list[Any]:
    """The numbers in `source` if it could be one row without names; otherwise none."""
    if isinstance(source, np.ndarray):
        one_row = source.shape[:-1] in ((), (1,)) and source.dtype.kind in "biuf"
        return source.ravel().tolist() if one_row else []
    if isinstance(source, list | tuple):
        return list(source) if all(c is None or isinstance(c, Real) for c in source) else []
    return [source] if isinstance(source, Real) else []


def _number(cell: Any) -> float:
    if isinstance(cell, str):
        cell = None if is_missing(cell) else SWITCHES.get(cell.lower(), cell)
    number = math.nan if cell is None else float(cell)
    return number if math.isfinite(number) else math.nan


def _identifier(cell: Any) -> float:
    return identifier_number(cell.strip()) if isinstance(cell, str) else _number(cell)


class TableLines:
    """A table that comes a line at a time. Its header is found as a file's is."""

    def __init__(self, source: str, decimal: str | None) -> None:
        """`decimal` is the task's, for numbers that don't show it."""
        self._source, self._decimal = source, decimal
        self._top: list[tuple[int, str]] = []
        self._form: tuple[Text, Layout] | None = None
        self._shown: str | None = None

    def rows(
        self, lines: list[tuple[int, str]], last: bool
    ) -> Iterator[tuple[int, Cells | WontedError]]:
        """The rows among the next numbered lines, each by its line's number."""
        if self._form is None:
            self._top += lines
            self._form = self._layout(last)
            lines = [] if self._form is None else self._top[len(self._form[1].above) :]
        for number, line in lines:
            try:
                if (row := self._read(line)) is not None:
                    yield number, row
            except WontedError as error:
                yield number, error

    def _layout(self, last: bool) -> tuple[Text, Layout] | None:
        """None until a row of data has come."""
        top = [line for _, line in self._top[:TOP_LINES]]
        text = sniff("".join(top).encode(), self._source) if top else None
        rows = [_cells(text, line) for line in top] if text else []
        if text is None or not (any(map(has_values, rows)) or last or len(top) == TOP_LINES):
            return None
        check_shape(self._source, 0, max(map(len, rows)))
        return text, find_layout(rows, self._source)

    def _read(self, line: str) -> Cells | None:
        """None for the header, if it comes again."""
        assert self._form is not None
        text, layout = self._form
        cells, width = _cells(text, line), len(layout.kinds)
        if cells in layout.above:
            return None
        filled = max((n for n, kind in enumerate(layout.kinds, 1) if kind != "empty"), default=0)
        if len(cells) < filled or any(cells[width:]):
            raise WontedError(f"It has {len(cells)} cells, and the table has {width}.")
        cells = cells[:width] + [""] * (width - len(cells))
        usual = usual_mark(text.separator, cells)
        self._shown = self._shown or shown_mark(([cell] for cell in cells), usual)
        ambiguous = None if self._shown else ambiguous_number(cells, text.separator, usual)
        if ambiguous and self._decimal is None:
            raise ambiguity_error("It", ambiguous, "Teach the task with --replace and --decimal.")
        mark = self._shown or (ambiguous and self._decimal) or usual
        row = [with_point(cell, mark) for cell in cells]
        return dict(zip(layout.names, row, strict=True)) if layout.names else [row]


def _cells(text: Text, line: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(text.rows([line]))]
    except csv.Error as error:
        raise WontedError(f"It is no row of a table: {error}.") from None
