"""Listing incidents, showing them, and what people make of one."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query
from fastapi.responses import Response, StreamingResponse
from pydantic import AwareDatetime, NaiveDatetime

from wonted.arrays import Arrays
from wonted.incident import Severity
from wonted.live.feedback import keep_as_fault, teach_as_normal
from wonted.live.incident_data import Excerpt
from wonted.live.web import responses
from wonted.live.web.parameters import Offset, Running
from wonted.live.web.responses import Answer
from wonted.report.table_files import escape_formula
from wonted.store.incident_log import Entry, Filter, IncidentLog, State

MOST_LISTED = 1000
LONGEST_COMMENT = 4000
COLUMNS = (
    *("number", "task", "state", "acknowledged", "severity", "peak", "kind", "start", "end"),
    *("start_row", "stop_row", "source", "channels", "reason", "lesson", "comments", "seen_at"),
    "id",
)

router = APIRouter()


async def _filter(
    task: str | None = None,
    state: State | None = None,
    severity: Severity | None = None,
    since: AwareDatetime | NaiveDatetime | None = None,
    until: AwareDatetime | NaiveDatetime | None = None,
    before: Annotated[int | None, Query(ge=0, le=2**53)] = None,
) -> Filter:
    return Filter(task, state, severity, since, until, before)


def _entry(incident: str, monitor: Running) -> Entry:
    if (entry := monitor.incidents.entry(incident)) is None:
        raise HTTPException(404, f'There is no incident "{incident}". GET /incidents lists them.')
    return entry


def _data(incident: str, monitor: Running) -> Arrays:
    if (arrays := monitor.incidents.data(incident)) is None:
        raise HTTPException(404, f'No rows and no photo are kept for an incident "{incident}".')
    return arrays


Chosen = Annotated[Filter, Depends(_filter)]
Incident = Annotated[Entry, Depends(_entry)]
IncidentData = Annotated[Arrays, Depends(_data)]


@router.get("/incidents")
def list_incidents(
    monitor: Running,
    chosen: Chosen,
    limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 100,
    offset: Offset = 0,
    open_first: bool = False,
) -> Answer:
    """Newest first, with their `total`. For the next page, give the last one's `number` as
    `before`, or an `offset`. The state `waiting` is every one that nobody has acknowledged."""
    log = monitor.incidents
    with log.store.transaction():
        entries, total = log.find(chosen, limit, offset, open_first), log.count(chosen)
    return Answer({"incidents": responses.incidents(log.store, entries), "total": total})


@router.get(
    "/incidents.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export(monitor: Running, chosen: Chosen) -> Response:
    """All the incidents that pass the filter. Text that looks like a formula gets a leading '."""
    headers = {"Content-Disposition": 'attachment; filename="incidents.csv"'}
    return StreamingResponse(_csv(monitor.incidents, chosen), 200, headers, "text/csv")


@router.post("/incidents/acknowledge")
def acknowledge_all(monitor: Running, chosen: Chosen) -> Answer:
    """Acknowledge all the incidents that pass the filter."""
    return Answer({"acknowledged": monitor.incidents.acknowledge_all(chosen)})


@router.get("/incidents/{incident}")
def show_incident(entry: Incident, monitor: Running) -> Answer:
    """One incident, with its `comments`."""
    [shown] = responses.incidents(monitor.detector.store, [entry])
    comments = monitor.incidents.comments([entry.id])[entry.id]
    return Answer(shown | {"comments": [{"at": at, "text": text} for at, text in comments]})


@router.get("/incidents/{incident}/exhibit", responses={200: {"content": {"image/jpeg": {}}}})
def exhibit(arrays: IncidentData) -> Response:
    """The rows in and around an incident as JSON, or its photo under the heat map as a JPEG."""
    if "picture" in arrays:
        return Response(arrays["picture"].tobytes(), media_type="image/jpeg")
    return Answer(responses.excerpt(Excerpt.from_arrays(arrays)))


@router.get("/incidents/{incident}/pictures")
def pictures(entry: Incident, arrays: IncidentData, monitor: Running) -> Answer:
    """An incident's photo, `plain` and under its `heat`, and a `good` one, as data URIs."""
    if "picture" not in arrays:
        raise HTTPException(404, "This incident is about rows, and has no photo.")
    return Answer(responses.pictures(monitor.detector.store, entry.incident["task"], arrays))


@router.post("/incidents/{incident}/acknowledge")
def acknowledge(entry: Incident, monitor: Running, acknowledged: bool = True) -> Answer:
    """Say that someone has seen it. That lapses if it grows more severe, or opens again."""
    monitor.incidents.acknowledge(entry.id, acknowledged)
    return Answer({"acknowledged": acknowledged})


@router.post("/incidents/{incident}/comments")
def comment(
    entry: Incident,
    monitor: Running,
    text: Annotated[str, Body(embed=True, min_length=1, max_length=LONGEST_COMMENT)],
) -> Answer:
    """Add a comment: an object with its `text`."""
    monitor.incidents.comment(entry.id, text)
    return show_incident(entry, monitor)


@router.post("/incidents/{incident}/normal")
def teach(entry: Incident, monitor: Running, force: bool = False) -> Answer:
    """Teach the incident's rows or photo as a correction. `undo` takes it back."""
    return Answer(responses.receipt(teach_as_normal(monitor.detector, entry, force)))


@router.post("/incidents/{incident}/fault")
def keep_fault(entry: Incident, monitor: Running, name: str | None = None) -> Answer:
    """Keep the incident's rows or photo as a known fault, under a `name`."""
    return Answer({"fault": responses.fault(keep_as_fault(monitor.detector, entry, name))})


def _csv(log: IncidentLog, chosen: Filter) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}" + ",".join(COLUMNS) + "\r\n"  # or Excel misreads UTF-8
    while entries := log.find(chosen, MOST_LISTED):
        writer = csv.writer(text := io.StringIO())
        with log.store.transaction():
            comments = log.comments([entry.id for entry in entries])
            for shown in responses.incidents(log.store, entries):
                shown["channels"] = ", ".join(shown.get("channels", ()))
                shown["comments"] = "\n".join(comment for _, comment in comments[shown["id"]])
                writer.writerow(map(escape_formula, map(shown.get, COLUMNS)))
        yield text.getvalue()
        chosen = replace(chosen, before=entries[-1].number)
