"""Incidents on their way into the store, and out of it again as lessons."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wonted.arrays import Arrays
from wonted.detector import Detector, Receipt
from wonted.errors import WontedError
from wonted.incident import Incident, SeriesIncident
from wonted.live.incident_data import Excerpt
from wonted.live.traces import add_new_rows
from wonted.reading.options import Reading
from wonted.series.stream import Look
from wonted.series.streaming.events import Event
from wonted.store.codec import digest_of
from wonted.store.history import History
from wonted.store.incident_log import MOST_WITH_DATA, Entry, IncidentLog
from wonted.store.records import Fault


@dataclass(frozen=True)
class Found:
    """An incident in a whole file or a photo, ready to be written."""

    event: Event
    exhibit: Arrays | None = None


def unreadable(task: str | None, error: Exception, origin: str) -> Found:
    """A file that cannot be checked is no all-clear."""
    incident = Incident(task=task, kind="unreadable", peak=math.nan, reason=str(error))
    key = digest_of(json.dumps([incident.to_dict(), origin]).encode())[:32]
    return Found(Event("found", key, incident))


def write_look(log: IncidentLog, look: Look, events: Sequence[Event]) -> None:
    """Bring a stream's incidents up to date, and add its new rows to its task's history."""
    part = look.judged
    if look.new_rows and len(part.series) and part.task is not None:
        add_new_rows(History(log.store, part.task), part, look.new_rows)
    for key, event in {event.id: event for event in (*events, *look.standing)}.items():
        incident, exhibit = event.incident, None
        if isinstance(incident, SeriesIncident) and len(part.series):
            first = int(part.series.positions[0])
            excerpt = Excerpt.of(part, first, incident.start_row, incident.stop_row)
            if earlier := log.data(key):
                excerpt = excerpt.after(Excerpt.from_arrays(earlier))
            exhibit = excerpt.to_arrays()
        log.put(key, event.kind, incident.to_dict(), exhibit)


def has_examples(entry: Entry) -> bool:
    judged = entry.incident["kind"] in ("unusual", "stuck", "limit")
    return judged and entry.incident["task"] is not None and entry.has_data


def teachable(entry: Entry) -> bool:
    """No lesson excuses a limit that the user set."""
    return has_examples(entry) and entry.incident["kind"] != "limit"


def teach_as_normal(detector: Detector, entry: Entry, force: bool = False) -> Receipt:
    """Make a correction of an incident's rows, or of its photo."""
    if entry.incident["kind"] == "limit":
        raise WontedError("This incident broke a limit, which no lesson excuses. Change the limit.")
    task, (examples, selection) = entry.incident["task"], _examples(detector, entry)
    receipt = detector.learn(task, [examples], role="correction", force=force, **selection)
    if taught := receipt.lessons[task]:
        IncidentLog(detector.store).mark_taught(entry.id, taught.digest)
    return receipt


def keep_as_fault(detector: Detector, entry: Entry, name: str | None) -> Fault:
    """Make a known fault of an incident's rows, or of its photo."""
    log, (examples, selection) = IncidentLog(detector.store), _examples(detector, entry)
    fault = detector.add_fault(entry.incident["task"], [examples], name, **selection)
    log.comment(entry.id, f'Kept as the known fault "{fault.name}".')
    log.acknowledge(entry.id)
    return fault


def _examples(detector: Detector, entry: Entry) -> tuple[Any, dict[str, Any]]:
    exhibit = IncidentLog(detector.store).data(entry.id) if has_examples(entry) else None
    if exhibit is None:
        raise WontedError(
            "This incident has no data to teach: it is about missing data or an unknown product,"
            f" or is not among the latest {MOST_WITH_DATA:,}. Teach a file instead."
        )
    if "photo" in exhibit:
        from wonted.reading.images import read_photo

        return read_photo(exhibit["photo"].tobytes()).picture, {}
    reading = Reading.of(detector.task(entry.incident["task"]).settings.reading)
    return Excerpt.from_arrays(exhibit).lesson(reading, f"incident {entry.number}")


def teach_again(detector: Detector, entry: Entry) -> None:
    """Replace an incident's lesson with one of all the rows that it has now."""
    task = entry.incident["task"]
    if teach_as_normal(detector, entry).lessons[task]:
        for lesson in detector.lessons(task):
            if lesson.digest == entry.lesson:
                detector.undo(task, lesson.number)
