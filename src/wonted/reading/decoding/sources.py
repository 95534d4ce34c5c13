"""Decoding whatever users bring into tables, and parting a long table by machine."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wonted.arrays import Ints
from wonted.errors import WontedError
from wonted.reading.decoding.frames import from_memory
from wonted.reading.limits import check_shape
from wonted.reading.table import Table, tidy


def load_tables(source: Any) -> list[Table]:
    """One table for each file or frame in `source`. Positions run on from one to the next."""
    parts = list(source) if _is_several(source) else [source]
    if all(isinstance(part, Table) for part in parts):
        return parts
    tables: list[Table] = []
    rows = 0
    for number, part in enumerate(parts, 1):
        if is_path := isinstance(part, str | os.PathLike):
            found = _from_path(Path(part), len(parts) > 1)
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


def split_by(tables: list[Table], column: str) -> dict[str, list[Table]]:
    """Each machine's rows, without the column that names it. They keep their positions."""
    machines: dict[str, list[Table]] = {}
    for table in tables:
        name = table.name_of(column, "to tell machines apart")
        codes, labels = groups(table, name)
        if (codes < 0).any():
            raise WontedError(
                f"Row {table.positions[codes.argmin()]:,} of {table.source} has nothing in"
                f' "{name}", so its machine is unknown. Fill it in, or delete the row.'
            )
        rest = replace(table, frame=table.frame.drop(columns=name))
        by_machine = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        for label, rows in zip(labels, by_machine, strict=False):
            part = replace(
                rest.take(rows), source=f"{table.source} ({label})", machine=(name, label)
            )
            machines.setdefault(label, []).append(part)
    if not machines:
        raise no_rows(tables)
    return machines


def groups(table: Table, name: str) -> tuple[Ints, list[str]]:
    """The distinct labels in a column, and each row's place among them: -1 where it has none."""
    codes, values = pd.factorize(table.frame[name])
    # One empty cell turns machine 7 into 7.0.
    spellings = [tidy(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
    places = {label: n for n, label in enumerate(dict.fromkeys(filter(None, spellings)))}
    return np.array([*(places.get(label, -1) for label in spellings), -1])[codes], list(places)


def name_of_all(tables: list[Table]) -> str:
    others = len(tables) - 1
    return tables[0].source + (f" and {others:,} more" if others else "")


def no_rows(tables: list[Table]) -> WontedError:
    return WontedError(f"There are no rows of data in {name_of_all(tables)}. Check the export.")


def _from_path(path: Path, among_others: bool) -> list[Table]:
    from wonted.reading.decoding.files import (  # frames need none of the decoders
        files_in,
        read_file,
    )

    # Files of one name in several folders must be told apart in a message.
    in_full = among_others or os.path.isdir(path)  # noqa: PTH112 - Path.is_dir can raise
    return [read_file(file, tidy(file if in_full else file.name)) for file in files_in(path)]


def _is_several(source: Any) -> bool:
    """Whether it is a list of tables, and not one table's list of rows."""
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    if isinstance(first, np.ndarray) and first.ndim == 1:
        return len(first) > len(source) or any(np.shape(part) != first.shape for part in source)
    return isinstance(first, str | os.PathLike | Table) or len(getattr(first, "shape", ())) > 0
