"""Known faults: examples that must alarm, and that every change to a task is checked against."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wonted.errors import WontedError
from wonted.phrases import counted, listed
from wonted.store.codec import digest_of, pack
from wonted.store.records import Cached, Fault, Task
from wonted.store.tables import Store
from wonted.tasks.cache import StoreCache
from wonted.tasks.changes import Change, existing
from wonted.tasks.kinds import task_kind
from wonted.tasks.learning import material


class FaultsWouldPassError(WontedError):
    """A change was refused, because known faults that alarm now would no longer."""

    def __init__(self, message: str, faults: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.faults = faults


def with_fault(task: Task, name: str | None, source: Any, selection: Mapping[str, Any]) -> Change:
    """The change that keeps one more known fault. One name may serve several."""
    examples = task_kind(task.settings.kind).read_lesson(source, task.settings, selection, True)[1]
    content = pack(examples.arrays)
    fault = Fault.of(name or f"fault {len(task.faults) + 1}", examples, digest_of(content))
    same = [other for other in task.faults if other.digest == fault.digest]
    if same and name in (None, same[0].name):
        return Change({task.name: task}, {task.name: task}, {fault.digest: content})
    faults = (*(other for other in task.faults if other not in same), fault)
    return Change(
        {task.name: task}, {task.name: replace(task, faults=faults)}, {fault.digest: content}
    )


def without_faults(task: Task, name: str) -> Task:
    kept = tuple(fault for fault in task.faults if fault.name != name)
    if len(kept) == len(task.faults):
        names = listed(dict.fromkeys(fault.name for fault in task.faults))
        has = f"Its known faults are: {names}." if names else "It has none."
        raise WontedError(f'Task "{task.name}" has no known fault "{name}". {has}')
    return replace(task, faults=kept)


def peaks(store: Store, cache: StoreCache, task: Task) -> list[float]:
    """The score of each known fault, as the task stands."""
    ready = cache.task(task.name)
    return [ready.peak(material(store, task, fault)) for fault in task.faults]


def guard(
    store: Store,
    caches: Mapping[str, StoreCache],
    force: bool,
    change: Change,
    learned: Mapping[str, Cached | None],
) -> dict[str, list[str]]:
    """Refuse a change that lets known faults pass or, if it is forced, say which it does."""
    others = {name for group in learned for name in store.with_faults(group)} - {*change.before}
    sharing = {name: existing(store, name) for name in others}
    notes = {}
    for name, before in {**sharing, **change.before}.items():
        if before is None or not (before.faults and before.baseline):
            continue
        after = change.after.get(name, before)
        if lost := _newly_passing(
            store, caches[before.settings.kind], before, after, change, learned
        ):
            said = f'{counted(len(set(lost)), "known fault")} of task "{name}"'
            names = listed(f'"{fault}"' for fault in dict.fromkeys(lost))
            if not force:
                raise FaultsWouldPassError(
                    f"That would let {said} pass: {names}. Nothing was changed."
                    " Give --force (in Python, force=True) to go on all the same.",
                    tuple(lost),
                )
            notes[name] = [f"As forced, {said} will now pass: {names}."]
    return notes


def _newly_passing(
    store: Store,
    cache: StoreCache,
    before: Task,
    after: Task | None,
    change: Change,
    learned: Mapping[str, Cached | None],
) -> list[str]:
    """The names of the known faults that alarm before the change, and not after it."""
    passing = [(fault, material(store, before, fault)) for fault in before.faults]
    if after is not None and after.settings.kind == before.settings.kind:
        if not after.baseline:  # it judges nothing until it is taught again
            return []
        planned = cache.planned(after, learned.get(after.group), change.lessons)
        passing = [pair for pair in passing if planned.peak(pair[1]) < 1]
    return [x.name for x, examples in passing if cache.task(before.name).peak(examples) >= 1]
