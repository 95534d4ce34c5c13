"""Changing tasks: learn first, then write everything in one short transaction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from wonted.arrays import Arrays
from wonted.errors import WontedError
from wonted.store.records import Cached, Task
from wonted.store.tables import Store
from wonted.tasks.kinds import Taught
from wonted.tasks.learning import learn, learned_from, state_to_extend, taught

NAMES_IN_A_MESSAGE = 10


@dataclass(frozen=True)
class Change:
    """Tasks as they were read and as they are to be. None stands for no such task."""

    before: Mapping[str, Task | None]
    after: Mapping[str, Task | None]
    lessons: Mapping[str, bytes] = field(default_factory=dict)
    """The arrays of new lessons and known faults, by digest."""


type Guard = Callable[[Change, Mapping[str, Cached | None]], Mapping[str, list[str]]]
"""Gets a change and each group's new state. It raises to refuse, or returns notes by task."""


def commit(
    store: Store, plan: Callable[[], Change], guard: Guard | None = None
) -> tuple[Change, dict[str, list[str]]]:
    """Make the planned change, and return it with each relearned task's notes.

    Learning holds no lock. If another process changed the same tasks meanwhile, the change is
    planned again on top of theirs.
    """
    while True:
        change = plan()
        if change.after == change.before:
            return change, {}
        notes = _attempt(store, change, _groups_touched(change), guard)
        if notes is not None:
            return change, notes


def relearn(store: Store, task: Task) -> None:
    """Learn a task's group again from its lessons, as its cached state is stale or damaged."""
    _attempt(store, Change({task.name: task}, {task.name: task}), {task.group})


def existing(store: Store, name: str) -> Task:
    """The task of that name, or an error that lists the likely ones."""
    if (task := store.task(name)) is not None:
        return task
    names = store.names()
    where = f'{store.path or "This detector"} has no task "{name}".'
    if not names:
        raise WontedError(f"{where} It has none yet: teach one with learn, or name another store.")
    if len(names) <= NAMES_IN_A_MESSAGE:
        raise WontedError(f"{where} Its tasks are: {', '.join(names)}.")
    closest = get_close_matches(name, names, n=3, cutoff=0)
    raise WontedError(f"{where} The closest of its {len(names)} tasks are: {', '.join(closest)}.")


def _attempt(
    store: Store, change: Change, groups: set[str], guard: Guard | None = None
) -> dict[str, list[str]] | None:
    """Learn `groups` and write the change. None if the store moved on in the meantime."""
    with store.transaction():
        if any(store.task(name) != task for name, task in change.before.items()):
            return None
        seen = _version(store, change, groups)
        work = {group: _to_learn(store, change, group) for group in groups}

    notes: dict[str, list[str]] = {}
    learned: dict[str, Cached | None] = dict.fromkeys(groups)
    for group, (tasks, state) in work.items():
        if tasks:
            learned[group], own = learn(tasks, state)
            notes |= own
    try:
        for name, remarks in (guard(change, learned) if guard else {}).items():
            notes[name] = [*notes.get(name, ()), *remarks]
    except WontedError:
        if _version(store, change, groups) == seen:
            raise

    def write() -> dict[str, list[str]] | None:
        if _version(store, change, groups) != seen:
            return None
        for name, task in change.after.items():
            store.put(name, task, change.lessons)
        for group, cached in learned.items():
            store.put_learned(group, cached, whole=work[group][1] is None)
        return notes

    if change.after == change.before:
        return store.write_cache(write)
    with store.transaction(write=True):
        return write()


def _version(store: Store, change: Change, groups: set[str]) -> object:
    """The stored tasks and group members. If they differ later, another process has written."""
    with store.transaction():
        return [store.task(name) for name in change.before], [store.digests(g) for g in groups]


def _to_learn(store: Store, change: Change, group: str) -> tuple[list[Taught], Arrays | None]:
    """The tasks to learn for a group and, if they are only added to it, its state."""
    changed = [task for task in change.after.values() if task and task.group == group]
    if changed and not any(change.before.values()):
        state = state_to_extend(store, changed[0])
        if state is not None:
            return [taught(store, task, change.lessons) for task in changed], state
    others = (existing(store, name) for name in store.members(group) if name not in change.after)
    return [taught(store, t, change.lessons) for t in (*others, *changed) if t.baseline], None


def _groups_touched(change: Change) -> set[str]:
    groups = set()
    for name, before in change.before.items():
        after = change.after[name]
        if learned_from(before) != learned_from(after):
            groups |= {task.group for task in (before, after) if task is not None}
    return groups
