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
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from wonted.arrays import Ints, runs
from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.cells import (
    MISSING,
    ambiguous_number,
    decimal_sample,
    is_ambiguous,
    shown_mark,
    to_numbers,
    to_text,
    usual_mark,
)
from wonted.reading.layout import (
    TYPICAL_ROWS,
    Layout,
    Row,
    find_layout,
    first_table,
    has_values,
    holds_data,
    kind_of,
)
from wonted.reading.table import Table, check_shape, from_frame, is_time_name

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
# This much of a line shows its separator.
SNIFFED_CHARACTERS = 500
BLOCK_CHARACTERS = 2**23
# Each block costs some time for every column. So past this many, blocks must grow with the width,
# which those that pandas makes itself do not.
WIDE = 1000
# How many cells are asked for the decimal mark.
VOTING_CELLS = 400
# Totals and remarks are looked for in this many rows at the foot.
FOOT_ROWS = 12
SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|average|mean|min|max)\W*", re.IGNORECASE)
# A logger's note on itself, in the place of a tag: $RT_OFF$.
MARKER = r"\$\w+\$$"


@dataclass(frozen=True)
class Text:
    """A text file or its decompressed bytes, with the encoding and the separator."""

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

    def is_utf8_below(self, skipped: int) -> bool:
        """Whether the rows seem to be UTF-8, as they are in a code page if they are plain ASCII."""
        if self.encoding.lower() in UNICODE:
            return self.encoding.lower() in UNICODE[:2]
        return all(line.isascii() for line in self.top()[skipped:])

    def blocks(self, skipped: int, characters: int) -> Iterator[io.BytesIO]:
        """All but the first rows, as UTF-8 in blocks of whole rows."""
        with decoded(self.open(), self.encoding) as lines:
            list(islice(self.rows(lines), skipped))
            while block := lines.read(characters) + lines.readline():
                if '"' in block and block.count('"') % 2:  # a quoted cell may go on
                    block += lines.read()
                yield io.BytesIO(block.encode())

    def rows(self, lines: Iterable[str]) -> Any:
        """A `csv.reader` of the lines."""
        trimmed = (line.strip() for line in lines) if self.separator == SPACES else lines
        return csv.reader(trimmed, delimiter=self.separator, skipinitialspace=True)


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
    rows = first_table(rows)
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
        or (not shown and text.separator != "," and any(map(is_ambiguous, cells)))
    )
    spaced = any(f"{text.separator} " in line for line in top[first:])
    layout = replace(layout, decimal=shown or usual, as_text=as_text, spaced=spaced)

    frame, layout, numberless = _read_body(text, layout)
    frame, notes = _data_rows(_without_cut_cell(frame, text), layout, numberless, source)
    ambiguous = dict[int, str]()
    if not shown:
        shown, ambiguous = _mark_in_body(frame, layout, text.separator)
    if layout.names:
        frame.columns = pd.Index(layout.names)
    table = from_frame(frame, source)
    return replace(
        table,
        decimal=shown or usual,
        regional=shown is not None and "," in (shown, usual),
        ambiguous={table.names[place]: cell for place, cell in ambiguous.items()},
        notes=notes + table.notes,
    )


def _separator(lines: list[str]) -> str:
    """The separator of most lines from the middle, so that no title or odd row can decide it.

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


def _read_body(text: Text, layout: Layout) -> tuple[pd.DataFrame, Layout, Ints]:
    """The rows under the header, the layout with any further names, and the numberless rows."""
    try:
        frame = _parse(text, layout, len(layout.above))
        numberless = _rows_without_numbers(frame, layout)
        if not _has_other_header(frame.iloc[numberless], layout):
            return frame, layout, numberless
    except (ParserError, ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise WontedError(
                f'{text.source} has a quotation mark (") that never closes. Remove it.'
            ) from error
    text, layout = _realigned(text, layout)
    frame = _parse(text, layout, 0)
    return frame, layout, _rows_without_numbers(frame, layout)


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
    )
    frame = None
    with warnings.catch_warnings(action="ignore", category=DtypeWarning):
        warnings.simplefilter("error", ParserWarning)
        # pandas uses threads itself, but only on a file of UTF-8 with no empty line at the top.
        plain = len(layout.kinds) < WIDE and all(layout.above) and text.is_utf8_below(skipped)
        if plain and isinstance(content, Path):
            with suppress(UnicodeDecodeError):
                frame = read(content.absolute(), skiprows=skipped)
        if frame is None:
            blocks = text.blocks(skipped, BLOCK_CHARACTERS * (1 + len(layout.kinds) // WIDE))
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                parts = list(filter(len, pool.map(partial(read, low_memory=False), blocks)))
            frame = pd.concat(parts or [read(io.BytesIO())], ignore_index=True)
    # pandas infers types a block at a time. Text that it mixed with floats is read again as text.
    objects = np.flatnonzero(frame.dtypes == np.dtype(object)).tolist()
    if mixed := tuple(n for n in objects if pd.api.types.infer_dtype(frame[n]).startswith("mixed")):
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


def _realigned(text: Text, layout: Layout) -> tuple[Text, Layout]:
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
            if own and not holds_data(cells, own):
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
    """Empty the last cell of a short last line: a file being written may end within a number."""
    with text.open() as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - SAMPLE_BYTES))
        *_, before, line = ["", *stream.read().decode(text.encoding, "replace").split("\n")]
    whole, cut = (len(next(text.rows([part.partition("\r")[0]]))) for part in (before, line))
    if "\r" not in line and 0 < cut < min(whole, frame.shape[1]):
        frame[cut - 1] = frame[cut - 1].mask(np.arange(len(frame)) == len(frame) - 1)
    return frame


def _rows_without_numbers(frame: pd.DataFrame, layout: Layout) -> Ints:
    rows = None
    for place in sorted(layout.numeric, key=lambda n: frame[n].dtype.kind == "O"):  # cheap first
        column = frame[place] if rows is None else frame[place].iloc[rows]
        empty = np.flatnonzero(np.isnan(to_numbers(column)))
        rows = empty if rows is None else rows[empty]
        if not len(rows):
            break
    return np.arange(len(frame)) if rows is None else rows


def _data_rows(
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


def _mark_in_body(
    frame: pd.DataFrame, layout: Layout, separator: str
) -> tuple[str | None, dict[int, str]]:
    """The decimal mark that whole columns show or, failing that, their ambiguous numbers."""
    usual, texts = layout.decimal, dict[int, Row]()
    for place in layout.numeric:
        if frame[place].dtype.kind not in "biuf":
            texts[place] = decimal_sample(to_text(frame[place]))
        elif frame[place].dtype.kind == "f" and (frame[place] % 1 > 0).any():
            return usual, {}
    shown = shown_mark(texts.values(), usual)
    if shown or any(usual in c and is_ambiguous(c) for cells in texts.values() for c in cells):
        return shown, {}
    ambiguous = {place: ambiguous_number(cells, separator, usual) for place, cells in texts.items()}
    return None, {place: cell for place, cell in ambiguous.items() if cell}
