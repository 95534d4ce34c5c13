"""Comparisons such as "Current < 0.5", and the rows at which one stops a machine."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from wonted.arrays import Bools
from wonted.errors import WontedError
from wonted.reading.cells import in_unit, is_missing, map_text, numbers_of, unit_factor
from wonted.reading.table import Table, matching

# A restart lasts an hour or this many rows, whichever is less, and at least two rows.
RESTART_ROWS, RESTART_SECONDS = 30, 3600
COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
CONDITION = re.compile(rf"(\"[^\"]+\"|[^<>=!]+) *({'|'.join(COMPARISONS)})([^<>=!]+)")


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    value: float | str
    unit: str | None = None

    def holds(self, values: Any) -> Any:
        return COMPARISONS[self.sign](values, self.value)

    def in_unit(self, unit: str | None) -> Self:
        """With its number converted to the column's unit, where that is possible."""
        if not (self.unit and unit and isinstance(self.value, float)):
            return self
        return replace(self, value=self.value * (unit_factor(self.unit, unit) or 1))


@lru_cache
def parse_condition(text: str) -> Condition:
    """Take apart one comparison, such as "Current < 0.5" or "State == stopped"."""
    if found := CONDITION.fullmatch(text.strip()):
        column, sign, value = (part.strip().strip("\"'`") for part in found.groups())
        (number,), unit = in_unit(pd.Series([value]), ".", None, None)
        if column and not math.isnan(number):
            return Condition(column, sign, float(number), unit)
        if column and value and sign in ("=", "==", "!="):
            return Condition(column, sign, value.casefold())
    raise WontedError(
        f"--off cannot use {text!r}. Give one comparison of a column with a value,"
        ' such as "Current < 0.5" or "State == idle".'
    )


def stopped_rows(
    table: Table, off: str, channels: Mapping[str, str], units: dict[str, str]
) -> Bools:
    """Where the comparison holds. An empty cell does not stop a machine.

    `channels` gives the table's own name for each of the task's. A number without a unit is in
    the column's. `units` gains that unit if it lacks it.
    """
    condition = parse_condition(off)
    channel = None if table.named else matching(condition.column, channels)
    name = channels[channel] if channel else table.name_of(condition.column, f'for --off "{off}"')
    column = table.frame[name]
    if isinstance(condition.value, float):
        own = matching(name, units) or name
        numbers = numbers_of(table, name, own, units)
        return condition.in_unit(units.get(own)).holds(numbers) & np.isfinite(numbers)
    if column.dtype.kind in "biuf" and column.notna().any():
        raise WontedError(
            f'--off compares "{name}" with {condition.value!r}, but that column holds numbers.'
            " Compare it with one number."
        )

    def holds(state: str) -> bool:
        known = condition.sign in ("=", "==") or not is_missing(state)
        return known and condition.holds(state.casefold())

    return map_text(column, holds, bool)


def restart_rows(step: float | None) -> int:
    """How many rows after a stop are still off, at this many seconds to a row."""
    return (
        RESTART_ROWS if step is None else min(RESTART_ROWS, max(2, round(RESTART_SECONDS / step)))
    )


def with_restart(stopped: Bools, step: float | None) -> Bools:
    """The stopped rows, and the restart after each stop."""
    rows = np.arange(len(stopped))
    last_stop = np.maximum.accumulate(np.where(stopped, rows, -RESTART_ROWS - 1))
    return rows - last_stop <= restart_rows(step)
