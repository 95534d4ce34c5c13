"""`wonted serve`."""

import signal
import socket
import sys
from typing import Annotated

import typer

from wonted.cli import options
from wonted.cli.output import warn
from wonted.cli.watch import Webhook
from wonted.errors import WontedError, needs_extra

SHORTEST_TOKEN = 16
MAKE_A_TOKEN = "Set WONTED_TOKEN to a long random text, such as `openssl rand -hex 24` prints."


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but this computer's own needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="WONTED_TOKEN", metavar="TEXT", help="What each request must bear."),
    ] = None,
    max_body: Annotated[
        float, typer.Option(metavar="MB", min=0.001, max=4000, help="The largest request.")
    ] = 64,
    webhook: Webhook = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Learn, check and stream over HTTP, with a web page. Events are printed as by watch."""
    with needs_extra("serve", "wonted serve"):
        import uvicorn

        from wonted.live.web.guard import is_loopback

        if not token and not is_loopback(host):
            raise WontedError(f"Other computers could reach {host}. {MAKE_A_TOKEN}")
        if token and len(token) < SHORTEST_TOKEN:
            raise WontedError(f"A token under {SHORTEST_TOKEN} characters is weak. {MAKE_A_TOKEN}")

        from wonted.detector import Detector
        from wonted.live.listeners import listeners
        from wonted.live.monitor import Monitor
        from wonted.live.web.app import create_app

    with listeners(webhook) as told, _listening(host, port) as listener:
        app = create_app(Monitor(Detector(store), "http", told), token or None, int(max_body * 1e6))
        # Uvicorn shuts down and then raises the signal again, which would cut the webhook short.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        name = f"[{host}]" if ":" in host else host
        warn(f"Serving {store} at http://{name}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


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
