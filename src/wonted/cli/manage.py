"""The commands that look after a store: tasks, undo, forget, set, fault, export and import."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted import keywords
from wonted.cli import arguments
from wonted.cli.output import EXAMPLE_NOUNS, say, say_table
from wonted.errors import WontedError
from wonted.phrases import counted

if TYPE_CHECKING:
    from wonted.detector import Detector
    from wonted.store.records import Task

# Settled by the first lesson for the reader's own use.
UNLISTED = {"gap", "source_step", "unused", "flat", "totals", "units", "quality", "directions"}
UNLISTED |= {"keep", "angles", "masked_photo"}

OtherStore = Annotated[Path, typer.Argument(metavar="FILE", help="The other store.")]
SomeTasks = Annotated[
    list[str] | None, typer.Argument(metavar="[TASK]...", help="By default, all of them.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Replace tasks of the same names.")]


def tasks(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Show this one.")] = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """List all tasks, or one with its settings and lessons."""
    detector = _open(store)
    if task is not None:
        _describe(detector, task)
    elif names := detector.tasks():
        rows = [
            (t.name, t.settings.method, len(t.lessons), _examples(t), t.lessons[-1].taught_at)
            for t in map(detector.task, names)
        ]
        say_table(("task", "method", "lessons", "taught on", "last taught"), rows)
    else:
        say(f"{store} has no tasks yet. Teach one with: wonted learn TASK FILE")


def undo(
    task: arguments.TaskName,
    lesson: Annotated[int | None, typer.Option(metavar="N", help="By default, the last.")] = None,
    force: arguments.Force = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """Take back a lesson."""
    detector = _open(store)
    undone = detector.undo(task, lesson, force=force)
    left = counted(len(detector.lessons(task)), "lesson") if task in detector.tasks() else None
    now = f"It now has {left}." if left else "That was its only one, so the task is gone."
    if left and not detector.task(task).baseline:
        now += " They are only corrections, so teach it normal data before the next check."
    say(f'Took back lesson {undone.number} of "{task}" ({undone.source}). {now}')


def forget(task: arguments.TaskName, store: arguments.Store = arguments.DEFAULT_STORE) -> None:
    """Remove a task and all its lessons."""
    _open(store).forget(task)
    say(f'Forgot "{task}".')


@arguments.taking(keywords.CHANNELS)
def set_task(
    task: arguments.TaskName,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="X", help="Alarm at X times the calibrated threshold."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Stop watching a channel.")
    ] = None,
    force: arguments.Force = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Change a task's threshold or its limits, drop a channel, or say what a channel is."""
    if threshold is None and not (ignore or any(options.values())):
        raise WontedError(
            "There is nothing to set. Give --threshold, --limit, --ignore, --kind, --context"
            " or --cycle."
        )
    detector = _open(store)
    detector.set(task, threshold=threshold, ignore=ignore or (), force=force, **options)
    _describe(detector, task)


@arguments.taking(keywords.FOR_CHECKING)
def fault(
    task: arguments.TaskName,
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT]...", help="Without any, list them.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="What to call it.")
    ] = None,
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remove the known faults of this name.")
    ] = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Keep rows or photos that must alarm. Every later change is checked against them."""
    detector = _open(store)
    if remove is not None:
        detector.remove_fault(task, remove)
        say(f'Removed "{remove}" from the known faults of "{task}".')
    if inputs:
        kept = detector.add_fault(task, inputs, name, **options)
        say(f'Kept "{kept.name}" as a known fault of "{task}".')
    elif name is not None:
        raise WontedError(
            f'There is nothing to keep as "{name}". Give a file or photos after the task.'
        )
    if detector.faults(task):
        _list_faults(detector, task)
    elif remove is None:
        say(f'"{task}" has no known faults. Keep one with: wonted fault TASK INPUT --name NAME')


def export_tasks(
    file: OtherStore,
    names: SomeTasks = None,
    replace: Replace = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """Copy tasks, with their lessons, to another store."""
    copied = _open(store).copy_to(_open(file), names or (), replace=replace)
    say(f"Exported {counted(len(copied), 'task')} to {file}.")


def import_tasks(
    file: OtherStore,
    names: SomeTasks = None,
    replace: Replace = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """Copy tasks, with their lessons, from another store."""
    copied = _open(file).copy_to(_open(store), names or (), replace=replace)
    say(f"Imported {counted(len(copied), 'task')} from {file}.")


def _open(store: Path) -> Detector:
    from wonted.detector import Detector

    return Detector(store)


def _describe(detector: Detector, name: str) -> None:
    task = detector.task(name)
    settings = task.settings
    shown = {"method": settings.method, **settings.options, **settings.reading, **settings.model}
    shown |= {"limits": settings.limits, "threshold": settings.threshold}
    rows = [
        (key.replace("_", " "), _shown(key, value))
        for key, value in shown.items()
        if value not in (None, ()) and key not in UNLISTED
    ]
    say_table(("task", task.name), rows)
    say()
    heading = ("lesson", f"{EXAMPLE_NOUNS[settings.kind]}s", "as", "taught", "from")
    lessons = [(x.number, f"{x.count:,}", x.role, x.taught_at, x.source) for x in task.lessons]
    say_table(heading, lessons)
    if task.faults and task.baseline:
        say()
        _list_faults(detector, name)


def _list_faults(detector: Detector, task: str) -> None:
    noun = EXAMPLE_NOUNS[detector.task(task).settings.kind]
    rows = [
        (x.title, f"{x.count:,}", f"{score:,.1f}", "alarms" if score >= 1 else "PASSES", x.source)
        for x, score in zip(detector.faults(task), detector.fault_scores(task), strict=True)
    ]
    say_table(("known fault", f"{noun}s", "score", "now", "from"), rows)


def _examples(task: Task) -> str:
    return counted(sum(lesson.count for lesson in task.lessons), EXAMPLE_NOUNS[task.settings.kind])


def _shown(option: str, value: object) -> str:
    from wonted.store.records import as_typed

    if isinstance(value, bytes):
        return f"a stored file of {counted(len(value), 'byte')}"
    return as_typed(option, value)
