"""Checking a series as it arrives, in constant memory and with the scores of one `check`.

Rows wait in a backlog until the stream takes a look. A look scores the backlog as if the data
ended there: scores far enough from its end are final, and the rest can open an incident early.
"""

import math
import random
import time
from copy import deepcopy
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.incident import SeriesIncident
from wonted.methods.protocol import Following
from wonted.reading.series import Series
from wonted.reading.time_axis import check_rate
from wonted.series.model import Scored
from wonted.series.result import Share, assemble
from wonted.series.streaming import snapshots
from wonted.series.streaming.backlog import Backlog
from wonted.series.streaming.events import announce
from wonted.series.streaming.pushes import PushReader
from wonted.series.streaming.snapshots import Snapshot
from wonted.series.streaming.spans import SpanBacklog
from wonted.series.streaming.surprise import STEPS, Surprise
from wonted.series.streaming.updates import Look, Update
from wonted.series.task import SeriesTask

# A look costs about as much as checking a thousand rows, so it waits for this many or this long.
LOOK_ROWS = 512
LOOK_SECONDS = 15
# After a surprise it looks every few rows for a while, as the evidence builds up.
GLANCE_ROWS = 4
ALERT_ROWS = 12


class Stream:
    """Rows count from the first one taken. The task stays as it was when the stream began."""

    def __init__(self, task: SeriesTask, taught: Floats, snapshot: Snapshot | None = None) -> None:
        if task.reading.pivot is not None:
            raise WontedError(
                f'Task "{task.name}" was taught with --pivot, and a stream takes only whole rows.'
                " Check each export, or drop it in a folder for watch. To stream, teach a task"
                " on a table with a column for each tag."
            )
        if isinstance(task.model.scorer, Following):
            task = replace(task, model=replace(task.model, scorer=task.model.scorer.following()))
        self._task, self._tracker, self._surprise = task, task.tracker(), Surprise.of(taught)
        self._reader, self._backlog = PushReader(task.reading), self._new_backlog()
        self._open: dict[str, SeriesIncident] = {}
        self._edges: list[int] = []  # where stretches begin or end, among the final rows
        self._final = self._glanced = self._alert_until = 0
        self._look_by, self.closed = -math.inf, False
        self._nothing = replace(self.look(), look=None)
        self._look_by = -math.inf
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
    def open_incidents(self) -> dict[str, SeriesIncident]:
        """By the `id` of their events, as they stood at the last look."""
        return dict(self._open)

    def push(self, rows: Any) -> Update:
        """Add one row or many, in any form that `check` takes."""
        if self.closed:
            raise WontedError("This stream is closed. Start another with Detector.stream.")
        push = self._reader.read(rows)
        notes = push.notes + self._backlog.add(push)
        due = self._backlog.waiting >= LOOK_ROWS or time.monotonic() >= self._look_by
        update = self.look() if self._alert() or due else self._nothing
        return replace(update, notes=notes + update.notes) if notes else update

    def look(self) -> Update:
        """Score what has been pushed, without waiting for more."""
        rows, first = self._backlog.series(), self._backlog.first
        cut = replace(rows, starts=np.union1d(rows.starts, np.array(self._edges, int) - first))
        scored = self._task.model.score(cut, first)
        final = max(self._final, self.rows - (0 if self.closed else self._task.model.context.after))
        due, early = slice(self._final - first, final - first), slice(final - first, len(rows))
        done, rest = scored.part(due, rows.part(due)), scored.part(early, rows.part(early))

        result = assemble([Share(self._task, done, self._tracker.feed(done, self.closed))])
        ended = [finding.incident for finding in result.parts[0].findings]
        events, self._open = announce(self._open, ended, self._expected(rest), final)
        early_scores = rest.row_scores()
        look = Look(rows, self.rows - self._backlog.seen, early_scores, self.open_incidents)
        self._final = final
        self._backlog.mark_seen()
        # Unevenly, so that streams which began together do not all look at once.
        self._look_by = time.monotonic() + LOOK_SECONDS * random.uniform(0.5, 1)
        self._trim(cut)
        noted = replace(result, notes=_rate_notes(rows))
        return Update(**vars(noted), events=tuple(events), look=look)

    def close(self) -> Update:
        """End the stream: score the remaining rows and end every incident."""
        self.closed = True
        self._backlog.finish()
        return self.look()

    def unseen(self) -> bytes:
        """The only part of a snapshot that changes between looks."""
        return self._backlog.unseen()

    def snapshot(self) -> Snapshot:
        """What `Detector.stream` takes in order to go on from here."""
        backlog, seen = self._backlog.state()
        state = {
            "rows are": self._rows_are(),
            "backlog": backlog,
            "place": (self._final, self._backlog.seen, self._alert_until, self._edges),
            "open": self._open,
            "incidents": self._tracker.state(),
        }
        return Snapshot(snapshots.encode(state), seen, self.unseen())

    def _resume(self, snapshot: Snapshot) -> None:
        state = snapshots.decode(snapshot.state)
        self._open = state["open"]
        final, self._glanced, alert_until, edges = state["place"]
        if state["rows are"] != self._rows_are():  # they are of no use to the task as it is now
            self._backlog, self._final = self._new_backlog(self._glanced), self._glanced
            self._tracker = self._task.tracker(self._glanced)
            return
        self._final, self._alert_until, self._edges = final, alert_until, edges
        self._backlog.restore(state["backlog"], snapshot.seen, snapshot.unseen)
        self._tracker = self._task.tracker(final)
        if "incidents" in state:  # format 1 kept other sums, and its open incidents end here
            self._tracker.restore(state["incidents"])

    def _rows_are(self) -> list[str | None]:
        return [self._task.reading.every, *(self._task.reading.channels or ())]

    def _new_backlog(self, first: int = 0) -> Backlog:
        return (SpanBacklog if self._task.reading.every else Backlog)(self._task.reading, first)

    def _alert(self) -> bool:
        """Whether the newest rows follow a surprise."""
        rows, glanced = self.rows, self._glanced
        if rows - glanced < GLANCE_ROWS:
            return False
        self._glanced = rows
        recent = self._backlog.since(max(glanced, rows - LOOK_ROWS) - STEPS - 1)
        if (surprised := self._surprise(recent["values"])).any():
            # A channel that is alarming already has nothing urgent to add.
            going = (i for i in self._open.values() if i.stop_row >= self._backlog.seen)
            alarming = {channel for incident in going for channel in incident.channels}
            if not alarming.issuperset(compress(self._task.reading.channels or (), surprised)):
                self._alert_until = rows + ALERT_ROWS
        return glanced < self._alert_until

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
