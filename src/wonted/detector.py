"""The front door: lessons in, results out."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from wonted.errors import WontedError, check_name
from wonted.methods import Kind
from wonted.store.incidents import drop_history
from wonted.store.records import LessonRecord, Task
from wonted.store.tables import Store
from wonted.store.transfer import copy_tasks
from wonted.tasks.changes import Change, commit, existing
from wonted.tasks.kinds import kind_of, task_kind
from wonted.tasks.shelf import StoreShelf
from wonted.tasks.teaching import Request, teach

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
        self._shelves = {kind: StoreShelf(self._store, kind) for kind in get_args(Kind)}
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
        **options: Any,
    ) -> Receipt:
        """Teach a task one lesson of normal examples.

        `options` say which rows to use (`rows`, `start`, `end`, `exclude`) and how to read them
        (the fields of `wonted.reading.options.Options`; `mask`, `tiles`);
        the rest go to the method. All but the first four stay with the task. `replace` starts it
        afresh.
        """
        check_name(task)
        kind = kind_of(normal)
        sources, options = task_kind(kind).share_out(
            normal, task, self._shelves[kind], _given(options)
        )
        request = Request(kind, method, options, replace)
        notes: dict[str, list[str]] = {}

        def plan() -> Change:
            before = {name: self._store.task(name) for name in sources}
            after, lessons = {}, {}
            for order, name in enumerate(sources, self._store.next_order()):
                teaching = teach(name, before[name], sources[name], request, order)
                after[name], notes[name] = teaching.task, teaching.notes
                lessons.update(teaching.lesson)
            return Change(before, after, lessons)

        change, learned = commit(self._store, plan)
        new = {name: t for name, t in change.after.items() if t and t != change.before[name]}
        return Receipt(
            {name: new[name].lessons[-1] if name in new else None for name in sources},
            {name: notes[name] + learned.get(name, []) for name in sources},
        )

    def check(self, data: Any, task: str | None = None, **selection: Any) -> Result:
        """Judge rows or images against a task or, without a name, the task that they fit.

        `rows`, `start` and `end` choose a part of a series.
        """
        kind, selection = kind_of(data), _given(selection)
        known = None if task is None else self._store.task(task)
        if known is not None and known.settings.kind != kind:
            raise WontedError(
                f'Task "{task}" holds {known.settings.kind}, and this input does not.'
                " Check the input's path, or name another task."
            )
        _refuse_others(selection, task_kind(kind).SELECTION_OPTIONS, f"Checking {kind}")
        return task_kind(kind).check(data, task, self._shelves[kind], selection)

    def stream(self, task: str, snapshot: Snapshot | None = None) -> Stream:
        """Check a series as it arrives: `push` rows, then `close`. Or go on from a snapshot."""
        from wonted.series.lessons import series_of
        from wonted.series.stream import Stream

        if self.task(task).settings.kind != "series":
            raise WontedError(f'Task "{task}" holds images. Give each new photo to check.')
        shelf = self._shelves["series"]
        learned = shelf.task(task)
        taught = series_of(shelf.lessons(task)[0], learned.reading.channels)
        return Stream(learned, taught.values, snapshot)

    def undo(self, task: str, lesson: int | None = None) -> LessonRecord:
        """Take back a lesson, by default the last, as if it had never been taught."""
        before = self._edit(task, lambda known: known.without(known.lesson(lesson)))
        return before.lesson(lesson)

    def forget(self, task: str) -> None:
        """Remove a task and all its lessons."""
        self._edit(task, lambda _: None)

    def set(
        self, task: str, *, threshold: float | None = None, ignore: str | Sequence[str] = ()
    ) -> None:
        """Move a task's threshold to a multiple of the calibrated one, or drop channels from it."""
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < math.inf):
            raise WontedError(
                f"A threshold of {threshold!r} is not possible. Give a number above 0:"
                " 1 is the calibrated threshold, and 1.5 raises it by half."
            )

        def edit(known: Task) -> Task:
            settings = known.settings
            if ignore:
                from wonted.series.lessons import without_channels

                settings = without_channels(task, settings, ignore)
            if threshold is not None:
                settings = dataclasses.replace(settings, threshold=float(threshold))
            return dataclasses.replace(known, settings=settings)

        self._edit(task, edit)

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

    def _edit(self, name: str, edit: Callable[[Task], Task | None]) -> Task:
        """Change one task, and return it as it was."""

        def plan() -> Change:
            known = self.task(name)
            return Change({name: known}, {name: edit(known)})

        before = commit(self._store, plan)[0].before[name]
        assert before is not None
        self._shelves[before.settings.kind].release(name)
        if not self._store.revision(name):
            drop_history(self._store, name)
        return before


def scan(data: Any, **options: Any) -> Result:
    """With nothing taught: what stands out within this data? Takes the options of `learn`."""
    return task_kind(kind_of(data)).scan(data, _given(options))


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse_others(options: Mapping[str, Any], known: frozenset[str], action: str) -> None:
    for option in sorted(options.keys() - known):
        takes = f"It takes: {', '.join(sorted(known))}." if known else "It takes none."
        raise WontedError(
            f'{action} has no option "{option}". {takes}'
            " How a task's input is read was stored when it was taught."
        )
