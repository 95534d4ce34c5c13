"""`wonted watch`."""

import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from wonted.cli import options
from wonted.cli.output import warn
from wonted.errors import WontedError, needs_extra

Webhook = Annotated[
    str | None,
    typer.Option(envvar="WONTED_WEBHOOK", metavar="URL", help="Also post each event here."),
]


def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[SOURCE]",
            help="A folder, mqtt://HOST/TOPIC, or - for CSV or JSON Lines on standard input.",
        ),
    ] = "-",
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed where the data does not tell.")
    ] = None,
    webhook: Webhook = None,
    settle: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long a dropped file must stay unchanged."),
    ] = 2,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Check data as it arrives, and print each incident's events as JSON Lines."""
    from wonted.detector import Detector

    with needs_extra("serve", "wonted watch"):
        from wonted.live.listeners import listeners
        from wonted.live.monitor import Monitor
        from wonted.live.sources.folder import DropFolder
        from wonted.live.sources.lines import watch_lines
        from wonted.live.sources.mqtt import watch_topic

    detector, stop = Detector(store), threading.Event()
    from_broker = source.startswith(("mqtt://", "mqtts://"))
    streamed = from_broker or source == "-"
    if not streamed and not Path(source).is_dir():
        raise WontedError(f"There is no folder {source}. To follow a file, pipe it in with tail.")
    if task is not None and streamed:
        detector.stream(task)  # a task that cannot be streamed is refused now, not for each row
    elif not (detector.task(task) if task else detector.tasks()):
        raise WontedError(f"{store} has no tasks yet. Teach one with: wonted learn TASK FILE")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with listeners(webhook) as told:
        if from_broker:
            watch_topic(source, Monitor(detector, "mqtt", told), task, stop, warn)
        elif streamed:
            pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
            watch_lines(pipe, Monitor(detector, f"pipe {task or ''}", told), task, stop, warn)
        else:
            folder = DropFolder(Path(source), Monitor(detector, "folder", told), task, settle, warn)
            folder.watch(stop)
