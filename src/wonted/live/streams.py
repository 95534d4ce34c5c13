"""A task's stream while it is live: loaded from the store, and written back to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from wonted.arrays import Floats
from wonted.detector import Detector
from wonted.live.journal import write_look
from wonted.series.stream import Stream
from wonted.series.streaming.events import Event
from wonted.series.streaming.snapshots import Snapshot
from wonted.series.streaming.updates import Look, Update
from wonted.store.incidents import IncidentLog
from wonted.store.streams import StreamLog

RECENT_SCORES = 600


@dataclass
class Live:
    task: str
    stream: Stream
    revision: object
    """Of the task, when the stream was loaded."""
    scores: Floats
    """The latest, up to the newest row that was looked at."""
    looks: list[tuple[Look, Sequence[Event]]] = field(default_factory=list)
    """Those that are not in the store yet."""
    mistimed: int = 0
    """Pushes on end that were refused for how they were timed."""

    @classmethod
    def load(cls, task: str, detector: Detector, log: StreamLog) -> Self:
        """It goes on from the store, and with the task as that is now."""
        revision, saved = detector.store.revision(task), log.saved(task)
        stream = detector.stream(task, saved and Snapshot(*saved))
        return cls(task, stream, revision, log.scores(task))

    def note(self, update: Update) -> Update:
        if look := update.look:
            self.looks.append((look, update.events))
            new = np.concatenate([update.scores, look.early_scores])
            older = self.scores[: max(len(self.scores) - len(new) + look.new_rows, 0)]
            self.scores = np.concatenate([older, new])[-RECENT_SCORES:]
        return update

    def write(self, log: StreamLog, incidents: IncidentLog) -> list[Event]:
        """Bring the store up to date, and return the events that are new to it."""
        stream, looks, self.looks = self.stream, self.looks, []
        for look, events in looks:
            write_look(incidents, look, events)
        if stream.closed:
            log.end(self.task)
        elif looks:
            snapshot = stream.snapshot()
            log.put_look(self.task, snapshot.state, snapshot.seen, self.scores)
        if stream.rows or not stream.closed:
            score = float(self.scores[-1]) if len(self.scores) else None
            log.put_pulse(self.task, stream.rows, score, stream.unseen())
        return [event for _, events in looks for event in events]
