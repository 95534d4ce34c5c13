"""`wonted watch`, and the options that it shares with `wonted serve`."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wonted.cli import arguments
from wonted.cli.output import warn
from wonted.errors import WontedError, needs_extra

if TYPE_CHECKING:
    from wonted.detector import Detector
    from wonted.live.delivery import Receiver
    from wonted.live.monitor import Monitor

Webhook = Annotated[
    str | None,
    typer.Option(envvar="WONTED_WEBHOOK", metavar="URL", help="Also post each event here."),
]
WebhookHeader = Annotated[
    str | None,
    typer.Option(
        envvar="WONTED_WEBHOOK_HEADER", metavar="'NAME: VALUE'", help="The webhook's credentials."
    ),
]
Notify = Annotated[
    list[str] | None,
    typer.Option(
        envvar="WONTED_NOTIFY", metavar="URL", help="Tell people, at an address of Apprise's."
    ),
]
Silence = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        min=0,
        help="So long without a row is an incident; 0 is never. By default, from the taught rate.",
    ),
]


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", exists=True, dir_okay=False, help=text)


def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[SOURCE]",
            help="A folder, mqtt://HOST/TOPIC, opc.tcp://HOST, or - for lines on standard input.",
        ),
    ] = "-",
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed where the data does not tell.")
    ] = None,
    notify: Notify = None,
    webhook: Webhook = None,
    webhook_header: WebhookHeader = None,
    silence: Silence = None,
    settle: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long a dropped file must stay unchanged."),
    ] = 2,
    client_id: Annotated[
        str | None, typer.Option(metavar="NAME", help="At the broker. By default, one is kept.")
    ] = None,
    node: Annotated[
        list[str] | None,
        typer.Option(metavar="CHANNEL=NODE", help="An OPC UA node that its name does not find."),
    ] = None,
    ca: Annotated[Path | None, _file("Trust this authority, or this OPC UA server.")] = None,
    cert: Annotated[Path | None, _file("This client's certificate.")] = None,
    key: Annotated[Path | None, _file("Its private key.")] = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """Check data as it arrives, and print each incident's events as JSON Lines."""
    from wonted.detector import Detector
    from wonted.live.sources.connection import Certificates

    detector, stop = Detector(store), threading.Event()
    if not (detector.task(task) if task else detector.tasks()):
        raise WontedError(f"{store} has no tasks yet. Teach one with: wonted learn TASK FILE")
    scheme, certificates = source.partition("://")[0], Certificates(ca, cert, key)
    with needs_extra("serve", "wonted watch"):
        if scheme in ("mqtt", "mqtts") and scheme != source:
            from wonted.live.sources.mqtt import watch_topic, watcher_name

            feed, owner = "mqtt", watcher_name(source, task, client_id)
            run: Any = partial(watch_topic, source, certificates=certificates, client_id=client_id)
        elif scheme == "opc.tcp":
            from wonted.live.sources.opcua import watch_server

            feed, owner = "opcua", f"opcua {source.rpartition('@')[2]} {task or ''}"
            run = partial(watch_server, source, certificates=certificates, nodes=node or ())
        elif source == "-":
            from wonted.live.sources.lines import watch_lines

            feed = owner = f"pipe {task or ''}"
            run = partial(watch_lines, open(sys.stdin.fileno(), "rb", closefd=False))  # noqa: SIM115
        elif Path(source).is_dir():
            from wonted.live.sources.drop_folder import watch_folder

            feed, owner = "folder", f"folder {Path(source).resolve()!a} {task or ''}"
            run = partial(watch_folder, Path(source), settle=settle)
        elif scheme != source:
            raise WontedError(f"watch takes mqtt://, mqtts:// and opc.tcp://, not {scheme}://.")
        else:
            raise WontedError(
                f"There is no folder {source}. To follow a file, pipe it in with tail."
            )

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    told = receivers(webhook, webhook_header, notify)
    with monitoring(detector, feed, owner, told, silence) as monitor:
        run(monitor, task, stop, warn)


def receivers(webhook: str | None, header: str | None, notify: list[str] | None) -> list[Receiver]:
    from wonted.live import delivery

    found: list[Receiver] = [delivery.Webhook(webhook, header)] if webhook else []
    if notify:
        with needs_extra("serve", "--notify"):
            from wonted.live.notifications import Notifier
        found += map(Notifier, notify)
    return found


@contextmanager
def monitoring(
    detector: Detector, feed: str, owner: str, told: Sequence[Receiver], silence: float | None
) -> Iterator[Monitor]:
    """A monitor that prints each event, and has it delivered to the receivers."""
    from wonted.live.delivery import print_event, senders
    from wonted.live.monitor import Monitor

    with senders(told, detector.store, owner, warn) as started:
        yield Monitor(detector, feed, [print_event], started, owner, silence)
