"""Reading what is pushed. A row like the one before it takes microseconds, and no pandas."""

import math
import struct
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wonted.reading.columns import Columns, locate
from wonted.reading.options import Reading
from wonted.reading.read import load_tables, to_series
from wonted.reading.series import Series
from wonted.reading.stops import COMPARISONS, parse_condition
from wonted.reading.times import units_per_second

NAIVE_1970, UTC_1970 = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def row_type(reading: Reading) -> np.dtype[np.void]:
    """How a stream keeps a row. Its time is in nanoseconds, or 0 where there are none."""
    return np.dtype(
        [("time", "<i8"), ("stopped", "?"), ("values", "<f8", len(reading.channels or ()))]
    )


class Push(NamedTuple):
    rows: bytes
    """Of `row_type`, in time order."""
    timed: bool
    zone: str | None
    notes: tuple[str, ...] = ()


def packed(series: Series) -> bytes:
    """Its rows, as a stream keeps them."""
    rows = np.zeros(len(series), row_type(series.reading))
    rows["values"] = series.values
    if series.times is not None:
        rows["time"] = series.times.view(np.int64)
    if series.stopped is not None:
        rows["stopped"] = series.stopped
    return rows.tobytes()


class PushReader:
    """Reads as `check` does, and takes a short cut once that has given the same row."""

    def __init__(self, reading: Reading) -> None:
        # Spans are gathered afterwards, from rows at any rate.
        self._reading = replace(reading, every=None, step=None) if reading.every else reading
        self._pack = struct.Struct(f"<q?{len(reading.channels or ())}d").pack
        self._known: tuple[set[Any], Columns, str | None] | None = None

    def read(self, source: Any) -> Push:
        row = self._one_row(source)
        known = self._known
        if row and known and row.keys() == known[0] and (push := self._quickly(row, *known[1:])):
            return push

        tables = load_tables(source if row is None else [row], self._reading.encoding)
        series, _ = to_series(tables, self._reading)
        rows = packed(series)
        if row is not None and self._reading.plain:
            columns = locate(tables[0], self._reading)
            quick = self._quickly(row, columns, series.zone)
            if quick and quick.rows == rows:
                self._known = set(row), columns, series.zone
        return Push(rows, series.times is not None, series.zone, series.notes)

    def _one_row(self, source: Any) -> Mapping[Any, Any] | None:
        """The cells by name, if `source` is a single row."""
        channels, time = self._reading.channels or (), self._reading.time or "time"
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

    def _quickly(self, row: Mapping[Any, Any], columns: Columns, zone: str | None) -> Push | None:
        """None where a cell is not plain, and takes the whole reader to understand."""
        try:
            time = 0 if columns.time is None else _nanoseconds(row[columns.time], zone is not None)
            cells = [row[name] for name in columns.channels]
            if set(map(type, cells)) != {float} or not math.isfinite(sum(cells)):
                cells = list(map(_number, cells))
            return Push(
                self._pack(time, self._stopped(row), *cells), columns.time is not None, zone
            )
        except (ValueError, TypeError, KeyError, OverflowError, struct.error):
            return None

    def _stopped(self, row: Mapping[Any, Any]) -> bool:
        if self._reading.off is None:
            return False
        test = parse_condition(self._reading.off)
        cell = _number(row[test.column])
        return COMPARISONS[test.sign](cell, float(test.value)) and not math.isnan(cell)


def _bare_cells(source: Any) -> list[Any]:
    """The numbers of what may be one row without names."""
    if isinstance(source, np.ndarray):
        one_row = source.shape[:-1] in ((), (1,)) and source.dtype.kind in "biuf"
        return source.ravel().tolist() if one_row else []
    if isinstance(source, list | tuple):
        return list(source) if all(c is None or isinstance(c, Real) for c in source) else []
    return [source] if isinstance(source, Real) else []


def _number(cell: Any) -> float:
    number = math.nan if cell is None or cell == "" else float(cell)
    return number if math.isfinite(number) else math.nan


def _nanoseconds(cell: Any, zoned: bool) -> int:
    """Raises unless the cell is an ISO date, a datetime or a Unix time, zoned as the others are."""
    if isinstance(cell, str):
        cell = float(cell) if cell.replace(".", "").isdigit() else datetime.fromisoformat(cell)
    if isinstance(cell, datetime):
        return (cell - (UTC_1970 if zoned else NAIVE_1970)) // MICROSECOND * 1000
    if not (zoned and (units := units_per_second(cell))):
        raise ValueError(cell)
    return round(cell / units * 1e6) * 1000
