"""What `watch`, `serve` and `fleet` keep between runs, so that none repeats or loses work."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wonted.store.codec import digest_of
from wonted.store.tables import Store


def fingerprint(files: Iterable[Path], *others: object) -> str:
    """A digest of the files' paths, sizes and modification times, and of the others' `repr`."""
    stats = [(file.absolute(), file.stat()) for file in files]
    stamps = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return digest_of(ascii((stamps, others)).encode())


@dataclass(frozen=True)
class ProcessedFiles:
    """The outcome of each input that a command has processed."""

    store: Store
    command: str

    def outcome(self, name: str, fingerprint: str) -> Any:
        """None unless the input was last processed with this fingerprint."""
        query = "SELECT outcome FROM chores WHERE purpose = ? AND name = ? AND mark = ?"
        rows = self.store.read(query, self.command, ascii(name), fingerprint)
        return json.loads(rows[0][0]) if rows else None

    def put(self, name: str, fingerprint: str, outcome: Any) -> None:
        # A file's name need not be valid Unicode.
        row = self.command, ascii(name), fingerprint, json.dumps(outcome)
        self.store.write("INSERT OR REPLACE INTO chores VALUES (?, ?, ?, ?)", *row)


@dataclass(frozen=True)
class Outbox:
    """Events that wait for a receiver. They are committed with their incidents, so none is lost."""

    store: Store
    receiver: str

    def put(self, events: Iterable[dict[str, Any]]) -> None:
        rows = [(self.receiver, json.dumps(event)) for event in events]
        with self.store.transaction(write=True) as connection:
            connection.executemany("INSERT INTO outbox (receiver, event) VALUES (?, ?)", rows)

    def oldest(self, limit: int, after: int = 0) -> dict[int, dict[str, Any]]:
        """Events by their numbers, in order."""
        query = "SELECT number, event FROM outbox WHERE receiver = ? AND number > ?"
        rows = self.store.read(f"{query} ORDER BY number LIMIT ?", self.receiver, after, limit)
        return {number: json.loads(event) for number, event in rows}

    def count(self) -> int:
        query = "SELECT count(*) FROM outbox WHERE receiver = ?"
        return self.store.read(query, self.receiver)[0][0]

    def remove_through(self, number: int) -> None:
        statement = "DELETE FROM outbox WHERE receiver = ? AND number <= ?"
        self.store.write(statement, self.receiver, number)


@dataclass(frozen=True)
class SourceState:
    """Keys and values of one source of rows, such as its client id at a broker."""

    store: Store
    source: str

    def get(self, key: str) -> str | None:
        query = "SELECT value FROM sources WHERE source = ? AND key = ?"
        return next((value for (value,) in self.store.read(query, self.source, key)), None)

    def put(self, key: str, value: str) -> None:
        self.store.write("INSERT OR REPLACE INTO sources VALUES (?, ?, ?)", self.source, key, value)
