"""Known faults: from a table of events, or from a column of labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.arrays import Bools
from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.cells import is_missing, map_text, to_numbers
from wonted.reading.columns import best_label, is_label, later_time
from wonted.reading.files import load_tables
from wonted.reading.resampling import bin_numbers, bin_times
from wonted.reading.series import Series
from wonted.reading.table import Table, groups, matching, words
from wonted.reading.times import UNIX_SECONDS, holds_times, on_clock_of, read_times

START_WORDS = {"start", "from", "begin", "began", "started", "starttime"}
END_WORDS = {"end", "stop", "to", "until", "finish", "ended", "endtime"}
HEALTHY = {"normal", "ok", "healthy", "good", "benign", "nominal", "no fault", "no failure"}


def read_labels(tables: list[Table], series: Series, labels: Any = None) -> Bools:
    """Which rows of the series are faulty, in time order.

    `labels` is a column's name, or events as `exclude` takes them. Without it, the column is
    found by its name.
    """
    is_name = isinstance(labels, str) and (
        matching(labels, tables[0].names) or not Path(labels).suffix
    )
    if labels is not None and not is_name:
        return event_rows(labels, series, tables[0].machine)
    faults = [_faulty(table, _label_column(table, labels)) for table in tables]
    reading = series.reading
    if series.times is None or not (reading.every or reading.pivot):
        positions = [table.positions[rows] for table, rows in zip(tables, faults, strict=True)]
        return np.isin(series.positions, np.concatenate(positions))
    times = np.concatenate(
        [
            read_times(table, later_time(table, reading) or "", reading).times[rows]
            for table, rows in zip(tables, faults, strict=True)
        ]
    )
    return np.isin(series.times, _on_grid(times, reading.every))


def label_columns(table: Table) -> list[str]:
    return [name for name in table.names if len(table.names) > 1 and is_label(table, name)]


def event_rows(events: Any, series: Series, machine: tuple[str, str] | None = None) -> Bools:
    """The rows that events cover. Each runs from its start up to, but not including, its end."""
    covered = np.zeros(len(series), bool)
    for table in load_tables(events):
        if machine and (column := matching(machine[0], table.names)):
            codes, names = groups(table, column)
            own = names.index(machine[1]) if machine[1] in names else -1
            table = table.take(np.flatnonzero((codes == own) | (codes < 0)))
        if len(table.frame):
            covered |= _covered(*_spans(table, series), table)
    return covered


def _spans(table: Table, series: Series) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Where each row of the series is, and the events' starts and ends on the same scale."""
    starts, ends = (
        [n for n in table.names if kind & set(words(n))] for kind in (START_WORDS, END_WORDS)
    )
    if not table.named and len(table.names) > 1:
        starts, ends = table.names[:1], table.names[1:2]
    pairs = [pair for pair in zip(starts, ends, strict=False) if table.frame[pair[0]].notna().any()]
    if not pairs:
        raise WontedError(
            f'The events in {table.source} need columns "start" and "end", with times or rows.'
            f" Its columns are: {listed(table.names)}."
        )
    timed = [pair for pair in pairs if _gives_times(table, pair[0])]
    counted = [pair for pair in pairs if pair not in timed]
    if counted and (series.times is None or not timed):
        start, end = (to_numbers(table.frame[name], table.decimal) for name in counted[0])
        return series.positions, start, np.where(np.isnan(end), np.inf, end)
    # Read as one column, so that a date in either settles the order of day and month for both.
    cells = pd.concat([table.frame[name].astype("string") for name in timed[0]])
    times, moments = on_clock_of(series, cells.mask(cells.fillna("").map(is_missing)), table.source)
    first, last = np.split(moments, 2)
    last = np.where(np.isnat(last), pd.Timestamp.max.to_datetime64(), last)
    return times, _on_grid(first, series.reading.every), last


def _gives_times(table: Table, name: str) -> bool:
    numbers = to_numbers(table.frame[name], table.decimal)
    return holds_times(table, name) or bool((numbers >= UNIX_SECONDS[0]).any())


def _covered(places: NDArray[Any], starts: NDArray[Any], ends: NDArray[Any], table: Table) -> Bools:
    backwards = ~(starts <= ends)
    if backwards.any():
        raise WontedError(
            f"Event {table.positions[backwards.argmax()] + 1} in {table.source} has no start,"
            " or ends before it starts. Correct it."
        )
    begun = np.searchsorted(np.sort(starts), places, side="right")
    ended = np.searchsorted(np.sort(ends), places, side="right")
    return (begun > ended) | np.isin(places, starts)  # an event of no length still marks its row


def _on_grid(times: NDArray[Any], every: str | None) -> NDArray[Any]:
    if every is None:
        return times
    return np.where(np.isnat(times), times, bin_times(bin_numbers(times, every), every))


def _label_column(table: Table, name: str | None) -> str:
    if name is not None:
        return table.name_of(name, "of labels")
    found = [name for name in table.names if is_label(table, name)]
    if not found:
        raise WontedError(
            f'{table.source} has no column of labels, such as "label" or "anomaly". Its columns'
            f" are: {listed(table.names)}. Give --labels a column, or a file of events."
        )
    return best_label(found)


def _faulty(table: Table, name: str) -> Bools:
    numbers = to_numbers(table.frame[name], table.decimal)
    if (numbers < 0).any():
        raise WontedError(
            f'"{name}" in {table.source} has negative labels, which some tools give to faults and'
            " some to healthy rows. Write 0 for healthy and 1 for a fault."
        )
    faulty, worded = numbers > 0, np.isnan(numbers)
    faulty[worded] = map_text(table.frame[name][worded], _names_fault, bool)
    return faulty


def _names_fault(label: str) -> bool:
    # Among readings, "Bad" is a missing value. Among labels it is a fault.
    return label.lower() == "bad" or not (is_missing(label) or label.lower() in HEALTHY)
