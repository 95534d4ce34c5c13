"""Teaching, checking and streaming. Options that name a file are left to the command line."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from wonted.errors import WontedError
from wonted.live.journal import found_in
from wonted.live.monitor import Monitor, Pushed
from wonted.live.rows import ROWS_BY_TASK, as_source, parse
from wonted.live.web import views
from wonted.live.web.bodies import FORMS, JSON, TABLE_FORMS, Sent, describing
from wonted.live.web.views import Answer
from wonted.store.streams import StreamLog, pulses

router = APIRouter()


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


Running = Annotated[Monitor, Depends(_monitor)]


class Teaching(BaseModel):
    """As the options of `wonted learn`."""

    model_config = ConfigDict(extra="forbid")

    method: str | None = None
    replace: bool = False
    ignore: list[str] = Field(default_factory=list)
    time: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    by: str | None = None
    pivot: str | None = None
    every: str | None = None
    off: str | None = None
    window: int | None = None
    tiles: str | None = None
    resolution: int | None = None


@router.get("/tasks")
def list_tasks(monitor: Running) -> Answer:
    """Every task with its lessons and its stream. Those with open incidents come first."""
    return Answer({"tasks": views.tasks(monitor.detector.store, monitor.detector.tasks())})


@router.get("/tasks/{task:path}")
def show_task(task: str, monitor: Running) -> Answer:
    """One task, with the latest `scores` of its stream. The last of them are not final yet."""
    store = monitor.detector.store
    monitor.look(_known(monitor, task))
    pulse = pulses(store).get(task)
    scores = StreamLog(store, pulse.feed).scores(task).tolist() if pulse else []
    return Answer({**next(iter(views.tasks(store, [task])), {}), "scores": scores})


@router.post("/tasks/{task:path}/learn", openapi_extra=describing(FORMS))
def learn(task: str, options: Annotated[Teaching, Query()], body: Sent, monitor: Running) -> Answer:
    """Teach one lesson of normal rows or photos. The first lesson makes the task."""
    with body.opened() as (source, hidden):
        taught = monitor.detector.learn(task, source, **options.model_dump(exclude_defaults=True))
    return Answer(views.receipt(taught, hidden))


@router.post("/check", openapi_extra=describing(FORMS))
def check(
    body: Sent,
    monitor: Running,
    task: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    keep: bool = True,
) -> Answer:
    """Judge rows or photos against a task, or the one that fits. `keep` stores the incidents."""
    with body.opened() as (source, hidden):
        result = monitor.detector.check(source, task, day_first=day_first, decimal=decimal)
        found = list(found_in(result, hidden))
    if keep and found:
        monitor.report(found)
    incidents = [{"id": each.event.id, **each.event.incident.to_dict()} for each in found]
    scores = result.scores.tolist()
    return Answer({**result.to_dict(), "incidents": incidents, "scores": scores})


@router.post("/tasks/{task:path}/rows", openapi_extra=describing(TABLE_FORMS))
def push(task: str, body: Sent, monitor: Running) -> Answer:
    """Add rows to the task's stream. Answers with the scores made final, and any events."""
    with body.opened() as (source, _):
        [answer] = monitor.push([(_known(monitor, task), source)])
        if isinstance(answer, WontedError):
            raise answer
    return Answer(views.pushed(answer))


@router.post("/rows", openapi_extra=describing({JSON: ROWS_BY_TASK.json_schema()}))
def push_many(body: Sent, monitor: Running) -> Answer:
    """Add rows to many streams: an object of rows by task. A refused push has an `error`.

    If all are refused, so is the request, with each one's cause in `errors`.
    """
    pushes = {task: as_source(rows) for task, rows in parse(ROWS_BY_TASK, body.json).items()}
    answers = dict(zip(pushes, monitor.push(pushes.items()), strict=True))
    refused = {task: error for task, error in answers.items() if isinstance(error, WontedError)}
    errors = {task: views.cause(error, monitor.detector.store) for task, error in refused.items()}
    if refused and len(refused) == len(answers):
        first = next(iter(errors))
        detail = f'No push was taken. That to "{first}" was refused: {errors[first]}'
        return Answer(
            {"detail": detail, "errors": errors}, max(map(views.status, refused.values()))
        )
    return Answer(
        {
            task: views.pushed(answer) if isinstance(answer, Pushed) else {"error": errors[task]}
            for task, answer in answers.items()
        }
    )


@router.post("/tasks/{task:path}/close")
def close(task: str, monitor: Running) -> Answer:
    """End the task's stream and its incidents. The next push starts another at row 0."""
    return Answer(views.pushed(monitor.close(_known(monitor, task))))


@router.post("/tasks/{task:path}/undo")
def undo(task: str, monitor: Running, lesson: int | None = None) -> Answer:
    """Take back a lesson, by default the last."""
    undone = monitor.detector.undo(_known(monitor, task), lesson)
    return Answer({"undone": views.lesson(undone)})


@router.delete("/tasks/{task:path}")
def forget(task: str, monitor: Running) -> Answer:
    """Remove a task with its lessons, its stream and its incidents."""
    monitor.detector.forget(_known(monitor, task))
    monitor.drop(task)
    return Answer({"forgotten": task})


def _known(monitor: Monitor, task: str) -> str:
    if not monitor.detector.store.revision(task):
        raise HTTPException(404, f'There is no task "{task}". GET /tasks lists those there are.')
    return task
