"""Tables in delimited text. pandas parses the body; the top of the file tells it how."""

import csv
import io
import os
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from wonted.errors import WontedError
from wonted.reading.cells import MISSING, either_way, telling_sample, to_text
from wonted.reading.decoding.dialect import SAMPLE_BYTES, SPACES, Content, Dialect, opened
from wonted.reading.decoding.frames import from_frame
from wonted.reading.decoding.layout import Layout, Row, find_layout
from wonted.reading.decoding.marks import shown_mark, unclear_number, usual_mark
from wonted.reading.decoding.plain_copy import plain_copy
from wonted.reading.decoding.stray_rows import without_strays
from wonted.reading.limits import check_shape
from wonted.reading.table import Table

# How many cells are asked for the decimal mark.
VOTING_CELLS = 400
# A smaller file is parsed in a moment anyway.
COPIED_BYTES = 2**24


@dataclass(frozen=True)
class Body:
    """The rows under the header, and how to parse them."""

    content: Content
    source: str
    dialect: Dialect
    layout: Layout
    decimal: str
    as_text: tuple[int, ...]
    """Columns that stay text although they may look like numbers."""
    spaced: bool
    """Whether spaces follow separators. Looking for them makes parsing a quarter slower."""

    @property
    def worth_copying(self) -> bool:
        """Whether a `plain_copy` would be parsed so much faster that it pays to write one."""
        if isinstance(self.content, bytes):
            return len(self.content) > COPIED_BYTES
        return self.content.stat().st_size > COPIED_BYTES and (
            self.dialect.encoding != "utf_8"
            or "\n" in self.dialect.top(self.content)[: self.layout.first]
        )


def read_text(content: Content, source: str, dialect: Dialect) -> Table:
    top = dialect.top(content)
    rows = [[cell.strip() for cell in row] for row in dialect.rows(top)]
    if not any(map(any, rows)):
        raise WontedError(f"{source} is empty. Export it again, or give another file.")
    check_shape(source, 0, max(map(len, rows)))
    layout = find_layout(rows, source)
    voters = rows[layout.first :][: VOTING_CELLS // len(layout.kinds) + 3]
    numbers = {
        place: [row[place] for row in voters if place < len(row)]
        for place, kind in enumerate(layout.kinds)
        if kind == "number"
    }
    usual = usual_mark(dialect.separator, voters[0] if voters else [])
    shown = shown_mark(numbers.values(), usual)
    as_text = tuple(
        place
        for place, cells in numbers.items()
        # Machine 007 keeps its noughts, and 10.844 waits for what the rest of the file shows.
        if any(re.fullmatch(r"0\d+", cell) for cell in cells)
        or (not shown and dialect.separator != "," and any(map(either_way, cells)))
    )
    spaced = any(f"{dialect.separator} " in line for line in top[layout.first :])
    body = Body(content, source, dialect, layout, shown or usual, as_text, spaced)
    frame, unclear = _read_body(body), dict[int, str]()
    if not shown:
        shown, unclear = _mark_further_down(frame, body)

    frame, strays = without_strays(_without_cut_cell(frame, body), layout, source)
    if layout.names:
        frame.columns = pd.Index(layout.names)
    table = from_frame(frame, source)
    return replace(
        table,
        decimal=shown or usual,
        regional=shown is not None and "," in (shown, usual),
        unclear={table.names[place]: cell for place, cell in unclear.items()},
        notes=strays + table.notes,
    )


def _mark_further_down(frame: pd.DataFrame, body: Body) -> tuple[str | None, dict[int, str]]:
    """The decimal mark that whole columns show or, failing that, their unclear numbers."""
    usual, texts = body.decimal, dict[int, Row]()
    for place in (place for place, kind in enumerate(body.layout.kinds) if kind == "number"):
        if frame[place].dtype.kind not in "biuf":
            texts[place] = telling_sample(to_text(frame[place]))
        elif frame[place].dtype.kind == "f" and (frame[place] % 1 > 0).any():
            return usual, {}
    shown = shown_mark(texts.values(), usual)
    if shown or any(usual in c and either_way(c) for cells in texts.values() for c in cells):
        return shown, {}
    unclear = {
        n: unclear_number(cells, body.dialect.separator, usual) for n, cells in texts.items()
    }
    return None, {place: cell for place, cell in unclear.items() if cell}


def _read_body(body: Body) -> pd.DataFrame:
    try:
        frame = _parse(body)
    except (ParserError, ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise WontedError(
                f'{body.source} has a quotation mark (") that never closes. Remove it.'
            ) from error
        body = _without_long_rows(body)
        frame = _parse(body)
    # pandas infers types a block at a time. Text that it mixed with floats is read again as text.
    kinds = map(pd.api.types.infer_dtype, (column for _, column in frame.items()))
    mixed = tuple(place for place, kind in enumerate(kinds) if kind.startswith("mixed"))
    return _parse(replace(body, as_text=body.as_text + mixed)) if mixed else frame


def _parse(body: Body) -> pd.DataFrame:
    # pandas is twice as fast on strict UTF-8.
    with suppress(UnicodeDecodeError, OSError):  # a stray byte, or no room for a copy
        if body.worth_copying:
            with plain_copy(body.content, body.dialect, body.layout.first) as copy:
                layout = replace(body.layout, first=0)
                return _parse_as(replace(body, content=copy, layout=layout), "utf_8", "strict")
        if body.dialect.encoding == "utf_8":
            return _parse_as(body, "utf_8", "strict")
    return _parse_as(body, body.dialect.encoding, "replace")


def _parse_as(body: Body, encoding: str, errors: str) -> pd.DataFrame:
    content, separator, kinds = body.content, body.dialect.separator, body.layout.kinds
    # In a column of text, "Bad" is a label and "Shutdown" a state.
    missing: Any = {n: MISSING if kind == "number" else [""] for n, kind in enumerate(kinds)}
    with warnings.catch_warnings(action="ignore", category=DtypeWarning):
        warnings.simplefilter("error", ParserWarning)
        return pd.read_csv(
            io.BytesIO(content) if isinstance(content, bytes) else content.absolute(),
            compression=None,
            encoding=encoding,
            encoding_errors=errors,
            sep=r"\s+" if separator == SPACES else separator,
            skipinitialspace=body.spaced,
            skiprows=body.layout.first,
            header=None,
            names=range(len(kinds)),
            index_col=False,
            decimal=body.decimal,
            dtype=dict.fromkeys(body.as_text, "string"),
            keep_default_na=False,
            na_values=missing,
        )


def _without_long_rows(body: Body) -> Body:
    """The body without remarks that are wider than the table, and without spare separators."""
    width, out = len(body.layout.kinds), io.StringIO()
    writer = csv.writer(out, delimiter="\t")
    with body.dialect.lines(body.content) as lines:
        rows = body.dialect.rows(lines)
        for row in islice(rows, body.layout.first, None):
            if not any(map(str.strip, row[width:])):
                writer.writerow(row[:width])
            elif body.layout.holds_data([cell.strip() for cell in row]):
                raise WontedError(
                    f"Line {rows.line_num:,} of {body.source} has {len(row)} cells where others"
                    f" have {width}, so its values may be in the wrong columns. Correct it."
                )
    layout, dialect = replace(body.layout, first=0), Dialect("utf_8", "\t")
    return replace(body, content=out.getvalue().encode(), layout=layout, dialect=dialect)


def _without_cut_cell(frame: pd.DataFrame, body: Body) -> pd.DataFrame:
    """A file that is still being written may end in the middle of a number."""
    with opened(body.content) as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - SAMPLE_BYTES))
        _, end, line = stream.read().decode(body.dialect.encoding, "replace").rpartition("\n")
    place = len(next(body.dialect.rows([line]))) - 1 if end and "\r" not in line else -1
    if 0 <= place < frame.shape[1] - 1:
        frame[place] = frame[place].mask(np.arange(len(frame)) == len(frame) - 1)
    return frame
