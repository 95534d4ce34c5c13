"""Incidents on their way into the store, and out of it again as lessons."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wonted.arrays import Arrays
from wonted.detector import Detector, Receipt
from wonted.errors import WontedError
from wonted.incident import Incident, SeriesIncident
from wonted.live.exhibits import Excerpt, photo_exhibit
from wonted.reading.options import Reading
from wonted.result import Result
from wonted.series.result import SeriesResult
from wonted.series.stream import Look
from wonted.series.streaming.events import Event
from wonted.store.codec import digest_of, pack
from wonted.store.incidents import MOST_EXHIBITS, Entry, IncidentLog


@dataclass(frozen=True)
class Found:
    """An incident in a whole file or a photo, ready to be written."""

    event: Event
    exhibit: Arrays | None = None

    @classmethod
    def of(cls, incident: Incident, exhibit: Arrays | None, origin: str = "") -> "Found":
        """Checking the same data again finds an incident with the same id, not one more."""
        about = json.dumps([incident.to_dict(), origin]).encode()
        return cls(Event("found", digest_of(about + pack(exhibit or {}))[:32], incident), exhibit)


def found_in(result: Result, hidden: str = "") -> Iterator[Found]:
    """The incidents of a check. `hidden` is taken off the front of each photo's path."""
    if isinstance(result, SeriesResult):
        for part in result.parts:
            for finding in part.findings:
                excerpt = Excerpt.of(part.series, 0, finding.rows.start, finding.rows.stop)
                yield Found.of(finding.incident, excerpt.to_arrays())
    for verdict in getattr(result, "verdicts", ()):
        if incident := verdict.incident:
            shown = replace(incident, path=incident.path.removeprefix(hidden))
            yield Found.of(shown, photo_exhibit(verdict))


def unreadable(task: str | None, error: Exception, origin: str) -> Found:
    """A file that cannot be checked is no all-clear."""
    incident = Incident(task=task, kind="unreadable", peak=math.nan, reason=str(error))
    return Found.of(incident, None, origin)


def write_look(log: IncidentLog, look: Look, events: Sequence[Event]) -> None:
    """Bring a stream's incidents up to date."""
    for key, event in {event.id: event for event in (*events, *look.standing)}.items():
        incident, exhibit = event.incident, None
        if isinstance(incident, SeriesIncident) and len(look.rows):
            first = int(look.rows.positions[0])
            excerpt = Excerpt.of(look.rows, first, incident.start_row, incident.stop_row)
            if earlier := log.exhibit(key):
                excerpt = excerpt.after(Excerpt.from_arrays(earlier))
            exhibit = excerpt.to_arrays()
        log.put(key, event.kind, incident.to_dict(), exhibit)


def teachable(entry: Entry) -> bool:
    judged = entry.incident["kind"] in ("unusual", "stuck") and entry.incident["task"] is not None
    return judged and entry.has_exhibit


def teach_as_normal(detector: Detector, entry: Entry) -> Receipt:
    """Make a lesson of an incident's rows, or of its photo."""
    log, task = IncidentLog(detector.store), entry.incident["task"]
    if not teachable(entry) or (exhibit := log.exhibit(entry.id)) is None:
        raise WontedError(
            "This incident has no data to teach: it is about missing data or an unknown product,"
            f" or is not among the latest {MOST_EXHIBITS:,}. Teach a file instead."
        )
    lesson: Any
    if "photo" in exhibit:
        from wonted.reading.images import read_photo

        lesson = read_photo(exhibit["photo"].tobytes()).picture
    else:
        reading = Reading.of(detector.task(task).settings.reading)
        lesson = Excerpt.from_arrays(exhibit).lesson(reading, f"incident {entry.number}")
    receipt = detector.learn(task, [lesson])
    if taught := receipt.lessons[task]:
        log.mark_taught(entry.id, taught.digest)
    return receipt


def teach_again(detector: Detector, entry: Entry) -> None:
    """Replace an incident's lesson with one of all the rows that it has now."""
    task = entry.incident["task"]
    if teach_as_normal(detector, entry).lessons[task]:
        for lesson in detector.lessons(task):
            if lesson.digest == entry.lesson:
                detector.undo(task, lesson.number)
