"""Tables from whatever users bring: files, folders, frames and lists of them."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wonted.errors import WontedError
from wonted.phrases import listed
from wonted.reading.cells import AMBIGUOUS
from wonted.reading.image_sources import list_images
from wonted.reading.layout import kind_of
from wonted.reading.table import (
    Table,
    check_shape,
    check_size,
    from_arrow,
    from_memory,
    name_of_all,
    tidy,
)
from wonted.reading.text import Text, read_text, sniff

TEXT = (".csv", ".tsv", ".tab", ".txt", ".lvm")
PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# These would only be misread as text. A file with any other suffix is tried as text.
UNSUPPORTED = {".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".zip", ".xz", ".npz", ".mat"}
UNSUPPORTED |= {".pkl", ".pickle", ".h5", ".hdf5", ".db", ".sqlite", ".feather"}
ACCEPTED = "CSV or TSV (also as .gz), Excel, Parquet or .npy"
CHUNK_BYTES = 2**24
# Unpacked text is held up to this size before it is known to be within the limits.
HELD_BYTES = 2**30
# A sheet is loaded as a dense rectangle, so one of more cells than this must not be nearly empty.
SHEET_CELLS = 2**18
FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


def load_tables(source: Any, encoding: str | None = None) -> list[Table]:
    """One table for each file or frame in `source`. Positions run on from one to the next."""
    parts = list(source) if _is_several(source) else [source]
    if all(isinstance(part, Table) for part in parts):
        return parts
    tables: list[Table] = []
    rows = 0
    for number, part in enumerate(parts, 1):
        if is_path := isinstance(part, str | os.PathLike):
            found = _from_path(Path(part), len(parts) > 1, encoding)
        else:
            found = [from_memory(part, "the data" if len(parts) == 1 else f"table {number}")]
        for table in found:
            # Rows that have no labels of their own are numbered through the whole input.
            frame = table.frame
            if is_path or (rows and frame.index.identical(pd.RangeIndex(len(frame)))):
                frame.index = pd.RangeIndex(rows, rows + len(frame))
            tables.append(replace(table, positions=table.positions + rows))
            rows += len(table.frame)
            check_shape(name_of_all(tables), rows, table.frame.shape[1])
    return tables


def _from_path(path: Path, among_others: bool, encoding: str | None) -> list[Table]:
    files, is_folder = files_in(path), os.path.isdir(path)  # noqa: PTH112 - Path.is_dir can raise
    # Files of one name in several folders must be told apart in a message.
    first, *others = (
        read_file(file, tidy(file if among_others or is_folder else file.name), encoding)
        for file in files
    )
    notes = skipped_notes(path, files) if is_folder else ()
    return [replace(first, notes=(*notes, *first.notes)), *others]


def _is_several(source: Any) -> bool:
    """Whether it is a list of tables, and not one table's list of rows."""
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    if isinstance(first, np.ndarray) and first.ndim == 1:
        return len(first) > len(source) or any(np.shape(part) != first.shape for part in source)
    return isinstance(first, str | os.PathLike | Table) or len(getattr(first, "shape", ())) > 0


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's tables at any depth, with day2 before day10."""
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises if the name is too long
        raise WontedError(f"There is no file or folder {path}. Check its spelling.")
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if _suffix(file) in (*TEXT, *READERS)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and file.is_file()
        and not _is_prose(file)
    ]
    if not found:
        raise WontedError(
            " ".join(
                [f"{path} holds no tables. These are read: {ACCEPTED}.", *skipped_notes(path, ())]
            )
        )
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def readable_files(folder: Path) -> list[Path]:
    """The tables and the photos at any depth."""
    files: list[Path] = []
    for find in (files_in, list_images):
        with suppress(WontedError):  # there are none of this kind
            files += find(folder)
    return files


def skipped_notes(folder: Path, used: Collection[Path]) -> tuple[str, ...]:
    """A note that names what else the folder holds. A hidden folder counts as one thing."""
    others = {
        file.relative_to(folder)
        for file in set(folder.rglob("*")).difference(used)
        if file.is_file()
    }
    names = sorted(
        {re.sub(r"(^|/)(\.[^/]*)/.*", r"\1\2", tidy(file.as_posix())) for file in others}
    )
    return (f"Skipped what is hidden or no table in {folder}: {listed(names)}.",) if names else ()


def _is_prose(path: Path) -> bool:
    """Whether it is named like a README, and most of its lines are not rows with a number."""
    if path.suffix.lower() not in TEXT or not re.match(r"readme|licen[cs]e|notes", path.name, re.I):
        return False
    with suppress(WontedError, OSError, csv.Error):
        text = sniff(path, path.name)
        rows = [[kind_of(cell.strip()) for cell in row] for row in text.rows(text.top()) if row]
        return 2 * sum("number" in row for row in rows) < max(len(rows), 1)
    return False


def read_file(path: Path, source: str, encoding: str | None = None) -> Table:
    if _suffix(path) in UNSUPPORTED:
        raise WontedError(f"{source} is in a format that is not read. Save it as {ACCEPTED}.")
    try:
        check_size(source, path.stat().st_size)
        if read := READERS.get(path.suffix.lower()):
            return read(path, source)
        return read_text(sniff(_content(path, source), source, encoding))
    except WontedError:
        raise
    except PermissionError as error:
        raise WontedError(f"{source} may not be read. Check its permissions.") from error
    except (OSError, ValueError, EOFError, csv.Error, pa.ArrowException) as error:
        raise _damaged(source, error) from error


def _damaged(source: str, error: Exception) -> WontedError:
    cause = str(error).partition("\n")[0][:200].rstrip(". ")
    return WontedError(
        f"{source} is damaged, or is not what its name says ({cause!r})."
        f" Save it again as {ACCEPTED}."
    )


def _suffix(path: Path) -> str:
    unpacked = Path(path.stem) if path.suffix.lower() in PACKINGS else path
    return unpacked.suffix.lower()


def _content(path: Path, source: str) -> Path | bytes:
    """The file itself, or the bytes of a compressed one or a pipe."""
    compression, is_file = PACKINGS.get(path.suffix.lower()), path.is_file()
    if is_file and not compression:
        return path
    if not (is_file or path.is_fifo()):
        raise WontedError(f"{source} is a device, not a file. Give a file or a pipe.")
    held, size, lines = io.BytesIO(), 0, 0
    with pa.input_stream(path.open("rb"), compression=compression) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            size += len(chunk)
            lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            check_size(source, size)
            check_shape(source, lines, 1)
            if size <= HELD_BYTES or not is_file:
                held.write(chunk)
    if held.tell() == size:
        return held.getvalue()
    with pa.input_stream(path.open("rb"), compression=compression) as stream:
        return stream.read(size)


def _read_parquet(path: Path, source: str) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        return from_arrow(file.read(), source)


def _read_npy(path: Path, source: str) -> Table:
    # Mapped, so that nothing is unpickled and the shape is checked before any memory is taken.
    table = from_memory(np.asarray(np.lib.format.open_memmap(path, "r")), source)
    return replace(table, frame=table.frame.copy())


def _read_workbook(path: Path, source: str) -> Table:
    """The largest sheet. It goes through the text reader, which knows titles and totals."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        size = _checked_archive(path, source) if zipfile.is_zipfile(path) else path.stat().st_size
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = map(partial(book.get_sheet_by_name, load_merged_cells=False), names)
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            _check_sheet(source, sheet.height, sheet.width, size)
            rows = sheet.to_python()
    except (CalamineError, zipfile.BadZipFile) as error:
        raise _damaged(source, error) from error
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_cell_text, row) for row in rows)
    table = read_text(Text(text.getvalue().encode(), source))
    note = f'Read only the sheet "{sheet.name}", the largest in {source}.'
    return replace(table, notes=(note, *table.notes)) if len(names) > 1 else table


def _checked_archive(path: Path, source: str) -> int:
    """A workbook's size when unpacked. Its sheets are measured before any is allocated."""
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        check_size(source, size)
        for name in filter(re.compile(r"xl/.*sheets/[^/]*\.xml$").match, archive.namelist()):
            columns, last = set(), b"0"
            with archive.open(name) as sheet:
                for chunk in iter(partial(sheet.read, CHUNK_BYTES), b""):
                    cells = FILLED_CELL.findall(chunk)
                    columns |= {column for column, _ in cells}
                    last = cells[-1][1] if cells else last
            widths = (
                sum((c - 64) * 26**n for n, c in enumerate(column[::-1])) for column in columns
            )
            _check_sheet(source, int(last), max(widths, default=0), size)
    return size


def _check_sheet(source: str, rows: int, columns: int, size: int) -> None:
    if rows * columns > max(SHEET_CELLS, size):
        raise WontedError(
            f"A sheet of {source} reaches to row {rows:,} and column {columns:,}, but is nearly"
            " empty. Delete the stray cell far from the table: Ctrl+End goes to that corner."
        )


def _cell_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    # Beside cells of text with decimal commas, 10.844 would pass for thousands.
    return f"{text}0" if AMBIGUOUS.fullmatch(text.lstrip("-")) else text


READERS: dict[str, Callable[[Path, str], Table]] = {
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_workbook),
    ".npy": _read_npy,
}
