"""Taking rows from a series and adding rows to it, as a stream does."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wonted.data.reading import Reading
from wonted.data.series import Series
from wonted.data.stops import with_restart
from wonted.data.time_axis import breaks
from wonted.errors import WontedError

PER_ROW = ("values", "off", "positions", "times", "stopped")


def no_rows(reading: Reading) -> Series:
    channels, nothing = reading.channels or (), np.empty(0, int)
    values = np.empty((0, len(channels)))
    return Series(values, channels, nothing, nothing.astype(bool), nothing, pd.RangeIndex(0))


def part(series: Series, rows: slice) -> Series:
    """Those rows. The first is among `starts` only if it began a segment in the whole."""
    fields: dict[str, Any] = {name: array[rows] for name, array in _per_row(series).items()}
    starts = series.starts[(rows.start <= series.starts) & (series.starts < rows.stop)]
    return replace(series, **fields, index=series.index[rows], starts=starts - rows.start)


def joined(old: Series, new: Series) -> Series:
    """`new` as the rows that come next, with no seam unless their times leave a gap."""
    if (old.times is None) != (new.times is None) or (old.zone is None) != (new.zone is None):
        raise WontedError(
            "Give all rows of a stream alike: with times or without, in a zone or not."
        )
    earlier, reading = _per_row(old), new.reading
    fields: dict[str, Any] = {
        name: np.concatenate([earlier[name], array]) for name, array in _per_row(new).items()
    }
    seam = len(old)
    if new.stopped is not None:
        fields["off"][seam:] = with_restart(fields["stopped"], reading.step)[seam:]
    gap = (
        new.times is not None and breaks(fields["times"][seam - 1 :], reading.step, reading.gap)[1]
    )
    starts = np.concatenate([old.starts, seam + new.starts[0 if gap else 1 :]])
    return replace(new, **fields, index=old.index.append(new.index), starts=starts)


def _per_row(series: Series) -> dict[str, Any]:
    return {name: array for name in PER_ROW if (array := getattr(series, name)) is not None}
