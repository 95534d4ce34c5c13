"""Where events go: standard output, and a webhook."""

import json
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from wonted.errors import WontedError
from wonted.live.monitor import Listener
from wonted.series.streaming.events import Event

# The seconds to wait before each attempt.
PAUSES = (0, 1, 2, 4, 8)
ATTEMPT_SECONDS = 5
MOST_WAITING = 10_000
LAST_CHANCE_SECONDS = 20
WORTH_RETRYING = (408, 429, *range(500, 600))


@contextmanager
def listeners(webhook: str | None) -> Iterator[list[Listener]]:
    if webhook is None:
        yield [print_event]
        return
    sender = Webhook(webhook)
    try:
        yield [print_event, sender]
    finally:
        sender.close()


def print_event(event: Event) -> None:
    sys.stdout.write(json.dumps(event.to_dict()) + "\n")
    sys.stdout.flush()


class Webhook:
    """Posts events in order from a thread of its own, so a slow receiver holds up no scoring."""

    def __init__(self, url: str) -> None:
        if not _is_web_address(url):
            raise WontedError("--webhook takes an address such as https://example.com/alarms.")
        self._url = url
        self._waiting: queue.Queue[Event | None] = queue.Queue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._deliver_all, daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(event)
        else:
            _give_up(event, f"{MOST_WAITING:,} others are waiting")

    def close(self) -> None:
        """Deliver what waits, for a limited time."""
        self._waiting.put(None)
        self._thread.join(LAST_CHANCE_SECONDS)
        if self._thread.is_alive():
            self._closing.set()
            print("warning: not every event has reached the webhook.", file=sys.stderr)

    def _deliver_all(self) -> None:
        for event in iter(self._waiting.get, None):
            if failure := self._deliver(event):
                _give_up(event, failure)

    def _deliver(self, event: Event) -> str | None:
        """Why it could not be delivered, if so."""
        body, failure = json.dumps(event.to_dict()).encode(), None
        for pause in PAUSES:
            if self._closing.wait(pause):
                break
            request = Request(self._url, body, {"Content-Type": "application/json"})
            try:
                with build_opener(_NoRedirects).open(request, timeout=ATTEMPT_SECONDS):
                    return None
            except (OSError, ValueError, HTTPException) as error:
                failure = str(error)
                if isinstance(error, HTTPError) and error.code not in WORTH_RETRYING:
                    break
        return failure


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the body, and pass for a delivery."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _give_up(event: Event, cause: str) -> None:
    print(
        f"warning: the webhook did not get {event.kind} {event.id} ({cause}). It is in the store.",
        file=sys.stderr,
    )
