"""Tasks made ready to score on first use, and kept until they change in the store."""

from collections.abc import Mapping, Sequence
from typing import Any

from wonted.methods import Kind
from wonted.store.records import Material, Settings
from wonted.store.tables import Store
from wonted.tasks.changes import existing, materials, relearn
from wonted.tasks.kinds import method_of, task_kind, version_of


class StoreShelf:
    """A store's tasks of one kind."""

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store = store
        self._kind = kind
        self._loaded: dict[str, tuple[object, Any]] = {}
        self._listed: tuple[object, Mapping[str, Settings]] = (None, {})

    def settings(self) -> Mapping[str, Settings]:
        with self._store.transaction():
            if (edition := self._store.edition()) != self._listed[0]:
                tasks = (existing(self._store, name) for name in self._store.names())
                settings = {t.name: t.settings for t in tasks if t.settings.kind == self._kind}
                self._listed = edition, settings
            return self._listed[1]

    def task(self, name: str) -> Any:
        while True:
            with self._store.transaction():
                revision = self._store.revision(name)
                if name in self._loaded and self._loaded[name][0] == revision:
                    return self._loaded[name][1]
                task = existing(self._store, name)
                method = method_of(task.settings)
                learned = self._store.learned(task, version_of(task.settings, method))
            if learned is not None:
                ready = task_kind(self._kind).load(name, task.settings, method, *learned)
                self._loaded[name] = revision, ready
                return ready
            relearn(self._store, task)

    def lessons(self, name: str) -> Sequence[Material]:
        with self._store.transaction():
            return materials(self._store, existing(self._store, name), {})

    def release(self, name: str) -> None:
        """Free the memory of a task that is gone."""
        self._loaded.pop(name, None)
