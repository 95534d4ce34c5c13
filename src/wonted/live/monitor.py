"""The runner behind `watch` and `serve`: it scores what arrives, writes it down, then tells."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.live.journal import Found
from wonted.live.streams import Live
from wonted.series.stream import LOOK_SECONDS
from wonted.series.streaming.backlog import TimingError
from wonted.series.streaming.events import Event
from wonted.series.streaming.updates import Update
from wonted.store.incidents import IncidentLog
from wonted.store.streams import StreamLog

Listener = Callable[[Event], None]

# More pushes on end than this that are timed another way mean that the sender has changed, or that
# the stream began with a stray row. Refusing them all would leave the machine unwatched.
MOST_MISTIMED = 8


@dataclass(frozen=True)
class Pushed:
    """What came of one push."""

    rows: int
    """How many the stream has taken in all."""
    update: Update


class Monitor:
    """Whatever a call returns, or tells a listener, is in the store by then."""

    def __init__(self, detector: Detector, feed: str, listeners: Sequence[Listener] = ()) -> None:
        self.detector, self.incidents = detector, IncidentLog(detector.store)
        self._saved, self._listeners = StreamLog(detector.store, feed), listeners
        self._streams: dict[str, Live] = {}
        self._lock = threading.RLock()

    def push(self, pushes: Iterable[tuple[str, Any]]) -> list[Pushed | WontedError]:
        """Add rows to the streams of their tasks. A push that is refused stops no other."""
        answers: list[Pushed | WontedError] = []
        with self._changing() as touched:
            for task, rows in pushes:
                try:
                    answers.append(self._push(task, rows, touched))
                except WontedError as error:
                    answers.append(error)
        return answers

    def look(self, task: str) -> None:
        """Score the rows that wait in a task's stream, if there are any."""
        with self._changing() as touched:
            if self._saved.waiting(task):
                live = touched[task] = self._live(task)
                live.note(live.stream.look())

    def catch_up(self) -> None:
        """Score the rows that wait in streams which have fallen silent. Call it now and then."""
        for task in self._still_streamed(self._saved.silent(LOOK_SECONDS)):
            self.look(task)

    def close(self, task: str) -> Pushed:
        """End a task's stream, and with it every incident."""
        with self._changing() as touched:
            live = touched[task] = self._live(task)
            update = live.note(live.stream.close())
        return Pushed(live.stream.rows, update)

    def close_all(self) -> None:
        for task in self._still_streamed(self._saved.tasks()):
            self.close(task)

    def report(self, found: Sequence[Found], also: Callable[[], None] | None = None) -> None:
        """Keep incidents that a check found. What `also` writes is in the same transaction."""
        with self.detector.store.transaction(write=True):
            news = [each for each in found if self.incidents.entry(each.event.id) is None]
            for each in news:
                self.incidents.put(
                    each.event.id, "found", each.event.incident.to_dict(), each.exhibit
                )
            if also is not None:
                also()
        self._tell(each.event for each in news)

    def drop(self, task: str) -> None:
        """Let go of a task's stream, as it stands."""
        with self._lock:
            self._streams.pop(task, None)
            self._saved.drop(task)

    def _push(self, task: str, rows: Any, touched: dict[str, Live]) -> Pushed:
        live = touched.get(task) or self._live(task)
        try:
            update = live.note(live.stream.push(rows))
        except TimingError:
            live.mistimed += 1
            if live.mistimed <= MOST_MISTIMED:
                raise
            touched.pop(task, None)
            ended = self.close(task).update
            pushed = self._push(task, rows, touched)
            note = "The rows are now timed another way, so they start a new stream."
            notes, events = (note, *pushed.update.notes), ended.events + pushed.update.events
            return replace(pushed, update=replace(pushed.update, notes=notes, events=events))
        live.mistimed, touched[task] = 0, live
        return Pushed(live.stream.rows, update)

    def _still_streamed(self, tasks: list[str]) -> Iterator[str]:
        """Drops the streams of tasks that another process has removed, or made unfit for one."""
        for task in tasks:
            try:
                with self._lock:
                    self._live(task)
            except WontedError:
                self.drop(task)
            else:
                yield task

    def _live(self, task: str) -> Live:
        live = self._streams.get(task)
        if live is None or live.revision != self.detector.store.revision(task):
            self._streams.pop(task, None)
            live = self._streams[task] = Live.load(task, self.detector, self._saved)
        return live

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Live]]:
        """Afterwards, writes the streams that were put into the dictionary in one transaction."""
        touched: dict[str, Live] = {}
        with self._lock:
            try:
                yield touched
                events = self._write(touched) if touched else []
            except BaseException:
                for task in touched:  # they are ahead of the store, so they start again from it
                    self._streams.pop(task, None)
                raise
            self._tell(events)

    def _write(self, touched: dict[str, Live]) -> list[Event]:
        events: list[Event] = []
        with self.detector.store.transaction(write=True):
            for task, live in touched.items():
                events += live.write(self._saved, self.incidents)
                if live.stream.closed:
                    del self._streams[task]
        return events

    def _tell(self, events: Iterable[Event]) -> None:
        for event in events:
            for listener in self._listeners:
                listener(event)
