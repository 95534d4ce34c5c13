"""What a stream answers to each call."""

from dataclasses import dataclass

from wonted.arrays import Floats
from wonted.incident import SeriesIncident
from wonted.reading.series import Series
from wonted.series.result import SeriesResult
from wonted.series.streaming.events import Event


@dataclass(frozen=True, eq=False)
class Look:
    """How things stood when a stream scored its backlog."""

    rows: Series
    new_rows: int
    """How many of them no earlier look had seen."""
    early_scores: Floats
    """Of those after the final ones."""
    open_incidents: dict[str, SeriesIncident]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Update(SeriesResult):
    """The rows whose scores one call made final, and the incidents that they end."""

    events: tuple[Event, ...] = ()
    look: Look | None = None
