"""Tasks, incidents, results and photos as JSON values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from wonted.arrays import Arrays
from wonted.detector import Receipt
from wonted.live.feedback import has_examples, teachable
from wonted.live.incident_data import PICTURE_PIXELS, Excerpt, jpeg
from wonted.live.monitor import Pushed
from wonted.live.web.bodies import UPLOADS
from wonted.report.page import data_uri
from wonted.store.database import StoreError
from wonted.store.history import Trace
from wonted.store.incident_log import Entry, IncidentLog
from wonted.store.records import Fault, LessonRecord, Task
from wonted.store.stream_log import stream_statuses
from wonted.store.tables import Store
from wonted.tasks.learning import material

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
        streams, counts = stream_statuses(store), IncidentLog(store).counts()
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
            "has_exhibit": entry.has_data,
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


if TYPE_CHECKING:
    from wonted.images.result import Verdict

THUMBNAIL_PIXELS = 240**2


def thumbnail(verdict: Verdict) -> str | None:
    from wonted.reading.images import shrunk

    if verdict.heat is None:
        return None
    picture = shrunk(verdict.picture(THUMBNAIL_PIXELS), THUMBNAIL_PIXELS)
    return data_uri(jpeg(verdict.overlay(picture)), "jpeg")


def pictures(store: Store, task: str | None, data: Arrays) -> Json:
    """From what `photo_data` gave. What format 1 stored has no good photo."""
    files = {name: array.tobytes() for name, array in data.items()}
    shown = {"plain": _large(files["photo"]), "heat": data_uri(files["picture"], "jpeg")}
    if "good" not in files:
        return shown
    name = files["good name"].decode()
    good = _large(_taught_file(store, task, name) or files["good"])
    return shown | {"good": good, "good_name": PurePath(name).name}


def _taught_file(store: Store, name: str | None, photo: str) -> bytes | None:
    """A lesson holds a photo at a larger size than its thumbnail's."""
    if name is None or (task := store.task(name)) is None:
        return None
    # A name that several lessons have, such as "image 0", does not tell which photo is meant.
    lessons = [lesson for lesson in task.baseline if photo in lesson.about.get("names", ())]
    if len(lessons) != 1:
        return None
    place = lessons[0].about["names"].index(photo)
    return material(store, task, lessons[0]).arrays[str(place)].tobytes()


def _large(file: bytes) -> str:
    from wonted.reading.images import read_photo, shrunk

    picture = read_photo(file, PICTURE_PIXELS).picture
    return data_uri(jpeg(shrunk(picture, PICTURE_PIXELS)), "jpeg")
