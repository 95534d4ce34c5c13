"""The charts of a series report, ready for the template."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wonted.arrays import Bools
from wonted.report.axes import ScoreScale, Tick, ValueScale, row_ticks
from wonted.report.drawing import bands, line, map_pictures
from wonted.result import Finding, Judged

# About one column for each pixel of a wide chart, and for every two of a half-width one.
SCORE_COLUMNS = 1000
CHANNEL_COLUMNS = 250
LEAST_MARGIN_ROWS = 60
MOST_MAPS = 3


@dataclass(frozen=True)
class Chart:
    """SVG paths, and the labels that go around them."""

    line: str
    up: Sequence[Tick]
    across: Sequence[Tick] = ()
    bands: dict[str, str] = field(default_factory=dict)
    """A path for each style of shading."""
    enlarged: bool = False
    """Whether its rows are drawn wider than those of the chart beside it."""


def score_chart(part: Judged) -> Chart:
    """Every score of one task, with its incidents and its unjudged rows shaded."""
    scale, everything = ScoreScale.around(part.scores), slice(0, len(part.scores))
    shading = {
        "unjudged": np.isnan(part.scores),
        "seam": _seams(part, everything),
        "incident": _marked(everything, (finding.rows for finding in part.findings)),
    }
    return Chart(
        line(scale.heights(part.scores), SCORE_COLUMNS),
        scale.ticks(),
        row_ticks(part.series, everything),
        {style: bands(marked) for style, marked in shading.items()},
    )


def channel_charts(part: Judged, finding: Finding, channel: str) -> tuple[Chart, Chart | None]:
    """A channel around an incident and, on the same scale, the most alike taught stretch."""
    start, stop = finding.rows.start, finding.rows.stop
    margin = max(stop - start, LEAST_MARGIN_ROWS)
    rows = slice(max(start - margin, 0), min(stop + margin, len(part.series)))
    seen = part.series.values[rows, part.series.channels.index(channel)]
    taught = part.nearest_taught(channel, rows)
    if channel in part.totals:
        seen, taught = (np.diff(total, prepend=np.nan) for total in (seen, taught))
    scale = ValueScale.around(np.r_[seen, taught])
    here = Chart(
        line(scale.heights(seen), CHANNEL_COLUMNS),
        scale.ticks(),
        row_ticks(part.series, rows),
        {"seam": bands(_seams(part, rows)), "incident": bands(_marked(rows, [finding.rows]))},
    )
    if not len(taught):
        return here, None
    # Widening a shorter stretch changes its rhythm, so that is kept for one too short to see.
    enlarged = len(taught) < len(seen) / 4
    blank = np.full(0 if enlarged else len(seen) - len(taught), np.nan)
    heights = np.r_[scale.heights(taught), blank]
    return here, Chart(line(heights, CHANNEL_COLUMNS), here.up, enlarged=enlarged)


def method_maps(part: Judged, finding: Finding) -> dict[str, list[str]]:
    """The method's titled pictures of a taught window and of the incident's worst one."""
    if finding.incident.kind != "unusual" or not finding.incident.channels:
        return {}
    worst = finding.rows.start + int(np.nan_to_num(part.scores[finding.rows]).argmax())
    maps = part.illustrate(finding.incident.channels[0], worst)
    return {title: map_pictures(*maps[title]) for title in list(maps)[:MOST_MAPS]}


def _seams(part: Judged, rows: slice) -> Bools:
    """The rows that follow a gap in time, which takes up no width."""
    return np.isin(np.arange(rows.start, rows.stop), part.series.starts[1:])


def _marked(within: slice, spans: Iterable[slice]) -> Bools:
    marked = np.zeros(within.stop - within.start, bool)
    for span in spans:
        marked[span.start - within.start : span.stop - within.start] = True
    return marked
