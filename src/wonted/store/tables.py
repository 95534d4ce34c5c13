"""Reading and writing tasks, their lessons and their cached state."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wonted.arrays import Arrays
from wonted.errors import check_name
from wonted.store import codec
from wonted.store.database import Database
from wonted.store.records import Cached, Task

# The `task` of the cache row that holds a whole group's state. No task has an empty name.
WHOLE_GROUP = ""


class Store:
    """Each call is a transaction, unless it is made inside `transaction`."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._database = Database(path)
        self.transaction = self._database.transaction
        self._decoded: dict[str, tuple[str, Task]] = {}
        self.write_cache = self._database.write_cache

    def read(self, query: str, *parameters: object) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(query, parameters).fetchall()

    def write(self, statement: str, *parameters: object) -> int:
        """Returns how many rows it changed."""
        with self.transaction(write=True) as connection:
            return connection.execute(statement, parameters).rowcount

    def names(self) -> list[str]:
        return [name for (name,) in self.read("SELECT name FROM tasks ORDER BY name")]

    def names_under(self, family: str) -> list[str]:
        """The names FAMILY/..., with no further slash."""
        # "0" follows "/", so this is a range of the index.
        rows = self.read(
            "SELECT name FROM tasks WHERE name > ? AND name < ?", f"{family}/", f"{family}0"
        )
        return [name for (name,) in rows if name.rpartition("/")[0] == family]

    def members(self, group: str) -> list[str]:
        rows = self.read("SELECT name FROM tasks WHERE grouping = ? ORDER BY name", group)
        return [name for (name,) in rows]

    def digests(self, group: str) -> list[tuple[str, str]]:
        return self.read("SELECT name, digest FROM tasks WHERE grouping = ? ORDER BY name", group)

    def with_faults(self, group: str) -> list[str]:
        """The members that may have known faults."""
        query = "SELECT name FROM tasks WHERE grouping = ? AND instr(record, CAST(? AS BLOB))"
        return [name for (name,) in self.read(query, group, '"added_at"')]

    def next_order(self) -> int:
        return self.read("SELECT coalesce(max(latest), 0) + 1 FROM tasks")[0][0]

    def close(self) -> None:
        self._database.close()

    def has(self, name: str) -> bool:
        return bool(self.read("SELECT 1 FROM tasks WHERE name = ?", name))

    def revision(self, name: str) -> tuple[str, ...]:
        """Checksums of a task and its learned state. Empty if there is no such task."""
        rows = self.read(
            "SELECT tasks.digest || coalesce(learned.digest, '') FROM tasks LEFT JOIN learned"
            " ON learned.grouping = tasks.grouping AND learned.task IN (?, tasks.name)"
            " WHERE tasks.name = ? ORDER BY learned.task",
            WHOLE_GROUP,
            name,
        )
        return tuple(digests for (digests,) in rows)

    def data_version(self) -> tuple[int, ...]:
        """Counters that move with any write to the store, by any process."""
        with self.transaction() as connection:
            (others,) = connection.execute("PRAGMA data_version").fetchone()
            return self._database.openings, others, connection.total_changes

    def task(self, name: str) -> Task | None:
        check_name(name)
        with self.transaction():
            for digest, record in self.read(
                "SELECT digest, record FROM tasks WHERE name = ?", name
            ):
                if not _intact(record, digest):
                    raise self._database.damaged(f'the record of task "{name}" fails its checksum')
                if self._decoded.get(name, ("",))[0] != digest:
                    task = codec.decode(record, lambda blob: self.blob(blob, f'a file of "{name}"'))
                    self._decoded[name] = digest, task
                return self._decoded[name][1]
        return None

    def blob(self, digest: str, what: str) -> bytes:
        for (content,) in self.read("SELECT content FROM blobs WHERE digest = ?", digest):
            if _intact(content, digest):
                return content
        raise self._database.damaged(f"{what} fails its checksum")

    def learned(self, group: str, task: str, version: str) -> Arrays | None:
        """A task's calibration, or for WHOLE_GROUP the state. None if stale or damaged."""
        rows = self.read(
            "SELECT content, digest FROM learned WHERE grouping = ? AND task = ? AND version = ?",
            *(group, task, version),
        )
        return codec.unpack(rows[0][0]) if rows and _intact(*rows[0]) else None

    def cached(self, group: str) -> Cached | None:
        """All that was learned for a group; None if any of it is missing or damaged."""
        rows = self.read(
            "SELECT content, digest, task, version FROM learned WHERE grouping = ?", group
        )
        if not rows or not all(_intact(*row[:2]) for row in rows):
            return None
        arrays = {task: codec.unpack(content) for content, _, task, _ in rows}
        return Cached(rows[0][3], arrays.pop(WHOLE_GROUP), arrays)

    def learned_digests(self, group: str, task: str) -> list[tuple[str, str]]:
        """Checksums and versions of what was learned from a task's baseline."""
        query = "SELECT digest, version FROM learned WHERE grouping = ? AND task IN (?, ?)"
        return sorted(self.read(query, group, WHOLE_GROUP, task))

    def derived(self, task: str, version: str) -> dict[str, Arrays]:
        """The cached arrays of each correction and known fault, for that version of a baseline."""
        query = "SELECT content, digest, key FROM derived WHERE task = ? AND version = ?"
        rows = self.read(query, task, version)
        return {
            key: codec.unpack(content) for content, digest, key in rows if _intact(content, digest)
        }

    def put(self, name: str, task: Task | None, lessons: Mapping[str, bytes]) -> None:
        """Write a task, or with None remove it. `lessons` holds, by digest, any that are new."""
        with self.transaction(write=True):
            used = {blob for (blob,) in self.read("SELECT blob FROM uses WHERE task = ?", name)}
            self.write("DELETE FROM tasks WHERE name = ?", name)
            self._decoded.pop(name, None)
            gone = used - (set() if task is None else self._insert(task, lessons, used))
            for digest in gone:
                self.write("DELETE FROM uses WHERE task = ? AND blob = ?", name, digest)
                self.write("DELETE FROM derived WHERE task = ? AND key LIKE ?", name, f"%/{digest}")
            self._drop_unused(gone)

    def put_learned(self, group: str, cached: Cached | None, whole: bool = True) -> None:
        """Write a group's cache. Unless that is `whole`, the other tasks' calibrations stay."""
        with self.transaction(write=True):
            if whole:
                self.write("DELETE FROM learned WHERE grouping = ?", group)
            if cached is None:
                return
            for task, arrays in {WHOLE_GROUP: cached.state, **cached.calibrations}.items():
                self._put_arrays("learned", (group, task, cached.version), arrays)

    def put_derived(self, task: str, version: str, derived: Mapping[str, Arrays]) -> None:
        with self.transaction(write=True):
            for key, arrays in derived.items():
                digest = key.rpartition("/")[2]
                if self.read("SELECT 1 FROM uses WHERE task = ? AND blob = ?", task, digest):
                    self._put_arrays("derived", (task, key, version), arrays)

    def _put_arrays(self, table: str, place: tuple[str, str, str], arrays: Arrays) -> None:
        content = codec.pack(arrays)
        row = *place, codec.digest_of(content), content
        self.write(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?)", *row)

    def _insert(self, task: Task, lessons: Mapping[str, bytes], used: set[str]) -> set[str]:
        """Write a task's record and its new blobs, and return the digests of all that it uses."""
        record, files = codec.as_json(task)
        row = task.name, task.group, task.lessons[-1].order, codec.digest_of(record), record
        self.write("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", *row)
        digests = {*files, *codec.lesson_digests(task)}
        for digest in digests:
            if digest not in used:
                self.write("INSERT INTO uses VALUES (?, ?)", task.name, digest)
            if content := files.get(digest) or lessons.get(digest):
                self.write("INSERT OR REPLACE INTO blobs VALUES (?, ?)", digest, content)
        return digests

    def _drop_unused(self, digests: Iterable[str]) -> None:
        for digest in digests:
            if not self.read("SELECT 1 FROM uses WHERE blob = ? LIMIT 1", digest):
                self.write("DELETE FROM blobs WHERE digest = ?", digest)


def _intact(content: object, digest: str) -> bool:
    return isinstance(content, bytes) and codec.digest_of(content) == digest
