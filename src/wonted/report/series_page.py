"""What the report of a series says: the worst first, and whatever it leaves out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from wonted.arrays import runs
from wonted.incident import SEVERITIES
from wonted.report.axes import THRESHOLD_HEIGHT, Tick, spaced
from wonted.report.charts import (
    HALF,
    SMALL,
    WIDE,
    Chart,
    channel_charts,
    method_maps,
    score_chart,
    worst_row,
)
from wonted.report.drawing import HEIGHT
from wonted.report.page import render
from wonted.result import Finding, Judged, Result

# Together these keep a page under 5 MB. Every incident that opens has its first channel's chart,
# and about TEXT_BYTES besides its charts.
MOST_TASKS_WIDE, MOST_TASKS_DRAWN = 12, 100
MOST_LISTED, MOST_OPENING = 1000, 500
INCIDENTS_BYTES, TEXT_BYTES = 4_200_000, 2200
# The worst incidents are open at first, and show their first channels beside taught rows.
MOST_SHOWN, MOST_COMPARED, COMPARED_CHANNELS = 3, 20, 3
# A table of an incident's values has this many rows at its start, and as many at its worst.
TABLE_ROWS, TABLE_CHANNELS = 5, 4
MOST_GAPS = 20
BADGE_ROOM = 0.03


@dataclass(frozen=True, eq=False)
class ListedIncident:
    """An incident with its number, which counts through the tasks and then through time."""

    number: int
    part: Judged
    finding: Finding
    charts: dict[str, tuple[Chart, Chart | None]] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Lowest for the worst. Those without a score come last, the longest first."""
        incident, rows = self.finding.incident, self.finding.rows
        if math.isnan(incident.peak):
            return True, 0, rows.start - rows.stop
        return False, -SEVERITIES.index(incident.severity), -incident.peak

    @property
    def table_rows(self) -> list[int]:
        rows, worst = self.finding.rows, worst_row(self.part, self.finding) - TABLE_ROWS // 2
        near = {first + n for first in (rows.start - 1, worst) for n in range(TABLE_ROWS)}
        return sorted(row for row in near if 0 <= row < len(self.part.scores))


@dataclass(frozen=True)
class Machine:
    """One task's line in the list of all."""

    part: Judged
    entries: Sequence[ListedIncident]
    """Worst first."""
    chart: Chart | None
    badges: Sequence[Tick]

    @property
    def peak(self) -> float:
        return float(np.fmax.reduce(self.part.scores, initial=np.nan))


@dataclass(frozen=True)
class Gap:
    """A stretch of one task's rows that has no score."""

    part: Judged
    rows: slice
    why: str


def series_page(result: Result, shares: Sequence[Judged]) -> str:
    parts = [part for part in shares if len(part.scores)]
    pairs = ((part, finding) for part in parts for finding in part.findings)
    entries = [ListedIncident(number, *pair) for number, pair in enumerate(pairs, start=1)]
    entries.sort(key=lambda entry: entry.rank)
    chosen = _kinds_in_turn(entries)
    _draw(sorted(chosen[:MOST_OPENING], key=lambda entry: entry.rank))
    unjudged = result.status_counts()
    judged = unjudged.pop("judged", 0)
    return render(
        "series.html",
        result=result,
        machines=list(_machines(parts, entries)),
        peak=float(np.fmax.reduce(result.scores, initial=np.nan)),
        judged=judged,
        unjudged=unjudged,
        listed=sorted(chosen[:MOST_LISTED], key=lambda entry: (entry.rank, entry.number)),
        maps={each: method_maps(each.part, each.finding) for each in entries[:MOST_SHOWN]},
        gaps=_longest_gaps(parts),
        missing=_missing_cells(parts),
        height=HEIGHT,
        threshold_height=THRESHOLD_HEIGHT,
        table_channels=TABLE_CHANNELS,
    )


def _kinds_in_turn(entries: Sequence[ListedIncident]) -> list[ListedIncident]:
    """So that a thousand of one kind cannot push another off the page."""
    kinds: dict[str, list[ListedIncident]] = {}
    for entry in entries:
        kinds.setdefault(entry.finding.incident.kind, []).append(entry)
    return [entry for turn in zip_longest(*kinds.values()) for entry in turn if entry]


def _draw(entries: Sequence[ListedIncident]) -> None:
    """Draw each incident's first channel, then each one's second, and so on while there is room."""
    room = INCIDENTS_BYTES - TEXT_BYTES * len(entries)
    for turn, channels in enumerate(zip_longest(*(e.finding.incident.channels for e in entries))):
        for place, (entry, channel) in enumerate(zip(entries, channels, strict=True)):
            if channel is None or (turn and room < 0):
                continue
            compared = place < MOST_COMPARED and turn < COMPARED_CHANNELS
            columns = HALF if compared or not turn else SMALL
            charts = channel_charts(entry.part, entry.finding, channel, columns, compared)
            entry.charts[channel] = charts
            room -= len(channel) + sum(chart.size for chart in charts if chart)


def _machines(parts: Sequence[Judged], entries: Sequence[ListedIncident]) -> Iterator[Machine]:
    """In the order of their worst incidents, and then of their highest scores."""
    own: dict[Judged, list[ListedIncident]] = {}
    for entry in entries:
        own.setdefault(entry.part, []).append(entry)
    calm = sorted((part for part in parts if part not in own), key=_peak, reverse=True)
    for place, part in enumerate([*own, *calm]):
        columns = WIDE if place < MOST_TASKS_WIDE else HALF
        chart = score_chart(part, columns) if place < MOST_TASKS_DRAWN else None
        yield Machine(part, own.get(part, ()), chart, _badges(part, own.get(part, ())))


def _badges(part: Judged, entries: Sequence[ListedIncident]) -> list[Tick]:
    drawn = [(entry.finding.rows, entry.number) for entry in entries if entry.charts]
    ticks = (Tick((rows.start + rows.stop) / 2 / len(part.scores), str(n)) for rows, n in drawn)
    return spaced(ticks, BADGE_ROOM)


def _peak(part: Judged) -> float:
    return float(np.fmax.reduce(part.scores, initial=0))


def _longest_gaps(parts: Sequence[Judged]) -> list[Gap]:
    gaps = []
    for part in parts:
        unjudged, off = np.isnan(part.scores), part.series.off
        for why, rows in (("off", unjudged & off), ("no_data", unjudged & ~off)):
            spans = runs(rows)
            longest = spans[np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[:MOST_GAPS]]
            gaps += [Gap(part, slice(start, stop), why) for start, stop in longest.tolist()]
    return sorted(gaps, key=lambda gap: gap.rows.start - gap.rows.stop)[:MOST_GAPS]


def _missing_cells(parts: Sequence[Judged]) -> list[tuple[str, int]]:
    """Channels that had no value in rows that the other channels were judged on, worst first."""
    cells: dict[str, int] = {}
    for part in parts:
        missing = np.isnan(part.series.values)[~np.isnan(part.scores)].sum(axis=0)
        for channel, count in zip(part.series.channels, missing.tolist(), strict=True):
            cells[channel] = cells.get(channel, 0) + count
    return sorted((pair for pair in cells.items() if pair[1]), key=lambda pair: -pair[1])
