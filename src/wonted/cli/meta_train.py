"""`wonted meta-train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wonted.cli.output import say, warn


def meta_train(
    data: Annotated[
        Path, Argument(help="A subfolder of pictures per class, or a series file per machine.")
    ],
    out: Annotated[Path, Option(help="The prior to write. Its checkpoint is kept beside it.")],
    backbone: Annotated[
        str | None,
        Option(help="attention or convolution for series; blocks, dinov2 or patches for pictures."),
    ] = None,
    variant: Annotated[str, Option(help="wide, or the paper's H or M.")] = "wide",
    protocol: Annotated[str, Option(help="alone, or published for H and M.")] = "alone",
    size: Annotated[int | None, Option(help="A picture's side, or a window's rows.")] = None,
    turn: Annotated[bool, Option("--turn", help="Turn and mirror classes to make more.")] = False,
    model: Annotated[str | None, Option(help="DINOv2 weights: a hub name or a folder.")] = None,
    steps: Annotated[int | None, Option(help="Meta-updates. Give more to extend a run.")] = None,
    batch: Annotated[int, Option(help="Sequences in each step.")] = 1,
    tasks: Annotated[int | None, Option(help="Tasks in each sequence.")] = None,
    shots: Annotated[int | None, Option(help="Normal examples that a task learns from.")] = None,
    queries: Annotated[int | None, Option(help="Examples of each label that test a task.")] = None,
    meta_rate: Annotated[float | None, Option(help="Adam's learning rate.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same prior.")] = 0,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    bfloat16: Annotated[bool, Option("--bfloat16", help="Run the blocks in bfloat16.")] = False,
) -> None:
    """Make a prior for --method arcade from your own classes or machines."""
    from wonted import meta_training

    def tell(step: int, accuracy: float) -> None:
        warn(f"Step {step:,}: {accuracy:.1%} on validation tasks")

    options: dict[str, Any] = {
        "backbone": backbone,
        "variant": variant,
        "protocol": protocol,
        "size": size,
        "turn": turn,
        "model": model,
        "steps": steps,
        "batch": batch,
        "tasks": tasks,
        "shots": shots,
        "queries": queries,
        "meta_rate": meta_rate,
        "seed": seed,
        "device": device,
        "bfloat16": bfloat16,
    }
    given = {name: value for name, value in options.items() if value is not None}
    made = meta_training.meta_train(data, out, on_validation=tell, **given).training
    say(
        f"Wrote {out}. After {made['tasks']} validation tasks it retains"
        f" {made['accuracy']:.1%} accuracy; chance is 50%."
    )
