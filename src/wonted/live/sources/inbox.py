"""Messages of rows, which one thread receives and another pushes to their streams."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wonted.errors import WontedError
from wonted.live.monitor import Monitor
from wonted.live.rows import Rows, as_source

# A sender that gets this far ahead has to wait. All that wait are written in one transaction.
MOST_WAITING = 2000
WAKE_SECONDS = 0.2


@dataclass(frozen=True)
class Message:
    origin: str
    """What to call it in a warning."""
    rows: Rows | WontedError
    task: str | None = None
    """The task that its origin suggests."""


class Inbox:
    def __init__(self, monitor: Monitor, task: str | None, warn: Callable[[str], None]) -> None:
        self._monitor, self._task, self._warn = monitor, task, warn
        self._waiting: queue.Queue[Message | None] = queue.Queue(MOST_WAITING)
        self._last_said = ""
        self.usual_task = task or (
            names[0] if len(names := monitor.detector.tasks()) == 1 else None
        )
        """That of a message which names none."""
        self.taken = self.refused = 0

    def put(self, message: Message | None) -> None:
        """None says that there will be no more."""
        self._waiting.put(message)

    def run(self, stop: threading.Event) -> None:
        """Push messages until there are no more, or `stop` is set and none wait."""
        while True:
            batch: list[Message | None] = []
            with suppress(queue.Empty):
                batch.append(self._waiting.get(timeout=WAKE_SECONDS))
                while len(batch) < MOST_WAITING:
                    batch.append(self._waiting.get_nowait())
            self._push([message for message in batch if message is not None])
            self._monitor.catch_up()
            if None in batch or stop.is_set():
                return

    def _push(self, messages: list[Message]) -> None:
        origins, pushes = [], []
        for message in messages:
            try:
                pushes.append(self._addressed(message))
                origins.append(message.origin)
            except WontedError as error:
                self._refuse(message.origin, error)
        for origin, answer in zip(origins, self._monitor.push(pushes), strict=True):
            if isinstance(answer, WontedError):
                self._refuse(origin, answer)
            else:
                self.taken += 1
                for note in answer.update.notes:
                    self._say(f"note: {origin}: ", note)

    def _addressed(self, message: Message) -> tuple[str, Any]:
        if isinstance(rows := message.rows, WontedError):
            raise rows
        named = rows.get("task") if isinstance(rows, dict) else None
        if isinstance(named, str) and isinstance(rows, dict):
            del rows["task"]
        else:
            named = None
        if task := self._task or named or message.task or self.usual_task:
            return task, as_source(rows)
        raise WontedError('It names no task. Give --task, or a "task" in each row.')

    def _refuse(self, origin: str, error: WontedError) -> None:
        self.refused += 1
        self._say(f"warning: {origin} was not judged: ", str(error))

    def _say(self, lead: str, text: str) -> None:
        if text != self._last_said:  # the same thing can be wrong with every row
            self._warn(lead + text)
        self._last_said = text
