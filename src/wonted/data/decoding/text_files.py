"""Tables in delimited text. pandas parses the body; the top of the file tells it how."""

import csv
import io
import os
import re
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from wonted.data.cells import MISSING, decimal_mark
from wonted.data.decoding.dialect import SAMPLE_BYTES, SPACES, Content, Dialect, opened
from wonted.data.decoding.frames import from_frame
from wonted.data.decoding.layout import Layout, Row, find_layout
from wonted.data.decoding.stray_rows import without_strays
from wonted.data.limits import check_shape
from wonted.data.table import Table
from wonted.errors import WontedError

# How many cells are asked for the decimal mark.
VOTING_CELLS = 400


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
    decimal, notes = _decimal(list(numbers.values()), dialect, source)
    # Machine 007 keeps its noughts.
    padded = [n for n, cells in numbers.items() if any(re.fullmatch(r"0\d+", c) for c in cells)]
    spaced = any(f"{dialect.separator} " in line for line in top[layout.first :])
    body = Body(content, source, dialect, layout, decimal, tuple(padded), spaced)

    frame, strays = without_strays(_without_cut_cell(_read_body(body), body), layout, source)
    if layout.names:
        frame.columns = pd.Index(layout.names)
    table = from_frame(frame, source)
    return replace(table, decimal=decimal, notes=notes + strays + table.notes)


def _decimal(columns: list[Row], dialect: Dialect, source: str) -> tuple[str, tuple[str, ...]]:
    """The decimal mark, and a note if the numbers could be read another way."""
    votes = Counter(filter(None, map(decimal_mark, columns)))
    if votes:
        return max(votes, key=votes.__getitem__), ()
    cells = list(chain.from_iterable(columns))
    comma = next((cell for cell in cells if "," in cell), None)
    if comma is None:
        return "," if dialect.separator == ";" and not any("." in c for c in cells) else ".", ()
    decimal, meaning = (".", "thousands") if dialect.separator == "," else (",", "decimals")
    return decimal, (f"In {source}, the comma in numbers such as {comma} was read as {meaning}.",)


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
    if body.dialect.encoding == "utf_8":
        with suppress(UnicodeDecodeError):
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
