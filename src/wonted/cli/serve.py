"""`wonted serve`."""

import signal
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from wonted.cli import arguments
from wonted.cli.output import warn
from wonted.cli.watch import Notify, Silence, Webhook, WebhookHeader, monitoring, receivers
from wonted.errors import WontedError, needs_extra

# At shutdown, requests under way get this long. A stalled upload would otherwise get for ever.
GRACE_SECONDS = 5


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other computers in.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="WONTED_TOKEN",
            metavar="TEXT",
            help="What each request must bear. By default, one is made and kept beside the store.",
        ),
    ] = None,
    no_token: Annotated[
        bool, typer.Option("--no-token", help="Serve every user of this computer, and no other.")
    ] = False,
    prefix: Annotated[
        str, typer.Option(metavar="PATH", help="What a proxy leaves in front of each path.")
    ] = "",
    max_body: Annotated[
        float, typer.Option(metavar="MB", min=0.001, max=4000, help="The largest request.")
    ] = 64,
    notify: Notify = None,
    webhook: Webhook = None,
    webhook_header: WebhookHeader = None,
    silence: Silence = None,
    store: arguments.Store = arguments.DEFAULT_STORE,
) -> None:
    """Learn, check and stream over HTTP, with a web page. Events are printed as by watch."""
    with needs_extra("serve", "wonted serve"):
        import uvicorn

        _refuse_weak_access(host, token, no_token)

        from wonted.detector import Detector
        from wonted.live.web.app import create_app
        from wonted.live.web.guard import own_token

    detector, prefix = Detector(store), f"/{prefix.strip('/')}".rstrip("/")
    told = receivers(webhook, webhook_header, notify)
    with (
        _listening(host, port) as listener,
        monitoring(detector, "http", "http", told, silence) as monitor,
    ):
        link, advice = f"{_address(listener)}{prefix}/", None
        if no_token:
            advice = "warning: there is no token. Whoever reaches this port can delete tasks."
        elif not token:
            token, kept = own_token(file := Path(f"{detector.store.path}.token"))
            link += f"#token={token}"
            advice = (
                f"That link signs the page in. Programs send the token, which is in {file}."
                if kept
                else f"warning: {file} cannot be written, so this token lasts only for this run."
            )
        app = create_app(monitor, token or None, int(max_body * 1e6), prefix)
        # Uvicorn shuts down and then raises the signal again, which would cut the webhook short.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        warn("\n".join(filter(None, (f"Serving {store} at {link}", advice))))
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS)
        uvicorn.Server(config).run([listener])


def _refuse_weak_access(host: str, token: str | None, no_token: bool) -> None:
    from wonted.live.web.guard import SHORTEST_TOKEN, is_loopback

    if no_token and token:
        raise WontedError("--no-token contradicts --token or WONTED_TOKEN. Leave one out.")
    if no_token and not is_loopback(host):
        raise WontedError(f"Other computers could reach {host}. Leave out --no-token.")
    if token and len(token) < SHORTEST_TOKEN:
        raise WontedError(
            f"A token under {SHORTEST_TOKEN} characters is weak. Give none, and one is made."
        )


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise WontedError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each answer waits 40 ms
    return listener


def _address(listener: socket.socket) -> str:
    """One that a browser can open, which "every interface" is not."""
    host, port = listener.getsockname()[:2]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
