"""`wonted learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from wonted.cli import arguments
from wonted.cli.output import EXAMPLE_NOUNS, say
from wonted.errors import WontedError
from wonted.phrases import counted

if TYPE_CHECKING:
    from wonted.store.records import Role


def _for(methods: str, text: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=f"{text} ({methods}).", show_default=False)


@arguments.taking(arguments.FOR_LEARNING)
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
    exclude: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of known faults to leave out.")
    ] = None,
    mask: arguments.Mask = None,
    tiles: arguments.Tiles = None,
    window: Annotated[
        int | None, _for("nearest, dcdetector", "Rows in a window; for nearest, in its longest")
    ] = None,
    patch_sizes: Annotated[str | None, _for("dcdetector", "Rows in a patch", "3,5")] = None,
    layers: Annotated[int | None, _for("dcdetector", "Attention layers")] = None,
    heads: Annotated[int | None, _for("dcdetector", "Attention heads")] = None,
    width: Annotated[int | None, _for("dcdetector", "The embedding's width")] = None,
    normalisation: Annotated[str | None, _for("dcdetector", "taught or instance", "NAME")] = None,
    seed: Annotated[int | None, _for("dcdetector", "The random seed")] = None,
    prior: Annotated[Path | None, _for("arcade", "What meta-train wrote", "FILE")] = None,
    backbone: Annotated[str | None, _for("images", "A model's name or folder", "NAME")] = None,
    resolution: Annotated[int | None, _for("images", "Pixels a side to judge at")] = None,
    device: Annotated[str | None, _for("networks", "cpu, cuda or mps", "NAME")] = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
    **reading: Any,
) -> None:
    """Teach a task from normal data. Each further call adds a lesson."""
    from wonted.detector import Detector

    detector = Detector(store)
    receipt = detector.learn(
        task,
        inputs,
        method=method,
        replace=replace,
        role=cast("Role | None", role),
        force=force,
        **reading,
        exclude=exclude,
        mask=mask,
        tiles=tiles,
        backbone=backbone,
        resolution=resolution,
        window=window,
        patch_sizes=_sizes(patch_sizes),
        layers=layers,
        heads=heads,
        width=width,
        normalisation=normalisation,
        seed=seed,
        prior=prior,
        device=device,
    )
    for name, lesson in receipt.lessons.items():
        if lesson is not None:
            examples = counted(lesson.count, EXAMPLE_NOUNS[detector.task(name).settings.kind])
            say(f'Taught "{name}" lesson {lesson.number}: {examples} from {lesson.source}.')
        for note in receipt.notes[name]:
            say(note if lesson is None else f"  {note}")


def _sizes(text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise WontedError(
            f'--patch-sizes "{text}" is not a list of numbers, such as 3,5.'
        ) from None
