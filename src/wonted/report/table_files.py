"""Writing a table of results."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wonted.errors import WontedError

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".parquet")
# A spreadsheet runs a cell that starts with one of these, even after spaces.
FORMULA_STARTS = ("=", "+", "-", "@")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a name that `write_table` would refuse, before any work is spent."""
    if not Path(path).name.lower().endswith(SUFFIXES):
        raise WontedError(f"Cannot tell a format from {path}. End it in {', '.join(SUFFIXES)}.")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV or Parquet, by suffix. The index is a column too, unless it is 0, 1, 2 and so on.

    A write that fails leaves any earlier file as it was.
    """
    check_writable(path)
    target = Path(path)
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        unnamed = frame.index.names == [None]
        frame = frame.reset_index(names="row" if unnamed else None, allow_duplicates=True)
    draft = target.with_name(f".{os.getpid()}-{target.name}")
    try:
        if target.suffix.lower() == ".parquet":
            frame.to_parquet(draft, index=False)
        else:
            separator = "\t" if target.suffix.lower() == ".tsv" else ","
            _as_text(frame).to_csv(draft, sep=separator, index=False)
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise WontedError(
            f"Cannot write {target}: {error.strerror or error}. Choose another place."
        ) from error


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=escape_formula)
    for place, dtype in enumerate(frame.dtypes):
        if dtype == np.float64:  # Arrow spells them out five times as fast
            spelled = pa.array(frame.iloc[:, place]).cast(pa.string())
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(spelled))
        elif dtype.kind == "O":
            column = frame.iloc[:, place]
            changed = {
                cell: escape_formula(cell)
                for cell in column.unique()
                if escape_formula(cell) is not cell
            }
            if changed:
                frame.isetitem(place, column.astype(object).replace(changed).array)
    return frame


def escape_formula(cell: Any) -> Any:
    """An apostrophe in front keeps a formula as text."""
    runs = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if runs else cell
