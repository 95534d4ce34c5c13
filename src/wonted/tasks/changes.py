"""Changing tasks: learn first, then write everything in one short transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from wonted.errors import WontedError
from wonted.store.codec import unpack
from wonted.store.records import Cached, Material, Task
from wonted.store.tables import Store
from wonted.tasks.kinds import method_of, task_kind, version_of
from wonted.tasks.protocol import Taught

NAMES_IN_A_MESSAGE = 10


@dataclass(frozen=True)
class Change:
    """Tasks as they were read and as they are to be. None stands for no such task."""

    before: Mapping[str, Task | None]
    after: Mapping[str, Task | None]
    lessons: Mapping[str, bytes] = field(default_factory=dict)
    """The arrays of new lessons, by digest."""


def commit(store: Store, plan: Callable[[], Change]) -> tuple[Change, dict[str, list[str]]]:
    """Make the planned change, and return it with each relearned task's notes.

    Learning holds no lock. If another process changed the same tasks meanwhile, the change is
    planned again on top of theirs.
    """
    while True:
        change = plan()
        if change.after == change.before:
            return change, {}
        notes = _attempt(store, change, _groups_touched(change))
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


def materials(store: Store, task: Task, new: Mapping[str, bytes]) -> list[Material]:
    """A task's lessons with their examples, from the store unless they are among `new`."""
    lessons = []
    for lesson in task.lessons:
        what = f'lesson {lesson.number} of task "{task.name}"'
        arrays = unpack(new.get(lesson.digest) or store.blob(lesson.digest, what))
        lessons.append(Material(arrays, lesson.count, lesson.source, lesson.about, lesson.order))
    return lessons


def _attempt(store: Store, change: Change, groups: set[str]) -> dict[str, list[str]] | None:
    """Relearn `groups` and write the change. None if the store moved on in the meantime."""
    with store.transaction():
        seen = _look(store, change.before, groups)
        if any(seen[name] != task for name, task in change.before.items()):
            return None
        taught: dict[str, list[Taught]] = {group: [] for group in groups}
        for task in {**seen, **change.after}.values():
            if task is not None and task.group in groups:
                lessons = materials(store, task, change.lessons)
                taught[task.group].append(Taught(task.name, task.settings, lessons))

    notes: dict[str, list[str]] = {}
    learned = {group: _learn(tasks, notes) if tasks else None for group, tasks in taught.items()}

    def write() -> dict[str, list[str]] | None:
        if _look(store, change.before, groups) != seen:
            return None
        for name, task in change.after.items():
            store.put(name, task, change.lessons)
        for group, cached in learned.items():
            store.put_learned(group, cached)
        return notes

    if change.after == change.before:
        return store.write_cache(write)
    with store.transaction(write=True):
        return write()


def _look(store: Store, names: Iterable[str], groups: set[str]) -> dict[str, Task | None]:
    members = [name for group in groups for name in store.members(group)]
    return {name: store.task(name) for name in {*names, *members}}


def _learn(group: Sequence[Taught], notes: dict[str, list[str]]) -> Cached:
    group = sorted(group, key=lambda task: task.lessons[0].order)
    settings = group[0].settings
    method = method_of(settings)
    fit = task_kind(settings.kind).fit(method, group)
    notes.update(fit.notes)
    return Cached(version_of(settings, method), fit.state, fit.calibrations)


def _groups_touched(change: Change) -> set[str]:
    groups = set()
    for name, before in change.before.items():
        after = change.after[name]
        if _learned_from(before) != _learned_from(after):
            groups |= {task.group for task in (before, after) if task is not None}
    return groups


def _learned_from(task: Task | None) -> object:
    # The user's threshold only rescales scores, so changing it teaches nothing.
    return task and (task.lessons, replace(task.settings, threshold=1))
