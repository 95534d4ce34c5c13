"""The backlog of a task that was taught with `every`, whose rows are the means of spans."""

from dataclasses import replace
from typing import Any

import numpy as np

from wonted.errors import WontedError
from wonted.reading.grid import bin_numbers, resample, span_starts
from wonted.reading.options import Reading
from wonted.series.streaming.backlog import Backlog
from wonted.series.streaming.pushes import Push, packed

# Pushed rows are kept this long after their span has ended, to be known if they are sent again.
REMEMBERED_ROWS = 512


class SpanBacklog(Backlog):
    """A span becomes a row when a later one begins. Until then its rows wait as pushed."""

    def __init__(self, reading: Reading, first: int = 0) -> None:
        super().__init__(reading, first)
        self._pushed = Backlog(replace(reading, step=reading.source_step))
        self._open = self._open_at_look = 0
        """The first pushed row of the span that has not ended."""

    @property
    def waiting(self) -> int:
        return self._pushed.waiting

    def add(self, push: Push) -> tuple[str, ...]:
        if not push.timed:
            raise WontedError(
                f"The task takes the mean of every {self.reading.every}, so rows need times."
            )
        notes = self._pushed.add(push)
        self.timed, self.zone = self._pushed.timed, self._pushed.zone
        self._gather(last=False)
        return notes

    def finish(self) -> None:
        self._gather(last=True)

    def mark_seen(self) -> None:
        super().mark_seen()
        self._pushed.mark_seen()
        self._pushed.drop_before(max(self._open - REMEMBERED_ROWS, self._pushed.first))
        self._open_at_look = self._open

    def unseen(self) -> bytes:
        return self._pushed.unseen()

    def state(self) -> tuple[list[Any], bytes]:
        (own, means), (pushed, rows) = super().state(), self._pushed.state()
        return [own, len(means), pushed, self._open_at_look], means + rows

    def restore(self, state: list[Any], rows: bytes, unseen: bytes) -> None:
        own, size, pushed, self._open_at_look = state
        super().restore(own, rows[:size], b"")
        self._pushed.restore(pushed, rows[size:], unseen)
        self._open = self._open_at_look
        self._gather(last=False)

    def _gather(self, last: bool) -> None:
        """Make a row of each span that has ended."""
        pushed, every = self._pushed, self.reading.every or ""
        if self._open == pushed.stop:
            return
        start, stop = self._open - pushed.first, pushed.stop - pushed.first
        ends = np.array([pushed.time_of(self._open), pushed.time_of(pushed.stop - 1)], "M8[ns]")
        if not last and len(set(bin_numbers(ends, every).tolist())) == 1:
            return
        rows = pushed.series()
        if not last and rows.times is not None:
            stop = start + int(span_starts(rows.times[start:], self.zone, self.reading)[-1])
        self.content += packed(resample(rows.part(slice(start, stop)), every))
        self._open = pushed.first + stop
