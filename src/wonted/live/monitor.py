"""The core of `watch` and `serve`: it scores what arrives, stores it, and then emits events."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from wonted.arrays import Arrays
from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.live.delivery import Sender
from wonted.live.feedback import reteach
from wonted.live.streams import LiveStream
from wonted.reading.options import Reading
from wonted.series.stream import LOOK_SECONDS, Update
from wonted.series.streaming.backlog import TimingError
from wonted.series.streaming.events import Event
from wonted.store.database import StoreError
from wonted.store.incident_log import IncidentLog
from wonted.store.stream_log import StreamLog

type Listener = Callable[[Event], None]

# If more pushes in a row than this are timed unlike the stream, the sender has changed or the
# stream began with a stray row. Refusing them all would leave the machine unwatched.
MOST_MISTIMED = 8
CATCH_UP_SECONDS = 0.5
# A process that was busy for this long may have rows waiting to be read. Silence then counts anew.
BUSY_SECONDS = 5


@dataclass(frozen=True)
class Found:
    """An incident in a whole file or a photo, ready to be written."""

    event: Event
    data: Arrays | None = None


@dataclass(frozen=True)
class Pushed:
    """What came of one push."""

    rows: int
    """How many the stream has taken in all."""
    update: Update


class Monitor:
    """Nothing is returned or given to a listener until it is committed."""

    def __init__(
        self,
        detector: Detector,
        feed: str,
        listeners: Sequence[Listener] = (),
        senders: Sequence[Sender] = (),
        owner: str = "",
        silence: float | None = None,
    ) -> None:
        """`silence` overrides how many seconds without a row make an incident."""
        self.detector, self.incidents = detector, IncidentLog(detector.store)
        self._stream_log = StreamLog(detector.store, feed, owner)
        self._listeners, self._senders, self._silence = listeners, senders, silence
        self._streams: dict[str, LiveStream] = {}
        self._lock = threading.RLock()
        self._listening_since, self._caught_up_at = time.time(), time.monotonic() - CATCH_UP_SECONDS

    def push(
        self, pushes: Iterable[tuple[str, Any]], also: Callable[[], None] | None = None
    ) -> list[Pushed | WontedError]:
        """Add rows to the streams of their tasks. A push that is refused stops no other.

        What `also` writes is in the same transaction.
        """
        answers: list[Pushed | WontedError] = []
        pushes = list(pushes)
        last = {task: place for place, (task, _) in enumerate(pushes)}
        with self._changing(also) as touched:
            for place, (task, rows) in enumerate(pushes):
                try:
                    answers.append(self._push(task, rows, place < last[task], touched))
                except StoreError:
                    raise
                except WontedError as error:
                    answers.append(error)
        return answers

    def expect(self, task: str) -> None:
        """Open a task's stream, so that it is an incident if no row ever comes."""
        with self._changing() as touched:
            touched[task] = self._live(task)

    def reading(self, task: str) -> Reading:
        """How the task's stream reads rows, as of its last push or `catch_up`."""
        with self._lock:
            return (self._streams.get(task) or self._live(task)).stream.reading

    def look(self, task: str) -> None:
        """Score the rows that wait in a task's stream, if it has one."""
        with self._changing() as touched:
            if task in self._streams or self._stream_log.saved(task):
                live = self._live(task)
                if live.apply_feedback() or live.stream.waiting:
                    touched[task] = live
                    live.look()

    def catch_up(self) -> None:
        """Judge the streams to which nothing comes. Call it at least once a second."""
        if (away := time.monotonic() - self._caught_up_at) < CATCH_UP_SECONDS:
            return
        now, self._caught_up_at = time.time(), time.monotonic()
        if away > BUSY_SECONDS:
            self._listening_since = now
        for task in self._stream_log.tasks():
            with self._changing() as touched:
                if (live := self._still_streamed(task)) is None:
                    continue
                stream, silence = live.stream, live.silence
                if live.apply_feedback():
                    touched[task] = live
                if stream.waiting and now - silence.heard_at >= LOOK_SECONDS:
                    touched[task] = live
                    live.record(stream.flush())
                if events := silence.check(
                    stream.reading, self._listening_since, now, self._silence
                ):
                    touched[task] = live
                    live.record_silences(events)
            for key in [key for key, level in stream.levels.items() if level.complete]:
                self._learn_level(task, key)

    def close(self, task: str) -> Pushed:
        """End a task's stream, and with it every incident."""
        with self._changing() as touched:
            live = touched[task] = self._live(task)
            update = live.close()
        return Pushed(live.stream.rows, update)

    def close_all(self) -> None:
        for task in self._stream_log.tasks():
            with self._lock:
                if self._still_streamed(task):
                    self.close(task)

    def report(self, found: Sequence[Found], also: Callable[[], None] | None = None) -> None:
        """Keep incidents that a check found. What `also` writes is in the same transaction."""
        with self.detector.store.transaction(write=True):
            news = [each for each in found if self.incidents.entry(each.event.id) is None]
            self._enqueue([each.event for each in news])
            for each in news:
                self.incidents.put(each.event.id, "found", each.event.incident.to_dict(), each.data)
            if also is not None:
                also()
        self._emit(each.event for each in news)

    def drop(self, task: str) -> None:
        """Let go of a task's stream, as it stands."""
        with self._lock:
            self._streams.pop(task, None)
            self._stream_log.drop(task)

    def _push(self, task: str, rows: Any, more: bool, touched: dict[str, LiveStream]) -> Pushed:
        if (live := touched.get(task)) is None:
            live = touched[task] = self._live(task)
            live.apply_feedback()
        try:
            update = live.push(rows, more)
        except TimingError:
            live.mistimed += 1
            if live.mistimed <= MOST_MISTIMED:
                raise
            del touched[task]
            ended = self.close(task).update
            pushed = self._push(task, rows, more, touched)
            note = "The rows are now timed another way, so they start a new stream."
            notes, events = (note, *pushed.update.notes), ended.events + pushed.update.events
            return replace(pushed, update=replace(pushed.update, notes=notes, events=events))
        live.mistimed = 0
        return Pushed(live.stream.rows, update)

    def _learn_level(self, task: str, key: str) -> None:
        """Replace the lesson of a new level's first few rows with one of all that came since."""
        with self._changing() as touched:
            try:
                if entry := self.incidents.entry(key):
                    reteach(self.detector, entry)
            except StoreError:
                raise
            except WontedError:  # a known fault may forbid it, and the level then alarms again
                pass
            live = touched[task] = self._live(task)
            if level := live.stream.levels.get(key):
                live.stream.levels[key] = level.learned(live.stream.rows)
                live.look()

    def _still_streamed(self, task: str) -> LiveStream | None:
        """None, with the stream dropped, if another process removed the task or its baseline."""
        try:
            return self._live(task)
        except StoreError:
            raise
        except WontedError:
            self.drop(task)
            return None

    def _live(self, task: str) -> LiveStream:
        live = self._streams.get(task)
        if live is None or live.revision != self.detector.store.revision(task):
            self._streams.pop(task, None)
            live = self._streams[task] = LiveStream(task, self.detector, self._stream_log)
        return live

    @contextmanager
    def _changing(self, also: Callable[[], None] | None = None) -> Iterator[dict[str, LiveStream]]:
        """Afterwards, writes the streams that were put into the dictionary in one transaction."""
        touched: dict[str, LiveStream] = {}
        with self._lock:
            try:
                yield touched
                events = self._write(touched, also) if touched or also else []
            except BaseException:
                for task in touched:  # they are ahead of the store, so they start again from it
                    self._streams.pop(task, None)
                raise
            self._emit(events)

    def _write(
        self, touched: dict[str, LiveStream], also: Callable[[], None] | None
    ) -> list[Event]:
        events = [event for live in touched.values() for event in live.events]
        with self.detector.store.transaction(write=True):
            self._enqueue(events)
            for task, live in touched.items():
                live.write()
                if live.stream.closed:
                    del self._streams[task]
            if also is not None:
                also()
        return events

    def _enqueue(self, events: Sequence[Event]) -> None:
        for sender in self._senders:
            sender.enqueue(events)

    def _emit(self, events: Iterable[Event]) -> None:
        for event in events:
            for listener in self._listeners:
                listener(event)
