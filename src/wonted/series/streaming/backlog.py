"""The rows that a stream still needs, and what becomes of late and repeated ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wonted.errors import WontedError
from wonted.phrases import counted
from wonted.reading.options import Reading
from wonted.reading.resampling import bin_numbers, resample, span_starts
from wonted.reading.series import Series, time_index
from wonted.reading.stops import with_restart
from wonted.reading.streamed import TIME, Rows, pack_rows, row_type
from wonted.reading.time_axis import GAP_STEPS, breaks, elapsed, second_pass

# More late rows on end than this mean that a clock was put back. Dropping them all would leave the
# machine unwatched.
MOST_LATE = 8
# Pushed rows are kept this long after their span has ended, to be known if they are sent again.
REMEMBERED_ROWS = 512


class TimingError(WontedError):
    """The rows are not timed as the stream's first one was."""


class Backlog:
    """Consecutive rows, from number `first` on. The last look saw those before `seen`."""

    def __init__(self, reading: Reading, first: int = 0) -> None:
        self.reading, self.first, self.seen = reading, first, first
        self.timed: bool | None = None
        self.zone: str | None = None
        self.content, self.row_type, self._late = bytearray(), row_type(reading), 0
        self.taken = self.repeated = 0
        """Count what was added, and what was dropped for having been added before."""
        self._source: Backlog | None = None

    @property
    def source(self) -> Backlog:
        """The rows as they were pushed."""
        return self._source or self

    @property
    def stop(self) -> int:
        """The number that the next row will get."""
        return self.first + len(self.content) // self.row_type.itemsize

    @property
    def waiting(self) -> int:
        """How many rows were added since the last look."""
        return self.stop - self.seen

    def mark_seen(self) -> None:
        self.seen = self.stop

    def finish(self) -> None:
        """No more rows will be added."""

    def unseen(self) -> bytes:
        """What was added since the last look."""
        return self.since(self.seen).tobytes()

    def state(self) -> tuple[list[Any], bytes]:
        """As at the last look: JSON values, and rows."""
        size = (self.seen - self.first) * self.row_type.itemsize
        return [self.first, self.seen, self.timed, self.zone], bytes(self.content[:size])

    def restore(self, state: list[Any], rows: bytes, unseen: bytes) -> None:
        self.first, self.seen, self.timed, self.zone = state
        self.content = bytearray(rows + unseen)
        if (
            len(rows) != (self.seen - self.first) * self.row_type.itemsize
            or len(unseen) % self.row_type.itemsize
        ):
            raise ValueError("its rows are cut short")

    def since(self, row: int) -> NDArray[np.void]:
        offset = max(row - self.first, 0) * self.row_type.itemsize
        return np.frombuffer(self.content[offset:], self.row_type)

    def time_of(self, row: int) -> int:
        return TIME.unpack_from(self.content, (row - self.first) * self.row_type.itemsize)[0]

    def drop_before(self, row: int) -> None:
        del self.content[: (row - self.first) * self.row_type.itemsize]
        self.first = row

    def add(self, push: Rows) -> tuple[str, ...]:
        """Take the rows that come next, and return notes on any others."""
        # A first row that says less of its time than the next does is the one that is amiss.
        stray = self.stop == 1 and (push.timed, bool(push.zone)) > (self.timed, bool(self.zone))
        if self.timed is None or stray:
            self.timed, self.zone = push.timed, push.zone
        if (push.timed, push.zone is None) != (self.timed, self.zone is None):
            raise TimingError(
                f"This stream began with rows {_timing(self.timed, self.zone)}, and these are"
                f" {_timing(push.timed, push.zone)}. Send all alike, or close the stream first."
            )
        if self.timed and self.content and TIME.unpack_from(push.content)[0] <= self._newest():
            return self._add_singly(np.frombuffer(push.content, self.row_type))
        self.content += push.content
        self._late, self.taken = 0, self.taken + 1
        return ()

    def last(self) -> tuple[int | None, str | None, dict[str, float]]:
        """The time, zone and values of the newest row, as far as there are any."""
        if not self.content:
            return None, None, {}
        values = self.since(self.stop - 1)["values"][0].tolist()
        cells = dict(zip(self.reading.channels or (), values, strict=True))
        return self._newest() if self.timed else None, self.zone, cells

    def series(self) -> Series:
        rows, reading = self.since(self.first), self.reading
        times = rows["time"].astype("M8[ns]") if self.timed else None
        starts = np.zeros(min(len(rows), 1), int)
        index: pd.Index = pd.RangeIndex(self.first, self.stop)
        if times is not None:
            starts = np.flatnonzero(breaks(times, self.zone is not None, reading.step, reading.gap))
            index = time_index(times, self.zone, reading.time)
        return Series(
            values=rows["values"].copy(),
            channels=reading.channels or (),
            starts=starts,
            off=with_restart(rows["stopped"], reading.step),
            positions=np.arange(self.first, self.stop),
            index=index,
            times=times,
            zone=self.zone,
            source="the stream",
            stopped=rows["stopped"],
            reading=reading,
        )

    def _newest(self) -> int:
        return self.time_of(self.stop - 1)

    def _summer_ends(self, time: int) -> bool:
        """Whether a row at this earlier time is simply the next, on a clock that was put back."""
        if self.zone is not None or self.reading.step is None:
            return False
        return bool(elapsed(np.array([self._newest(), time]), self.reading.step * 1e9)[0] > 0)

    def _newest_is_stray(self, time: int) -> bool:
        """Whether the newest row leapt ahead alone, and one at this time goes on without it."""
        gap = 1e9 * (self.reading.gap or 0)
        if self.stop - self.first < 2:
            return self._newest() - time > gap
        before = self.time_of(self.stop - 2)
        return before < time and self._newest() - time > max(gap, GAP_STEPS * (time - before))

    def _add_singly(self, rows: NDArray[np.void]) -> tuple[str, ...]:
        kept = self.since(self.first)
        held = set(kept.view(f"V{self.row_type.itemsize}").tolist())
        # A block that is sent again can reach back past the rows held, and is no clock put back.
        older, newer = rows["time"] < kept["time"].min(), rows["time"] > self._newest()
        overlap = rows[~older & ~newer]
        resent = len(overlap) > 0 and all(row.tobytes() in held for row in overlap)
        repeated, late = int(older.sum()) if resent else 0, 0
        notes = []
        for row in rows[repeated:].copy():
            if (
                self.reading.timezone
                and row["time"] <= self._newest()
                and row.tobytes() not in held
            ):
                row["time"] = second_pass(int(row["time"]), self.reading.timezone)
            behind = row["time"] < self._newest() and not self._summer_ends(row["time"])
            if row.tobytes() in held:
                repeated += 1
            elif behind and self._late < MOST_LATE and not self._newest_is_stray(int(row["time"])):
                self._late, late = self._late + 1, late + 1
            else:
                if behind:
                    notes.append(f"The clock went back, so row {self.stop:,} starts a new segment.")
                self.content += row.tobytes()
                self._late, self.taken = 0, self.taken + 1
        self.repeated += repeated
        if repeated:
            notes.append(f"Dropped {counted(repeated, 'row')} that had been pushed before.")
        if late:
            notes.append(f"Dropped {counted(late, 'row')} that came after a later one.")
        return tuple(notes)


class SpanBacklog(Backlog):
    """For a task taught with `every`. A span's rows wait as pushed until a later span begins."""

    def __init__(self, reading: Reading, first: int = 0) -> None:
        super().__init__(reading, first)
        self._source = Backlog(replace(reading, step=reading.source_step))
        self._open = self._open_at_look = 0
        """The first pushed row of the span that has not ended."""

    @property
    def waiting(self) -> int:
        return self.source.waiting

    def add(self, push: Rows) -> tuple[str, ...]:
        if not push.timed:
            raise WontedError(
                f"The task takes the mean of every {self.reading.every}, so rows need times."
            )
        notes = self.source.add(push)
        self.timed, self.zone = self.source.timed, self.source.zone
        self._gather(last=False)
        return notes

    def finish(self) -> None:
        self._gather(last=True)

    def mark_seen(self) -> None:
        super().mark_seen()
        self.source.mark_seen()
        self.source.drop_before(max(self._open - REMEMBERED_ROWS, self.source.first))
        self._open_at_look = self._open

    def unseen(self) -> bytes:
        return self.source.unseen()

    def state(self) -> tuple[list[Any], bytes]:
        (own, means), (pushed, rows) = super().state(), self.source.state()
        return [own, len(means), pushed, self._open_at_look], means + rows

    def restore(self, state: list[Any], rows: bytes, unseen: bytes) -> None:
        own, size, pushed, self._open_at_look = state
        super().restore(own, rows[:size], b"")
        self.source.restore(pushed, rows[size:], unseen)
        self._open = self._open_at_look
        self._gather(last=False)

    def _gather(self, last: bool) -> None:
        """Make a row of each span that has ended."""
        pushed, every = self.source, self.reading.every or ""
        if self._open == pushed.stop:
            return
        start, stop = self._open - pushed.first, pushed.stop - pushed.first
        ends = np.array([pushed.time_of(self._open), pushed.time_of(pushed.stop - 1)], "M8[ns]")
        if not last and len(set(bin_numbers(ends, every).tolist())) == 1:
            return
        rows = pushed.series()
        if not last and rows.times is not None:
            stop = start + int(span_starts(rows.times[start:], self.zone, self.reading)[-1])
        self.content += pack_rows(resample(rows.part(slice(start, stop)), every))
        self._open = pushed.first + stop


def _timing(timed: bool, zone: str | None) -> str:
    if not timed:
        return "without times"
    return "with times in no zone" if zone is None else "with times in a zone"
