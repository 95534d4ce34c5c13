"""Checking a series as it arrives, in constant memory and with the scores of one `check`.

Rows wait in a backlog until the stream takes a look. A look scores the backlog as if the data
ended there: scores far enough from its end are final, and the rest can open an incident early.
"""

import math
import random
import time
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.incident import SeriesIncident
from wonted.methods.protocol import Following
from wonted.phrases import counted
from wonted.reading.series import Series
from wonted.reading.streamed import RowReader, needed_columns, time_name, wide_reading
from wonted.reading.table import matching
from wonted.reading.time_axis import check_rate
from wonted.result import Judged
from wonted.series.model import Scored
from wonted.series.notes import clock_notes
from wonted.series.result import SeriesResult, TaskResult, assemble
from wonted.series.streaming import snapshots
from wonted.series.streaming.backlog import Backlog, SpanBacklog
from wonted.series.streaming.events import (
    RECOVERY_ROWS,
    Event,
    PendingIncident,
    announce,
    rows_to_wait,
)
from wonted.series.streaming.levels import Level
from wonted.series.streaming.snapshots import Snapshot
from wonted.series.streaming.surprise import STEPS, Surprise
from wonted.series.streaming.tags import Row, TagRows
from wonted.series.task import SeriesTask

# A look costs about as much as checking a thousand rows, so it waits for this many or this long.
LOOK_ROWS = 2048
LOOK_SECONDS = 15
# A surprise is looked at at once, and then every few rows for a while, as the evidence builds up.
GLANCE_ROWS = 4
ALERT_ROWS = 12
# A look costs more with every channel. So that a wide stream keeps up with a fast feed, an early
# one waits for a row per channel over this many, or for as long as the last look took.
NARROW_CHANNELS = 32


@dataclass(frozen=True, eq=False)
class Look:
    """How things stood when a stream scored its backlog."""

    judged: Judged
    """All the rows that the stream holds."""
    new_rows: int
    """How many of them no earlier look had seen."""
    early_scores: Floats
    """Of those after the final ones."""
    standing: tuple[Event, ...]
    """Each incident that is not final, as `opened` or `recovered`, and each `withdrawn` level."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Update(SeriesResult):
    """The rows whose scores one call made final, and the incidents that they end."""

    events: tuple[Event, ...] = ()
    look: Look | None = None


class Stream:
    """Rows count from the first one taken. The task stays as it was when the stream began."""

    def __init__(self, task: SeriesTask, taught: Floats, snapshot: Snapshot | None = None) -> None:
        if isinstance(task.model.scorer, Following):
            task = replace(task, model=replace(task.model, scorer=task.model.scorer.following()))
        self.reading, self.closed = task.reading, False
        self._task, self._tracker, self._surprise = task, task.tracker(), Surprise(taught)
        self._reader, self._backlog = RowReader(self.reading), self._new_backlog()
        self._needed, self._tags = set(needed_columns(self.reading)), TagRows(self.reading)
        self._pending: dict[str, PendingIncident] = {}
        self.levels: dict[str, Level] = {}
        """What became of the incidents that were dismissed, until their rows are final."""
        self._edges: list[int] = []  # where stretches begin or end, among the final rows
        self._final = self._glanced = self._alert_until = 0
        self._phase = random.random()  # so that streams which began together look in turn
        self._look_at: float = 0  # a row
        self._clock_noted = False
        self._wide_by = len(self.reading.channels or ()) - NARROW_CHANNELS
        self._nothing = replace(self.look(), look=None)
        self._look_by = self._rested_at = -math.inf  # times
        if snapshot is not None:
            try:
                self._resume(snapshot)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise WontedError(
                    "This is not a whole snapshot of a stream. Give what Stream.snapshot"
                    " returned, or none to start afresh."
                ) from error

    @property
    def delay(self) -> int:
        """The most rows by which final scores lag behind the last row pushed."""
        return self._task.model.context.after + LOOK_ROWS

    @property
    def rows(self) -> int:
        """How many have been taken."""
        return self._backlog.stop

    @property
    def waiting(self) -> bool:
        """Whether `flush` has anything to score."""
        return self._backlog.waiting > 0 or self._tags.waiting

    @property
    def taken(self) -> int:
        """Rises whenever a push brings something new, even if that is no whole row yet."""
        return self._tags.taken if self._tags.in_use else self._backlog.source.taken

    @property
    def repeated(self) -> int:
        """Rises whenever a push brings something again."""
        return self._tags.repeated + self._backlog.source.repeated

    @property
    def open_incidents(self) -> dict[str, SeriesIncident]:
        """Those that had not recovered at the last look, by the `id` of their events."""
        return {k: s.incident for k, s in self._pending.items() if s.recovered_at is None}

    def push(self, rows: Any, more: bool = False) -> Update:
        """Add one row or many, in any form that `check` takes.

        `more` says that further rows follow at once, so that these need no look of their own.
        """
        self._refuse_if_closed()
        if self.reading.pivot is None:
            read = self._reader.read(rows)
            return self._after(read.notes + self._backlog.add(read), more)
        if isinstance(rows, dict) and not matching(self.reading.pivot, map(str, rows)):
            return self.push_tags(rows, more=more)
        repeated, notes = self._tags.repeated, tuple[str, ...]()
        for moment, zone, cells in self._reader.read_tags(rows):
            notes += self._add(self._tags.add(cells, moment, zone, exact=True))
        return self._after(notes + self._repeats_since(repeated), more)

    def push_tags(self, cells: Mapping[str, Any], old: bool = False, more: bool = False) -> Update:
        """Add the values of some channels, and perhaps their time. The others stay as they were.

        `old` values make no row: they stand in until their channels report.
        """
        self._refuse_if_closed()
        if any(isinstance(cell, list | dict) for cell in cells.values()):
            raise WontedError("A tag or a time has several values. Give one of each.")
        tags, timed = self._tags, time_name(self.reading) in cells
        values = {name: cell for name, cell in cells.items() if name in self._needed}
        if old:
            tags.assume(values)
            return self._nothing
        if not tags.in_use:
            whole = len(values) == len(self._needed) and (timed or not self.reading.every)
            if whole and self.reading.pivot is None:
                return self.push(dict(cells), more)
            tags.follow(*self._backlog.source.last())
        if self.reading.pivot is not None:
            values = self._reader.numbers(values)
        repeated = tags.repeated
        if timed:
            rows = tags.add(values, *self._reader.read_time(cells))
        elif self.reading.every:
            rows = tags.add(values, time.time_ns(), tags.zone or "UTC")
        else:
            rows = tags.add_untimed(values, time.time_ns())
        return self._after(self._add(rows) + self._repeats_since(repeated), more)

    def look(self) -> Update:
        """Score what has been pushed, without waiting for more."""
        began = time.monotonic()
        rows, cut, scored = self._score()
        first, learning = self._backlog.first, [k for k, v in self.levels.items() if v.learning]
        self.levels = {
            key: level.follow(scored)
            for key, level in self.levels.items()
            if level.learning or (level.stop or 0) > self._final
        }
        final = max(self._final, self.rows - (0 if self.closed else self._task.model.context.after))
        due, early = slice(self._final - first, final - first), slice(final - first, len(rows))
        done, rest = scored.part(due, rows.part(due)), scored.part(early, rows.part(early))

        result = assemble([TaskResult(self._task, done, self._tracker.feed(done, self.closed))])
        ended = [finding.incident for finding in result.parts[0].findings]
        expected = self._expected(rest)
        events, self._pending = announce(
            self._pending, ended, expected, final, self.rows, partial(rows_to_wait, scored)
        )
        standing = tuple(one.standing(key) for key, one in self._pending.items())
        standing += tuple(Event("withdrawn", key, self.levels[key].incident) for key in learning)
        held = TaskResult(self._task, replace(scored, series=rows), ()).judged()
        look = Look(held, self.rows - self._backlog.seen, rest.row_scores(), standing)
        self._final = final
        self._backlog.mark_seen()
        self._plan_next_look(began)
        self._trim(cut)
        clock = () if self._clock_noted else clock_notes(rows, self._task.model.baseline)
        self._clock_noted |= bool(clock)
        noted = replace(result, notes=(*_rate_notes(rows), *clock))
        return Update(**vars(noted), events=tuple(events), look=look)

    def flush(self) -> Update:
        """As `look`, and without waiting for the other tags of a row that has begun."""
        self._add(self._tags.flush())
        return self.look()

    def dismiss(self, key: str) -> Update:
        """Withdraw an open incident that was normal after all. Its level is one of `levels`."""
        incident, channels = self._pending.pop(key).incident, self._task.model.baseline.channels
        self.levels[key] = Level.of(incident, self._score()[2], channels)
        self._restart_tracker()
        update = self.look()
        return replace(update, events=(Event("withdrawn", key, incident), *update.events))

    def close(self) -> Update:
        """End the stream: score the remaining rows and end every incident."""
        self._add(self._tags.flush(last=True))
        self.closed = True
        self._backlog.finish()
        return self.look()

    def unseen(self) -> tuple[bytes, str]:
        """The only parts of a snapshot that change between looks."""
        return self._backlog.unseen(), self._tags.state()

    def snapshot(self) -> Snapshot:
        """What `Detector.stream` takes in order to go on from here."""
        backlog, seen = self._backlog.state()
        state = {
            "rows are": self._rows_are(),
            "backlog": backlog,
            "place": (self._final, self._backlog.seen, self._alert_until, self._edges),
            "pending": self._pending,
            "levels": self.levels,
            "incidents": self._tracker.state(),
        }
        return Snapshot(snapshots.encode(state), seen, *self.unseen())

    def _resume(self, snapshot: Snapshot) -> None:
        state = snapshots.decode(snapshot.state)
        self._pending, self.levels = state["pending"], state["levels"]
        final, seen, alert_until, edges = state["place"]
        self._tags.restore(snapshot.tags)
        if state["rows are"] == self._rows_are():
            self._final, self._alert_until, self._edges = final, alert_until, edges
            self._backlog.restore(state["backlog"], snapshot.seen, snapshot.unseen)
        else:  # they are of no use to the task as it is now
            self._backlog, self._final, self.levels = self._new_backlog(seen), seen, {}
            state["incidents"] = None
        if state["incidents"] is None:
            self._restart_tracker()
        else:
            self._tracker.restore(state["incidents"])
        self._glanced = max(self.rows - STEPS - 2, self._backlog.first)
        self._surprised()

    def _restart_tracker(self) -> None:
        """Forget the final rows' alarms. The incidents that go on keep what was told of them."""
        self._tracker = self._task.tracker(self._final)
        for key, one in self._pending.items():
            if one.incident.start_row < self._final:
                self._pending[key] = replace(one, earlier=one.incident)

    def _rows_are(self) -> list[str | None]:
        return [wide_reading(self.reading).every, *(self.reading.channels or ())]

    def _new_backlog(self, first: int = 0) -> Backlog:
        reading = wide_reading(self.reading)
        return (SpanBacklog if reading.every else Backlog)(reading, first)

    def _refuse_if_closed(self) -> None:
        if self.closed:
            raise WontedError("This stream is closed. Start another with Detector.stream.")

    def _add(self, rows: Iterable[Row]) -> tuple[str, ...]:
        read = (self._reader.read_at(cells, moment, self._tags.zone) for moment, cells in rows)
        return tuple(dict.fromkeys(note for row in read for note in self._backlog.add(row)))

    def _repeats_since(self, before: int) -> tuple[str, ...]:
        count = self._tags.repeated - before
        return (f"Dropped {counted(count, 'value')} that came again, or late.",) if count else ()

    def _after(self, notes: tuple[str, ...], more: bool) -> Update:
        """What a push returns: a look, if one is due."""
        if self._surprised():
            rows = self.rows
            if rows >= self._alert_until:
                self._look_at = rows
            self._alert_until = rows + ALERT_ROWS
        waiting, now = self._backlog.waiting, time.monotonic()
        early = self._glanced >= self._look_at and (
            waiting > self._wide_by or now >= self._rested_at
        )
        due = waiting >= LOOK_ROWS or (not more and (early or now >= self._look_by))
        update = self.look() if due else self._nothing
        return replace(update, notes=notes + update.notes) if notes else update

    def _surprised(self) -> bool:
        """Whether any row that is new since the last call is far from its prediction."""
        backlog, size = self._backlog, self._backlog.row_type.itemsize
        offset, self._glanced = (self._glanced - backlog.first) * size, backlog.stop
        return self._surprise(backlog.content, max(offset, 0), size)

    def _plan_next_look(self, last_began: float) -> None:
        rows, going = self.rows, [s for s in self._pending.values() if s.recovered_at is None]
        self._look_at = min((s.next_look(rows) for s in self._pending.values()), default=math.inf)
        if any(level.learning for level in self.levels.values()):
            self._look_at = min(self._look_at, rows + RECOVERY_ROWS)
        if rows < self._alert_until:
            self._look_at = min(self._look_at, rows + GLANCE_ROWS)
        # A channel that is as bad as can be told has nothing urgent to add.
        worst = (s.incident for s in going if s.incident.severity == "high")
        alarming = [channel for each in worst for channel in each.channels]
        self._surprise.ignore(np.isin(self.reading.channels or (), alarming))
        now = time.monotonic()
        self._rested_at = now + (now - last_began)
        self._look_by = now + LOOK_SECONDS - (now - self._phase * LOOK_SECONDS) % LOOK_SECONDS

    def _score(self) -> tuple[Series, Series, Scored]:
        """The backlog's rows, the same in the stretches that they had before, and their scores."""
        rows, first = self._backlog.series(), self._backlog.first
        cut = replace(rows, starts=np.union1d(rows.starts, np.array(self._edges, int) - first))
        return rows, cut, self._task.model.score(cut, first)

    def _expected(self, rest: Scored) -> list[SeriesIncident]:
        """The incidents still to end, if the data stopped with the `rest` of the rows."""
        if (rest.channel_scores >= 1).any() or rest.outage.any():
            findings = deepcopy(self._tracker).feed(rest, last=True)
        else:
            findings = self._tracker.open()
        return [finding.incident for finding in findings]

    def _trim(self, cut: Series) -> None:
        """Drop the rows that no later score depends on."""
        model, first = self._task.model, self._backlog.first
        spans = first + model.baseline.channels.stretches(cut)
        keep = model.cut(spans, max(self._final - model.context.before, first))
        self._edges = [edge for edge in np.unique(spans).tolist() if keep < edge < self._final]
        self._backlog.drop_before(keep)


def _rate_notes(rows: Series) -> tuple[str, ...]:
    """Single rows do not show their rate, so the reader cannot refuse them for it."""
    try:
        if rows.times is not None and len(rows) and (step := rows.reading.step):
            check_rate(rows.times, step, rows.reading.gap, "The stream")
    except WontedError as error:
        return (str(error),)
    return ()
