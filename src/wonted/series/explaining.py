"""What a report shows beside an incident: the nearest taught stretch, and the method's maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wonted.arrays import Floats
from wonted.methods.protocol import Illustrated
from wonted.reading.series import Series
from wonted.series.stretches import stretch_of
from wonted.series.task import SeriesTask

# Enough of each taught segment to find a likeness in, however long the lessons are.
SEARCHED_ROWS = 200_000


@dataclass(frozen=True)
class Explainer:
    """Reads the lessons only if it is asked something."""

    task: SeriesTask
    series: Series
    read_lessons: Callable[[], Sequence[Series]]

    def nearest_taught(self, channel: str, rows: slice) -> Floats:
        column = self.series.channels.index(channel)
        taught = [
            lesson.values[start : min(stop, start + SEARCHED_ROWS), column]
            for lesson in self._lessons
            for start, stop in pairwise([*lesson.starts, len(lesson)])
        ]
        seen = self.series.values[rows, column][: max(map(len, taught), default=0)]
        profile = self.task.profile
        by_shape = bool(profile.total[column] or profile.memory[column])
        matches = [_match(seen, t, by_shape) for t in taught if len(t) >= len(seen)]
        return min(matches, key=lambda match: match[0])[1] if matches else seen[:0]

    def illustrate(self, channel: str, row: int) -> dict[str, tuple[Floats, Floats]]:
        scorer, column = self.task.scorer, self.series.channels.index(channel)
        if not isinstance(scorer, Illustrated) or column not in self.task.columns:
            return {}

        def maps(series: Series, row: int) -> dict[str, Floats]:
            before, after = self.task.context.before, self.task.context.after
            start, stop = max(row - before, 0), min(row + after + 1, len(series))
            signal = self.task.profile.signal(stretch_of(series, start, stop))
            return scorer.illustrate(signal[:, column], row - start)

        taught, here = maps(self._lessons[0], len(self._lessons[0]) // 2), maps(self.series, row)
        return {title: (taught[title], here[title]) for title in here if title in taught}

    @cached_property
    def _lessons(self) -> Sequence[Series]:
        return self.read_lessons()


def _match(seen: Floats, taught: Floats, by_shape: bool) -> tuple[float, Floats]:
    """The least squared distance from `seen` to a stretch of `taught`, and that stretch."""
    known = taught[~np.isnan(taught)]
    centre = known.mean() if len(known) else 0
    query, pool = np.nan_to_num(seen - centre), np.nan_to_num(taught - centre)
    rows = len(query)
    if by_shape:
        query = query - query.mean()
    size = 1 << len(pool).bit_length()
    spectrum = np.fft.rfft(pool, size) * np.fft.rfft(query, size).conj()
    products = np.fft.irfft(spectrum)[: len(pool) - rows + 1]
    sums, squares = (np.cumsum(np.r_[0, pool**power]) for power in (1, 2))
    distances = squares[rows:] - squares[:-rows] - 2 * products + query @ query
    if by_shape:
        distances -= (sums[rows:] - sums[:-rows]) ** 2 / rows
    best = int(distances.argmin())
    return float(distances[best]), taught[best : best + rows]
