"""What the report of a series says. Where there is too much, it shows the worst and says so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wonted.arrays import runs
from wonted.report.axes import THRESHOLD_HEIGHT, Tick, spaced
from wonted.report.charts import Chart, channel_charts, method_maps, score_chart
from wonted.report.drawing import GRID
from wonted.report.page import render
from wonted.result import Finding, Judged, Result

# Together these keep a page under 2 MB, and within what a person will read.
MOST_TASKS_DRAWN = 12
MOST_LISTED = 500
MOST_EXPLAINED = 20
MOST_ILLUSTRATED = 3
MOST_CHANNELS = 3
MOST_GAPS = 20
BADGE_ROOM = 0.025


@dataclass(frozen=True)
class Entry:
    """An incident with its number, which counts through the tasks and then through time."""

    number: int
    part: Judged
    finding: Finding

    @property
    def rank(self) -> float:
        """Lowest for the worst of its kind: the highest or, without a score, the longest."""
        peak, rows = self.finding.incident.peak, self.finding.rows
        return rows.start - rows.stop if math.isnan(peak) else -peak


@dataclass(frozen=True)
class Explanation:
    entry: Entry
    channels: dict[str, tuple[Chart, Chart | None]]
    maps: dict[str, list[str]]


@dataclass(frozen=True)
class Gap:
    """A stretch of one task's rows that has no score."""

    part: Judged
    rows: slice
    why: str


def series_page(result: Result, shares: Sequence[Judged]) -> str:
    parts = [part for part in shares if len(part.scores)]
    pairs = ((part, finding) for part in parts for finding in part.findings)
    entries = [Entry(number, *pair) for number, pair in enumerate(pairs, start=1)]
    worst = _worst_first(entries)
    explained = worst[:MOST_EXPLAINED]
    drawn = sorted(parts, key=lambda part: (not part.findings, -_peak(part)))[:MOST_TASKS_DRAWN]
    unjudged = result.status_counts()
    judged = unjudged.pop("judged", 0)
    return render(
        "series.html",
        result=result,
        parts=parts,
        peak=float(np.fmax.reduce(result.scores, initial=np.nan)),
        judged=judged,
        unjudged=unjudged,
        overviews=[(part, score_chart(part), _badges(part, explained)) for part in drawn],
        entries=entries,
        listed=sorted(worst[:MOST_LISTED], key=lambda entry: entry.number),
        explanations=[
            _explain(entry, illustrated=place < MOST_ILLUSTRATED)
            for place, entry in enumerate(explained)
        ],
        gaps=_longest_gaps(parts),
        missing=_missing_cells(parts),
        grid=GRID,
        threshold_height=THRESHOLD_HEIGHT,
    )


def _worst_first(entries: Sequence[Entry]) -> list[Entry]:
    """The kinds take turns, so that a thousand of one cannot push another off the page."""
    kinds: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        kinds.setdefault(entry.finding.incident.kind, []).append(entry)
    turns = [(turn, entry) for kind in kinds.values() for turn, entry in enumerate(kind)]
    return [entry for _, entry in sorted(turns, key=lambda pair: pair[0])]


def _explain(entry: Entry, illustrated: bool) -> Explanation:
    part, finding = entry.part, entry.finding
    blamed = finding.incident.channels[:MOST_CHANNELS]
    charts = {channel: channel_charts(part, finding, channel) for channel in blamed}
    return Explanation(entry, charts, method_maps(part, finding) if illustrated else {})


def _badges(part: Judged, explained: Sequence[Entry]) -> list[Tick]:
    own = [(entry.finding.rows, entry.number) for entry in explained if entry.part is part]
    ticks = (Tick((rows.start + rows.stop) / 2 / len(part.scores), str(n)) for rows, n in own)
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
