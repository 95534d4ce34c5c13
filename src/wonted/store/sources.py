"""What a source of rows must remember between runs, such as its name at a broker."""

from dataclasses import dataclass

from wonted.store.tables import Store


@dataclass(frozen=True)
class SourceMemory:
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
