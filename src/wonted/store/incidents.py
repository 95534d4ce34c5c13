"""Every incident that was reported, and for the latest ones, what the data looked like."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from wonted.arrays import Arrays
from wonted.store import codec
from wonted.store.tables import Store

# Records are small and stay for good. An exhibit can be a whole photo.
MOST_EXHIBITS = 1000
SELECT = """SELECT number, id, state, seen_at, record, lesson, incident IS NOT NULL
    FROM incidents LEFT JOIN exhibits ON incident = number"""


@dataclass(frozen=True)
class Entry:
    number: int
    """Rises with each new incident in the store."""
    id: str
    state: str
    """The kind of its last event."""
    seen_at: str
    incident: dict[str, Any]
    lesson: str | None
    """The digest of the lesson that was made of it, which may have been undone since."""
    has_exhibit: bool


@dataclass(frozen=True)
class IncidentLog:
    store: Store

    def put(self, key: str, state: str, incident: dict[str, Any], exhibit: Arrays | None) -> None:
        """Add an incident, or bring it up to date. Without an exhibit, it keeps the one it has."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        # A file's name can hold bytes that are no text.
        record = json.dumps(incident, ensure_ascii=False).encode(errors="replace").decode()
        with self.store.transaction(write=True) as connection:
            connection.execute(
                "INSERT INTO incidents (id, task, state, seen_at, record) VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
                (key, incident["task"], state, now, record),
            )
            if exhibit is not None:
                query = "SELECT number FROM incidents WHERE id = ?"
                (number,) = connection.execute(query, (key,)).fetchone()
                row = number, codec.pack(exhibit)
                connection.execute("INSERT OR REPLACE INTO exhibits VALUES (?, ?)", row)
                oldest = number - MOST_EXHIBITS
                connection.execute("DELETE FROM exhibits WHERE incident <= ?", (oldest,))

    def mark_taught(self, key: str, lesson: str) -> None:
        with self.store.transaction(write=True) as connection:
            connection.execute("UPDATE incidents SET lesson = ? WHERE id = ?", (lesson, key))

    def entry(self, key: str) -> Entry | None:
        return next(iter(self._entries("WHERE id = ?", key)), None)

    def latest(self, task: str | None, before: int | None, limit: int) -> list[Entry]:
        """Newest first, of one task or all, with numbers under `before`."""
        return self._entries(
            "WHERE (?1 IS NULL OR task = ?1) AND (?2 IS NULL OR number < ?2)"
            " ORDER BY number DESC LIMIT ?3",
            *(task, before, limit),
        )

    def exhibit(self, key: str) -> Arrays | None:
        query = "SELECT content FROM exhibits JOIN incidents ON incident = number WHERE id = ?"
        with self.store.transaction() as connection:
            row = connection.execute(query, (key,)).fetchone()
        return row and codec.unpack(row[0])

    def counts(self) -> dict[str | None, tuple[int, int]]:
        """For each task with any incidents: how many are open, and how many there have been."""
        query = "SELECT task, sum(state = 'opened'), count(*) FROM incidents GROUP BY task"
        with self.store.transaction() as connection:
            return {task: (going, total) for task, going, total in connection.execute(query)}

    def last_seen(self) -> dict[str | None, datetime]:
        """For each task, when its latest incident was found, of those that were not withdrawn."""
        query = "SELECT task, max(seen_at) FROM incidents WHERE state != 'withdrawn' GROUP BY task"
        with self.store.transaction() as connection:
            return {task: datetime.fromisoformat(at) for task, at in connection.execute(query)}

    def _entries(self, clause: str, *parameters: object) -> list[Entry]:
        with self.store.transaction() as connection:
            rows = connection.execute(f"{SELECT} {clause}", parameters).fetchall()
        return [
            Entry(number, key, state, seen_at, json.loads(record), lesson, bool(shown))
            for number, key, state, seen_at, record, lesson, shown in rows
        ]


def drop_history(store: Store, task: str) -> None:
    """Remove the incidents and the streams of a task that is gone, with the data in them."""
    with store.transaction(write=True) as connection:
        own = "SELECT number FROM incidents WHERE task = ?"
        connection.execute(f"DELETE FROM exhibits WHERE incident IN ({own})", (task,))
        for table in ("incidents", "streams", "pulses"):
            connection.execute(f"DELETE FROM {table} WHERE task = ?", (task,))
