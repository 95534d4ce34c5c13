"""Where each live stream stands, so that it goes on after a restart.

A stream's status is small, and written with every push. Its snapshot is written only once rows
have been scored.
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
    """The score of the newest scored row. None while the feed is silent."""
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
        statement = "INSERT OR REPLACE INTO pulses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.store.write(statement, *row, self.owner, pause, tags)

    def put_snapshot(self, task: str, state: str, seen: bytes, scores: Floats) -> None:
        row = task, self.feed, state, seen, scores.astype("<f4").tobytes()
        self.store.write("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?, ?)", *row)

    def saved(self, task: str) -> SavedStream | None:
        query = (
            "SELECT state, seen, unseen, tags, scores, pushed_at, pause"
            " FROM streams JOIN pulses USING (task, feed) WHERE task = ? AND feed = ?"
        )
        for row in self.store.read(query, task, self.feed):
            return SavedStream(row[:4], np.frombuffer(row[4], "<f4"), *row[5:])
        return None

    def scores(self, task: str) -> Floats:
        """The latest scores, up to the newest row that was scored."""
        query = "SELECT scores FROM streams WHERE task = ? AND feed = ?"
        rows = self.store.read(query, task, self.feed)
        return np.frombuffer(rows[0][0] if rows else b"", "<f4")

    def tasks(self) -> list[str]:
        """The tasks with an open stream that belongs to this owner, or to none."""
        query = f"SELECT task FROM pulses WHERE feed = ? AND owner IN (?, '') AND {IS_OPEN}"
        return [task for (task,) in self.store.read(query, self.feed, self.owner)]

    def end(self, task: str) -> None:
        """Only the status stays, to tell when the last row came."""
        self.store.write("DELETE FROM streams WHERE task = ? AND feed = ?", task, self.feed)

    def drop(self, task: str) -> None:
        with self.store.transaction(write=True):
            self.end(task)
            self.store.write("DELETE FROM pulses WHERE task = ? AND feed = ?", task, self.feed)


def stream_statuses(store: Store, ended: bool = False) -> dict[str, StreamStatus]:
    """Each task's open stream, or with `ended` any. Of several feeds, the last to push counts."""
    query = f"SELECT task, feed, rows, score, pushed_at FROM pulses WHERE ? OR {IS_OPEN}"
    rows = store.read(f"{query} ORDER BY pushed_at", ended)
    return {task: StreamStatus(*rest) for task, *rest in rows}
