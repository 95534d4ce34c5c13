"""A table under distinct column names, before anything is decided about its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from wonted.arrays import Ints
from wonted.errors import WontedError, check_name
from wonted.phrases import listed

INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+|#")
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "zeitstempel", "fecha"}
TIME_WORDS = DATE_WORDS | {"time", "t", "ts", "ds", "epoch", "unix", "unixtime", "zeit", "elapsed"}
# These may stand beside a time word. Any other word makes a measurement: "response time".
QUALIFIERS = {"utc", "local", "stamp", "in", "s", "sec", "secs", "seconds", "ms", "us", "ns", "min"}
QUALIFIERS |= {"string", "str"}
VALUE_WORDS = {"value", "val", "wert", "reading"}

# Three years at one row a second.
MOST_ROWS = 100_000_000
MOST_COLUMNS = 10_000
# Rows times columns: 8 GB as float64.
MOST_CELLS = 1_000_000_000
# Of one file, after unpacking.
MOST_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False)
class Table:
    """One file or frame, with columns under distinct names in text."""

    frame: pd.DataFrame
    source: str
    """What to call it in a message."""
    positions: Ints
    """Where each row stands in the whole input."""
    named: bool = True
    """False where the input had no names, and the columns were numbered instead."""
    decimal: str = "."
    """The decimal mark to assume for numbers that are still text."""
    regional: bool = False
    """Whether the numbers showed that mark, in a file whose style allows a decimal comma."""
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    """If no number showed the mark: one such as 10.844 from each column that depends on it."""
    notes: tuple[str, ...] = ()
    machine: tuple[str, str] | None = None
    """For one machine's part of a long table: the column that names it, and the name."""

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    def take(self, rows: Ints) -> Self:
        return replace(self, frame=self.frame.iloc[rows], positions=self.positions[rows])

    def present(self, wanted: Iterable[str | None]) -> set[str]:
        """The columns that these names mean, as far as there are any."""
        own = set(self.names)
        found = (name if name in own else matching(name, own) for name in wanted if name)
        return set(filter(None, found))

    def name_of(self, wanted: str, purpose: str) -> str:
        """The column that `wanted` means. `purpose` ends the error, as in "to ignore"."""
        found = matching(wanted, self.names)
        if found is None:
            raise WontedError(
                f'{self.source} has no column "{wanted}" {purpose}.{suggestion(wanted, self.names)}'
                f" Its columns are: {listed(self.names)}."
            )
        return found


def tidy(name: Any) -> str:
    """A name as text on one line, without stray spaces or characters that steer a terminal."""
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return " ".join(INVISIBLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def distinct(names: Iterable[Any]) -> list[str]:
    """Tidy names, with a number on each that is empty or repeats an earlier one."""
    seen: Counter[str] = Counter()
    result = []
    for place, given in enumerate(names):
        name = stem = tidy(given) or f"Unnamed: {place}"
        while seen[name]:
            seen[stem] += 1
            name = f"{stem} ({seen[stem]})"
        seen[name] += 1
        result.append(name)
    return result


def name_key(name: Any) -> str:
    """A name without its case, spaces and underscores, for comparing spellings."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold().replace(" ", "").replace("_", "")


def words(name: str) -> list[str]:
    """The lower-case words of a name, whether it is written "row no", row_no or RowNo."""
    return [word.lower() for word in WORD.findall(name)]


def matching(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself or, failing that, the one name that differs only in case and spacing."""
    names = list(names)
    if wanted in names:
        return wanted
    target = name_key(wanted)
    alike = [name for name in names if name_key(name) == target]
    return alike[0] if len(alike) == 1 else None


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """A sentence with the near matches, led by a space; nothing if there are none."""
    by_key = {name_key(name): name for name in names}
    near = [f'"{by_key[close]}"' for close in get_close_matches(name_key(wanted), by_key)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def is_value(name: str) -> bool:
    """Whether the name is that of a long table's values, as Value and VarValue are."""
    parts = set(words(name))
    return bool(parts & VALUE_WORDS) and parts <= VALUE_WORDS | {"var", "tag", "real", "numeric"}


def is_time_name(name: str) -> bool:
    parts = set(words(name))
    return bool(parts & TIME_WORDS) and parts <= TIME_WORDS | QUALIFIERS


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
        for label, rows in zip(labels, rows_by_group(codes, len(labels)), strict=True):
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


def rows_by_group(codes: Ints, count: int) -> list[Ints]:
    """The rows of each of the labels that `groups` gave."""
    sizes = np.bincount(codes + 1, minlength=count + 1)
    return [*np.split(np.argsort(codes, kind="stable"), sizes.cumsum())[1:-1]]


def name_of_all(tables: list[Table]) -> str:
    others = len(tables) - 1
    return tables[0].source + (f" and {others:,} more" if others else "")


def no_rows(tables: list[Table]) -> WontedError:
    return WontedError(f"There are no rows of data in {name_of_all(tables)}. Check the export.")


def check_size(source: str, size: int) -> None:
    if size > MOST_BYTES:
        raise WontedError(
            f"{source} holds more than {MOST_BYTES / 2**30:g} GB, the limit for one file."
            " Split it, and give the parts one at a time."
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise WontedError(
            f"{source} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}."
            " Give one row per time and one column per channel, or share them among tasks."
        )
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise WontedError(
            f"{source} has {rows:,} rows of {columns:,} columns, and the limit is"
            f" {MOST_ROWS:,} rows or {MOST_CELLS:,} cells. Give it a part at a time."
        )


def from_memory(data: Any, source: str) -> Table:
    if isinstance(data, pd.DataFrame):
        return from_frame(data, source)
    if isinstance(data, pd.Series):
        return from_frame(data.to_frame(), source)
    if type(data).__module__.startswith("polars") and hasattr(data, "collect"):
        data = data.collect()
    if isinstance(data, pa.Table):
        return from_arrow(data, source)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        stream = pa.chunked_array(data)
        if pa.types.is_struct(stream.type):
            return from_arrow(pa.Table.from_struct_array(stream), source)
        return from_frame(stream.to_pandas().to_frame(getattr(data, "name", None) or 0), source)
    if hasattr(data, "todense") or not isinstance(
        data, np.ndarray | Mapping | list | tuple | range | Real
    ):
        raise WontedError(
            f"Cannot read a series from {type(data).__name__}. Give a path, a DataFrame, a Series,"
            " an array that is not sparse, an Arrow or Polars table, or a list of numbers."
        )
    return from_frame(_as_frame(data, source), source)


def from_arrow(table: Any, source: str) -> Table:
    check_shape(source, table.num_rows, table.num_columns)
    return from_frame(table.to_pandas(split_blocks=True), source)


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    """The frame's data is shared, and never changed. An index of times or names becomes columns."""
    check_shape(source, *frame.shape)
    given: list[Any] = frame.columns.tolist()
    named = given != list(range(len(given)))
    names = distinct(given)
    for name in names:
        check_name(name, "column")
    notes = tuple(
        f'{source} has "{tidy(old)}" more than once; the next is called "{new}".'
        for old, new in zip(given, names, strict=True)
        if old != new and tidy(old) not in ("", new)
    )
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(names, dtype=object)
    for level in reversed(range(frame.index.nlevels)):
        labels = frame.index.get_level_values(level)
        name = "index" if labels.name is None else tidy(labels.name)
        plain = labels.dtype.kind in "biuf" and not is_time_name(name)
        if name not in frame.columns and (not plain or (frame.index.nlevels > 1 and labels.name)):
            frame.insert(0, name, labels)
    return Table(frame, source, np.arange(len(frame)), named, notes=notes)


def _as_frame(data: Any, source: str) -> pd.DataFrame:
    if isinstance(data, np.ndarray):
        if data.ndim > 2:
            raise WontedError(f"{source} has shape {data.shape}. Give [rows] or [rows, channels].")
        data = np.atleast_1d(data)
        check_shape(source, len(data), data.shape[1] if data.ndim == 2 else 1)
        if not data.dtype.isnative:
            data = data.astype(data.dtype.newbyteorder("="))
    # Checked first, because pandas takes minutes to make a million columns.
    rows = data if isinstance(data, list | tuple) else [data]
    if len(rows) and isinstance(rows[0], Mapping):
        keys = set().union(*(row for row in rows if isinstance(row, Mapping)))
        check_shape(source, len(rows), len(keys))
    elif len(rows) and isinstance(rows[0], list | tuple):
        check_shape(source, len(rows), len(rows[0]))
    one_row = isinstance(data, Mapping) and not any(map(pd.api.types.is_list_like, data.values()))
    if isinstance(data, list | tuple) and data and isinstance(data[0], list | tuple):
        widths = {len(row) if isinstance(row, list | tuple) else 1 for row in data}
        if len(widths) > 1:
            raise WontedError(
                f"The rows of {source} have from {min(widths)} to {max(widths)} values."
                " Give each the same number, with None for one that is missing."
            )
    try:
        frame = pd.DataFrame([data] if one_row or isinstance(data, Real) else data, copy=False)
    except (ValueError, TypeError, AttributeError) as error:
        raise WontedError(f"{source} is not a table of rows and columns: {error}.") from error
    return frame.infer_objects()
