"""`Detector` and `scan`: the Python interface, on which all the others are built."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from wonted.errors import WontedError, check_name
from wonted.methods import Kind
from wonted.store.export import copy_tasks
from wonted.store.incident_log import drop_history
from wonted.store.records import Fault, LessonRecord, Role, Task
from wonted.store.tables import Store
from wonted.tasks import faults
from wonted.tasks.cache import StoreCache
from wonted.tasks.changes import Change, Guard, commit, existing
from wonted.tasks.kinds import kind_of, task_kind
from wonted.tasks.teaching import Request, teach, undone

if TYPE_CHECKING:
    from wonted.result import Result
    from wonted.series.stream import Stream
    from wonted.series.streaming.snapshots import Snapshot


@dataclasses.dataclass(frozen=True)
class Receipt:
    """What `learn` did."""

    lessons: Mapping[str, LessonRecord | None]
    """The new lesson of each task taught. None where the task had that lesson already."""
    notes: Mapping[str, Sequence[str]]
    """For each task: what was understood, what was left out, and anything suspect."""


class Detector:
    """Learns tasks from normal examples, one after another, and checks new data against them.

    With a path, everything is kept in that file, which other processes may use at the same time.
    Without one, everything stays in memory. A call that fails changes nothing.
    """

    def __init__(self, store: str | PathLike[str] | None = None) -> None:
        self._store = Store(None if store is None else Path(store).expanduser().absolute())
        self._caches = {kind: StoreCache(self._store, kind) for kind in get_args(Kind)}
        self._store.next_order()  # a file that is no store is refused now, not at first use

    @property
    def store(self) -> Store:
        """For the parts of this package that keep records of their own beside the tasks."""
        return self._store

    def learn(
        self,
        task: str,
        normal: Any,
        *,
        method: str | None = None,
        replace: bool = False,
        role: Role | None = None,
        force: bool = False,
        **options: Any,
    ) -> Receipt:
        """Teach a task one lesson of normal examples.

        `options` are those of `wonted learn`. `rows`, `start`, `end` and `exclude` choose rows of
        this input. The rest stay with the task: how to read it (`wonted.reading.options.Options`,
        `mask`, `tiles`), what its channels are (`kind`, `context`, `cycle`, `limit`), and the
        method's own. `replace` starts the task afresh.

        A later lesson is more normal data or a correction, as its alarms suggest or `role` says.
        One that would let a known fault pass is refused, unless it is taught by `force`.
        """
        check_name(task)
        kind = kind_of(normal)
        cache = self._caches[kind]
        sources, options = task_kind(kind).split_by_task(normal, task, cache, _given(options))
        request = Request(kind, method, options, replace, role)
        notes: dict[str, list[str]] = {}

        def plan() -> Change:
            before = {name: self._store.task(name) for name in sources}
            after, lessons = {}, {}
            for order, name in enumerate(sources, self._store.next_order()):
                teaching = teach(name, before[name], sources[name], request, order, cache)
                after[name], notes[name] = teaching.task, teaching.notes
                lessons.update(teaching.lesson)
            return Change(before, after, lessons)

        change, learned = commit(self._store, plan, self._guard(force))
        new = {name: t for name, t in change.after.items() if t and t != change.before[name]}
        for name in new:
            cache.save(name)
        return Receipt(
            {name: new[name].lessons[-1] if name in new else None for name in sources},
            {name: notes[name] + learned.get(name, []) for name in sources},
        )

    def check(self, data: Any, task: str | None = None, **selection: Any) -> Result:
        """Judge rows or images against a task or, without a name, the task that they fit.

        `rows`, `start` and `end` choose a part of a series.
        """
        kind, selection = kind_of(data), _given(selection)
        _check_fit(None if task is None else self._store.task(task), kind, selection)
        return task_kind(kind).check(data, task, self._caches[kind], selection)

    def stream(self, task: str, snapshot: Snapshot | None = None) -> Stream:
        """Check a series as it arrives: `push` rows, then `close`. Or go on from a snapshot."""
        from wonted.series.lessons import series_of
        from wonted.series.stream import Stream

        if self.task(task).settings.kind != "series":
            raise WontedError(f'Task "{task}" holds images. Give each new photo to check.')
        cache = self._caches["series"]
        learned = cache.task(task)
        taught = series_of(cache.lessons(task)[0], learned.reading)
        return Stream(learned, taught.values, snapshot)

    def undo(self, task: str, lesson: int | None = None, *, force: bool = False) -> LessonRecord:
        """Take back a lesson, by default the last, as if it had never been taught."""
        before = self._edit(task, lambda known: undone(known, lesson), self._guard(force))
        return before.lesson(lesson)

    def forget(self, task: str) -> None:
        """Remove a task, with all its lessons and known faults."""
        self._edit(task, lambda _: None)

    def set(
        self,
        task: str,
        *,
        threshold: float | None = None,
        ignore: str | Sequence[str] = (),
        limit: str | Sequence[str] | None = None,
        kind: Mapping[str, str] | str | Sequence[str] | None = None,
        context: str | Sequence[str] | None = None,
        cycle: int | str | None = None,
        force: bool = False,
    ) -> None:
        """Move a task's threshold to a multiple of the calibrated one, or change its channels.

        `ignore` drops some. A `limit` such as "Bearing > 90" is always an incident, and "none"
        takes all away. `kind`, `context` and `cycle` are as for `learn`.
        """
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < math.inf):
            raise WontedError(
                f"A threshold of {threshold!r} is not possible. Give a number above 0:"
                " 1 is the calibrated threshold, and 1.5 raises it by half."
            )
        options = _given({"limit": limit, "kind": kind, "context": context, "cycle": cycle})

        def edit(known: Task) -> Task:
            settings = task_kind(known.settings.kind).with_options(known.settings, options)
            if ignore or options:
                from wonted.series.lessons import without_channels

                settings = without_channels(task, settings, ignore)
            if threshold is not None:
                settings = dataclasses.replace(settings, threshold=float(threshold))
            return dataclasses.replace(known, settings=settings)

        self._edit(task, edit, self._guard(force))

    def add_fault(
        self, task: str, examples: Any, name: str | None = None, **selection: Any
    ) -> Fault:
        """Keep rows or photos that must alarm. Every later change is checked against them.

        They train nothing. `rows`, `start` and `end` choose a part of a series.
        """
        selection = _given(selection)
        if name is not None:
            check_name(name, "fault")
        kind = kind_of(examples)
        _check_fit(self.task(task), kind, selection)
        self._caches[kind].task(task)  # a task without a baseline has no channels to read by
        source = task_kind(kind).split_by_task(examples, task, self._caches[kind], {})[0][task]
        change, _ = commit(
            self._store, lambda: faults.with_fault(self.task(task), name, source, selection)
        )
        kept = change.after[task]
        assert kept is not None
        return next(x for x in kept.faults if x.digest in change.lessons)

    def faults(self, task: str) -> list[Fault]:
        """A task's known faults, in the order in which they were added."""
        return list(self.task(task).faults)

    def fault_scores(self, task: str) -> list[float]:
        """The score of each of `faults` as the task stands now. From 1, it alarms."""
        known = self.task(task)
        return faults.peaks(self._store, self._caches[known.settings.kind], known)

    def remove_fault(self, task: str, name: str) -> None:
        """Remove the known faults of that name."""
        self._edit(task, lambda known: faults.without_faults(known, name))

    def tasks(self) -> list[str]:
        """The names of all tasks, sorted."""
        return self._store.names()

    def task(self, task: str) -> Task:
        """One task's settings and lessons."""
        return existing(self._store, task)

    def lessons(self, task: str) -> list[LessonRecord]:
        return list(self.task(task).lessons)

    def copy_to(
        self, other: Detector, tasks: Sequence[str] = (), *, replace: bool = False
    ) -> list[str]:
        """Copy tasks, by default all, with their lessons. `undo` there takes back a `replace`."""
        here, there = self._store.path, other._store.path
        if here and there and here.resolve() == there.resolve():
            raise WontedError(f"{here} is both stores. Name another file.")
        with self._store.transaction():
            names = list(dict.fromkeys(tasks)) or self.tasks()
            if not names:
                raise WontedError(f"{here or 'This detector'} is missing, or has no tasks.")
            copy_tasks([self.task(name) for name in names], self._store, other._store, replace)
        return names

    def close(self) -> None:
        """Let go of the store's file."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _guard(self, force: bool) -> Guard:
        return partial(faults.guard, self._store, self._caches, force)

    def _edit(
        self, name: str, edit: Callable[[Task], Task | None], guard: Guard | None = None
    ) -> Task:
        """Change one task, and return it as it was."""

        def plan() -> Change:
            known = self.task(name)
            return Change({name: known}, {name: edit(known)})

        before = commit(self._store, plan, guard)[0].before[name]
        assert before is not None
        if not self._store.has(name):
            self._caches[before.settings.kind].release(name)
            drop_history(self._store, name)
        return before


def scan(data: Any, **options: Any) -> Result:
    """With nothing taught: what stands out within this data? Takes the options of `learn`."""
    return task_kind(kind_of(data)).scan(data, _given(options))


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _check_fit(task: Task | None, kind: Kind, selection: Mapping[str, Any]) -> None:
    """Refuse input of another kind than the task's, and options that belong to `learn`."""
    if task is not None and task.settings.kind != kind:
        raise WontedError(
            f'Task "{task.name}" holds {task.settings.kind}, and this input does not.'
            " Check the input's path, or name another task."
        )
    known = task_kind(kind).SELECTION_OPTIONS
    for option in sorted(selection.keys() - known):
        takes = f"It takes: {', '.join(sorted(known))}." if known else "It takes none."
        raise WontedError(
            f'Checking {kind} has no option "{option}". {takes}'
            " How a task's input is read was stored when it was taught."
        )
