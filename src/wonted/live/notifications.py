"""Events as messages for people, sent through Apprise to chat, mail or phones."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence

import apprise

from wonted.errors import WontedError
from wonted.incident import seriousness
from wonted.live.delivery import DeliveryError, Json
from wonted.phrases import counted
from wonted.series.streaming.events import Event

# Events that come this close together are one message, which waits no longer than this for them.
QUIET_SECONDS, GATHER_SECONDS = 0.3, 1.0
# After a burst of this many messages, there is one in each such span, with all that came in it.
BURST, STORM_SECONDS = 4, 60
MOST_LINES = 10

ALARMS = ("opened", "updated", "found")
TROUBLES = {"stuck": "is stuck", "no_data": "has no data", "unreadable": "could not be checked"}


class Notifier:
    batch_size = 10_000

    def __init__(self, url: str) -> None:
        self._service = apprise.Apprise()
        if not self._service.add(url):
            raise WontedError(
                "--notify takes an address that Apprise knows, such as slack://TOKEN/CHANNEL or"
                " mailtos://USER:PASSWORD@example.com. Its manual lists them."
            )
        self.name = f"the notification by {url.partition(':')[0]}"
        self._refilled_at = -math.inf
        """A token bucket: when it is full again, and allows a whole burst."""
        self._gathered, self._first_at, self._last_at = 0, 0.0, 0.0

    def wants(self, event: Event, state: str | None) -> bool:
        """People are told once that an incident is over."""
        return event.kind in ALARMS or state != "recovered"

    def delay(self, events: Sequence[Json]) -> float:
        now = time.monotonic()
        if len(events) != self._gathered:
            self._first_at = self._first_at if self._gathered else now
            self._gathered, self._last_at = len(events), now
        gathered_at = min(self._last_at + QUIET_SECONDS, self._first_at + GATHER_SECONDS)
        # Good news leaves half of the burst to alarms.
        burst = BURST if any(event["event"] in ALARMS for event in events) else BURST // 2
        return max(gathered_at, self._refilled_at - (burst - 1) * STORM_SECONDS) - now

    def send(self, events: Sequence[Json]) -> None:
        title, body, kind = message(events)
        warning = _FirstWarning()
        (logger := logging.getLogger("apprise")).addHandler(warning)
        try:
            sent = self._service.notify(body, title, kind, apprise.NotifyFormat.TEXT)
        finally:
            logger.removeHandler(warning)
        if not sent:
            raise DeliveryError(warning.text or "the service gave no cause")
        self._refilled_at = max(self._refilled_at, time.monotonic()) + STORM_SECONDS
        self._gathered = 0


class _FirstWarning(logging.Handler):
    """Apprise tells the cause of a failure only to its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = self.text or record.getMessage().rstrip(".")


def message(events: Sequence[Json]) -> tuple[str, str, apprise.NotifyType]:
    """A title, a body and a colour for how the events' incidents stand now, the worst first."""
    alarmed = {event["id"] for event in events if event["event"] in ALARMS}
    latest = sorted({event["id"]: event for event in events}.values(), key=_urgency, reverse=True)
    going = [event for event in latest if event["event"] in ALARMS]
    kind = apprise.NotifyType.WARNING if alarmed else apprise.NotifyType.SUCCESS
    if any(event["severity"] == "high" for event in going):
        kind = apprise.NotifyType.FAILURE
    lines = [(_headline(event, event["id"] in alarmed), _details(event)) for event in latest]
    if len(lines) == 1:
        return *lines[0], kind

    counts = Counter(event["severity"] if event["event"] in ALARMS else "over" for event in latest)
    tasks = counted(len({event["task"] for event in latest}), "task")
    tally = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    body = [f"{headline}: {details}" for headline, details in lines[:MOST_LINES]]
    if len(lines) > MOST_LINES:
        body.append(f"And {len(lines) - MOST_LINES:,} more, which the page of wonted serve lists.")
    return f"{counted(len(latest), 'incident')} in {tasks} ({tally})", "\n".join(body), kind


def _urgency(event: Json) -> tuple[bool, int, float]:
    return event["event"] in ALARMS, *seriousness(event)


def _headline(event: Json, news: bool) -> str:
    """`news` says that nobody has been told of the incident as it is."""
    subject, severity = event["task"] or "A file", event["severity"]
    if event["event"] == "withdrawn":
        return f"{subject}: an alarm was withdrawn"
    if event["event"] not in ALARMS:
        over = f" had an incident ({severity}), now over" if news else ": an incident is over"
        return subject + over
    trouble = "is worse" if event["event"] == "updated" else "is not as it was taught"
    return f"{subject} {TROUBLES.get(event['kind'], trouble)} ({severity})"


def _details(event: Json) -> str:
    """What is wrong, and where to look."""
    reason, going = event["reason"].rstrip("."), event["event"] in ("opened", "updated")
    if event.get("path"):
        return f"{reason}. See {event['path']}."
    if event.get("start"):
        start, end = (event[name].replace("T", " ") for name in ("start", "end"))
    elif "start_row" in event:
        start, end = f"row {event['start_row']:,}", f"row {event['stop_row']:,}"
    else:
        return f"{reason}."
    return f"{reason}. Since {start}." if going else f"{reason}. From {start} to {end}."
