from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wonted.series.grouping import CALM, CALM_ROWS, CHRONIC_ROWS, PATIENCE_ROWS, Grouper

seeded = settings(derandomize=True, max_examples=60, deadline=None)
LEVELS = st.sampled_from([0, 0, 0.7, 1, 4, np.nan])
LENGTHS = st.sampled_from([1, 5, CALM_ROWS - 1, CALM_ROWS, PATIENCE_ROWS - 1, PATIENCE_ROWS, 600])
ROWS = 1500


@st.composite
def score_tables(draw):
    channels = draw(
        st.lists(st.lists(st.tuples(LEVELS, LENGTHS), min_size=1), min_size=1, max_size=3)
    )
    return np.column_stack([np.resize(np.repeat(*zip(*c, strict=True)), ROWS) for c in channels])


some_rows = st.sets(st.integers(1, ROWS - 1), max_size=6)


def grouped(scores, seams=(), cuts=()):
    """Each incident as {channel: its alarming rows}."""
    grouper, groups = Grouper(), []
    for first, last in pairwise([0, *sorted(cuts), len(scores)]):
        starts = np.array([seam - first for seam in seams if first <= seam < last], int)
        groups += grouper.feed(scores[first:last], starts, lambda _, r, at=first: list(at + r))
    return [group.sums for group in sorted(groups + grouper.open, key=lambda group: group.start)]


def row_by_row(scores, seams):
    incidents, going, calm, quiet = [], {}, {}, {}
    for row, values in enumerate(scores):
        for channel, value in enumerate(values):
            calm[channel] = 0 if value >= CALM else calm.get(channel, 0) + 1
            quiet[channel] = 0 if value >= 1 else quiet.get(channel, 0) + 1
            if row in seams or calm[channel] >= CALM_ROWS or quiet[channel] >= PATIENCE_ROWS:
                going.pop(channel, None)
        for channel in np.flatnonzero(values >= 1).tolist():
            if channel not in going:
                newest = len(incidents) - 1
                if newest not in going.values() or row >= incidents[-1][0] + CHRONIC_ROWS:
                    incidents.append((row, {}))
                going[channel] = len(incidents) - 1
            incidents[going[channel]][1].setdefault(channel, []).append(row)
    return [rows for _, rows in incidents]


@seeded
@given(score_tables(), some_rows, some_rows)
def test_any_chunking_groups_as_the_plain_rule_does(scores, seams, cuts):
    assert grouped(scores, seams, cuts) == row_by_row(scores, seams)


@seeded
@given(score_tables(), some_rows)
def test_every_alarm_is_in_exactly_one_incident(scores, seams):
    cells = [(r, c) for group in grouped(scores, seams) for c, rows in group.items() for r in rows]
    assert sorted(cells) == list(map(tuple, np.argwhere(scores >= 1)))


def test_a_score_that_hovers_about_the_threshold_makes_one_incident():
    hovering = 0.9 + 0.2 * np.sin(np.arange(2000) / 30)
    assert len(grouped(hovering[:, None])) == 1
