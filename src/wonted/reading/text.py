"""Tables in delimited text: their encoding, separator, header and rows."""

import csv
import io
import locale
import math
import os
import re
import shutil
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from wonted.arrays import Ints
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.cells import (
    MISSING,
    either_way,
    is_missing,
    is_number,
    shown_mark,
    telling_sample,
    to_numbers,
    to_text,
    unclear_number,
    usual_mark,
)
from wonted.reading.table import Table, check_shape, from_frame, is_time_name
from wonted.reading.times import is_clock, is_date

Content: TypeAlias = Path | bytes
"""A file, or what was unpacked from one."""

# A table has too few letters to tell its language, so the first of these that fits is taken.
# On Windows the computer's own code page comes early, as that is what its spreadsheets write.
OWN = [page for page in [locale.getencoding()] if page.startswith("cp")]
NARROW = ["utf_8", *OWN, "cp1252", "cp932", "cp1250", "cp1251"]
WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# By preference: a comma may also be a decimal mark.
SEPARATORS = "\t;|,"
SPACES = " "
# The top of a file: room for long titles, and for a few rows of the most columns.
TOP_LINES, TOP_CHARACTERS, SAMPLE_BYTES = 300, 2**21, 2**16
SNIFFED_LINES, SNIFFED_CHARACTERS = 7, 500


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str

    def lines(self, content: Content, newline: str | None = None) -> io.TextIOWrapper:
        return decoded(opened(content), self.encoding, newline)

    def top(self, content: Content) -> list[str]:
        """The first lines."""
        lines: list[str] = []
        with self.lines(content) as text:
            room = TOP_CHARACTERS
            while len(lines) < TOP_LINES and (line := text.readline(room)):
                lines.append(line)
                room -= len(line)
        return lines

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader` of the lines."""
        trimmed = (line.strip() for line in lines) if self.separator == SPACES else lines
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def find_dialect(content: Content, source: str) -> Dialect:
    with opened(content) as stream:
        encoding = find_encoding(stream.read(SAMPLE_BYTES), source)
    lines = Dialect(encoding, SPACES).top(content)
    return Dialect(encoding, _separator([line for line in lines if line.strip()]))


def decoded(stream: BinaryIO, encoding: str, newline: str | None = None) -> io.TextIOWrapper:
    without_mark = "utf_8_sig" if encoding == "utf_8" else encoding
    return io.TextIOWrapper(stream, without_mark, "replace", newline)


def find_encoding(sample: bytes, source: str) -> str:
    if len(sample) == SAMPLE_BYTES:
        sample = sample.rstrip(bytes(range(128, 256)))  # it may end within a character
    wide = 8 * sample.count(0) > len(sample)  # digits in UTF-16 are half noughts
    wanted = WIDE if wide else NARROW
    matches = from_bytes(sample, cp_isolation=wanted, threshold=math.inf)
    fitting = [encoding for match in matches for encoding in match.could_be_from_charset]
    encoding = min(fitting, key=lambda encoding: wide or wanted.index(encoding), default=None)
    if encoding is None:
        raise WontedError(
            f"{source} is not text in UTF-8, UTF-16 or a Windows code page."
            ' Save it as "CSV UTF-8", Excel or Parquet.'
        )
    return encoding


def _separator(lines: list[str]) -> str:
    """Lines from the middle vote one by one, so that no title or odd row can decide it."""
    typical = [line[:SNIFFED_CHARACTERS].strip("\n ") for line in lines[len(lines) // 2 :]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    votes: Counter[str] = Counter()
    for line in typical[:SNIFFED_LINES]:
        with suppress(csv.Error):
            votes[sniffer.sniff(re.sub(r'"[^"]*"', "", line), SEPARATORS).delimiter] += 1
    separator = max(votes, key=votes.__getitem__, default=None)
    if separator and not (separator == "," and _one_column_with_commas(lines)):
        return separator
    cells = typical[0].split() if typical else []
    return SPACES if sum(kind_of(cell) in ("number", "time") for cell in cells) > 1 else "\t"


def _one_column_with_commas(lines: list[str]) -> bool:
    """Whether the commas are decimal marks, under a header that has none."""
    others = [line for line in lines if not re.fullmatch(r"[-+]?[\d.]+,\d+(E.\d+)?\s*", line, re.I)]
    return bool(others) and not any("," in line for line in others)


Row = list[str]

# Rows from the middle of the top of the file that show what its data looks like.
TYPICAL_ROWS = 9
UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/²³]\S{0,4}|-|units?|utc|.*(yy|hh:mm).*|deg ?[cf]|rpm"
    r"|psi|m?bar|sec|min|[kmµ]?(a|v|w|wh|pa|hz|m|g|s|l|n|nm)|[cfkh]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    names: Row | None
    """One for each column. None where there is no header."""
    first: int
    """The first row of data."""
    kinds: list[str]
    """What each column holds: "number", "time", "text" or "empty"."""
    fractional: bool = False
    """Whether the typical rows write every cell with a decimal point."""

    def holds_data(self, row: Row) -> bool:
        """Whether a row is data, and not a title, a header, a remark or a total."""
        found = [(kind_of(cell), kind) for cell, kind in zip(row, self.kinds, strict=False)]
        if ("time", "time") in found:
            return True
        expected = [kind for kind, usual in found if usual in ("number", "time")]
        return "number" in expected and "text" not in expected


@lru_cache(4096)  # the top of a file is looked at several times over
def kind_of(cell: str) -> str:
    if is_missing(cell):
        return "empty"
    if is_date(cell) or is_clock(cell):
        return "time"
    return "number" if is_number(cell) else "text"


def find_layout(rows: list[Row], source: str) -> Layout:
    """Lay out a table from its first rows, of which at least one is filled. Cells are trimmed."""
    filled = [row for row in rows if any(row)]
    lower = filled[len(filled) // 2 :]
    typical = list(islice(filter(_has_values, lower), TYPICAL_ROWS)) or lower[:TYPICAL_ROWS]
    width = Counter(map(len, typical)).most_common(1)[0][0]
    kinds = [_usual_kind([row[n] for row in typical if n < len(row)]) for n in range(width)]
    layout = Layout(None, 0, kinds, all("." in cell for row in typical for cell in row))

    # A line such as "Rows,1000" can pass for data, so the body begins with a full row.
    full = min(map(_filled, typical))
    starts = (n for n, row in enumerate(rows) if _filled(row) >= full and _is_data(row, layout))
    body = next(starts, rows.index(filled[0]) + 1)
    above = [
        n for n in range(body) if _could_name(rows[n], kinds) and not _is_data(rows[n], layout)
    ]
    if not above:
        # An early row may hold nothing but NaN.
        early = (n for n in range(body) if any(rows[n]) and "text" not in map(kind_of, rows[n]))
        first = next(early, body)
        return Layout(None, first, kinds)
    # Units come under a header, but settings as wide as a table of two columns come above it.
    header = max(above if width > 2 else reversed(above), key=lambda n: _promise(rows[n], width))
    first = next((n for n in range(header + 1, body) if not _is_caption(rows[n])), body)
    names = _names(rows[header], kinds, source)
    return Layout(names, first, kinds + ["empty"] * (len(names) - width))


def _usual_kind(cells: Row) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "empty")
    return max(kinds, key=kinds.__getitem__, default="empty")


def _has_values(row: Row) -> bool:
    return any(kind_of(cell) in ("number", "time") for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, layout: Layout) -> bool:
    # pandas heads unnamed columns 0, 1, 2, after an empty cell for the index.
    numbers = [cell for cell in row if cell]
    counting = bool(numbers) and all(row[1:]) and numbers == [str(n) for n in range(len(numbers))]
    if counting and (len(numbers) > 2 or not row[0] or layout.fractional):
        return False
    return layout.holds_data(row)


def _is_caption(row: Row) -> bool:
    """Whether a row under the header is empty, or gives units or the like."""
    return not _has_values(row) and ("text" in map(kind_of, row) or set(row) <= {"", "-"})


def _could_name(row: Row, kinds: list[str]) -> bool:
    """Whether the row reaches across the table, as a title does not."""
    used = [n for n, kind in enumerate(kinds) if kind != "empty"] or [0]
    if all(map(is_missing, row)):
        return False
    return 2 * _filled(row) > len(used) or any(row[used[-1] :]) or len(row) == len(kinds) - 1 > 1


def _promise(row: Row, width: int) -> tuple[bool, bool, int]:
    """How much a row looks like the header, among titles, settings and units."""
    names = [cell for cell in row if cell]
    units = sum(UNIT.fullmatch(name) is not None for name in names)
    values = sum(kind_of(name) in ("number", "time") for name in names)
    timed = any(is_time_name(name) and not UNIT.fullmatch(name) for name in names)
    wide = len(row) >= width - 1 and 2 * len(names) > width
    return wide, timed and not values, len(set(names)) - units - values


def _names(header: Row, kinds: list[str], source: str) -> Row:
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    if len(names) < len(kinds) and kinds[-1] != "empty":
        if len(names) < len(kinds) - 1 or (is_time_name(names[0]) and kinds[1] != "time"):
            raise WontedError(
                f"The header of {source} has {len(names)} names for {len(kinds)} columns. If"
                " commas both separate cells and mark decimals, save it again with semicolons."
            )
        names.insert(0, "")  # R writes no name over its row names
    while len(names) > len(kinds) and not names[-1]:
        names.pop()
    return names + [""] * (len(kinds) - len(names))


# Small enough to stay in the processor's cache.
CHUNK_BYTES = 2**19


@contextmanager
def plain_copy(content: Content, dialect: Dialect, skipped: int) -> Iterator[Path]:
    """A temporary file in UTF-8 of all but the first `skipped` rows."""
    with TemporaryDirectory(prefix="wonted-") as folder:
        path = Path(folder, "table.csv")
        with (
            dialect.lines(content, newline="") as lines,
            path.open("w", encoding="utf-8", newline="") as copy,
        ):
            for _ in islice(dialect.rows(lines), skipped):
                pass
            shutil.copyfileobj(lines, copy, CHUNK_BYTES)
        yield path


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
