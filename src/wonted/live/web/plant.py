"""What needs attention now: every task with its state, worst first."""

import time
from collections import Counter
from typing import Annotated, Any, Literal, get_args

import numpy as np
from fastapi import APIRouter, Query

from wonted.live.web.parameters import Offset, Running
from wonted.live.web.responses import Answer, Json
from wonted.store.incident_log import Filter, IncidentLog
from wonted.store.stream_log import StreamLog, StreamStatus, stream_statuses
from wonted.store.tables import Store

State = Literal["alarming", "silent", "recovered", "flagged", "healthy", "idle"]
STATES: tuple[State, ...] = get_args(State)
# A watcher tells of a silent feed. This long without a row, nothing may be watching any more.
UNWATCHED_SECONDS, UNWATCHED_STEPS = 600, 10
SPARKLINE_POINTS = 60

router = APIRouter()


@router.get("/plant")
def plant(
    monitor: Running,
    search: str = "",
    task: str | None = None,
    state: State | None = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 30,
) -> Answer:
    """Tasks with their `state`, worst first, and how many have each.

    `recovered` and `flagged` have incidents, from a stream and from files, that are over but not
    acknowledged. `idle` has no stream. `strays` counts such incidents that fit no task.
    """
    store, log, now = monitor.detector.store, monitor.incidents, time.time()
    with store.transaction():
        streams, waiting = stream_statuses(store), log.waiting()
        opened: dict[str, list[tuple[bool, int, float, str]]] = {}
        for name, severity, peak, key in log.open_incidents():
            opened.setdefault(name, []).append((peak is not None, severity, peak or 0, key))

        def state_of(name: str) -> tuple[State, tuple[Any, ...]]:
            """A task's state, and a key that is highest for the worst task in that state."""
            stream = streams.get(name)
            if name in opened:
                scored, severity, peak, _ = max(opened[name])
                return "alarming" if scored else "silent", (severity, peak)
            if stream and _unwatched(store, name, now - stream.pushed_at):
                return "silent", (0, 0)
            if name in waiting:
                count, severity, streamed = waiting[name]
                return "recovered" if streamed else "flagged", (severity, count)
            return ("healthy", ()) if stream and stream.score is not None else ("idle", ())

        names = [name for name in store.names() if search.casefold() in name.casefold()]
        states = {name: state_of(name) for name in names if task in (None, name)}
        chosen = [name for name in states if state in (None, states[name][0])]
        chosen.sort(key=lambda x: (-STATES.index(states[x][0]), states[x][1]), reverse=True)
        tasks = [
            {"name": name, "state": states[name][0], "open": len(opened.get(name, ()))}
            | {"waiting": waiting.get(name, [0])[0]}
            | _incident(
                log, name, max(opened[name])[-1] if name in opened else None, name in waiting
            )
            | _stream(store, name, streams.get(name), now)
            for name in chosen[offset : offset + limit]
        ]
    counts = dict.fromkeys(STATES, 0) | Counter(each for each, _ in states.values())
    strays = waiting.get("", [0])[0]
    return Answer({"tasks": tasks, "total": len(chosen), "states": counts, "strays": strays})


def _unwatched(store: Store, name: str, seconds: float) -> bool:
    if seconds <= UNWATCHED_SECONDS or (task := store.task(name)) is None:
        return False
    return seconds > UNWATCHED_STEPS * (task.settings.reading.get("step") or 0)


def _incident(log: IncidentLog, name: str, worst_open: str | None, waiting: bool) -> Json:
    """The worst that is open, or else the latest that waits."""
    if worst_open:
        entry = log.entry(worst_open)
    else:
        entry = log.find(Filter(name, "waiting"), 1, open_first=True)[0] if waiting else None
    told = entry and {key: entry.incident[key] for key in ("severity", "peak", "reason")}
    return {"incident": entry and told and {"id": entry.id, **told}}


def _stream(store: Store, name: str, stream: StreamStatus | None, now: float) -> Json:
    if stream is None:
        return {"score": None, "seconds_ago": None, "sparkline": []}
    scores = StreamLog(store, stream.feed).scores(name)
    starts = np.arange(0, len(scores), max(len(scores) // SPARKLINE_POINTS, 1))
    sparkline = np.fmax.reduceat(scores, starts).astype(float).round(2).tolist()
    return {"score": stream.score, "seconds_ago": now - stream.pushed_at, "sparkline": sparkline}
