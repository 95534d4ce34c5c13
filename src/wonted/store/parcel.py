"""One task as a value, to hand to another process that has no access to the store."""

from dataclasses import dataclass
from typing import Self

from wonted.store.codec import lesson_digests
from wonted.store.records import Cached, Task
from wonted.store.tables import Store


@dataclass(frozen=True)
class Parcel:
    """Only for a task that is alone in its group."""

    task: Task
    lessons: dict[str, bytes]
    cached: Cached | None

    @classmethod
    def of(cls, store: Store, task: Task) -> Self:
        with store.transaction():
            what = f'a lesson of task "{task.name}"'
            lessons = {digest: store.blob(digest, what) for digest in lesson_digests(task)}
            return cls(task, lessons, store.cached(task.group))

    def put(self, store: Store) -> None:
        """Make the store's task of this name exactly this one."""
        with store.transaction(write=True):
            store.put(self.task.name, self.task, self.lessons)
            store.put_learned(self.task.group, self.cached)
