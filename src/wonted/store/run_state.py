"""What `watch`, `serve` and `fleet` keep between runs, so that none repeats or loses work."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wonted.store.codec import digest_of
from wonted.store.tables import Store


def fingerprint(files: Iterable[Path], *others: object) -> str:
    """Something that changes when any of the files does, or the `repr` of anything else given."""
    stats = [(file.absolute(), file.stat()) for file in files]
    stamps = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return digest_of(ascii((stamps, others)).encode())


@dataclass(frozen=True)
class ProcessedFiles:
    store: Store
    purpose: str

    def outcome(self, name: str, mark: str) -> Any:
        """What came of the chore, if it was last done with that mark. Otherwise None."""
        query = "SELECT outcome FROM chores WHERE purpose = ? AND name = ? AND mark = ?"
        with self.store.transaction() as connection:
            row = connection.execute(query, (self.purpose, ascii(name), mark)).fetchone()
        return row and json.loads(row[0])

    def put(self, name: str, mark: str, outcome: Any) -> None:
        row = self.purpose, ascii(name), mark, json.dumps(outcome)  # a file's name may be no text
        with self.store.transaction(write=True) as connection:
            connection.execute("INSERT OR REPLACE INTO chores VALUES (?, ?, ?, ?)", row)


@dataclass(frozen=True)
class Outbox:
    store: Store
    receiver: str

    def put(self, events: Iterable[dict[str, Any]]) -> None:
        rows = [(self.receiver, json.dumps(event)) for event in events]
        with self.store.transaction(write=True) as connection:
            connection.executemany("INSERT INTO outbox (receiver, event) VALUES (?, ?)", rows)

    def oldest(self, most: int) -> dict[int, dict[str, Any]]:
        """In order, by their numbers."""
        query = "SELECT number, event FROM outbox WHERE receiver = ? ORDER BY number LIMIT ?"
        with self.store.transaction() as connection:
            rows = connection.execute(query, (self.receiver, most)).fetchall()
        return {number: json.loads(event) for number, event in rows}

    def count(self) -> int:
        query = "SELECT count(*) FROM outbox WHERE receiver = ?"
        with self.store.transaction() as connection:
            return connection.execute(query, (self.receiver,)).fetchone()[0]

    def remove_through(self, number: int) -> None:
        statement = "DELETE FROM outbox WHERE receiver = ? AND number <= ?"
        with self.store.transaction(write=True) as connection:
            connection.execute(statement, (self.receiver, number))


@dataclass(frozen=True)
class SourceState:
    store: Store
    source: str

    def get(self, key: str) -> str | None:
        query = "SELECT value FROM sources WHERE source = ? AND key = ?"
        with self.store.transaction() as connection:
            row = connection.execute(query, (self.source, key)).fetchone()
        return row and row[0]

    def put(self, key: str, value: str) -> None:
        with self.store.transaction(write=True) as connection:
            row = self.source, key, value
            connection.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?)", row)
