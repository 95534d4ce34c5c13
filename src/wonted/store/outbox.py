"""Events that wait for a receiver. They are written with their incidents, so no kill loses one."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from wonted.store.tables import Store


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
