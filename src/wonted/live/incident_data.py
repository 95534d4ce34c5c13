"""An incident's rows or photo, kept so that people can see it and teach it as normal."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wonted.arrays import Arrays, Floats, Ints
from wonted.live.traces import expected_bands
from wonted.reading.options import Reading
from wonted.reading.series import time_index
from wonted.reading.stops import parse_condition
from wonted.reading.table import Table, from_frame, matching
from wonted.result import Judged
from wonted.series.lessons import AROUND_ROWS

if TYPE_CHECKING:
    from PIL.Image import Image

    from wonted.images.result import Verdict

# The rows either side that a correction needs to be scored as the incident was. A table of hundreds
# of channels keeps fewer.
MARGIN_ROWS = AROUND_ROWS
# Of a longer incident, only the beginning is kept.
MOST_CELLS, MOST_ROWS = 200_000, 5000
BY_ROW = ("values", "times", "bands")
# Enough to fill a screen.
PICTURE_PIXELS = 1_000_000


@dataclass(frozen=True)
class Excerpt:
    """The rows in and around an incident."""

    channels: list[str]
    zone: str | None
    first: int
    start: int
    stop: int
    """The excerpt's first row, and the incident's half-open rows, counted alike."""
    values: Floats
    times: Ints
    """Nanoseconds; empty where there are none."""
    bands: Floats
    """[rows, 2, channels]: what was expected, which for one of the `totals` is a rate."""
    totals: Sequence[str] = ()

    @classmethod
    def of(cls, part: Judged, first: int, start: int, stop: int) -> Self:
        """From a part whose first row has the number `first`."""
        series = part.series
        rows = _kept(first, start, stop, len(series.channels))
        times = np.empty(0, int) if series.times is None else series.times.view(np.int64)
        about = list(series.channels), series.zone, first + rows.start, start, stop
        cells = series.values[rows], times[rows], expected_bands(part, rows)
        return cls(*about, *cells, part.totals)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        about, values = json.loads(arrays["about"].tobytes()), arrays["values"]
        unknown = np.full((len(values), 2, values.shape[1]), np.nan, np.float32)  # in format 1
        return cls(
            **about, values=values, times=arrays["times"], bands=arrays.get("bands", unknown)
        )

    def to_arrays(self) -> Arrays:
        about: dict[str, Any] = dict(vars(self))
        arrays = {name: about.pop(name) for name in BY_ROW}
        return {**arrays, "about": _array(json.dumps(about).encode())}

    def after(self, earlier: Self) -> Self:
        """With the rows of an earlier excerpt, which the stream has since let go of."""
        lead = self.first - earlier.first
        if lead <= 0 or earlier.channels != self.channels:
            return self
        if lead > len(earlier.values):
            return replace(earlier, stop=self.stop)
        rows = _kept(earlier.first, self.start, self.stop, len(self.channels))
        arrays: dict[str, Any] = {
            name: np.concatenate([vars(earlier)[name][:lead], vars(self)[name]])[rows]
            for name in BY_ROW
        }
        return replace(self, first=earlier.first + rows.start, **arrays)

    def lesson(self, reading: Reading, source: str) -> tuple[Table, dict[str, Any]]:
        """All the rows as the task reads them, and the options that select the incident's."""
        frame = pd.DataFrame(self.values, columns=self.channels)
        start, stop = max(self.start - self.first, 0), self.stop - self.first
        selection: dict[str, Any] = {"rows": slice(start, stop)}
        if len(self.times):
            frame.index = time_index(self.times.view("M8[ns]"), self.zone, reading.time)
        if reading.every or reading.pivot:  # these make rows of their own, from the times
            end = frame.index[stop] if stop < len(frame) else None
            selection = {"start": frame.index[start], "end": end}
        if reading.off and not matching(
            state := parse_condition(reading.off).column, frame.columns
        ):
            frame[state] = np.nan  # rows that alarmed were not off
        if reading.pivot:
            frame = frame.melt(var_name=reading.pivot, ignore_index=False).sort_index(kind="stable")
        return from_frame(frame, source), selection


def photo_data(verdict: Verdict) -> Arrays | None:
    """The photo's file, a JPEG of it under its heat map, and the most alike good photo."""
    from wonted.images.exemplars import most_alike
    from wonted.reading.images import shrunk

    if verdict.heat is None:
        return None
    picture = shrunk(verdict.picture(PICTURE_PIXELS), PICTURE_PIXELS)
    good = most_alike(verdict.exemplars, picture)
    files = {
        "photo": Path(verdict.image).read_bytes(),
        "picture": jpeg(verdict.overlay(picture)),
        "good": good.thumbnail,
        "good name": good.name.encode(errors="replace"),
    }
    return {name: _array(content) for name, content in files.items()}


def jpeg(picture: Image) -> bytes:
    from wonted.reading.images import encode

    return encode(picture, "JPEG", quality=85)


def _kept(first: int, start: int, stop: int, channels: int) -> slice:
    """Which of the rows from number `first` on are kept of an incident."""
    margin = min(MARGIN_ROWS, MOST_CELLS // channels // 2)
    skipped = max(start - margin - first, 0)
    most = min(MOST_ROWS, margin + MOST_CELLS // channels)
    return slice(skipped, min(max(stop + margin - first, 0), skipped + most))


def _array(content: bytes) -> Ints:
    return np.frombuffer(content, np.uint8)
