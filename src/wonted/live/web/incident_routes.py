"""Listing incidents, showing them, and teaching one as normal."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import Response

from wonted.live.exhibits import Excerpt
from wonted.live.journal import teach_as_normal
from wonted.live.web import views
from wonted.live.web.task_routes import Running
from wonted.live.web.views import Answer

MOST_LISTED = 1000

router = APIRouter()


@router.get("/incidents")
def list_incidents(
    monitor: Running,
    task: str | None = None,
    before: Annotated[int | None, Query(ge=0, le=2**53)] = None,
    limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 100,
) -> Answer:
    """Newest first. For the next page, give the last one's `number` as `before`."""
    entries = monitor.incidents.latest(task, before, limit)
    return Answer({"incidents": views.incidents(monitor.detector.store, entries)})


@router.get("/incidents/{incident}/exhibit", responses={200: {"content": {"image/jpeg": {}}}})
def exhibit(incident: str, monitor: Running) -> Response:
    """The rows in and around an incident as JSON, or its photo under the heat map as a JPEG."""
    arrays = monitor.incidents.exhibit(incident)
    if arrays is None:
        raise HTTPException(404, f'No rows and no photo are kept for an incident "{incident}".')
    if "picture" in arrays:
        return Response(arrays["picture"].tobytes(), media_type="image/jpeg")
    return Answer(views.excerpt(Excerpt.from_arrays(arrays)))


@router.post("/incidents/{incident}/normal")
def teach(incident: str, monitor: Running) -> Answer:
    """Teach the incident's rows or photo as a lesson. `undo` takes it back."""
    entry = monitor.incidents.entry(incident)
    if entry is None:
        raise HTTPException(404, f'There is no incident "{incident}". GET /incidents lists them.')
    return Answer(views.receipt(teach_as_normal(monitor.detector, entry)))
