"""Tasks, incidents and results as JSON values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from wonted.detector import Receipt
from wonted.live.exhibits import Excerpt
from wonted.live.journal import has_examples, teachable
from wonted.live.monitor import Pushed
from wonted.live.web.bodies import UPLOADS
from wonted.store.database import StoreError
from wonted.store.history import Trace
from wonted.store.incidents import Entry, IncidentLog
from wonted.store.records import Fault, LessonRecord, Task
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
            "threshold": task.settings.threshold,
            "limits": task.settings.limits,
            "kinds": task.settings.model.get("kind", {}),
            "context": task.settings.model.get("context", ()),
            "cycle": task.settings.model.get("cycle"),
            "faults": len(task.faults),
            "replaces": task.replaced is not None,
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
            "source": entry.source,
            "acknowledged": entry.acknowledged,
            "has_examples": has_examples(entry),
            "has_exhibit": entry.has_exhibit,
            "teachable": teachable(entry),
            "lesson": entry.lesson and _number(task_named(entry.incident["task"]), entry.lesson),
        }
        for entry in entries
    ]


def lesson(record: LessonRecord) -> Json:
    shown = {name: getattr(record, name) for name in ("number", "count", "taught_at", "role")}
    return {**shown, "source": _source(record)}


def fault(record: Fault) -> Json:
    shown = {name: getattr(record, name) for name in ("name", "count", "added_at")}
    return {**shown, "source": _source(record)}


def receipt(taught: Receipt, shown: Callable[[str], str] = str, notes: Sequence[str] = ()) -> Json:
    lessons = {name: record and lesson(record) for name, record in taught.lessons.items()}
    told = {name: [*notes, *map(shown, own)] for name, own in taught.notes.items()}
    return {"lessons": lessons, "notes": told}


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
    """`times` are in Unix seconds. The `expected` band of one of the `totals` is for its rate."""
    return {
        "start": rows.start - rows.first,
        "stop": rows.stop - rows.first,
        "channels": dict(zip(rows.channels, rows.values.T.tolist(), strict=True)),
        "expected": dict(zip(rows.channels, rows.bands.T.tolist(), strict=True)),
        "totals": rows.totals,
        "times": (rows.times / 1e9).tolist(),
        "zoned": rows.zone is not None,
    }


def trace(points: Trace, channels: Sequence[str] | None) -> Json:
    """Each of `values` and `expected` is the low edge and the high. `gaps` are the points that
    follow a pause."""
    edges = np.stack([points.lows, points.highs], axis=1).T  # [channels, 2, edges, points]
    return {
        "zoned": points.zoned,
        "times": points.times.tolist(),
        "gaps": (np.flatnonzero(points.times[1:] > points.ends[:-1]) + 1).tolist(),
        "scores": points.scores.tolist(),
        "channels": {
            name: {"values": values.tolist(), "expected": expected.tolist()}
            for name, (values, expected) in zip(points.channels, edges, strict=True)
            if channels is None or name in channels
        },
    }


def _source(record: LessonRecord | Fault) -> str:
    return "an upload" if UPLOADS in record.source else record.source


def _number(task: Task | None, digest: str) -> int | None:
    return next((x.number for x in (task.lessons if task else ()) if x.digest == digest), None)
