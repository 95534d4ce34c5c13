"""Getting events to their receivers: at least once and in order, through an outbox in the store."""

import json
import re
import ssl
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any, Protocol
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from wonted.errors import WontedError
from wonted.series.streaming.events import Event
from wonted.store.database import StoreError
from wonted.store.incident_log import IncidentLog
from wonted.store.run_state import Outbox
from wonted.store.tables import Store

type Json = dict[str, Any]

# The seconds to wait after each failure in a row. The last is repeated for as long as it takes.
PAUSES = (1, 2, 4, 8, 15)
ATTEMPT_SECONDS = 10
CLOSING_SECONDS = 10
# These refuse the event itself. Sending it for ever would hold back every later one.
REFUSALS = (400, 413, 422)
HEADER = re.compile(r"([\w-]+): *([ -~]+)", re.ASCII)


class DeliveryError(Exception):
    """Its text is the cause, without the receiver's address, which may hold a secret."""


class RefusedError(DeliveryError):
    """The receiver works, and will not take this event."""


class Receiver(Protocol):
    name: str
    batch_size: int
    """How many events it takes at once."""

    def wants(self, event: Event, state: str | None) -> bool:
        """`state` is the state of the event's incident before this event."""

    def delay(self, events: Sequence[Json]) -> float:
        """The seconds to wait for more events, before these are sent."""

    def send(self, events: Sequence[Json]) -> None:
        """Raises `DeliveryError` unless they arrived."""


class Sender:
    """Empties one receiver's outbox from a thread, so that a slow one holds up nothing else."""

    def __init__(self, receiver: Receiver, outbox: Outbox, warn: Callable[[str], None]) -> None:
        self._receiver, self._outbox, self._warn = receiver, outbox, warn
        self._enqueued, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def enqueue(self, events: Sequence[Event]) -> None:
        """Call it in the transaction that writes their incidents, before they are written."""
        log, states, wanted = IncidentLog(self._outbox.store), dict[str, str | None](), []
        for event in events:
            if event.id not in states:
                states[event.id] = entry.state if (entry := log.entry(event.id)) else None
            if self._receiver.wants(event, states[event.id]):
                wanted.append(event.to_dict())
            states[event.id] = event.kind
        if wanted:
            self._outbox.put(wanted)
            self._enqueued.set()  # the thread can read the store only once this is committed

    def close(self) -> None:
        """Deliver what waits, for a limited time."""
        self._closing.set()
        self._enqueued.set()
        self._thread.join(CLOSING_SECONDS)
        if waiting := self._outbox.count():
            self._warn(
                f"warning: {self._receiver.name} has not had {waiting:,} of the events."
                " They are kept, and sent when this command runs again."
            )

    def _run(self) -> None:
        failures, name = 0, self._receiver.name
        while True:
            self._enqueued.clear()
            closing = self._closing.is_set()
            try:
                delivered = self._deliver()
            except (DeliveryError, StoreError) as error:
                if not failures:
                    self._warn(f"warning: {name} failed ({error}). Events are kept until it works.")
                if closing:
                    return
                self._closing.wait(PAUSES[min(failures, len(PAUSES) - 1)])
                failures += 1
                continue
            if failures:
                self._warn(f"note: {name} works again.")
            failures = 0
            if not delivered:
                if closing:
                    return
                self._enqueued.wait()

    def _deliver(self) -> bool:
        """Send the oldest events. False if there are none."""
        receiver = self._receiver
        if not (waiting := self._outbox.oldest(receiver.batch_size)):
            return False
        while not self._closing.is_set() and (seconds := receiver.delay([*waiting.values()])) > 0:
            self._enqueued.wait(seconds)
            self._enqueued.clear()
            room, last = receiver.batch_size - len(waiting), next(reversed(waiting))
            waiting |= self._outbox.oldest(room, after=last)
        events = list(waiting.values())
        try:
            receiver.send(events)
        except RefusedError as error:
            what = f"{events[0]['event']} {events[0]['id']}"
            self._warn(f"warning: {receiver.name} refused {what} ({error}).")
        self._outbox.remove_through(max(waiting))
        return True


@contextmanager
def senders(
    receivers: Sequence[Receiver], store: Store, owner: str, warn: Callable[[str], None]
) -> Iterator[list[Sender]]:
    """One for each receiver, which first sends what an earlier run of this `owner` left.

    An outbox is not keyed by address, so events for a mistyped one reach the corrected one.
    """
    started, seen = [], Counter[str]()
    for receiver in receivers:
        seen[receiver.name] += 1
        outbox = Outbox(store, f"{owner}: {receiver.name} {seen[receiver.name]}")
        started.append(Sender(receiver, outbox, warn))
    try:
        yield started
    finally:
        for sender in started:
            sender.close()


def print_event(event: Event) -> None:
    sys.stdout.write(json.dumps(event.to_dict()) + "\n")
    sys.stdout.flush()


class Webhook:
    """Posts each event as JSON."""

    name, batch_size = "the webhook", 1

    def __init__(self, url: str, header: str | None = None) -> None:
        if not _is_web_address(url):
            raise WontedError(
                "--webhook takes an address such as https://example.com/alarms."
                " A login goes in --webhook-header."
            )
        self._url, self._headers = url, {"Content-Type": "application/json"}
        # Loading the trusted authorities costs more than a post, so it is done once.
        self._opener = build_opener(
            _NoRedirects, HTTPSHandler(context=ssl.create_default_context())
        )
        if header is not None:
            if not (found := HEADER.fullmatch(header.strip())):
                raise WontedError('--webhook-header takes one such as "Authorization: Bearer 123".')
            self._headers[found[1]] = found[2]

    def wants(self, event: Event, state: str | None) -> bool:
        return True

    def delay(self, events: Sequence[Json]) -> float:
        return 0

    def send(self, events: Sequence[Json]) -> None:
        request = Request(self._url, json.dumps(events[0]).encode(), self._headers)
        try:
            self._opener.open(request, timeout=ATTEMPT_SECONDS).close()
        except HTTPError as error:
            raise (RefusedError if error.code in REFUSALS else DeliveryError)(error) from error
        except (OSError, ValueError, HTTPException) as error:
            raise DeliveryError(getattr(error, "reason", error)) from error


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the body, and pass for a delivery."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = url.isascii() and " " not in url and parts.username is None and parts.port != 0
    except ValueError:
        return False
    return plain and parts.scheme in ("http", "https") and bool(parts.hostname)
