"""What a person can make of a stored incident: a correction, or a known fault."""

from typing import Any

from wonted.detector import Detector, Receipt
from wonted.errors import WontedError
from wonted.live.incident_data import Excerpt
from wonted.reading.options import Reading
from wonted.store.incident_log import MOST_WITH_DATA, Entry, IncidentLog
from wonted.store.records import Fault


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
    data = IncidentLog(detector.store).data(entry.id) if has_examples(entry) else None
    if data is None:
        raise WontedError(
            "This incident has no data to teach: it is about missing data or an unknown product,"
            f" or is not among the latest {MOST_WITH_DATA:,}. Teach a file instead."
        )
    if "photo" in data:
        from wonted.reading.images import read_photo

        return read_photo(data["photo"].tobytes()).picture, {}
    reading = Reading.of(detector.task(entry.incident["task"]).settings.reading)
    return Excerpt.from_arrays(data).lesson(reading, f"incident {entry.number}")


def reteach(detector: Detector, entry: Entry) -> None:
    """Replace an incident's lesson with one of all the rows that it has now."""
    task = entry.incident["task"]
    if teach_as_normal(detector, entry).lessons[task]:
        for lesson in detector.lessons(task):
            if lesson.digest == entry.lesson:
                detector.undo(task, lesson.number)
