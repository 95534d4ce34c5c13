"""Tables in delimited text. pandas parses the body; the top of the file tells it how."""

import csv
import io
import locale
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import chardet
import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from wonted.arrays import Ints, runs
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

Row: TypeAlias = list[str]

# A table has too few letters to tell its language, so of the code pages only the western one and,
# on Windows, the computer's own are tried. Latin-1 keeps the numbers right in any other.
OWN_PAGE = [page for page in [locale.getencoding()] if page.startswith("cp")]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = [*OWN_PAGE, "cp1252", "latin-1"]
# By preference: a comma may also be a decimal mark.
SEPARATORS = "\t;|,"
SPACES = " "
# The top of a file: room for long titles, and for a few rows of the most columns.
TOP_LINES, TOP_CHARACTERS, SAMPLE_BYTES = 300, 2**21, 2**16
# Rows from the middle of the top that show what the data looks like, and how much of each does.
TYPICAL_ROWS, SNIFFED_CHARACTERS = 9, 500
# Rows of words at the top, among which a second header is looked for.
MOST_HEADINGS = 30
BLOCK_CHARACTERS = 2**22
# How many cells are asked for the decimal mark.
VOTING_CELLS = 400
# Totals and remarks are looked for in this many rows at the foot.
FOOT_ROWS = 12
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|average|mean|min|max)\W*", re.IGNORECASE)
# A logger's note on itself, in the place of a tag: $RT_OFF$.
MARKER = r"\$\w+\$$"
UNIT = re.compile(
    r"[\[(].*[\])]|\S{0,4}[°%/²³]\S{0,4}|-|units?|utc|.*(yy|hh:mm).*|deg ?[cf]|rpm"
    r"|psi|m?bar|sec|min|[kmµ]?(a|v|w|wh|pa|hz|m|g|s|l|n|nm)|[cfkh]",
    re.IGNORECASE,
)
# Before 3.1, pandas must be asked to read a number's last digit right.
EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


@dataclass(frozen=True)
class Text:
    """A file, or what was unpacked from one, and how its lines become cells."""

    content: Path | bytes
    source: str
    encoding: str = "utf-8"
    separator: str = "\t"

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    def top(self) -> list[str]:
        lines: list[str] = []
        with decoded(self.open(), self.encoding) as stream:
            room = TOP_CHARACTERS
            while len(lines) < TOP_LINES and (line := stream.readline(room)):
                lines.append(line)
                room -= len(line)
        return lines

    def blocks(self, skipped: int) -> Iterator[io.BytesIO]:
        """All but the first rows, as UTF-8 in blocks of whole rows."""
        with decoded(self.open(), self.encoding) as lines:
            list(islice(self.rows(lines), skipped))
            while block := lines.read(BLOCK_CHARACTERS) + lines.readline():
                if '"' in block and block.count('"') % 2:  # a quoted cell may go on
                    block += lines.read()
                yield io.BytesIO(block.encode())

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader` of the lines."""
        trimmed = (line.strip() for line in lines) if self.separator == SPACES else lines
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)


@dataclass(frozen=True)
class Layout:
    """Where the table lies in the text, and how to parse its rows."""

    kinds: list[str]
    """What each column holds: "number", "time", "text" or "empty"."""
    names: Row
    """One for each column, or none where there is no header."""
    above: list[Row]
    """The rows before the data: titles, settings, the header and units."""
    decimal: str = "."
    as_text: tuple[int, ...] = ()
    """Columns that stay text although they may look like numbers."""
    spaced: bool = False
    """Whether spaces follow separators. Looking for them makes parsing a quarter slower."""

    @property
    def numeric(self) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind == "number"]

    def is_header(self, row: Row) -> bool:
        """Whether a row among the data heads a further table."""
        names = set(filter(None, self.names))
        shared = names and 2 * len(names.intersection(row)) >= len(names)
        return row == self.names or bool(shared and not has_values(row) and row not in self.above)


def sniff(content: Path | bytes, source: str, encoding: str | None = None) -> Text:
    """Find the encoding and the separator."""
    with Text(content, source).open() as stream:
        text = Text(content, source, find_encoding(stream.read(SAMPLE_BYTES), source, encoding))
    return replace(text, separator=_separator([line for line in text.top() if line.strip()]))


def find_encoding(sample: bytes, source: str, page: str | None = None) -> str:
    """Unicode or else a code page: the given one, or the usual ones."""
    pages = [page] if page else CODE_PAGES
    try:
        found = chardet.detect(
            sample, include_encodings=UNICODE + pages, no_match_encoding=pages[0]
        )
    except ValueError:
        raise WontedError(f'--encoding does not know "{page}". Give one such as cp1251.') from None
    if (encoding := found["encoding"] or page) is None:
        raise WontedError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with"
            ' --encoding, or save it as "CSV UTF-8", Excel or Parquet.'
        )
    return encoding


def decoded(stream: BinaryIO, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding, "replace")


def read_text(text: Text) -> Table:
    top, source = text.top(), text.source
    rows = [[cell.strip() for cell in row] for row in text.rows(top)]
    if not any(map(any, rows)):
        raise WontedError(f"{source} is empty. Export it again, or give another file.")
    check_shape(source, 0, max(map(len, rows)))
    rows = _first_table(rows)
    layout = find_layout(rows, source)
    first = len(layout.above)
    _check_length(text, top[first:], len(layout.kinds))

    voters = rows[first:][: VOTING_CELLS // len(layout.kinds) + 3]
    numbers = {n: [row[n] for row in voters if n < len(row)] for n in layout.numeric}
    usual = usual_mark(text.separator, voters[0] if voters else [])
    shown = shown_mark(numbers.values(), usual)
    as_text = tuple(
        place
        for place, cells in numbers.items()
        # Machine 007 keeps its noughts, and 10.844 waits for what the rest of the file shows.
        if any(re.fullmatch(r"0\d+", cell) for cell in cells)
        or (not shown and text.separator != "," and any(map(either_way, cells)))
    )
    spaced = any(f"{text.separator} " in line for line in top[first:])
    layout = replace(layout, decimal=shown or usual, as_text=as_text, spaced=spaced)

    frame, layout, numberless = _read_body(text, layout)
    frame, notes = _without_strays(_without_cut_cell(frame, text), layout, numberless, source)
    unclear = dict[int, str]()
    if not shown:
        shown, unclear = _mark_further_down(frame, layout, text.separator)
    if layout.names:
        frame.columns = pd.Index(layout.names)
    table = from_frame(frame, source)
    return replace(
        table,
        decimal=shown or usual,
        regional=shown is not None and "," in (shown, usual),
        unclear={table.names[place]: cell for place, cell in unclear.items()},
        notes=notes + table.notes,
    )


@lru_cache(4096)  # the top of a file is looked at several times over
def kind_of(cell: str) -> str:
    if is_missing(cell):
        return "empty"
    if is_date(cell) or is_clock(cell):
        return "time"
    return "number" if is_number(cell) else "text"


def _separator(lines: list[str]) -> str:
    """Lines from the middle vote one by one, so that no title or odd row can decide it.

    DuckDB's sniffer errs on decimal commas under settings, and CleverCSV's is no more often right.
    """
    typical = [line[:SNIFFED_CHARACTERS].strip("\n ") for line in lines[len(lines) // 2 :]]
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in typical[:TYPICAL_ROWS])
    votes = Counter(mark for line in unquoted for mark in [m for m in SEPARATORS if m in line][:1])
    separator = max(votes, key=votes.__getitem__, default=None)
    # In one column, under a header that has none, commas are decimal marks.
    others = [line for line in lines if not re.fullmatch(r"[-+]?[\d.]+,\d+(E.\d+)?\s*", line, re.I)]
    if separator and (separator != "," or not others or any("," in line for line in others)):
        return separator
    cells = typical[0].split() if typical else []
    return SPACES if sum(kind_of(cell) in ("number", "time") for cell in cells) > 1 else "\t"


def _check_length(text: Text, lines: list[str], width: int) -> None:
    """Refuse too many rows before they are parsed. They are counted only if the top warns of it."""
    with text.open() as stream:
        rows = stream.seek(0, os.SEEK_END) * len(lines) // max(sum(map(len, lines)), 1)
        try:
            check_shape(text.source, rows, width)
        except WontedError:
            stream.seek(0)
            rows = sum(chunk.count(b"\n") for chunk in iter(partial(stream.read, 2**20), b""))
            check_shape(text.source, rows, width)


def _first_table(rows: list[Row]) -> list[Row]:
    """The rows before a second header, one that shares names with the first but differs."""
    valued = np.array([has_values(row) for row in rows])
    before, headings = valued.cumsum(), np.flatnonzero(~valued)[:MOST_HEADINGS].tolist()
    for later in headings:
        earlier = [n for n in headings if 2 * (before[later] - before[n]) > later - n > 0]
        if rows[later] not in rows[:later] and any(
            len(set(rows[later]).intersection(rows[n]) - {""}) > 1 for n in earlier
        ):
            return rows[:later]
    return rows


def find_layout(rows: list[Row], source: str) -> Layout:
    """Lay out a table from its first rows, of which at least one is filled. Cells are trimmed."""
    filled = [row for row in rows if any(row)]
    lower = filled[len(filled) // 2 :]
    headings = Counter(tuple(row) for row in filled if _filled(row) > 1 and not has_values(row))
    if sum(count > 1 for count in headings.values()) > 2:  # settings may outnumber the data
        lower = [row for row in lower if kind_of(row[0]) != "text" and has_values(row)] or lower
    typical = list(islice(filter(has_values, lower), TYPICAL_ROWS)) or lower[:TYPICAL_ROWS]
    width = Counter(map(len, typical)).most_common(1)[0][0]
    kinds = [_usual_kind([row[n] for row in typical if n < len(row)]) for n in range(width)]
    fractional = all("." in cell for row in typical for cell in row)

    def is_data(row: Row) -> bool:
        return _holds_data(row, kinds) and not _counts(row, fractional)

    # A line such as "Rows,1000" can pass for data, so the body begins with a full row.
    full = min(map(_filled, typical))
    starts = (n for n, row in enumerate(rows) if _filled(row) >= full and is_data(row))
    body = next(starts, rows.index(filled[0]) + 1)
    above = [n for n in range(body) if _could_name(rows[n], kinds) and not is_data(rows[n])]
    if not above:
        # An early row may hold nothing but NaN.
        early = (n for n in range(body) if any(rows[n]) and "text" not in map(kind_of, rows[n]))
        return Layout(kinds, [], rows[: next(early, body)])
    # Units come under a header, but settings as wide as a table of two columns come above it.
    settings = max((n for n in above if has_values(rows[n])), default=-1)
    header = max(
        above if width > 2 else reversed(above),
        key=lambda n: _promise(rows[n], width, n > settings),
    )
    first = next((n for n in range(header + 1, body) if not _is_caption(rows[n], kinds)), body)
    names = _names(rows[header], kinds, source)
    return Layout(kinds + ["empty"] * (len(names) - width), names, rows[:first])


def _usual_kind(cells: Row) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "empty")
    return max(kinds, key=kinds.__getitem__, default="empty")


def has_values(row: Row) -> bool:
    return any(kind_of(cell) in ("number", "time") for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _holds_data(row: Row, kinds: list[str]) -> bool:
    """Whether a row is data, and not a title, a setting, a header, a remark or a total."""
    found = [(kind_of(cell), kind) for cell, kind in zip(row, kinds, strict=False)]
    if found[:1] == [("text", "empty")]:
        return False
    expected = [kind for kind, usual in found if usual in ("number", "time")]
    return ("time", "time") in found or ("number" in expected and "text" not in expected)


def _counts(row: Row, fractional: bool) -> bool:
    """pandas heads unnamed columns 0, 1, 2, after an empty cell for the index."""
    numbers = [cell for cell in row if cell]
    counting = all(row[1:]) and numbers == [str(n) for n in range(len(numbers))]
    return counting and (len(numbers) > 2 or not row[0] or fractional)


def _is_caption(row: Row, kinds: list[str]) -> bool:
    """Whether a row under the header is empty, or gives units, ranges or the like."""
    if row and kinds[0] == "time" and kind_of(row[0]) == "text":
        return True
    return not has_values(row) and ("text" in map(kind_of, row) or set(row) <= {"", "-"})


def _could_name(row: Row, kinds: list[str]) -> bool:
    """Whether the row reaches across the table, as a title does not."""
    used = [n for n, kind in enumerate(kinds) if kind != "empty"] or [0]
    if all(map(is_missing, row)):
        return False
    return 2 * _filled(row) > len(used) or any(row[used[-1] :]) or len(row) == len(kinds) - 1 > 1


def _promise(row: Row, width: int, below_settings: bool) -> tuple[bool, bool, bool, int]:
    """How much a row looks like the header, among titles, settings and units."""
    names = [cell for cell in row if cell]
    units = sum(UNIT.fullmatch(name) is not None for name in names)
    values = sum(kind_of(name) in ("number", "time") for name in names)
    timed = any(is_time_name(name) and not UNIT.fullmatch(name) for name in names)
    wide, own = len(row) >= width - 1 and 2 * len(names) > width, len(set(names)) - units - values
    return wide, below_settings and 2 * own >= len(names), timed and not values, own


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


def _read_body(text: Text, layout: Layout) -> tuple[pd.DataFrame, Layout, Ints]:
    """The rows under the header, the layout with any further names, and the numberless rows."""
    try:
        frame = _parse(text, layout, len(layout.above))
        numberless = _numberless(frame, layout)
        if not _has_other_header(frame.iloc[numberless], layout):
            return frame, layout, numberless
    except (ParserError, ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise WontedError(
                f'{text.source} has a quotation mark (") that never closes. Remove it.'
            ) from error
    text, layout = _aligned(text, layout)
    frame = _parse(text, layout, 0)
    return frame, layout, _numberless(frame, layout)


def _parse(text: Text, layout: Layout, skipped: int) -> pd.DataFrame:
    content, missing = text.content, dict[Any, Any]()
    for place, kind in enumerate(layout.kinds):
        # In a column of text, "Bad" is a label and "Shutdown" a state. In one of numbers, a header
        # or settings that come again would turn it all to text, which is many times slower.
        heads = [row[place] for row in layout.above if 0 < place < len(row)]
        words = [
            cell for cell in heads if kind_of(cell) == "text" and not re.search(r"^\W*\d", cell)
        ]
        missing[place] = [*MISSING, *words] if kind == "number" else [""]
    read: Callable[..., pd.DataFrame] = partial(  # type: ignore[assignment]
        pd.read_csv,
        compression=None,
        sep=r"\s+" if text.separator == SPACES else text.separator,
        skipinitialspace=layout.spaced,
        header=None,
        names=range(len(layout.kinds)),
        index_col=False,
        decimal=layout.decimal,
        dtype=dict.fromkeys(layout.as_text, "string"),
        keep_default_na=False,
        na_values=missing,
        **EXACT,
    )
    frame = None
    with warnings.catch_warnings(action="ignore", category=DtypeWarning):
        warnings.simplefilter("error", ParserWarning)
        warnings.simplefilter("ignore", FutureWarning)  # pandas 2, on joining empty columns
        # pandas spreads the work itself, but only on a file of sound UTF-8 without empty titles.
        if isinstance(content, Path) and text.encoding.lower() in UNICODE[:2] and all(layout.above):
            with suppress(UnicodeDecodeError):
                frame = read(content.absolute(), skiprows=skipped)
        if frame is None:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                parts = [part for part in pool.map(read, text.blocks(skipped)) if len(part)]
            frame = pd.concat(parts or [read(io.BytesIO())], ignore_index=True)
    # pandas infers types a block at a time. Text that it mixed with floats is read again as text.
    kinds = map(pd.api.types.infer_dtype, (column for _, column in frame.items()))
    if mixed := tuple(place for place, kind in enumerate(kinds) if kind.startswith("mixed")):
        return _parse(text, replace(layout, as_text=layout.as_text + mixed), skipped)
    return frame


def _has_other_header(rows: pd.DataFrame, layout: Layout) -> bool:
    """Whether one of these rows heads a table with other columns, or in another order."""
    if not layout.names or rows.empty:
        return False
    cells = rows[rows.isin([name for name in layout.names if name]).any(axis=1)].drop_duplicates()
    for row in map(_cells, cells.itertuples(index=False)):
        filled = [cell or name for cell, name in zip(row, layout.names, strict=True)]
        if filled != layout.names and layout.is_header(filled):
            return True
    return False


def _aligned(text: Text, layout: Layout) -> tuple[Text, Layout]:
    """The body with each further table's cells under the first one's names, and without remarks
    and spare separators beyond the last column. This goes row by row, and is seldom needed."""
    names, kinds, out = list(layout.names), list(layout.kinds), io.StringIO()
    writer, places = csv.writer(out, delimiter="\t"), list(range(len(kinds)))
    with decoded(text.open(), text.encoding) as lines:
        rows = text.rows(lines)
        for row in islice(rows, len(layout.above), None):
            cells, width = [cell.strip() for cell in row], len(places)
            if names and not set(cells).isdisjoint(filter(None, names)) and layout.is_header(cells):
                while not cells[-1]:
                    cells.pop()
                names += [name for name in dict.fromkeys(cells) if name not in names]
                kinds += ["empty"] * (len(names) - len(kinds))
                places = [
                    n if names[n : n + 1] == [c] else names.index(c) for n, c in enumerate(cells)
                ]
                continue
            own = [kinds[place] for place in places] if any(cells[width:]) else None
            if own and not _holds_data(cells, own):
                continue
            if own and (has_values(cells[width:]) or "text" in own):
                raise WontedError(
                    f"Line {rows.line_num:,} of {text.source} has {len(row)} cells where others"
                    f" have {width}, so its values may be in the wrong columns. Correct it."
                )
            by_place = dict(zip(places, row, strict=False))
            writer.writerow([by_place.get(n, "") for n in range(len(kinds))] if row else [])
    return Text(out.getvalue().encode(), text.source), replace(layout, names=names, kinds=kinds)


def _without_cut_cell(frame: pd.DataFrame, text: Text) -> pd.DataFrame:
    """A file that is still being written may end in the middle of a number."""
    with text.open() as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - SAMPLE_BYTES))
        *_, before, line = ["", *stream.read().decode(text.encoding, "replace").split("\n")]
    whole, cut = (len(next(text.rows([part.partition("\r")[0]]))) for part in (before, line))
    if "\r" not in line and 0 < cut < min(whole, frame.shape[1]):
        frame[cut - 1] = frame[cut - 1].mask(np.arange(len(frame)) == len(frame) - 1)
    return frame


def _numberless(frame: pd.DataFrame, layout: Layout) -> Ints:
    rows = None
    for place in sorted(layout.numeric, key=lambda n: frame[n].dtype.kind == "O"):  # cheap first
        column = frame[place] if rows is None else frame[place].iloc[rows]
        empty = np.flatnonzero(np.isnan(to_numbers(column)))
        rows = empty if rows is None else rows[empty]
        if not len(rows):
            break
    return np.arange(len(frame)) if rows is None else rows


def _without_strays(
    frame: pd.DataFrame, layout: Layout, numberless: Ints, source: str
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The rows of data, without spacers, remarks, markers, totals, and whatever stood above the
    table and comes again. Also a note, if any row with something in it was dropped."""
    blank, remarks, wordy = np.zeros((3, len(frame)), bool)
    if len(numberless):
        rows = frame.iloc[numberless]
        blank[numberless] = rows.isna().all(axis=1)
        leads = rows[0].astype("string").fillna("").str.strip(" \ufeff")
        words = [
            lead for lead in leads[~leads.str.match(r"\d")].unique() if kind_of(lead) == "text"
        ]
        keys = {row[0] for row in layout.above if row and kind_of(row[0]) == "text"}
        needless = layout.kinds[0] in ("time", "empty")  # no reading starts with a word there
        remarks[numberless] = leads.isin([w for w in words if needless or w in keys or w[0] == "#"])
        if named := [place for place, name in enumerate(layout.names) if name]:
            remarks[numberless] |= rows[named[0]].isin([layout.names[named[0]]])
        if layout.kinds[0] != "text":
            remarks |= frame[0].isin(keys)
            wordy[numberless] = leads.isin(words)
    if layout.kinds[0] == "text":
        remarks |= frame[0].astype("string").str.match(MARKER).to_numpy(bool, na_value=False)
    for row in np.flatnonzero(~blank & ~remarks)[::-1][:FOOT_ROWS]:
        if not _is_foot(_cells(frame.iloc[row]), layout):
            break
        remarks[row] = True
    # Where nothing tells the time, an empty row between others is a moment without readings.
    if "time" not in layout.kinds and not any(map(is_time_name, layout.names)):
        data = np.flatnonzero(~blank & ~remarks)
        spacers = blank.copy()
        blank[: data[-1] if len(data) and frame.shape[1] > 1 else len(blank)] = False
        # Settings that come again take the empty rows and any new settings around them along.
        for start, stop in runs(spacers | wordy | remarks) if remarks.any() else ():
            blank[start:stop] |= remarks[start:stop].any()
    stray = blank | remarks
    if count := int(stray.sum()):
        frame = frame[~stray] if stray[:-count].any() else frame.iloc[:-count]
    note = f"Skipped {counted(int(remarks.sum()), 'row')} of totals or text in {source}."
    return frame.reset_index(drop=True), (note,) if remarks.any() else ()


def _cells(row: Iterable[Any]) -> Row:
    return ["" if pd.isna(cell) else str(cell).strip(" \ufeff") for cell in row]


def _is_foot(cells: Row, layout: Layout) -> bool:
    kinds = list(map(kind_of, cells))
    if "time" in layout.kinds:
        return "time" not in kinds and "text" in kinds
    total = SUMMARY.fullmatch(next(filter(None, cells), "")) is not None
    return total or ("text" in kinds and "number" not in kinds and "number" in layout.kinds)


def _mark_further_down(
    frame: pd.DataFrame, layout: Layout, separator: str
) -> tuple[str | None, dict[int, str]]:
    """The decimal mark that whole columns show or, failing that, their unclear numbers."""
    usual, texts = layout.decimal, dict[int, Row]()
    for place in layout.numeric:
        if frame[place].dtype.kind not in "biuf":
            texts[place] = telling_sample(to_text(frame[place]))
        elif frame[place].dtype.kind == "f" and (frame[place] % 1 > 0).any():
            return usual, {}
    shown = shown_mark(texts.values(), usual)
    if shown or any(usual in c and either_way(c) for cells in texts.values() for c in cells):
        return shown, {}
    unclear = {place: unclear_number(cells, separator, usual) for place, cells in texts.items()}
    return None, {place: cell for place, cell in unclear.items() if cell}
