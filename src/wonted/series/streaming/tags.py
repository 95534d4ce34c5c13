"""Whole rows out of tags that report one at a time, or only when they change.

A tag keeps its value until it reports again, as in a file that is read with `--pivot`.
"""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wonted.reading.options import Reading
from wonted.reading.resampling import span_values
from wonted.reading.streamed import needed_columns, off_column
from wonted.reading.time_axis import GAP_STEPS, elapsed, span_seconds

type Row = tuple[int | None, dict[str, Any]]
"""A time in nanoseconds, if there is one, and a value for each tag."""

# A file of tags is filled across any pause. A longer one than this is more likely a wrong time.
MOST_FILLED_ROWS = 10_000
# Where no rate was taught, tags that come further apart than this are not of one scan.
SCAN = 500_000_000
SAVED = ("in_use", "zone", "_time", "_begun", "_held", "_fresh", "_reported")


class TagRows:
    """Times are in nanoseconds."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._switch = reading, off_column(reading)
        self._of_means = bool(reading.pivot and reading.every)
        step = reading.source_step if reading.every else reading.step
        step = span_seconds(reading.every or "") if self._of_means else step
        self._step = round(1e9 * (step or 0))
        self._gap = round(1e9 * (reading.gap or GAP_STEPS * (step or 0)))
        self._longest_fill = MOST_FILLED_ROWS * self._step if self._of_means else self._gap

        self.in_use, self.taken, self.repeated = False, 0, 0
        self.zone: str | None = None
        self._time: int | None = None  # of the row that has begun, or else of the last
        self._begun = False
        self._held: dict[str, Any] = {n: reading.flat.get(n) for n in needed_columns(reading)}
        self._fresh: dict[str, list[tuple[int, Any]]] = {}  # the reports for a row that has begun
        self._reported: dict[str, int] = {}  # when each tag last did

    @property
    def waiting(self) -> bool:
        """Whether `flush` would give a row."""
        return self._begun and not self._of_means

    def state(self) -> str:
        return json.dumps([getattr(self, n) for n in SAVED], default=float) if self.in_use else ""

    def restore(self, state: str) -> None:
        if state:
            needed = self._held
            vars(self).update(zip(SAVED, json.loads(state), strict=True))
            self._held = {tag: self._held.get(tag, value) for tag, value in needed.items()}
            self._fresh = {tag: own for tag, own in self._fresh.items() if tag in needed}

    def follow(self, time: int | None, zone: str | None, cells: Mapping[str, Any]) -> None:
        """Go on from a row that came whole."""
        self._time, self.zone = time, zone
        self._held.update(cells)
        self._reported.update(dict.fromkeys(cells, time or 0))

    def assume(self, cells: Mapping[str, Any]) -> None:
        """Values for tags that have not reported yet."""
        self._held.update({tag: cell for tag, cell in cells.items() if tag not in self._reported})

    def add(
        self, cells: Mapping[str, Any], time: int, zone: str | None, exact: bool = False
    ) -> list[Row]:
        """The rows that a report ends. `exact` makes a row of each time, as a file does."""
        news = {tag: cell for tag, cell in cells.items() if self._is_news(tag, time)}
        self.repeated += len(cells) - len(news)
        if cells and not news:
            return []
        row_time = time if exact and not self._of_means else self._row_time(time, news)
        rows: list[Row] = []
        if self._time is None or not 0 <= self._time - row_time <= self._gap:
            rows += self.flush(last=True)
            if self._of_means or not exact:
                rows += self._unchanged_until(row_time)
            self._time, self.zone = row_time, zone
        elif not self._begun:  # its row has gone, so it shows in the next
            self._hold(news, time)
            return []
        return rows + self._report(news, time)

    def add_untimed(self, cells: Mapping[str, Any], now: int) -> list[Row]:
        """Here a row ends with a pause, or when a tag comes again."""
        pause = now - max(self._reported.values(), default=now)
        ended = pause > (self._step / 2 or SCAN) or self._fresh.keys() & cells.keys()
        rows = self.flush() if ended else []
        self._time = self.zone = None
        return rows + self._report(cells, now)

    def flush(self, last: bool = False) -> list[Row]:
        """End the row that has begun. A mean waits for its whole span, unless it is the `last`."""
        if not (self.waiting or (self._begun and last)):
            return []
        row, fresh, self._fresh, self._begun = dict(self._held), self._fresh, {}, False
        if self._of_means:  # that of a switch would look neither on nor off
            row |= {tag: self._mean(tag, own) for tag, own in fresh.items() if tag != self._switch}
        return [(self._time, row)]

    def _is_news(self, tag: str, time: int) -> bool:
        """False for a report that is no later than the tag's last, unless a clock was put back."""
        return not 0 <= self._reported.get(tag, -math.inf) - time <= self._gap

    def _hold(self, cells: Mapping[str, Any], time: int) -> None:
        self.in_use, self.taken = True, self.taken + 1
        self._held.update(cells)
        self._reported.update(dict.fromkeys(cells, time))

    def _report(self, cells: Mapping[str, Any], time: int) -> list[Row]:
        self._hold(cells, time)
        self._begun = True
        for tag, value in cells.items():
            if not self._of_means:
                self._fresh.pop(tag, None)
            self._fresh.setdefault(tag, []).append((time, value))
        return self.flush() if self._fresh.keys() >= self._held.keys() else []

    def _row_time(self, time: int, cells: Mapping[str, Any]) -> int:
        """The start of the time's span or, without spans, the nearest step of the taught rate."""
        if self._of_means:
            return time - time % self._step
        if self._time is None or abs(time - self._time) > (self._gap or SCAN):
            return time
        if not self._step:
            return self._time if self._begun and self._fresh.keys().isdisjoint(cells) else time
        steps = round((time - self._time) / self._step)
        nearest = self._time + steps * self._step
        # A gateway's scans drift against any fixed grid, so rows follow them.
        return time if steps > 0 and abs(time - nearest) < self._step / 4 else nearest

    def _unchanged_until(self, time: int) -> Iterator[Row]:
        if self._time is None or not 0 < (pause := time - self._time) <= self._longest_fill:
            return
        if self.zone is None and pause > self._step:  # an hour that the clock skips lacks no rows
            pause = int(elapsed(np.array([self._time, time]), self._step)[0])
        for steps in range(1, round(pause / self._step)):
            yield self._time + steps * self._step, dict(self._held)

    def _mean(self, tag: str, reports: list[tuple[int, Any]]) -> float:
        if len(reports) < 2 and not self._reading.totals:
            return reports[0][1]
        times = np.array([time for time, _ in reports], np.int64).view("M8[ns]")
        values = np.array([value for _, value in reports], float)
        return float(span_values(tag, values, times, np.zeros(1, int), self._reading)[0])
