"""What one `learn` call makes of a task."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from wonted.errors import WontedError
from wonted.methods import DEFAULT_METHOD, Kind
from wonted.methods.protocol import Shared
from wonted.store.codec import as_tuples, digest_of, pack
from wonted.store.records import Settings, Task, as_typed
from wonted.tasks.kinds import method_of, task_kind


@dataclass(frozen=True)
class Request:
    """What the user asked of `learn`, besides the task and its examples."""

    kind: Kind
    method: str | None
    options: Mapping[str, Any]
    afresh: bool


@dataclass(frozen=True)
class Teaching:
    """A task with one more lesson, or unchanged if it has that lesson already."""

    task: Task
    lesson: dict[str, bytes]
    notes: list[str]


def teach(name: str, task: Task | None, source: Any, request: Request, order: int) -> Teaching:
    kind = task_kind(request.kind)
    options = {key: as_tuples(value) for key, value in request.options.items()}
    selection = {key: options.pop(key) for key in kind.SELECTION_OPTIONS & options.keys()}
    reading = {key: options.pop(key) for key in kind.READING_OPTIONS & options.keys()}

    going_on = None if request.afresh else task
    base = going_on.settings if going_on else Settings(request.kind, DEFAULT_METHOD)
    asked = replace(base, kind=request.kind, method=request.method or base.method)
    if going_on:
        _keep_settings(going_on, asked)
    asked = replace(asked, options={**base.options, **options}, reading={**base.reading, **reading})
    method = method_of(asked)
    settled = {field.name: as_tuples(getattr(method, field.name)) for field in fields(method)}
    settings, material, notes = kind.read_lesson(source, replace(asked, options=settled), selection)

    content = pack(material.arrays)
    digest = digest_of(content)
    if going_on:
        _keep_settings(going_on, settings)
    if task and _knows(task, settings, digest, request.afresh):
        return Teaching(task, {}, [f'Task "{name}" already has this lesson. Nothing changed.'])
    task = going_on or Task(name, settings, _group(name, settings, method), replaced=task)
    return Teaching(task.with_lesson(material, digest, order), {digest: content}, notes)


def _knows(task: Task, settings: Settings, digest: str, afresh: bool) -> bool:
    digests = [lesson.digest for lesson in task.lessons]
    return digests == [digest] and settings == task.settings if afresh else digest in digests


def _group(name: str, settings: Settings, method: Any) -> str:
    if isinstance(method, Shared):
        return f"shared/{settings.kind}/{settings.method}/{method.group}"
    return f"alone/{name}"


def _keep_settings(task: Task, asked: Settings) -> None:
    """A later lesson cannot change how the earlier ones were read or learned."""
    had, wants = _flat(task.settings), _flat(asked)
    # Leaving out one more column is harmless, unless it is a channel: then `channels` differs.
    for key in (key for key in wants if key != "ignore" and wants[key] != had.get(key)):
        if key == "channels":
            raise WontedError(
                f'Task "{task.name}" was taught with a channel that this lesson ignores.'
                " Drop the channel from the whole task with set --ignore."
            )
        was = had.get(key)
        unshown = isinstance(was, bytes | None)
        taught = f"another {key}" if unshown else f"{key} {as_typed(key, was)}"
        raise WontedError(
            f'Task "{task.name}" was taught with {taught}, and a later lesson cannot change that.'
            " Start the task afresh with --replace, or give this lesson another task name."
        )


def _flat(settings: Settings) -> dict[str, Any]:
    both = {**settings.options, **settings.reading}
    return {"data of kind": settings.kind, "method": settings.method, **both}
