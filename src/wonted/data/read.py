"""From whatever users bring to a `Series`."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wonted.arrays import Bools, Ints
from wonted.data.reading import Reading, Selection
from wonted.data.series import Series
from wonted.data.time_axis import breaks
from wonted.errors import WontedError

LABELS = ("label", "anomaly", "is_anomaly", "changepoint")


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    source: str
    positions: Ints


def load_tables(source: Any) -> list[Table]:
    several = isinstance(source, list | tuple) and source and not np.isscalar(source[0])
    paths = isinstance(source, list | tuple) and source and isinstance(source[0], str)
    tables, first = [], 0
    for part in source if several or paths else [source]:
        name = "the data"
        if isinstance(part, str | PathLike):
            name = Path(part).name
            parquet = name.endswith(".parquet")
            part = pd.read_parquet(part) if parquet else pd.read_csv(part, sep=None, engine="python")
        frame = pd.DataFrame(part).rename(columns=str)
        tables.append(Table(frame, name, np.arange(first, first + len(frame))))
        first += len(frame)
    return tables


def to_series(
    tables: list[Table], reading: Reading, selection: Selection = Selection()
) -> tuple[Series, Reading]:
    frame = pd.concat([table.frame for table in tables])
    positions = np.concatenate([table.positions for table in tables])
    time = next((c for c in frame if c in ("time", "timestamp", "datetime")), None)
    times = None if time is None else pd.to_datetime(frame[time]).to_numpy("datetime64[ns]")
    if times is None and isinstance(frame.index, pd.DatetimeIndex):
        times = frame.index.to_numpy("datetime64[ns]")
    if reading.channels is None:
        numeric = tuple(c for c in frame.select_dtypes("number") if c not in (*LABELS, time))
        step = None if times is None else float(np.median(np.diff(times) / np.timedelta64(1, "s")))
        reading = replace(reading, channels=numeric, step=step, time=time)
    channels = tuple(c for c in reading.channels or () if c not in reading.ignore)
    if not channels or set(channels) - set(frame):
        raise WontedError(f"{tables[0].source} lacks some of the channels {channels}.")
    rows = np.arange(len(frame))[selection.rows or slice(None)]
    times = None if times is None else times[rows]
    starts = np.isin(positions[rows], [t.positions[0] for t in tables])
    starts[:1] = True
    if times is not None:
        starts |= breaks(times, reading.step)
    values = frame[list(channels)].to_numpy(float)[rows]
    series = Series(
        values, channels, np.flatnonzero(starts), np.zeros(len(rows), bool), positions[rows],
        frame.index[rows], times, source=tables[0].source,
    )
    return series, replace(reading, channels=channels)


def split_by(tables: list[Table], column: str) -> dict[str, list[Table]]:
    parts: dict[str, list[Table]] = {}
    for t in tables:
        for name, rows in t.frame.groupby(column).indices.items():
            parts.setdefault(str(name), []).append(Table(t.frame.iloc[rows], t.source, t.positions[rows]))
    return parts


def has_channels(tables: list[Table], reading: Reading) -> bool:
    return set(reading.channels or ()) - set(reading.ignore) <= set(tables[0].frame)


def read_labels(tables: list[Table], series: Series, labels: Any = None) -> Bools:
    frame = pd.concat([table.frame for table in tables])
    column = labels or next(c for c in LABELS if c in frame)
    return frame[column].to_numpy()[series.positions] > 0
