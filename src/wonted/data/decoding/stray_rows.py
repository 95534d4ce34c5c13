"""Rows among a file's data that are not data: spacers, repeated headers and totals."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wonted.arrays import Bools
from wonted.data.decoding.layout import Layout, Row, kind_of
from wonted.data.table import counted
from wonted.data.time_column import is_time_name
from wonted.errors import WontedError

# Totals and remarks are looked for in this many rows at the foot.
FOOT_ROWS = 12
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|average|mean|min|max)\W*", re.IGNORECASE)
# A cell of more lines than this is the rest of the file, behind a quotation mark left open.
MOST_LINES = 3


def without_strays(table: Any, layout: Layout, source: str) -> tuple[Any, tuple[str, ...]]:
    """The Arrow table's rows of data, and a note if any row with something in it was dropped."""
    names = layout.names or []
    blank = _rows_of(table, [""] * table.num_columns)
    remarks = _rows_of(table, names) if names else np.zeros(len(table), bool)
    filled = np.flatnonzero(~blank)
    for row in filled[::-1][:FOOT_ROWS]:
        cells = _cells(table, row)
        if row == filled[-1] and any(cell.count("\n") > MOST_LINES for cell in cells):
            raise WontedError(
                f'Row {row:,} of {source} has a quotation mark (") that never closes. Remove it.'
            )
        if not _is_foot(cells, layout):
            break
        remarks[row] = True
    # Where nothing tells the time, an empty row between others is a moment without readings.
    if "time" not in layout.kinds and not any(map(is_time_name, names)):
        data = np.flatnonzero(~blank & ~remarks)
        blank[: data[-1] if len(data) and table.num_columns > 1 else len(blank)] = False
    stray = blank | remarks
    count = int(stray.sum())
    if count:
        table = table.filter(~stray) if stray[:-count].any() else table.slice(0, len(table) - count)
    note = f"Skipped {counted(int(remarks.sum()), 'row')} of totals or text in {source}."
    return table, (note,) if remarks.any() else ()


def _rows_of(table: Any, cells: Row) -> Bools:
    """The rows that hold just these cells."""
    found = np.ones(len(table), bool)
    for column, cell in zip(table.columns, cells, strict=True):
        if column.type == pa.string():
            trimmed = pc.utf8_trim(column, " \t\xa0\ufeff")
            found &= np.asarray(pc.equal(trimmed, cell).fill_null(not cell))
        else:
            found &= np.asarray(column.is_null()) & (not cell)
        if not found.any():
            break
    return found


def _cells(table: Any, row: int) -> Row:
    values = (column[row].as_py() for column in table.columns)
    return ["" if value is None else str(value).strip() for value in values]


def _is_foot(cells: Row, layout: Layout) -> bool:
    kinds = list(map(kind_of, cells))
    if "time" in layout.kinds:
        return "time" not in kinds and "text" in kinds
    total = SUMMARY.fullmatch(next(filter(None, cells), "")) is not None
    return total or ("text" in kinds and "number" not in kinds and "number" in layout.kinds)
