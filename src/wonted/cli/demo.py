"""`wonted demo`."""

from pathlib import Path
from typing import Annotated

import typer

from wonted.cli.output import say
from wonted.errors import needs_extra


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="Where to write: demo, or demo-images for photos."),
    ] = None,
    images: Annotated[bool, typer.Option("--images", help="Inspect photos of parts.")] = False,
) -> None:
    """See it work on generated machines, with a report for each."""
    from wonted.demo.output_folder import empty_folder

    if images:
        with needs_extra("photos", "The demo with photos"):
            from wonted.demo.images import run_demo
    else:
        from wonted.demo.series import run_demo

    with empty_folder(folder or Path("demo-images" if images else "demo")) as empty:
        for line in run_demo(empty):
            say(line)
