"""Where each live stream stands, so that it goes on after a restart.

A stream's status is small, and written with every push. The rest is written only after a look.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wonted.arrays import Floats
from wonted.store.tables import Store

IS_OPEN = "(task, feed) IN (SELECT task, feed FROM streams)"


@dataclass(frozen=True)
class StreamStatus:
    feed: str
    rows: int
    score: float | None
    """Of the newest row that was looked at. None while the feed is silent."""
    pushed_at: float
    """When the stream last took anything, in Unix seconds."""


class SavedStream(NamedTuple):
    snapshot: tuple[str, bytes, bytes, str]
    scores: Floats
    pushed_at: float
    pause: float


@dataclass(frozen=True)
class StreamLog:
    """The streams of one feed, such as "http". Another feed of the same task has its own."""

    store: Store
    feed: str
    owner: str = ""
    """Tells apart the processes of one feed. Each looks after the streams that it pushed last."""

    def put_status(
        self, task: str, status: StreamStatus, pause: float, unseen: bytes, tags: str
    ) -> None:
        row = task, self.feed, status.rows, status.score, status.pushed_at, unseen
        with self.store.transaction(write=True) as connection:
            statement = "INSERT OR REPLACE INTO pulses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            connection.execute(statement, (*row, self.owner, pause, tags))

    def put_look(self, task: str, state: str, seen: bytes, scores: Floats) -> None:
        row = task, self.feed, state, seen, scores.astype("<f4").tobytes()
        with self.store.transaction(write=True) as connection:
            connection.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?, ?)", row)

    def saved(self, task: str) -> SavedStream | None:
        with self.store.transaction() as connection:
            row = connection.execute(
                "SELECT state, seen, unseen, tags, scores, pushed_at, pause"
                " FROM streams JOIN pulses USING (task, feed) WHERE task = ? AND feed = ?",
                (task, self.feed),
            ).fetchone()
        return row and SavedStream(row[:4], np.frombuffer(row[4], "<f4"), *row[5:])

    def scores(self, task: str) -> Floats:
        """The latest, up to the newest row that was looked at."""
        query = "SELECT scores FROM streams WHERE task = ? AND feed = ?"
        with self.store.transaction() as connection:
            row = connection.execute(query, (task, self.feed)).fetchone()
        return np.frombuffer(row[0] if row else b"", "<f4")

    def tasks(self) -> list[str]:
        """Those whose stream is open, and this owner's or nobody's."""
        query = f"SELECT task FROM pulses WHERE feed = ? AND owner IN (?, '') AND {IS_OPEN}"
        with self.store.transaction() as connection:
            return [task for (task,) in connection.execute(query, (self.feed, self.owner))]

    def end(self, task: str) -> None:
        """Only the status stays, to tell when the last row came."""
        with self.store.transaction(write=True) as connection:
            connection.execute("DELETE FROM streams WHERE task = ? AND feed = ?", (task, self.feed))

    def drop(self, task: str) -> None:
        with self.store.transaction(write=True) as connection:
            self.end(task)
            connection.execute("DELETE FROM pulses WHERE task = ? AND feed = ?", (task, self.feed))


def stream_statuses(store: Store, ended: bool = False) -> dict[str, StreamStatus]:
    """For each task with an open stream, or with `ended` any, that of the feed that pushed last."""
    query = f"SELECT task, feed, rows, score, pushed_at FROM pulses WHERE ? OR {IS_OPEN}"
    with store.transaction() as connection:
        rows = connection.execute(f"{query} ORDER BY pushed_at", (ended,))
        return {task: StreamStatus(*rest) for task, *rest in rows}
