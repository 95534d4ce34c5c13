"""Tasks made ready to score on first use, and kept until they change in the store."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from wonted.arrays import Arrays
from wonted.methods import Kind
from wonted.store.records import Material, Settings, Task
from wonted.store.tables import WHOLE_GROUP, Store
from wonted.tasks.changes import existing, materials, relearn
from wonted.tasks.kinds import method_of, task_kind, version_of


class StoreShelf:
    """A store's tasks of one kind."""

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store = store
        self._kind = kind
        self._loaded: dict[str, tuple[object, dict[tuple[str, ...], Any]]] = {}
        self._listed: tuple[object, Mapping[str, Settings]] = (None, {})

    def settings(self) -> Mapping[str, Settings]:
        with self._store.transaction():
            if (edition := self._store.edition()) != self._listed[0]:
                tasks = (existing(self._store, name) for name in self._store.names())
                settings = {t.name: t.settings for t in tasks if t.settings.kind == self._kind}
                self._listed = edition, settings
            return self._listed[1]

    def family(self, name: str) -> Mapping[str, Settings]:
        with self._store.transaction():
            if (task := self._store.task(name)) is not None:
                return {name: task.settings}
            members = (existing(self._store, member) for member in self._store.names_under(name))
            return {t.name: t.settings for t in members if t.settings.reading.get("by")}

    def task(self, name: str) -> Any:
        def load(task: Task, method: Any, state: Arrays, calibration: Arrays) -> Any:
            return task_kind(self._kind).load(name, task.settings, method, state, calibration)

        return self._fetch(name, (WHOLE_GROUP, name), load)

    def calibration(self, name: str) -> Arrays:
        return self._fetch(name, (name,), lambda task, method, calibration: calibration)

    def lessons(self, name: str) -> Sequence[Material]:
        with self._store.transaction():
            return materials(self._store, existing(self._store, name), {})

    def release(self, name: str) -> None:
        """Free the memory of a task that is gone."""
        self._loaded.pop(name, None)

    def _fetch(self, name: str, parts: tuple[str, ...], build: Callable[..., Any]) -> Any:
        """What `build` makes of some parts of the cache, which is learned again if it must be."""
        while True:
            with self._store.transaction():
                revision = self._store.revision(name)
                seen, built = self._loaded.get(name, (None, {}))
                if seen != revision:
                    built = {}
                if parts in built:
                    return built[parts]
                task = existing(self._store, name)
                method = method_of(task.settings)
                version = version_of(task.settings, method)
                learned = [self._store.learned(task.group, part, version) for part in parts]
            if None not in learned:
                built[parts] = build(task, method, *learned)
                self._loaded[name] = revision, built
                return built[parts]
            relearn(self._store, task)
