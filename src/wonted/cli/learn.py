"""`wonted learn`."""

from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from wonted import keywords
from wonted.cli import arguments
from wonted.cli.output import EXAMPLE_NOUNS, say
from wonted.phrases import counted

if TYPE_CHECKING:
    from wonted.store.records import Role


@arguments.taking(keywords.KEYWORDS)
def learn(
    task: arguments.TaskName,
    inputs: arguments.Inputs,
    method: arguments.Method = None,
    replace: Annotated[bool, typer.Option("--replace", help="Start the task afresh.")] = False,
    role: Annotated[
        str | None,
        typer.Option(metavar="baseline|correction", help="By default, as its alarms suggest."),
    ] = None,
    force: arguments.Force = False,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **options: Any,
) -> None:
    """Teach a task from normal data. Each further call adds a lesson."""
    from wonted.detector import Detector

    detector = Detector(store)
    chosen = cast("Role | None", role)
    receipt = detector.learn(
        task, inputs, method=method, replace=replace, role=chosen, force=force, **options
    )
    for name, lesson in receipt.lessons.items():
        if lesson is not None:
            examples = counted(lesson.count, EXAMPLE_NOUNS[detector.task(name).settings.kind])
            say(f'Taught "{name}" lesson {lesson.number}: {examples} from {lesson.source}.')
        for note in receipt.notes[name]:
            say(note if lesson is None else f"  {note}")
