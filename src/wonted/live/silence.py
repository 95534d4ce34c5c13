"""A feed that sends nothing new. No row shows that, so it is timed by this computer's clock."""

import math
import time
from collections import deque
from dataclasses import replace
from datetime import UTC, datetime

from wonted.incident import IncidentKind, SeriesIncident
from wonted.reading.options import Reading
from wonted.reading.time_axis import GAP_STEPS, span_name
from wonted.series.streaming.events import Event
from wonted.store.codec import digest_of
from wonted.store.incident_log import IncidentLog

# Longer than a broker's restart, and than the 10 seconds for which Telegraf collects rows.
SHORTEST_SECONDS = 15
# For a task taught without times, until its feed has shown its rate.
UNKNOWN_RATE_SECONDS, ENOUGH_PAUSES = 600, 3
# Rows that come within this long are one arrival. The pauses before the latest few are kept.
ARRIVAL_SECONDS, KEPT_PAUSES = 2, 8


class Silence:
    """Times one stream. Its incident's id follows from the last row, so a restart finds it."""

    def __init__(self, task: str, feed: str, heard_at: float, rows: int, usual: float) -> None:
        self._task, self._feed = task, feed
        self.heard_at = heard_at
        """When the stream last took anything, in Unix seconds."""
        self.incident: SeriesIncident | None = None
        self._trouble: tuple[IncidentKind, str] | None = None
        self._pauses = deque([usual] if usual else [], KEPT_PAUSES)
        self._arrived_at, self._pause, self._rows_before, self._rows = 0.0, 0.0, rows, rows

    @property
    def id(self) -> str:
        return digest_of(ascii((self._task, self._feed, self.heard_at)).encode())[:32]

    def resume(self, log: IncidentLog, reading: Reading) -> None:
        """Take over the incident that an earlier run left open, if any."""
        if (entry := log.entry(self.id)) and entry.state == "opened":
            self._trouble = entry.incident["kind"], entry.incident["reason"]
            self.incident = replace(self._described(reading, 0), reason=entry.incident["reason"])

    def usual_pause(self, reading: Reading) -> float:
        """The longest recent pause that lost no rows: a feed that sends in blocks is not silent."""
        return max((*self._pauses, self._lossless_pause(reading)))

    def heard(self, rows: int, reading: Reading) -> list[Event]:
        """The stream took something, and has that many rows now."""
        events, now = self.end(), time.time()
        if now - self._arrived_at >= ARRIVAL_SECONDS:
            if self._arrived_at:
                self._pauses.append(self._lossless_pause(reading))
            self._arrived_at, self._pause = now, now - self.heard_at
            self._rows_before = self._rows
        self.heard_at, self._rows, self._trouble = now, rows, None
        return events

    def refused(self, cause: str) -> None:
        self._trouble = "no_data", f"what came was not judged: {cause}"

    def repeated(self) -> None:
        self._trouble = "stuck", "the feed repeats rows that it has sent before"

    def check(self, reading: Reading, since: float, now: float, limit: float | None) -> list[Event]:
        """Silence counts from no earlier than `since`. A `limit` of 0 allows any."""
        limit = self._limit(reading) if limit is None else limit or math.inf
        if self.incident is not None or now - max(self.heard_at, since) <= limit:
            return []
        self.incident = self._described(reading, limit)
        return [Event("opened", self.id, self.incident)]

    def end(self) -> list[Event]:
        incident, self.incident = self.incident, None
        return [Event("closed", self.id, replace(incident, end=_now()))] if incident else []

    def _lossless_pause(self, reading: Reading) -> float:
        """The pause before the latest arrival, or 0 if its rows were too few to fill it."""
        filled = (
            math.inf if reading.step is None else (self._rows - self._rows_before) * reading.step
        )
        return self._pause if 2 * filled >= self._pause else 0

    def _limit(self, reading: Reading) -> float:
        usual = self.usual_pause(reading)
        if reading.step is not None:
            return max(SHORTEST_SECONDS, reading.gap or GAP_STEPS * reading.step, 2 * usual)
        known = len(self._pauses) >= ENOUGH_PAUSES or self._trouble
        return max(SHORTEST_SECONDS if known else UNKNOWN_RATE_SECONDS, GAP_STEPS * usual)

    def _described(self, reading: Reading, limit: float) -> SeriesIncident:
        kind, cause = self._trouble or ("no_data", "the feed is silent")
        taught = (
            f", where it was taught one every {span_name(reading.step)}" if reading.step else ""
        )
        return SeriesIncident(
            task=self._task,
            kind=kind,
            peak=math.nan,
            reason=f"No new row for over {span_name(math.ceil(limit))}{taught}: {cause}",
            start_row=self._rows,
            stop_row=self._rows,
            channels=reading.channels or (),
            start=datetime.fromtimestamp(int(self.heard_at), UTC),
            end=_now(),
        )


def _now() -> datetime:
    return datetime.fromtimestamp(int(time.time()), UTC)
