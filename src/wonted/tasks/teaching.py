"""Adding a lesson to a task, and taking one back."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from wonted.errors import WontedError
from wonted.methods import DEFAULT_METHOD, Kind
from wonted.methods.protocol import Shared
from wonted.store.codec import as_tuples, digest_of, pack
from wonted.store.records import MODEL_OPTIONS, Role, Settings, Task, as_typed
from wonted.tasks.cache import StoreCache
from wonted.tasks.kinds import Judgement, method_of, task_kind

ROLE_NOTES = {
    "baseline": "Taken as more normal data: it widens the baseline and sets the threshold again."
    " To excuse only what alarms in it, undo it and give --role correction.",
    "correction": "Taken as a correction: other channels or regions and the threshold stay as they"
    " are. To widen the baseline with it, undo it and give --role baseline.",
}


@dataclass(frozen=True)
class Request:
    """What the user asked of `learn`, besides the task and its examples."""

    kind: Kind
    method: str | None
    options: Mapping[str, Any]
    replace: bool
    role: Role | None

    def __post_init__(self) -> None:
        if self.role not in (None, *ROLE_NOTES):
            raise WontedError(f'--role cannot use "{self.role}". Give baseline or correction.')


@dataclass(frozen=True)
class Teaching:
    """A task with one more lesson, or unchanged if it has that lesson already."""

    task: Task
    lesson: dict[str, bytes]
    notes: list[str]


def teach(
    name: str, task: Task | None, source: Any, request: Request, order: int, cache: StoreCache
) -> Teaching:
    current = None if request.replace else task
    asked, selection = _asked(current, request)
    settings, material, notes = task_kind(request.kind).read_lesson(source, asked, selection)
    if current and current.baseline:
        _refuse_other_settings(current, settings)
    elif request.role == "correction":
        raise WontedError(f'Task "{name}" has no normal data to correct. Teach that first.')

    own = {key: array for key, array in material.arrays.items() if not key.startswith("around/")}
    contents = {"baseline": pack(own)}
    contents["correction"] = (
        contents["baseline"] if len(own) == len(material.arrays) else pack(material.arrays)
    )
    digests = {role: digest_of(content) for role, content in contents.items()}
    if task and _has_lesson(task, settings, digests, request):
        return Teaching(task, {}, [f'Task "{name}" already has this lesson. Nothing changed.'])

    judgement = Judgement("baseline")
    if current and current.baseline:
        judgement = cache.baseline(current).task.judge_lesson(material, request.role)
        notes += [ROLE_NOTES[judgement.role], *judgement.notes]
    if current is None:
        faults = task.faults if task and task.settings.kind == settings.kind else ()
        current = Task(name, settings, _group(name, settings), replaced=task, faults=faults)
    digest, material = digests[judgement.role], replace(material, role=judgement.role)
    after = replace(current, settings=settings).with_lesson(material, digest, order)
    if judgement.role == "correction":
        cache.baseline(current).keep(after.lessons[-1], judgement.correction)
    return Teaching(after, {digest: contents[judgement.role]}, notes)


def undone(task: Task, number: int | None) -> Task | None:
    """The task as if one lesson had never been taught."""
    after = task.without(task.lesson(number))
    if after is None or len(task.lessons) == 1 or after.baseline[:1] == task.baseline[:1]:
        return after
    first = after.baseline[0] if after.baseline else None
    return replace(
        after, settings=task_kind(task.settings.kind).with_first_lesson(task.settings, first)
    )


def _asked(task: Task | None, request: Request) -> tuple[Settings, dict[str, Any]]:
    """The settings that a request asks for, and the options that belong to its input alone."""
    kind = task_kind(request.kind)
    options = {key: as_tuples(value) for key, value in request.options.items()}
    selection, reading, model = (
        {key: options.pop(key) for key in names & options.keys()}
        for names in (kind.SELECTION_OPTIONS, kind.READING_OPTIONS, MODEL_OPTIONS)
    )
    base = task.settings if task else Settings(request.kind, DEFAULT_METHOD)
    asked = replace(base, kind=request.kind, method=request.method or base.method)
    if task:
        _refuse_other_settings(task, asked)
    asked = replace(asked, options={**base.options, **options}, reading={**base.reading, **reading})
    method = method_of(asked)
    settled = {field.name: as_tuples(getattr(method, field.name)) for field in fields(method)}
    return kind.with_options(replace(asked, options=settled), model), selection


def _has_lesson(
    task: Task, settings: Settings, digests: Mapping[str, str], request: Request
) -> bool:
    if request.replace:
        only_lesson = [x.digest for x in task.lessons] == [digests["baseline"]]
        return only_lesson and settings == task.settings
    known = {x.digest for x in task.lessons if request.role in (None, x.role)}
    return not known.isdisjoint(digests.values())


def _group(name: str, settings: Settings) -> str:
    if isinstance(method := method_of(settings), Shared):
        return f"shared/{settings.kind}/{settings.method}/{method.group}"
    return f"alone/{name}"


def _refuse_other_settings(task: Task, asked: Settings) -> None:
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
        remedy = "Start the task afresh with --replace, or give this lesson another task name."
        if key in MODEL_OPTIONS:
            remedy = f"Change it for the whole task with set --{key}."
        unshown = isinstance(was, bytes | None)
        taught = f"another {key}" if unshown else f"{key} {as_typed(key, was)}"
        raise WontedError(
            f'Task "{task.name}" was taught with {taught}, and a later lesson cannot change that.'
            f" {remedy}"
        )


def _flat(settings: Settings) -> dict[str, Any]:
    both = {**settings.options, **settings.reading, **settings.model}
    return {"data of kind": settings.kind, "method": settings.method, **both}
