"""Copying tasks to another store, or to a process that has no access to this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from wonted.errors import WontedError
from wonted.store.codec import lesson_digests
from wonted.store.records import Cached, Task
from wonted.store.tables import Store


@dataclass(frozen=True)
class ExportedTask:
    """One task as a value that can be pickled. It must be alone in its group."""

    task: Task
    lessons: dict[str, bytes]
    cached: Cached | None

    @classmethod
    def of(cls, store: Store, task: Task) -> Self:
        with store.transaction():
            return cls(task, _lessons(store, [task]), store.cached(task.group))

    def put(self, store: Store) -> None:
        """Make the store's task of this name exactly this one."""
        with store.transaction(write=True):
            store.put(self.task.name, self.task, self.lessons)
            store.put_learned(self.task.group, self.cached)


def copy_tasks(tasks: Sequence[Task], source: Store, target: Store, overwrite: bool) -> None:
    """Copy all of them or none. Their lessons follow the target's own, in their old order."""
    lessons = _lessons(source, tasks)
    groups = {task.group for task in tasks}
    learned = {group: (source.members(group), source.cached(group)) for group in groups}
    with target.transaction(write=True):
        offset = target.next_order()
        for task in tasks:
            if (old := target.task(task.name)) is not None:
                if not overwrite:
                    raise WontedError(
                        f'{target.path or "The detector"} has a task "{task.name}" already.'
                        " Give --replace to put this one in its place."
                    )
                target.put_learned(old.group, None)
            target.put(task.name, _moved(task, offset, old), lessons)
        copied = {task.name for task in tasks}
        for group, (members, cached) in learned.items():
            # State fits only the very tasks that it was learned from. Others are learned on use.
            whole = members == target.members(group) and copied.issuperset(members)
            target.put_learned(group, cached if whole else None)


def _lessons(store: Store, tasks: Sequence[Task]) -> dict[str, bytes]:
    return {
        digest: store.blob(digest, f'a lesson of task "{task.name}"')
        for task in tasks
        for digest in lesson_digests(task)
    }


def _moved(task: Task, offset: int, old: Task | None) -> Task:
    """The task with later lesson orders, and `old` at the end of what it replaced."""
    lessons = tuple(replace(lesson, order=lesson.order + offset) for lesson in task.lessons)
    replaced = _moved(task.replaced, offset, old) if task.replaced else old
    return replace(task, lessons=lessons, replaced=replaced)
