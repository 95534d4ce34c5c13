"""Tasks made ready to score on first use, and kept until they change in the store."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wonted.arrays import Arrays
from wonted.methods import Kind
from wonted.store.codec import as_json, digest_of
from wonted.store.database import StoreError
from wonted.store.records import Cached, Fault, LessonRecord, Material, Settings, Task
from wonted.store.tables import WHOLE_GROUP, Store
from wonted.tasks.changes import existing, relearn
from wonted.tasks.kinds import ReadyTask, method_of, version_of
from wonted.tasks.learning import derive, material, no_baseline, ready


@dataclass(eq=False)
class LoadedBaseline:
    """A task's baseline, ready to score, and the arrays it derived from corrections and faults."""

    key: str
    """It changes with the baseline and with the settings."""
    task: ReadyTask
    derived: dict[str, Arrays] = field(default_factory=dict)
    unsaved: dict[str, Arrays] = field(default_factory=dict)

    def keep(self, record: LessonRecord | Fault, arrays: Arrays) -> None:
        self.derived[record.key] = self.unsaved[record.key] = arrays


class StoreCache:
    """A store's tasks of one kind."""

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store = store
        self._kind = kind
        self._baselines: dict[str, LoadedBaseline] = {}
        self._ready: dict[str, tuple[object, ReadyTask]] = {}
        self._listed: tuple[object, Mapping[str, Settings]] = (None, {})

    def settings(self) -> Mapping[str, Settings]:
        with self._store.transaction():
            if (version := self._store.data_version()) != self._listed[0]:
                tasks = (existing(self._store, name) for name in self._store.names())
                settings = {t.name: t.settings for t in tasks if t.settings.kind == self._kind}
                self._listed = version, settings
            return self._listed[1]

    def family(self, name: str) -> Mapping[str, Settings]:
        with self._store.transaction():
            if (task := self._store.task(name)) is not None:
                return {name: task.settings}
            members = (existing(self._store, member) for member in self._store.names_under(name))
            return {t.name: t.settings for t in members if t.settings.reading.get("by")}

    def task(self, name: str) -> Any:
        while True:
            revision = self._store.revision(name)
            if name in self._ready and self._ready[name][0] == revision:
                return self._ready[name][1]
            task = existing(self._store, name)
            baseline = self.baseline(task)
            with self._store.transaction():
                if self._store.revision(name) != revision:
                    continue
                examples = self._underived(task, baseline, {})
            self._ready[name] = revision, self._assembled(task, baseline, examples)
            self.save(name)

    def calibration(self, name: str) -> Arrays:
        return self._learned(existing(self._store, name), name)[0]

    def lessons(self, name: str) -> Sequence[Material]:
        with self._store.transaction():
            task = existing(self._store, name)
            return [material(self._store, task, lesson) for lesson in task.baseline]

    def baseline(self, task: Task) -> LoadedBaseline:
        """The stored baseline under the task's settings."""
        known = self._baselines.get(task.name)
        if known is not None and known.key == self._key(task):
            return known
        while True:
            key = self._key(task)
            arrays = self._learned(task, WHOLE_GROUP, task.name)
            if key == self._key(task):  # they were not learned again meanwhile
                break
        baseline = LoadedBaseline(key, ready(task, *arrays), self._store.derived(task.name, key))
        self._baselines[task.name] = baseline
        return baseline

    def planned(self, task: Task, cached: Cached | None, new: Mapping[str, bytes]) -> ReadyTask:
        """A task as it would be after a change. `cached` is its group's new state, if any."""
        if cached is None or task.name not in cached.calibrations:
            baseline = self.baseline(task)
            if cached is not None:  # its group's state has grown
                baseline = LoadedBaseline(
                    "", ready(task, cached.state, self.calibration(task.name))
                )
        else:
            baseline = LoadedBaseline("", ready(task, cached.state, cached.calibrations[task.name]))
        return self._assembled(task, baseline, self._underived(task, baseline, new))

    def save(self, name: str) -> None:
        """Store what was derived for a task. Where that fails, it is derived again when needed."""
        if (baseline := self._baselines.get(name)) and baseline.unsaved:
            unsaved, baseline.unsaved = baseline.unsaved, {}
            with suppress(StoreError):
                self._store.put_derived(name, baseline.key, unsaved)

    def release(self, name: str) -> None:
        """Free the memory of a task that is gone."""
        self._baselines.pop(name, None)
        self._ready.pop(name, None)

    def _underived(
        self, task: Task, baseline: LoadedBaseline, new: Mapping[str, bytes]
    ) -> list[tuple[LessonRecord | Fault, Material]]:
        records = [
            record for record in task.corrections_and_faults if record.key not in baseline.derived
        ]
        return [(record, material(self._store, task, record, new)) for record in records]

    def _assembled(
        self,
        task: Task,
        baseline: LoadedBaseline,
        underived: Sequence[tuple[LessonRecord | Fault, Material]],
    ) -> ReadyTask:
        for record, examples in underived:
            baseline.keep(record, derive(baseline.task, record, examples))
        corrections = [baseline.derived[lesson.key] for lesson in task.corrections]
        return baseline.task.with_corrections(
            corrections, [(x, baseline.derived[x.key]) for x in task.faults]
        )

    def _key(self, task: Task) -> str:
        learned = self._store.learned_digests(task.group, task.name)
        return digest_of(as_json([learned, task.settings])[0])

    def _learned(self, task: Task, *parts: str) -> list[Arrays]:
        """These rows of the group's cache, which is learned again if stale or damaged."""
        while True:
            if not task.baseline:
                raise no_baseline(task)
            version = version_of(task.settings, method_of(task.settings))
            with self._store.transaction():
                found = [self._store.learned(task.group, part, version) for part in parts]
            if None not in found:
                return [arrays for arrays in found if arrays is not None]
            relearn(self._store, task)
            task = existing(self._store, task.name)
