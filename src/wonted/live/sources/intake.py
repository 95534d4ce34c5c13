"""From messages to the streams of their tasks: which task, and which value is which channel."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from wonted.errors import WontedError
from wonted.live.json_rows import ROWS, as_source, checked
from wonted.live.messages import (
    NO_TIME,
    VALUE_KEYS,
    Names,
    Path,
    Record,
    cells_of,
    folded,
    records,
    records_in,
)
from wonted.live.monitor import Monitor
from wonted.live.streams import Tags
from wonted.phrases import listed
from wonted.reading.options import Reading
from wonted.reading.streamed import is_qualifier, needed_columns, time_name
from wonted.store.database import StoreError

# The same thing can be wrong with every row, so it is said only this often.
REPEAT_SECONDS, MOST_SAID = 600, 1000


@dataclass(frozen=True)
class Message:
    origin: str
    """What to call it in a warning."""
    content: bytes | str | Record | WontedError | tuple[str, Any]
    """Raw text, a parsed record, the error from parsing one, or a task with its rows."""
    topic: str | None = None
    """A plain row that comes without one must have all of its task's channels."""
    old: bool = False
    """A retained message: it gives tags their last values, and makes no row."""


class Intake:
    def __init__(
        self, monitor: Monitor, task: str | None, warn: Callable[[str], None], shared: bool = False
    ) -> None:
        """`shared` says that the messages may be those of many machines."""
        self._monitor, self._task, self._warn, self._shared = monitor, task, warn, shared
        self._said: set[tuple[str | None, str]] = set()
        self._forget_at = -math.inf
        names = monitor.detector.tasks()
        self.usual_task = task or (names[0] if len(names) == 1 and not shared else None)
        """The task for messages that do not name one."""
        self.taken = self.refused = 0
        if task is not None:
            monitor.expect(task)

    def take(self, messages: Sequence[Message], also: Callable[[], None] | None = None) -> None:
        """Push them in one transaction, with whatever `also` writes.

        A message that trips a bug is refused. Otherwise a broker would resend it after each crash.
        """
        try:
            self._take(messages, also)
        except WontedError, OSError:
            raise
        except Exception as error:
            if len(messages) == 1:
                self._refuse(messages[0], WontedError(f"{error!r}. Please report this."))
            else:
                for message in messages:
                    self.take([message])
            self._take([], also)

    def _take(self, messages: Sequence[Message], also: Callable[[], None] | None) -> None:
        tasks, origins, pushes = _task_names(tuple(self._monitor.detector.tasks())), [], []
        for message in messages:
            try:
                for push in self._pushes(message, tasks):
                    pushes.append(push)
                    origins.append(message)
            except StoreError:
                raise
            except WontedError as error:
                self._refuse(message, error)
        for message, answer in zip(origins, self._monitor.push(pushes, also), strict=True):
            if isinstance(answer, WontedError):
                self._refuse(message, answer)
            else:
                self.taken += 1
                for note in answer.update.notes:
                    self._say(message, f"note: {message.origin}: ", note)

    def _pushes(self, message: Message, tasks: Names) -> Iterator[tuple[str, Any]]:
        """What cannot be read is pushed as its error, so that its task's silence has a cause."""
        if isinstance(message.content, tuple):
            yield message.content
            return
        topic = tuple(message.topic.split("/")) if message.topic else ()
        by_topic = tasks.within(topic)
        if self._is_for_another(by_topic):
            return
        likely = self._task or by_topic or self.usual_task
        try:
            found = self._records(message.content, likely)
        except WontedError as error:
            if likely is None or isinstance(error, StoreError):
                raise
            yield likely, error
            return
        for record in found:
            named = _named(record) or by_topic
            if self._shared or self._task is None:
                named = named or _labelled(record, tasks)
            if self._is_for_another(named):
                continue
            if (task := self._task or named or self.usual_task) is None:
                raise WontedError(
                    'It names no task. Put the task\'s name in the topic, or a "task" in each row,'
                    " or give --task."
                )
            try:
                yield task, _rows(record, message, topic, task, self._monitor.reading(task))
            except StoreError:
                raise
            except WontedError as error:
                yield task, error

    def _is_for_another(self, named: str | None) -> bool:
        return self._shared and self._task is not None and named not in (None, self._task)

    def _records(
        self, content: bytes | str | Record | WontedError, task: str | None
    ) -> list[Record]:
        if isinstance(content, WontedError):
            raise content
        pivot = task and self._monitor.reading(task).pivot
        if isinstance(content, Record):
            return records_in(content.row, pivot) if pivot else [content]
        return records(content, pivot)

    def _refuse(self, message: Message, error: WontedError) -> None:
        if not message.old:
            self.refused += 1
            self._say(message, f"warning: {message.origin} was not judged: ", str(error))

    def _say(self, message: Message, lead: str, text: str) -> None:
        if time.monotonic() > self._forget_at:
            self._said, self._forget_at = set(), time.monotonic() + REPEAT_SECONDS
        if (key := (message.topic, text)) not in self._said and len(self._said) < MOST_SAID:
            self._said.add(key)
            self._warn(lead + text)


def _named(record: Record) -> str | None:
    named = record.values.get(("task",))
    return named if isinstance(named, str) else None


def _labelled(record: Record, tasks: Names) -> str | None:
    return next(filter(None, (tasks.ending((label,)) for label in record.labels)), None)


@lru_cache(1)
def _task_names(tasks: tuple[str, ...]) -> Names:
    """A task that --by named FAMILY/MACHINE also goes by its machine, if no other has that."""
    machines = {task: task.rpartition("/")[2] for task in tasks}
    counts = Counter(machines.values())
    return Names(tasks, {own: task for task, own in machines.items() if counts[own] == 1})


@lru_cache(4096)
def _column_names(reading: Reading) -> Names:
    return Names([*needed_columns(reading), time_name(reading)])


def _rows(record: Record, message: Message, topic: Path, task: str, reading: Reading) -> Any:
    """What to push to the task's stream."""
    row, channels = record.row, reading.channels or ()
    if isinstance(row, dict) and _named(record):
        row = {key: cell for key, cell in row.items() if key != "task"}
    if row is not None and message.topic is None and not reading.pivot:
        return as_source(checked(ROWS, row))
    cells = cells_of(record, topic, _column_names(reading))
    time_cell = cells.pop(time_name(reading), record.time)
    if not cells and len(channels) == 1:
        cells = _only_value(record, topic, task, channels[0])
    if row is not None and not cells and not _is_one_row(row):
        return Tags({}, old=True) if message.old else as_source(checked(ROWS, row))
    if not cells:
        names = listed(".".join(path or topic[-1:]) for path in record.values) or "nothing"
        raise WontedError(f"It holds {names}, and the task's channels are: {listed(channels)}.")
    if time_cell is not NO_TIME:
        cells[time_name(reading)] = time_cell
    beside = {key: cell for key, cell in (row or {}).items() if is_qualifier(key, cell, reading)}
    return Tags(beside | cells, message.old)


def _is_one_row(row: Any) -> bool:
    return isinstance(row, dict) and not any(isinstance(cell, list) for cell in row.values())


def _only_value(record: Record, topic: Path, task: str, channel: str) -> dict[str, Any]:
    """A task of one channel takes a value without a name, unless its topic gives it another."""
    own = Names([task])
    if own.within(topic) and not own.ending(topic):
        return {}
    found = [
        value
        for path, value in record.values.items()
        if not path
        or folded(path[-1]) in VALUE_KEYS
        # A task that was taught on a bare array knows no name.
        or (channel == "0" and isinstance(value, int | float) and value != record.time)
    ]
    return {channel: found[0]} if len(found) == 1 else {}
