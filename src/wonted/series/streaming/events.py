"""Announcing each incident once when it opens, and once when it is over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from wonted.incident import Incident, SeriesIncident
from wonted.series.rules import EVENT_ROWS


@dataclass(frozen=True)
class Event:
    """A stream's incident is `opened`, then `closed`, or `withdrawn` if its final scores do not
    bear it out as an incident of its own. One in a whole file or a photo is just `found`."""

    kind: Literal["opened", "closed", "withdrawn", "found"]
    id: str
    """The same in every event of one incident."""
    incident: Incident

    def to_dict(self) -> dict[str, Any]:
        return {"event": self.kind, "id": self.id, **self.incident.to_dict()}


def announce(
    known: dict[str, SeriesIncident],
    ended: Sequence[SeriesIncident],
    expected: Sequence[SeriesIncident],
    final: int,
) -> tuple[list[Event], dict[str, SeriesIncident]]:
    """The news, and the incidents that are open after it, given those `known` to be open before.

    `ended` are final. `expected` are the others that there would be if the data stopped here.
    Scores are final before row `final`.
    """
    events, unmatched, still_open = [], dict(known), {}
    for incident in sorted([*ended, *expected], key=lambda incident: incident.start_row):
        key = _same(incident, unmatched)
        if key is not None:
            del unmatched[key]
        elif incident.start_row < final or not _too_short(incident):
            events.append(Event("opened", key := uuid4().hex, incident))
        else:
            continue
        if incident in expected:
            still_open[key] = incident
        else:
            events.append(Event("closed", key, incident))
    for key, incident in unmatched.items():
        if incident.stop_row <= final:
            events.append(Event("withdrawn", key, incident))
        else:
            still_open[key] = incident
    return events, still_open


def _same(incident: SeriesIncident, known: dict[str, SeriesIncident]) -> str | None:
    """The known incident that this one has grown out of, if any."""
    overlapping = {
        key: abs(other.start_row - incident.start_row)
        for key, other in known.items()
        if (other.kind == "no_data") == (incident.kind == "no_data")
        and other.start_row < incident.stop_row
        and incident.start_row < other.stop_row
    }
    return min(overlapping, key=overlapping.__getitem__, default=None)


def _too_short(incident: SeriesIncident) -> bool:
    """A channel that has not reported in a stream's first few rows is no outage yet."""
    return incident.kind == "no_data" and incident.stop_row - incident.start_row < EVENT_ROWS
