"""Every incident that was reported, what people made of it, and for the latest ones their data."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from wonted.arrays import Arrays
from wonted.incident import SEVERITIES, Severity
from wonted.store import codec
from wonted.store.records import timestamp_now
from wonted.store.tables import Store

# Records are small and stay for good. An incident's data can be a whole photo.
MOST_WITH_DATA = 1000
SELECT = """SELECT number, id, state, seen_at, record, lesson, source, acknowledged,
    number IN (SELECT incident FROM exhibits) FROM incidents"""
# The order of the indexes that lists are read from.
OPEN_FIRST = "state != 'opened', number DESC"

State = Literal["open", "waiting", "acknowledged", "over", "found", "withdrawn"]
STATES: dict[State, str] = {
    "open": "state = 'opened'",
    "waiting": "NOT acknowledged AND state != 'withdrawn'",
    "acknowledged": "acknowledged",
    "over": "state IN ('recovered', 'closed')",
    "found": "state = 'found'",
    "withdrawn": "state = 'withdrawn'",
}


@dataclass(frozen=True)
class Entry:
    """A stored incident."""

    number: int
    """Rises with each new incident in the store."""
    id: str
    state: str
    """The kind of its last event."""
    seen_at: str
    incident: dict[str, Any]
    lesson: str | None
    """The digest of the lesson that was made of it, which may have been undone since."""
    source: str | None
    """The file that a check found it in."""
    acknowledged: bool
    has_data: bool


@dataclass(frozen=True)
class Filter:
    """Which incidents to list. A date is when one began or, for data without times, was found."""

    task: str | None = None
    state: State | None = None
    severity: Severity | None = None
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None
    """Only those with a lower number."""

    def sql(self) -> tuple[str, list[object]]:
        conditions, values = [STATES[self.state] if self.state else "1"], list[object]()
        severity = self.severity and SEVERITIES.index(self.severity)
        for test, value in (("task =", self.task), ("severity =", severity)):
            if value is not None:
                conditions.append(f"{test} ?")
                values.append(value)
        if self.before is not None:
            conditions.append("number < ?")
            values.append(self.before)
        for sign, moment in ((">=", self.since), ("<", self.until)):
            if moment is not None:  # a time without a zone is compared as the clock shows it
                conditions.append(f"began {sign} iif(zoned, ?, ?)")
                values += [unix_seconds(moment), unix_seconds(moment.replace(tzinfo=None))]
        return " AND ".join(conditions), values


@dataclass(frozen=True)
class IncidentLog:
    store: Store

    def put(self, key: str, state: str, incident: dict[str, Any], data: Arrays | None) -> None:
        """Add an incident, or bring it up to date. Without `data`, it keeps what it has.

        One that grows more severe, or opens again, needs acknowledging again.
        """
        now = timestamp_now()
        began = datetime.fromisoformat(incident.get("start") or now)
        record = _storable(json.dumps(incident, ensure_ascii=False))
        rank = SEVERITIES.index(incident["severity"]), incident["peak"]
        row = key, incident["task"], state, now, record, *rank, unix_seconds(began)
        with self.store.transaction(write=True) as connection:
            connection.execute(
                """INSERT INTO incidents
                (id, task, state, seen_at, record, severity, peak, began, zoned)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
                state = excluded.state, record = excluded.record, severity = excluded.severity,
                peak = excluded.peak,
                acknowledged = acknowledged AND excluded.severity <= severity
                    AND (state = 'opened' OR excluded.state != 'opened')""",
                (*row, began.tzinfo is not None),
            )
            if data is not None:
                query = "SELECT number FROM incidents WHERE id = ?"
                (number,) = connection.execute(query, (key,)).fetchone()
                statement = "INSERT OR REPLACE INTO exhibits VALUES (?, ?)"
                connection.execute(statement, (number, codec.pack(data)))
                oldest = number - MOST_WITH_DATA
                connection.execute("DELETE FROM exhibits WHERE incident <= ?", (oldest,))

    def mark_source(self, key: str, source: str, origin: str) -> None:
        """`origin` is the same for every check of the same data against the same task."""
        statement = "UPDATE incidents SET source = ?, origin = ? WHERE id = ?"
        self.store.write(statement, _storable(source), origin, key)

    def mark_taught(self, key: str, lesson: str) -> None:
        self.store.write(
            "UPDATE incidents SET lesson = ?, acknowledged = 1 WHERE id = ?", lesson, key
        )

    def acknowledge(self, key: str, acknowledged: bool = True) -> None:
        self.store.write("UPDATE incidents SET acknowledged = ? WHERE id = ?", acknowledged, key)

    def acknowledge_all(self, chosen: Filter) -> int:
        where, values = chosen.sql()
        statement = f"UPDATE incidents SET acknowledged = 1 WHERE {STATES['waiting']} AND {where}"
        return self.store.write(statement, *values)

    def comment(self, key: str, text: str) -> None:
        self.store.write(
            "INSERT INTO comments VALUES (?, ?, ?)", key, timestamp_now(), _storable(text)
        )

    def comments(self, keys: list[str]) -> dict[str, list[tuple[str, str]]]:
        """For each of these incidents, the time and the text of its comments."""
        query = "SELECT id, at, text FROM comments WHERE id IN (SELECT value FROM json_each(?))"
        found: dict[str, list[tuple[str, str]]] = {key: [] for key in keys}
        for key, at, text in self.store.read(f"{query} ORDER BY rowid", json.dumps(keys)):
            found[key].append((at, text))
        return found

    def entry(self, key: str) -> Entry | None:
        return next(iter(self._entries("WHERE id = ?", key)), None)

    def from_origin(self, origin: str) -> list[Entry]:
        return self._entries("WHERE origin = ?", origin)

    def find(
        self, chosen: Filter, limit: int, offset: int = 0, open_first: bool = False
    ) -> list[Entry]:
        """Newest first."""
        (where, values), order = chosen.sql(), OPEN_FIRST if open_first else "number DESC"
        numbers = f"SELECT number FROM incidents WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
        clause = f"WHERE number IN ({numbers}) ORDER BY {order}"
        return self._entries(clause, *values, limit, offset)

    def count(self, chosen: Filter) -> int:
        where, values = chosen.sql()
        tallied = (chosen.since, chosen.until, chosen.before) == (None, None, None)
        counting = "total(count) FROM tallies" if tallied else "count(*) FROM incidents"
        return int(self.store.read(f"SELECT {counting} WHERE {where}", *values)[0][0])

    def data(self, key: str) -> Arrays | None:
        """The incident's rows or photo, if they are still kept."""
        query = "SELECT content FROM exhibits JOIN incidents ON incident = number WHERE id = ?"
        return next((codec.unpack(content) for (content,) in self.store.read(query, key)), None)

    def counts(self) -> dict[str | None, tuple[int, int]]:
        """For each task with any incidents: how many are open, and how many there have been."""
        query = "SELECT task, sum(count * (state = 'opened')), sum(count) FROM tallies GROUP BY 1"
        return {
            task or None: (opened, total) for task, opened, total in self.store.read(query) if total
        }

    def open_incidents(self) -> list[tuple[str, int, float | None, str]]:
        """The task, severity, peak and id of each open incident."""
        query = "SELECT task, severity, peak, id FROM incidents WHERE (state != 'opened') = 0"
        return self.store.read(query)

    def waiting(self) -> dict[str, tuple[int, int, bool]]:
        """For each task with incidents that nobody has acknowledged: how many, their highest
        severity, and whether any came from a stream. Incidents without a task are under ""."""
        rows = self.store.read(
            "SELECT task, sum(count), max(severity), max(state != 'found') FROM tallies"
            f" WHERE count AND {STATES['waiting']} GROUP BY task"
        )
        return {task: (count, severity, bool(streamed)) for task, count, severity, streamed in rows}

    def last_seen(self) -> dict[str | None, datetime]:
        """For each task, when its latest incident was found, of those that were not withdrawn."""
        query = "SELECT task, max(seen_at) FROM incidents WHERE state != 'withdrawn' GROUP BY task"
        return {task: datetime.fromisoformat(at) for task, at in self.store.read(query)}

    def _entries(self, clause: str, *parameters: object) -> list[Entry]:
        rows = self.store.read(f"{SELECT} {clause}", *parameters)
        return [
            Entry(number, key, state, at, json.loads(record), lesson, file, bool(seen), bool(kept))
            for number, key, state, at, record, lesson, file, seen, kept in rows
        ]


def drop_history(store: Store, task: str) -> None:
    """Remove the incidents and the streams of a task that is gone, with the data in them."""
    with store.transaction(write=True) as connection:
        own = "FROM incidents WHERE task = ?"
        connection.execute(f"DELETE FROM exhibits WHERE incident IN (SELECT number {own})", (task,))
        connection.execute(f"DELETE FROM comments WHERE id IN (SELECT id {own})", (task,))
        for table in ("incidents", "tallies", "history", "streams", "pulses"):
            connection.execute(f"DELETE FROM {table} WHERE task = ?", (task,))


def copy_history(source: Store, target: Store, task: str) -> None:
    """Copy what `drop_history` removes, but for the streams: so no incident is open there."""
    with source.transaction() as old, target.transaction(write=True) as new:

        def insert(table: str, *row: object) -> int | None:
            marks = ", ".join("?" * len(row))
            return new.execute(f"INSERT INTO {table} VALUES ({marks})", row).lastrowid

        for number, key, _, state, *rest in old.execute(
            "SELECT * FROM incidents WHERE task = ? ORDER BY number", (task,)
        ):
            taken = new.execute("SELECT 1 FROM incidents WHERE number = ?", (number,)).fetchone()
            state = "closed" if state in ("opened", "recovered") else state
            copy = insert("incidents", None if taken else number, key, task, state, *rest)
            for row in old.execute("SELECT content FROM exhibits WHERE incident = ?", (number,)):
                insert("exhibits", copy, *row)
            for row in old.execute("SELECT * FROM comments WHERE id = ? ORDER BY rowid", (key,)):
                insert("comments", *row)
        for row in old.execute("SELECT * FROM history WHERE task = ?", (task,)):
            insert("history", *row)


def unix_seconds(moment: datetime) -> float:
    """A time without a zone is taken for UTC, so that it reads back as it was written."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _storable(text: str) -> str:
    """A file's name can hold bytes that are not valid Unicode."""
    return text.encode(errors="replace").decode()
