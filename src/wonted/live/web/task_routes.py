"""A task: its stream, its history, its settings, its lessons and its known faults."""

from contextlib import nullcontext
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import FiniteFloat

from wonted.errors import WontedError
from wonted.live.json_rows import ROWS_BY_TASK, as_source, parse
from wonted.live.monitor import Pushed
from wonted.live.web import responses
from wonted.live.web.bodies import JSON, TABLE_FORMS, Sent, describing
from wonted.live.web.parameters import Running, SetOptions, known
from wonted.live.web.removed import RemovedTasks
from wonted.live.web.responses import Answer
from wonted.store.history import History
from wonted.store.stream_log import StreamLog, stream_statuses

# About one for every two pixels of a wide chart.
HISTORY_POINTS = 600

router = APIRouter()


async def _removed(request: Request) -> RemovedTasks:
    return request.app.state.removed


Kept = Annotated[RemovedTasks, Depends(_removed)]


@router.get("/tasks")
def list_tasks(monitor: Running) -> Answer:
    """Every task with its lessons and its stream. Those with open incidents come first."""
    return Answer({"tasks": responses.tasks(monitor.detector.store, monitor.detector.tasks())})


@router.get("/tasks/{task:path}")
def show_task(task: str, monitor: Running) -> Answer:
    """One task, with the latest `scores` of its stream. The last of them are not final yet."""
    store = monitor.detector.store
    monitor.look(known(monitor, task))
    status = stream_statuses(store).get(task)
    scores = StreamLog(store, status.feed).scores(task).tolist() if status else []
    return Answer({**next(iter(responses.tasks(store, [task])), {}), "scores": scores})


@router.get("/history/{task:path}")
def history(
    task: str,
    monitor: Running,
    start: FiniteFloat | None = None,
    end: FiniteFloat | None = None,
    last: Annotated[FiniteFloat | None, Query(gt=0)] = None,
    channel: Annotated[list[str] | None, Query()] = None,
) -> Answer:
    """A task's scores, channels and expected bands over time, thinned to about 600 points.

    Give `start` and `end` in Unix seconds, or the `last` so many seconds that have been kept.
    """
    kept = History(monitor.detector.store, known(monitor, task))
    if (extent := kept.extent()) is None:
        return Answer({"extent": None, "times": []})
    end = extent[1] if end is None else end
    start = max(extent[0], end - (last or end - extent[0])) if start is None else start
    trace = kept.between(start, end)
    shown = responses.trace(trace.thinned(HISTORY_POINTS), channel) if trace else {"times": []}
    return Answer({"extent": extent, "start": start, "end": end, **shown})


@router.post("/tasks/{task:path}/set")
def change(task: str, options: Annotated[SetOptions, Query()], monitor: Running) -> Answer:
    """Move the threshold, or change the channels. `limit=none` and `context=none` take all away."""
    monitor.detector.set(known(monitor, task), **options.given())
    return Answer(responses.tasks(monitor.detector.store, [task])[0])


@router.get("/faults/{task:path}")
def list_faults(task: str, monitor: Running) -> Answer:
    """A task's known faults, each with its `score` as the task stands. From 1, it alarms."""
    detector = monitor.detector
    pairs = zip(detector.faults(known(monitor, task)), detector.fault_scores(task), strict=False)
    return Answer({"faults": [responses.fault(fault) | {"score": score} for fault, score in pairs]})


@router.delete("/faults/{task:path}")
def remove_fault(task: str, name: str, monitor: Running) -> Answer:
    """Remove the known faults of that `name`."""
    monitor.detector.remove_fault(known(monitor, task), name)
    return Answer({"removed": name})


@router.post("/tasks/{task:path}/rows", openapi_extra=describing(TABLE_FORMS))
def push(task: str, body: Sent, monitor: Running) -> Answer:
    """Add rows to the task's stream. Answers with the scores made final, and any events."""
    reading = monitor.detector.task(known(monitor, task)).settings.reading if body.files else {}
    with body.opened(reading.get("encoding")) as upload:
        [answer] = monitor.push([(known(monitor, task), upload.source)])
        if isinstance(answer, WontedError):
            raise answer
    return Answer(responses.pushed(answer))


@router.post("/rows", openapi_extra=describing({JSON: ROWS_BY_TASK.json_schema()}))
def push_many(body: Sent, monitor: Running) -> Answer:
    """Add rows to many streams: an object of rows by task. A refused push has an `error`.

    If all are refused, so is the request, with each one's cause in `errors`.
    """
    pushes = {task: as_source(rows) for task, rows in parse(ROWS_BY_TASK, body.json).items()}
    answers = dict(zip(pushes, monitor.push(pushes.items()), strict=True))
    refused = {task: error for task, error in answers.items() if isinstance(error, WontedError)}
    errors = {
        task: responses.cause(error, monitor.detector.store) for task, error in refused.items()
    }
    if refused and len(refused) == len(answers):
        first = next(iter(errors))
        detail = f'No push was taken. That to "{first}" was refused: {errors[first]}'
        return Answer(
            {"detail": detail, "errors": errors}, max(map(responses.status, refused.values()))
        )
    return Answer(
        {
            task: responses.pushed(answer)
            if isinstance(answer, Pushed)
            else {"error": errors[task]}
            for task, answer in answers.items()
        }
    )


@router.post("/tasks/{task:path}/close")
def close(task: str, monitor: Running) -> Answer:
    """End the task's stream and its incidents. The next push starts another at row 0."""
    return Answer(responses.pushed(monitor.close(known(monitor, task))))


@router.post("/tasks/{task:path}/undo")
def undo(
    task: str,
    monitor: Running,
    removed: Kept,
    lesson: int | None = None,
    force: bool = False,
    keep: bool = False,
) -> Answer:
    """Take back a lesson, by default the last. A task goes with its only one, and with `keep` it
    can be restored."""
    known(monitor, task)
    with removed.keeping(task) if keep else nullcontext():
        undone = monitor.detector.undo(task, lesson, force=force)
    return Answer({"undone": responses.lesson(undone)})


@router.delete("/tasks/{task:path}")
def forget(task: str, monitor: Running, removed: Kept) -> Answer:
    """Remove a task for good, with its lessons, its stream and its incidents."""
    monitor.detector.forget(known(monitor, task))
    monitor.drop(task)
    removed.discard(task)
    return Answer({"forgotten": task})


@router.get("/removed")
def list_removed(removed: Kept) -> Answer:
    """The tasks that `undo` has kept, the latest first."""
    return Answer({"removed": removed.names()})


@router.post("/removed/{task:path}")
def restore(task: str, removed: Kept) -> Answer:
    """Bring a kept task back, with its known faults, its incidents and its history."""
    removed.restore(task)
    return Answer({"restored": task})


@router.delete("/removed/{task:path}")
def discard(task: str, removed: Kept) -> Answer:
    """Remove a kept task for good."""
    removed.discard(task)
    return Answer({"forgotten": task})
