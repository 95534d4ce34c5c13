"""Tables in delimited text. Arrow parses the body; the top of the file tells it how."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv

from wonted.data.cells import MISSING, decimal_mark
from wonted.data.decoding.dialect import SPACES, Dialect, Opener
from wonted.data.decoding.frames import from_frame
from wonted.data.decoding.layout import Layout, Row, find_layout
from wonted.data.decoding.stray_rows import without_strays
from wonted.data.limits import check_shape
from wonted.data.table import Table
from wonted.errors import WontedError

# A row must fit in one of Arrow's blocks.
BLOCK_BYTES = 2**21
# How many cells are asked for the decimal mark.
VOTING_CELLS = 2000


@dataclass(frozen=True)
class Body:
    """The rows under the header, and how to parse them."""

    opener: Opener
    source: str
    dialect: Dialect
    layout: Layout
    skipped: int
    """The lines above."""
    decimal: str
    text_columns: list[int]


def read_text(opener: Opener, source: str, dialect: Dialect, top: list[str]) -> Table:
    """Read a file whose first lines are `top`."""
    reader = dialect.rows(top)
    rows, lines_before = [], [0]
    for row in reader:
        check_shape(source, 0, len(row))
        rows.append([cell.strip() for cell in row])
        lines_before.append(reader.line_num)
    if not any(map(any, rows)):
        raise WontedError(f"{source} is empty. Export it again, or give another file.")
    layout = find_layout(rows, source)
    voters = rows[layout.first :][: VOTING_CELLS // len(layout.kinds) + 3]
    columns = [[row[n] for row in voters if n < len(row)] for n in range(len(layout.kinds))]
    kinds = list(zip(layout.kinds, columns, strict=True))
    decimal, notes = _decimal([cells for kind, cells in kinds if kind == "number"], dialect, source)
    text = [n for n, (kind, cells) in enumerate(kinds) if _stays_text(kind, cells)]
    body = Body(opener, source, dialect, layout, lines_before[layout.first], decimal, text)

    arrow = _parse_as_it_is(body)
    if arrow is None:
        arrow = _parse(body, pa.BufferReader(_evened(body)), 0, newlines=True)
    arrow, strays = without_strays(arrow, layout, source)
    frame = arrow.to_pandas(split_blocks=True, self_destruct=True)
    frame.columns = layout.names or range(len(layout.kinds))
    table = from_frame(frame, source)
    return replace(table, decimal=decimal, notes=notes + strays + table.notes)


def _stays_text(kind: str, cells: Row) -> bool:
    """Dates are read later, and machine 007 keeps its noughts."""
    return kind in ("time", "text") or any(re.fullmatch(r"0\d+", cell) for cell in cells)


def _decimal(columns: list[Row], dialect: Dialect, source: str) -> tuple[str, tuple[str, ...]]:
    votes = Counter(filter(None, map(decimal_mark, columns)))
    if votes:
        return max(votes, key=votes.__getitem__), ()
    cells = list(chain.from_iterable(columns))
    comma = next((cell for cell in cells if "," in cell), None)
    if comma is None:
        return "," if dialect.separator == ";" and not any("." in c for c in cells) else ".", ()
    decimal, meaning = (".", "thousands") if dialect.separator == "," else (",", "decimals")
    return decimal, (f"In {source}, the comma in numbers such as {comma} was read as {meaning}.",)


def _parse_as_it_is(body: Body) -> Any:
    """The table, or None if the text needs decoding or its rows differ in length."""
    if body.dialect.encoding in ("utf_8", "cp1252") and body.dialect.separator != SPACES:
        with suppress(pa.ArrowInvalid), body.opener() as stream:
            table = _parse(body, stream, body.skipped, newlines=False)
            return None if pa.binary() in table.schema.types else table
    return None


def _parse(body: Body, stream: Any, skipped: int, newlines: bool) -> Any:
    numbers = [str(n) for n in range(len(body.layout.kinds))]
    return pyarrow.csv.read_csv(
        stream,
        pyarrow.csv.ReadOptions(column_names=numbers, skip_rows=skipped, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=body.dialect.separator, newlines_in_values=newlines),
        pyarrow.csv.ConvertOptions(
            column_types={numbers[n]: pa.string() for n in body.text_columns},
            null_values=MISSING,
            decimal_point=body.decimal,
        ),
    )


def _evened(body: Body) -> memoryview:
    """The body as UTF-8, without remarks, and with the same number of cells in every row."""
    separator, width = body.dialect.separator, len(body.layout.kinds)
    out = io.TextIOWrapper(buffer := io.BytesIO(), "utf_8", newline="")
    out.write("\n")  # Arrow takes no rows, but not no bytes
    writer = csv.writer(out, delimiter=separator)
    with body.dialect.lines(body.opener) as text:
        lines = enumerate(text, 1)
        for number, line in lines:
            if number <= body.skipped or not line.strip("\n \x00\x1a"):
                continue
            if separator != SPACES and line.count(separator) == width - 1 and '"' not in line:
                out.write(line)
                continue
            row = next(body.dialect.rows(chain([line], (later for _, later in lines))))
            if len(row) < width and not line.endswith("\n"):
                row.pop()  # the file was still being written, and this cell may be cut short
            if len(row) != width and not body.layout.holds_data([cell.strip() for cell in row]):
                continue
            if any(map(str.strip, row[width:])):
                raise WontedError(
                    f"Line {number:,} of {body.source} has {len(row)} cells where others have"
                    f" {width}, so its values may be in the wrong columns. Correct or delete it."
                )
            writer.writerow(row[:width] + [""] * (width - len(row)))
    out.detach()
    return buffer.getbuffer()
