"""Rows among a file's data that are not data: spacers, remarks, repeated headers and totals."""

import re

import numpy as np
import pandas as pd

from wonted.arrays import Ints
from wonted.phrases import counted
from wonted.reading.cells import to_numbers
from wonted.reading.decoding.layout import Layout, Row, kind_of
from wonted.reading.time_column import is_time_name

# Totals and remarks are looked for in this many rows at the foot.
FOOT_ROWS = 12
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|average|mean|min|max)\W*", re.IGNORECASE)


def without_strays(
    frame: pd.DataFrame, layout: Layout, source: str
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The rows of data, and a note if any row with something in it was dropped."""
    blank, remarks = np.zeros((2, len(frame)), bool)
    if len(rows := _without_numbers(frame, layout)):
        blank[rows] = frame.iloc[rows].isna().all(axis=1)
        leads = frame[0].iloc[rows].astype("string").fillna("")
        wordy = leads[~leads.str.match(r"\d")].unique()
        remarks[rows] = leads.isin([lead for lead in wordy if _leads_remark(lead, layout)])
    for row in np.flatnonzero(~blank)[::-1][:FOOT_ROWS]:
        if not _is_foot(["" if pd.isna(c) else str(c).strip() for c in frame.iloc[row]], layout):
            break
        remarks[row] = True
    # Where nothing tells the time, an empty row between others is a moment without readings.
    if "time" not in layout.kinds and not any(map(is_time_name, layout.names or ())):
        data = np.flatnonzero(~blank & ~remarks)
        blank[: data[-1] if len(data) and frame.shape[1] > 1 else len(blank)] = False
    stray = blank | remarks
    if count := int(stray.sum()):
        frame = frame[~stray] if stray[:-count].any() else frame.iloc[:-count]
    note = f"Skipped {counted(int(remarks.sum()), 'row')} of totals or text in {source}."
    return frame.reset_index(drop=True), (note,) if remarks.any() else ()


def _without_numbers(frame: pd.DataFrame, layout: Layout) -> Ints:
    rows = None
    places = [place for place, kind in enumerate(layout.kinds) if kind == "number"]
    for place in sorted(places, key=lambda place: frame[place].dtype.kind == "O"):  # cheap first
        column = frame[place] if rows is None else frame[place].iloc[rows]
        empty = np.flatnonzero(np.isnan(to_numbers(column)))
        rows = empty if rows is None else rows[empty]
        if not len(rows):
            break
    return np.arange(len(frame)) if rows is None else rows


def _leads_remark(cell: str, layout: Layout) -> bool:
    """Whether a row without numbers that starts with this cell is a remark, or the header again."""
    cell = cell.strip(" \ufeff")
    if cell and layout.names and cell == layout.names[0]:
        return True
    return kind_of(cell) == "text" and (layout.kinds[0] == "time" or cell.startswith("#"))


def _is_foot(cells: Row, layout: Layout) -> bool:
    kinds = list(map(kind_of, cells))
    if "time" in layout.kinds:
        return "time" not in kinds and "text" in kinds
    total = SUMMARY.fullmatch(next(filter(None, cells), "")) is not None
    return total or ("text" in kinds and "number" not in kinds and "number" in layout.kinds)
