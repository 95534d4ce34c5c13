"""Tasks whose only lesson was undone, kept in a second store so that they can be restored."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from wonted.detector import Detector
from wonted.errors import WontedError
from wonted.store.incident_log import copy_history

MOST_REMOVED = 10


class RemovedTasks:
    def __init__(self, detector: Detector) -> None:
        path = detector.store.path
        self._live, self._kept = detector, Detector(path and f"{path}.removed")
        self._copying = threading.Lock()  # copies in opposite directions would deadlock

    def names(self) -> list[str]:
        """The latest first."""
        kept = self._kept
        return sorted(kept.tasks(), key=lambda name: -kept.lessons(name)[-1].order)

    @contextmanager
    def keeping(self, task: str) -> Iterator[None]:
        """Around a change that may remove a task."""
        if len(self._live.lessons(task)) > 1:
            yield
            return
        self.discard(task)
        self._copy(self._live, self._kept, task)
        try:
            yield
        finally:
            for name in [task] if self._live.store.has(task) else self.names()[MOST_REMOVED:]:
                self.discard(name)

    def restore(self, task: str) -> None:
        if task not in self.names():
            raise WontedError(f'No task "{task}" was kept. GET /removed lists those that were.')
        if self._live.store.has(task):
            raise WontedError(f'There is a new task "{task}". Remove it to restore the old one.')
        self._copy(self._kept, self._live, task)
        self.discard(task)

    def discard(self, task: str) -> None:
        if self._kept.store.has(task):
            self._kept.forget(task)

    def _copy(self, source: Detector, target: Detector, task: str) -> None:
        with self._copying, source.store.transaction(), target.store.transaction(write=True):
            source.copy_to(target, [task])
            copy_history(source.store, target.store, task)
