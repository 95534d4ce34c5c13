"""Tables from what is in memory: pandas, NumPy, Arrow, Polars, and plain lists and dicts."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wonted.errors import WontedError
from wonted.reading.limits import check_name, check_shape
from wonted.reading.table import Table, distinct, tidy
from wonted.reading.time_column import is_time_name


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
    if not isinstance(data, np.ndarray | Mapping | list | tuple | range | Real):
        raise WontedError(
            f"Cannot read a series from {type(data).__name__}. Give a path, a DataFrame, a Series,"
            " an array, an Arrow or Polars table, or a list of numbers."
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
