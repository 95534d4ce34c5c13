"""A task's stream while it is live: loaded from the store, and written back to it."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wonted.arrays import Floats
from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.incident import SeriesIncident
from wonted.live.incident_data import Excerpt
from wonted.live.silence import Silence
from wonted.live.traces import add_new_rows
from wonted.series.stream import Look, Update
from wonted.series.streaming.events import Event
from wonted.series.streaming.snapshots import Snapshot
from wonted.store.history import History
from wonted.store.incident_log import IncidentLog
from wonted.store.stream_log import StreamLog, StreamStatus

RECENT_SCORES = 600


class Tags(NamedTuple):
    """Some or all of a row's values, as `Stream.push_tags` takes them."""

    cells: dict[str, Any]
    old: bool = False


class LiveStream:
    """Resumes the saved stream, if there is one, with the task as it is now."""

    def __init__(self, task: str, detector: Detector, log: StreamLog) -> None:
        self.task, self._log, self._incidents = task, log, IncidentLog(detector.store)
        self.revision, saved = detector.store.revision(task), log.saved(task)
        self.stream = detector.stream(task, saved and Snapshot(*saved.snapshot))
        self._lessons = {lesson.digest for lesson in detector.lessons(task)}
        self.mistimed = 0
        """How many pushes in a row were refused for having times, or for lacking them."""
        self._scores: Floats = saved.scores if saved else np.zeros(0)
        heard_at, pause = (saved.pushed_at, saved.pause) if saved else (time.time(), 0)
        self.silence = Silence(task, log.feed, heard_at, self.stream.rows, pause)
        self.silence.resume(self._incidents, self.stream.reading)
        self._saved = saved is not None
        self._unwritten: list[tuple[Look | None, Sequence[Event]]] = []

    @property
    def events(self) -> list[Event]:
        """The events that are not in the store yet."""
        return [event for _, events in self._unwritten for event in events]

    def push(self, rows: Any, more: bool) -> Update:
        """`rows` may be the error for a message that could not be read."""
        stream, taken, repeated = self.stream, self.stream.taken, self.stream.repeated
        try:
            if isinstance(rows, WontedError):
                raise rows
            if isinstance(rows, Tags):
                update = stream.push_tags(rows.cells, rows.old, more)
            else:
                update = stream.push(rows, more)
        except WontedError as error:
            self.silence.refused(str(error))
            raise
        if stream.taken != taken:
            return self.record(update, self.silence.heard(stream.rows, stream.reading))
        if stream.repeated > repeated:
            self.silence.repeated()
        elif update.notes:
            self.silence.refused(update.notes[-1])
        return self.record(update)

    def look(self) -> Update:
        return self.record(self.stream.look())

    def apply_feedback(self) -> bool:
        """End the incidents that were marked as normal, and the levels whose mark was undone."""
        stream = self.stream
        marked = [key for key in stream.open_incidents if self._is_marked(key)]
        undone = [k for k, v in stream.levels.items() if v.learning and not self._is_marked(k)]
        for key in undone:
            del stream.levels[key]
            self.look()
        for key in marked:
            if key in stream.open_incidents:
                self.record(stream.dismiss(key))
        return bool(marked or undone)

    def close(self) -> Update:
        return self.record(self.stream.close(), self.silence.end())

    def record(self, update: Update, silences: Sequence[Event] = ()) -> Update:
        """Queue an update for `write`. Returns it with the events of `silences` in front."""
        self.record_silences(silences)
        if look := update.look:
            self._unwritten.append((look, update.events))
            new = np.concatenate([update.scores, look.early_scores])
            older = self._scores[: max(len(self._scores) - len(new) + look.new_rows, 0)]
            self._scores = np.concatenate([older, new])[-RECENT_SCORES:]
        return replace(update, events=(*silences, *update.events)) if silences else update

    def record_silences(self, events: Sequence[Event]) -> None:
        if events:
            self._unwritten.append((None, events))

    def _is_marked(self, key: str) -> bool:
        entry = self._incidents.entry(key)
        return entry is not None and entry.lesson in self._lessons

    def write(self) -> None:
        stream, log, silence = self.stream, self._log, self.silence
        unwritten, self._unwritten = self._unwritten, []
        for look, events in unwritten:
            if look is not None:
                _write_look(self._incidents, look, events)
            else:
                for event in events:
                    self._incidents.put(event.id, event.kind, event.incident.to_dict(), None)
        if stream.closed:
            log.end(self.task)
        elif not self._saved or any(look for look, _ in unwritten):
            snapshot, self._saved = stream.snapshot(), True
            log.put_snapshot(self.task, snapshot.state, snapshot.seen, self._scores)
        if self._saved or stream.rows:
            score = None if silence.incident or not len(self._scores) else float(self._scores[-1])
            status = StreamStatus(log.feed, stream.rows, score, silence.heard_at)
            log.put_status(self.task, status, silence.usual_pause(stream.reading), *stream.unseen())


def _write_look(log: IncidentLog, look: Look, events: Sequence[Event]) -> None:
    """Bring a stream's incidents up to date, and add its new rows to its task's history."""
    part = look.judged
    if look.new_rows and len(part.series) and part.task is not None:
        add_new_rows(History(log.store, part.task), part, look.new_rows)
    for key, event in {event.id: event for event in (*events, *look.standing)}.items():
        incident, data = event.incident, None
        if isinstance(incident, SeriesIncident) and len(part.series):
            first = int(part.series.positions[0])
            excerpt = Excerpt.of(part, first, incident.start_row, incident.stop_row)
            if earlier := log.data(key):
                excerpt = excerpt.after(Excerpt.from_arrays(earlier))
            data = excerpt.to_arrays()
        log.put(key, event.kind, incident.to_dict(), data)
