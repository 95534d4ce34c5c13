"""The charts of a series report, ready for the template."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wonted.arrays import Bools, Floats
from wonted.report.axes import ScoreScale, Tick, ValueScale, row_ticks
from wonted.report.drawing import area, line, map_pictures, shading
from wonted.result import Finding, Judged

# About one column for each pixel of a wide chart, and for every two of a narrower one.
WIDE, HALF, SMALL = 1000, 250, 48
LEAST_MARGIN_ROWS = 60
MOST_MAPS = 3
# What the markup of a chart and of each of its labels weighs.
CHART_BYTES, TICK_BYTES = 330, 60


@dataclass(frozen=True)
class Chart:
    """SVG paths, and the labels that go around them."""

    columns: int
    line: str
    up: Sequence[Tick]
    across: Sequence[Tick] = ()
    areas: dict[str, str] = field(default_factory=dict)
    """What lies behind the line: a path for each style."""
    enlarged: bool = False
    """Whether its rows are drawn wider than those of the chart beside it."""

    @property
    def size(self) -> int:
        """About how many bytes it adds to a page."""
        paths = len(self.line) + sum(map(len, self.areas.values()))
        return CHART_BYTES + paths + TICK_BYTES * (len(self.up) + len(self.across))


def score_chart(part: Judged, columns: int) -> Chart:
    """Every score of one task, with its incidents and its unjudged rows shaded."""
    scale, everything = ScoreScale.around(part.scores), slice(0, len(part.scores))
    marks = {
        "unjudged": np.isnan(part.scores),
        "seam": _after_gaps(part, everything),
        "incident": _marked(everything, (finding.rows for finding in part.findings)),
    }
    return Chart(
        min(columns, len(part.scores)),
        line(scale.heights(part.scores), columns),
        scale.ticks(),
        row_ticks(part.series, everything),
        {style: shading(marked, columns) for style, marked in marks.items()},
    )


def channel_charts(
    part: Judged, finding: Finding, channel: str, columns: int = HALF, compared: bool = False
) -> tuple[Chart, Chart | None]:
    """A channel around an incident, over its expected band. If it is `compared`, then also the
    most alike taught stretch, on the same scale."""
    start, stop = finding.rows.start, finding.rows.stop
    margin = max(stop - start, LEAST_MARGIN_ROWS)
    rows = slice(max(start - margin, 0), min(stop + margin, len(part.series)))
    seen = part.series.values[rows, part.series.channels.index(channel)]
    taught = part.nearest_taught(channel, rows) if compared else seen[:0]
    if channel in part.totals:
        seen, taught = (np.diff(total, prepend=np.nan) for total in (seen, taught))
    unknown = np.full(len(seen), np.nan)
    low, high = part.expected_band(channel, rows) if part.expected_band else (unknown, unknown)
    scale = ValueScale.around(np.r_[seen, taught, _typical(low), _typical(high)])
    here = Chart(
        min(columns, len(seen)),
        line(scale.heights(seen), columns),
        scale.ticks(3 if columns == SMALL else 5),
        () if columns == SMALL else row_ticks(part.series, rows),
        {
            "expected": area(scale.heights(low), scale.heights(high), columns),
            "seam": shading(_after_gaps(part, rows), columns),
            "incident": shading(_marked(rows, [finding.rows]), columns),
        },
    )
    if not len(taught):
        return here, None
    # Widening a shorter stretch changes its rhythm, so that is kept for one too short to see.
    enlarged = len(taught) < len(seen) / 4
    heights = np.r_[scale.heights(taught), unknown[: 0 if enlarged else len(seen) - len(taught)]]
    drawn = Chart(min(columns, len(heights)), line(heights, columns), here.up, enlarged=enlarged)
    return here, drawn


def method_maps(part: Judged, finding: Finding) -> dict[str, list[str]]:
    """The method's titled pictures of a taught window and of the incident's worst one."""
    if finding.incident.kind != "unusual" or not finding.incident.channels:
        return {}
    maps = part.illustrate(finding.incident.channels[0], worst_row(part, finding))
    return {title: map_pictures(*maps[title]) for title in list(maps)[:MOST_MAPS]}


def worst_row(part: Judged, finding: Finding) -> int:
    return finding.rows.start + int(np.nan_to_num(part.scores[finding.rows]).argmax())


def _typical(edge: Floats) -> Floats:
    """A band is very wide where little is known, and must not flatten the line for that."""
    known = edge[np.isfinite(edge)]
    return np.quantile(known, [0.25, 0.75]) if len(known) else known


def _after_gaps(part: Judged, rows: slice) -> Bools:
    """The rows that follow a gap in time, which takes up no width."""
    return np.isin(np.arange(rows.start, rows.stop), part.series.starts[1:])


def _marked(within: slice, spans: Iterable[slice]) -> Bools:
    marked = np.zeros(within.stop - within.start, bool)
    for span in spans:
        marked[span.start - within.start : span.stop - within.start] = True
    return marked
