from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wonted.series.incidents import CHRONIC_ROWS, JOINING_ROWS, QUIET_ROWS, Grouper

seeded = settings(derandomize=True, max_examples=60, deadline=None)
LEVELS = st.sampled_from([0, 0, 0.7, 1, 4, np.nan])
LENGTHS = st.sampled_from([1, 5, JOINING_ROWS - 1, JOINING_ROWS, QUIET_ROWS - 1, QUIET_ROWS, 600])
ROWS = 1500


@st.composite
def score_tables(draw):
    channels = draw(
        st.lists(st.lists(st.tuples(LEVELS, LENGTHS), min_size=1), min_size=1, max_size=3)
    )
    return np.column_stack([np.resize(np.repeat(*zip(*c, strict=True)), ROWS) for c in channels])


some_rows = st.sets(st.integers(1, ROWS - 1), max_size=6)


def grouped(scores, cuts=()):
    """Each incident as {channel: its alarming rows}."""
    grouper, groups = Grouper(), []
    for first, last in pairwise([0, *sorted(cuts), len(scores)]):
        piece = scores[first:last]
        groups += grouper.feed(piece, lambda _, r, at=first: list(at + r))
    return [group.seen for group in sorted(groups + grouper.open, key=lambda group: group.start)]


def row_by_row(scores):
    incidents, going, quiet, pause = [], {}, {}, np.inf
    for row, values in enumerate(scores):
        pause += not np.isnan(values).all()
        for channel, value in enumerate(values):
            quiet[channel] = (
                0 if value >= 1 else quiet.get(channel, 0) + (1 if value < 0.5 else (value < 1) / 4)
            )
            if quiet[channel] >= QUIET_ROWS:
                going.pop(channel, None)
        for channel in np.flatnonzero(values >= 1).tolist():
            if channel not in going:
                began = incidents[-1][0] if incidents else -np.inf
                lively = len(incidents) - 1 in going.values() and pause <= JOINING_ROWS
                if not (began == row or (lively and row < began + CHRONIC_ROWS)):
                    incidents.append((row, {}))
                going[channel] = len(incidents) - 1
            incidents[going[channel]][1].setdefault(channel, []).append(row)
        pause = 0 if (values >= 1).any() else pause
    return [rows for _, rows in incidents]


@seeded
@given(score_tables(), some_rows)
def test_any_chunking_groups_as_the_plain_rule_does(scores, cuts):
    assert grouped(scores, cuts) == row_by_row(scores)


@seeded
@given(score_tables())
def test_every_alarm_is_in_exactly_one_incident(scores):
    cells = [(r, c) for group in grouped(scores) for c, rows in group.items() for r in rows]
    assert sorted(cells) == list(map(tuple, np.argwhere(scores >= 1)))


def test_a_score_that_hovers_about_the_threshold_makes_one_incident():
    hovering = 0.9 + 0.2 * np.sin(np.arange(2000) / 30)
    assert len(grouped(hovering[:, None])) == 1
