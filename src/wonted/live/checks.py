"""Keeping what a check found. Checking the same data again brings its incidents up to date."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from wonted.incident import Incident, SeriesIncident
from wonted.live.incident_data import MARGIN_ROWS, Excerpt, photo_data
from wonted.live.monitor import Found, Monitor
from wonted.live.traces import trace_of_file
from wonted.result import Result
from wonted.series.result import SeriesResult
from wonted.series.streaming.events import Event
from wonted.store.codec import digest_of
from wonted.store.history import History, Trace
from wonted.store.incident_log import Entry, IncidentLog


@dataclass(frozen=True)
class Checked:
    """One photo, or one task's rows."""

    task: str | None
    source: str
    origin: str
    """The same whenever this data is checked against this task."""
    found: list[Found]
    trace: Trace | None = None


def unreadable(task: str | None, error: Exception, origin: str) -> Found:
    """A file that cannot be checked is no all-clear."""
    incident = Incident(task=task, kind="unreadable", peak=math.nan, reason=str(error))
    key = digest_of(json.dumps([incident.to_dict(), origin]).encode())[:32]
    return Found(Event("found", key, incident))


def checks_of(
    result: Result, log: IncidentLog, shown: Callable[[str], str] = str
) -> Iterator[Checked]:
    """A result by task and photo. `shown` turns a photo's path into the name that people know."""
    for part in result.parts if isinstance(result, SeriesResult) else ():
        series, found = part.series, []
        times = b"" if series.times is None else series.times.tobytes()
        origin = _digest(part.task, digest_of(series.values.tobytes()), digest_of(times))
        earlier = log.from_origin(origin)
        for finding in part.findings:
            incident, rows = finding.incident, finding.rows
            if same := next((entry for entry in earlier if _overlap(entry, incident)), None):
                earlier.remove(same)
            # The id depends on no later row, so it stays the same in a file that has grown.
            own = digest_of(series.values[max(rows.start - MARGIN_ROWS, 0) : rows.stop].tobytes())
            key = _digest(part.task, incident.start_row, incident.start, incident.channels, own)
            excerpt = Excerpt.of(part, 0, rows.start, rows.stop).to_arrays()
            found.append(Found(Event("found", same.id if same else key, incident), excerpt))
        yield Checked(part.task, series.source, origin, found, trace_of_file(part))
    for verdict in getattr(result, "verdicts", ()):
        name, found = shown(str(verdict.image)), []
        origin = _digest(verdict.task, name, digest_of(Path(verdict.image).read_bytes()))
        if verdict.incident:
            named = replace(verdict.incident, path=name, reason=shown(verdict.incident.reason))
            found = [Found(Event("found", origin, named), photo_data(verdict))]
        yield Checked(verdict.task, name, origin, found)


def keep(monitor: Monitor, checks: list[Checked], also: Callable[[], None] | None = None) -> None:
    """Store the checks, and emit the new incidents. Those not found again are withdrawn."""
    log = monitor.incidents

    def write() -> None:
        for check in checks:
            earlier = {entry.id: entry for entry in log.from_origin(check.origin)}
            if check.task and check.trace:
                History(log.store, check.task).add(check.trace)
            for each in check.found:
                key = each.event.id
                if earlier.pop(key, None):
                    log.put(key, "found", each.event.incident.to_dict(), each.data)
                log.mark_source(key, check.source, check.origin)
            for entry in earlier.values():
                log.put(entry.id, "withdrawn", entry.incident, None)
        if also is not None:
            also()

    monitor.report([each for check in checks for each in check.found], write)


def _overlap(entry: Entry, new: SeriesIncident) -> bool:
    old = entry.incident
    return (
        old["start_row"] < new.stop_row
        and new.start_row < old["stop_row"]
        and (old["kind"] == "no_data") == (new.kind == "no_data")
        and not set(old["channels"]).isdisjoint(new.channels)
    )


def _digest(*parts: object) -> str:
    return digest_of(ascii(parts).encode())[:32]
