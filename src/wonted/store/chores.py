"""Work on files that is done, so that a restart or a rerun does not do it again."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wonted.store.codec import digest_of
from wonted.store.tables import Store


def mark_of(files: Iterable[Path], *others: object) -> str:
    """Something that changes when any of the files does, or the `repr` of anything else given."""
    stats = [(file.absolute(), file.stat()) for file in files]
    stamps = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return digest_of(ascii((stamps, others)).encode())


@dataclass(frozen=True)
class Chores:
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
