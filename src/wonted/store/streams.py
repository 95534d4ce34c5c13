"""Where each live stream stands, so that it goes on after a restart.

A stream's pulse is small, and written with every push. The rest is written only after a look.
"""

import time
from dataclasses import dataclass

import numpy as np

from wonted.arrays import Floats
from wonted.store.tables import Store


@dataclass(frozen=True)
class Pulse:
    feed: str
    rows: int
    score: float | None
    """Of the newest row that was looked at."""
    pushed_at: float
    """In Unix seconds."""


@dataclass(frozen=True)
class StreamLog:
    """The streams of one feed, such as "http". Another feed of the same task has its own."""

    store: Store
    feed: str

    def put_pulse(self, task: str, rows: int, score: float | None, unseen: bytes) -> None:
        with self.store.transaction(write=True) as connection:
            connection.execute(
                "INSERT INTO pulses VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (task, feed) DO UPDATE"
                " SET pushed_at = iif(rows = excluded.rows, pushed_at, excluded.pushed_at),"
                " rows = excluded.rows, score = excluded.score, unseen = excluded.unseen",
                (task, self.feed, rows, score, time.time(), unseen),
            )

    def put_look(self, task: str, state: str, seen: bytes, scores: Floats) -> None:
        row = task, self.feed, state, seen, scores.astype("<f4").tobytes()
        with self.store.transaction(write=True) as connection:
            connection.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?, ?)", row)

    def saved(self, task: str) -> tuple[str, bytes, bytes] | None:
        """The state, and the seen and the unseen rows."""
        with self.store.transaction() as connection:
            return connection.execute(
                "SELECT state, seen, unseen FROM streams JOIN pulses USING (task, feed)"
                " WHERE task = ? AND feed = ?",
                (task, self.feed),
            ).fetchone()

    def scores(self, task: str) -> Floats:
        """The latest, up to the newest row that was looked at."""
        query = "SELECT scores FROM streams WHERE task = ? AND feed = ?"
        with self.store.transaction() as connection:
            row = connection.execute(query, (task, self.feed)).fetchone()
        return np.frombuffer(row[0] if row else b"", "<f4")

    def tasks(self) -> list[str]:
        """Those whose stream is open."""
        return self._tasks("(task, feed) IN (SELECT task, feed FROM streams)")

    def waiting(self, task: str) -> bool:
        """Whether its stream has unseen rows."""
        return bool(self._tasks("task = ? AND length(unseen)", task))

    def silent(self, seconds: float) -> list[str]:
        """The tasks with unseen rows, the last of which came at least that long ago."""
        return self._tasks("length(unseen) AND pushed_at <= ?", time.time() - seconds)

    def end(self, task: str) -> None:
        """Only the pulse stays, to tell when the last row came."""
        with self.store.transaction(write=True) as connection:
            connection.execute("DELETE FROM streams WHERE task = ? AND feed = ?", (task, self.feed))

    def drop(self, task: str) -> None:
        with self.store.transaction(write=True) as connection:
            for table in ("streams", "pulses"):
                statement = f"DELETE FROM {table} WHERE task = ? AND feed = ?"
                connection.execute(statement, (task, self.feed))

    def _tasks(self, condition: str, *parameters: object) -> list[str]:
        query = f"SELECT task FROM pulses WHERE feed = ? AND {condition}"
        with self.store.transaction() as connection:
            return [task for (task,) in connection.execute(query, (self.feed, *parameters))]


def pulses(store: Store, ended: bool = False) -> dict[str, Pulse]:
    """For each task with an open stream, or with `ended` any, that of the feed that pushed last."""
    query = (
        "SELECT task, feed, rows, score, pushed_at FROM pulses"
        " WHERE ? OR (task, feed) IN (SELECT task, feed FROM streams) ORDER BY pushed_at"
    )
    with store.transaction() as connection:
        return {task: Pulse(*rest) for task, *rest in connection.execute(query, (ended,))}
