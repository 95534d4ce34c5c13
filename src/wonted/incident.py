"""Incidents: the events that people are told about."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, get_args

IncidentKind = Literal["unusual", "stuck", "limit", "no_data", "unreadable"]
Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# Scores are scaled so that 1 is the threshold; these are the multiples of it that earn each word.
MEDIUM_FROM = 2.0
HIGH_FROM = 5.0
# Or a series lies this many taught ranges outside its taught range, however wide its limits are.
MEDIUM_DEPARTURE, HIGH_DEPARTURE = 0.5, 1.0


@dataclass(frozen=True, kw_only=True)
class Incident:
    """Something in the data that is not as it was taught, or that could not be judged."""

    task: str | None
    kind: IncidentKind
    peak: float
    """The highest score. NaN where nothing was judged."""
    reason: str

    @property
    def severity(self) -> Severity:
        if self.peak >= HIGH_FROM:
            return "high"
        # Data that could not be judged has no peak, and may hide anything.
        return "low" if self.peak < MEDIUM_FROM else "medium"

    def to_dict(self) -> dict[str, Any]:
        """The incident as plain JSON values."""
        plain = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        return plain | {"severity": self.severity}


@dataclass(frozen=True, kw_only=True)
class SeriesIncident(Incident):
    """A stretch of rows: [start_row, stop_row) of the input, counted from 0."""

    start_row: int
    stop_row: int
    channels: tuple[str, ...]
    """Most to blame first."""
    start: datetime | None = None
    end: datetime | None = None
    """The times of the first and the last row, where the input has times."""
    departure: float = 0.0
    """The furthest that a channel lay outside its taught range, in widths of that range."""

    @property
    def severity(self) -> Severity:
        if self.departure >= HIGH_DEPARTURE:
            return "high"
        by_peak = super().severity
        return "medium" if by_peak == "low" and self.departure >= MEDIUM_DEPARTURE else by_peak


@dataclass(frozen=True, kw_only=True)
class ImageIncident(Incident):
    """One image."""

    path: str | None
    boxes: tuple[tuple[int, int, int, int], ...] = ()
    """Left, top, right and bottom of each defect, in the upright image's pixels, worst first."""


def seriousness(incident: Mapping[str, Any]) -> tuple[int, float]:
    """A sort key for what `to_dict` gave: by severity, and then by peak."""
    return SEVERITIES.index(incident["severity"]), incident["peak"] or 0


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return None if value != value else value  # JSON has no NaN
