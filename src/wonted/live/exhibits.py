"""What an incident looked like, kept so that people can see it and teach it as normal."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wonted.arrays import Arrays, Floats, Ints
from wonted.reading.options import Reading
from wonted.reading.series import Series, time_index
from wonted.reading.stops import parse_condition
from wonted.reading.table import Table, from_frame, matching

if TYPE_CHECKING:
    from wonted.images.result import Verdict

# Enough of the rows on either side to see what is different about those between.
MARGIN_ROWS = 100
# Of a longer incident, only the beginning is kept.
MOST_CELLS, MOST_ROWS = 200_000, 5000
PICTURE_SIDE = 480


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

    @classmethod
    def of(cls, series: Series, first: int, start: int, stop: int) -> Self:
        """From a series whose first row has the number `first`."""
        times = np.empty(0, int) if series.times is None else series.times.view(np.int64)
        whole = cls(list(series.channels), series.zone, first, start, stop, series.values, times)
        return whole._trimmed()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        about = json.loads(arrays["about"].tobytes())
        return cls(**about, values=arrays["values"], times=arrays["times"])

    def to_arrays(self) -> Arrays:
        about: dict[str, Any] = dict(vars(self))
        arrays = {name: about.pop(name) for name in ("values", "times")}
        return {**arrays, "about": _array(json.dumps(about).encode())}

    def after(self, earlier: Self) -> Self:
        """With the rows of an earlier excerpt, which the stream has since let go of."""
        lead = self.first - earlier.first
        if lead <= 0 or earlier.channels != self.channels:
            return self
        if lead > len(earlier.values):
            return replace(earlier, stop=self.stop)
        values = np.concatenate([earlier.values[:lead], self.values])
        times = np.concatenate([earlier.times[:lead], self.times])
        return replace(self, first=earlier.first, values=values, times=times)._trimmed()

    def lesson(self, reading: Reading, source: str) -> Table:
        """The incident's rows, as the task reads them."""
        rows = slice(max(self.start - self.first, 0), self.stop - self.first)
        frame = pd.DataFrame(self.values[rows], columns=self.channels)
        if len(self.times):
            frame.index = time_index(self.times[rows].view("M8[ns]"), self.zone, reading.time)
        if reading.off and not matching(
            state := parse_condition(reading.off).column, frame.columns
        ):
            frame[state] = np.nan  # rows that alarmed were not off
        if reading.pivot:
            frame = frame.melt(var_name=reading.pivot, ignore_index=False).sort_index(kind="stable")
        return from_frame(frame, source)

    def _trimmed(self) -> Self:
        skipped = max(self.start - MARGIN_ROWS - self.first, 0)
        most = min(MOST_ROWS, MARGIN_ROWS + MOST_CELLS // len(self.channels))
        rows = slice(skipped, min(max(self.stop + MARGIN_ROWS - self.first, 0), skipped + most))
        values, times = self.values[rows], self.times[rows]
        return replace(self, first=self.first + skipped, values=values, times=times)


def photo_exhibit(verdict: "Verdict") -> Arrays | None:
    """The photo's file, and a small JPEG of it under its heat map."""
    from wonted.reading.images import encode

    if verdict.heat is None:
        return None
    picture = verdict.picture(PICTURE_SIDE**2)
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    overlay = encode(verdict.overlay(picture), "JPEG", quality=85)
    return {"photo": _array(Path(verdict.image).read_bytes()), "picture": _array(overlay)}


def _array(content: bytes) -> Ints:
    return np.frombuffer(content, np.uint8)
