"""Tasks, incidents and results as JSON values."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from typing import Any

from fastapi.responses import JSONResponse
from pydantic_core import to_json

from wonted.detector import Receipt
from wonted.live.exhibits import Excerpt
from wonted.live.journal import teachable
from wonted.live.monitor import Pushed
from wonted.live.web.bodies import UPLOADS
from wonted.store.database import StoreError
from wonted.store.incidents import Entry, IncidentLog
from wonted.store.records import LessonRecord, Task
from wonted.store.streams import pulses
from wonted.store.tables import Store

Json = dict[str, Any]


class Answer(JSONResponse):
    """With null for a score that is NaN, and several times as fast on long lists of them."""

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


def cause(error: Exception, store: Store) -> str:
    """An error's message, without the place where the server keeps its store."""
    message = str(error).encode(errors="replace").decode()
    return message if store.path is None else message.replace(str(store.path), "The store")


def status(error: Exception) -> int:
    """A request that failed because of the store is worth repeating."""
    return 503 if isinstance(error, StoreError) else 422


def tasks(store: Store, names: Iterable[str]) -> list[Json]:
    """Those with open incidents first."""
    with store.transaction():
        streams, counts = pulses(store), IncidentLog(store).counts()
        known = [task for name in names if (task := store.task(name))]
    listed = [
        {
            "name": task.name,
            "kind": task.settings.kind,
            "method": task.settings.method,
            "channels": task.settings.reading.get("channels"),
            "lessons": [lesson(record) for record in task.lessons],
            "stream": asdict(streams[task.name]) if task.name in streams else None,
            "open_incidents": counts.get(task.name, (0, 0))[0],
            "incidents": counts.get(task.name, (0, 0))[1],
        }
        for task in known
    ]
    return sorted(listed, key=lambda task: not task["open_incidents"])


def incidents(store: Store, entries: Iterable[Entry]) -> list[Json]:
    task_named = cache(store.task)
    return [
        {
            "id": entry.id,
            "number": entry.number,
            "state": entry.state,
            "seen_at": entry.seen_at,
            **entry.incident,
            "has_exhibit": entry.has_exhibit,
            "teachable": teachable(entry),
            "lesson": entry.lesson and _number(task_named(entry.incident["task"]), entry.lesson),
        }
        for entry in entries
    ]


def lesson(record: LessonRecord) -> Json:
    shown = {name: getattr(record, name) for name in ("number", "count", "taught_at")}
    return {**shown, "source": "an upload" if UPLOADS in record.source else record.source}


def receipt(taught: Receipt, hidden: str = "") -> Json:
    lessons = {name: record and lesson(record) for name, record in taught.lessons.items()}
    notes = {name: [n.replace(hidden, "") for n in own] for name, own in taught.notes.items()}
    return {"lessons": lessons, "notes": notes}


def pushed(answer: Pushed) -> Json:
    update = answer.update
    return {
        "rows": answer.rows,
        "first_row": int(update.parts[0].series.positions[0]) if len(update.scores) else None,
        "scores": update.scores.tolist(),
        "events": [event.to_dict() for event in update.events],
        "notes": update.notes,
    }


def excerpt(rows: Excerpt) -> Json:
    channels = dict(zip(rows.channels, rows.values.T.tolist(), strict=True))
    return {"start": rows.start - rows.first, "stop": rows.stop - rows.first, "channels": channels}


def _number(task: Task | None, digest: str) -> int | None:
    return next((x.number for x in (task.lessons if task else ()) if x.digest == digest), None)
