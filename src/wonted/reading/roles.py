"""What a first lesson's columns are: time, channels, or neither."""

from collections.abc import Collection

import numpy as np

from wonted.arrays import Floats
from wonted.reading.cells import holds_numbers, to_numbers
from wonted.reading.table import Table, words
from wonted.reading.time_column import REGULAR, holds_times, is_time_name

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


def reason_to_leave_out(table: Table, name: str) -> str | None:
    """Why a column is no channel, in a few words; None if it is one."""
    column, alone = table.frame[name], len(table.names) == 1
    if not alone and is_label(table, name):
        return "labels"
    if column.dtype.kind == "m":
        return "elapsed time"
    if not holds_numbers(column, table.decimal):
        return "dates" if holds_times(table, name) else "text"
    if alone:
        return None
    if holds_times(table, name):
        return "dates"
    if name in table.frame.index.names:
        return "part of the index"
    if name.lower() in CALENDAR and {"month", "day"} <= {other.lower() for other in table.names}:
        return "part of the date"
    numbers = to_numbers(column, table.decimal)
    whole = (numbers[:FEWEST_TO_COUNT].round() == numbers[:FEWEST_TO_COUNT]).any()
    if is_time_name(name) and _runs_on(numbers, strictly=name.lower() == "t"):
        return "elapsed time"
    return _reason_by_count(numbers, words(name), table.named or name == "0") if whole else None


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


def _reason_by_count(numbers: Floats, parts: list[str], may_count: bool) -> str | None:
    known = numbers[np.isfinite(numbers)]
    if (known != known.round()).any() or TOTAL_WORDS & set(parts):
        return None
    if ID_WORDS & {*parts[:1], *parts[-1:]}:
        return "a row counter" if "unnamed" in parts else "an ID"
    if len(known) < FEWEST_TO_COUNT or not may_count:
        return None
    # Sorted, because rows may be out of order; unsorted, because a counter may start again.
    steps = np.diff(np.sort(known))
    by_ones = steps.all() and np.mean(steps == 1) >= REGULAR
    again = np.mean(np.diff(known) == 1) >= REGULAR and np.diff(known).all()
    named_so = bool(COUNTER_WORDS & set(parts[-1:]))
    return "a row counter" if by_ones or (named_so and (steps.all() or again)) else None


def _runs_on(numbers: Floats, strictly: bool) -> bool:
    """Whether it only rises or only falls. T may be a temperature, so that must do so evenly."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    if not steps.any():
        return False
    if strictly:
        return bool(np.mean(np.isclose(steps, np.median(steps)) & (steps != 0)) >= REGULAR)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= REGULAR)
