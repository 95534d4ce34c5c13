"""Promises 9 to 12 for series: every method, every kind of channel, with gaps and holes."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector
from wonted.methods import method_names

TAUGHT, ROWS = 1200, 900
QUICK = {"dcdetector": {"window": 24, "width": 8, "layers": 1}}
every_method = pytest.mark.parametrize("method", method_names("series"))
seeded = settings(derandomize=True, max_examples=25, deadline=None)


def plant(rows, seed):
    """A channel of each kind. A total's column holds its rate, until `metered` sums it."""
    random, row = np.random.default_rng(seed), np.arange(rows)
    channels = {
        "noise": random.normal(40, 1, rows),
        "wave": np.sin(row / 4) + random.normal(0, 0.1, rows),
        "drift": 60 + (row / rows if seed == 0 else 0.5) + random.normal(0, 0.1, rows),
        "count": random.poisson(2, rows) * 1.0,
        "switch": row // 20 % 2 * 1.0,
        "constant": np.full(rows, 5.0),
        "zero": np.zeros(rows),
        "total": random.uniform(9, 11, rows),
        "direction": random.normal(180, 3, rows),
    }
    return pd.DataFrame(channels, pd.date_range("2026-03-02", periods=rows, freq="s"))


def metered(frame):
    return frame.assign(total=1e6 + frame["total"].cumsum())


LESSON = plant(TAUGHT, 0)
channels = st.sampled_from(list(LESSON))


@cache
def taught(method):
    detector = Detector()
    detector.learn("a", metered(LESSON), method=method, **QUICK.get(method, {}))
    return detector


def own_copy(method):
    detector = Detector()
    taught(method).copy_to(detector)
    return detector


def shifted(channel, rows, ranges=3.0, seed=1):
    """The plant with those rows that many taught ranges outside the taught range."""
    frame, taught = plant(ROWS, seed), LESSON[channel]
    edge = taught.max() if ranges > 0 else taught.min()
    noise = np.sign(ranges) * np.abs(frame[channel] - taught.mean()).iloc[rows] / 10
    frame.iloc[rows, frame.columns.get_loc(channel)] = edge + ranges * (np.ptp(taught) or 1) + noise
    return frame


def alarming(result):
    return [incident for incident in result.incidents if incident.kind != "no_data"]


@every_method
def test_the_plant_is_quiet_when_it_is_healthy(method):
    assert taught(method).check(metered(plant(ROWS, 1))).incidents == []


@every_method
@seeded
@given(
    channel=channels,
    start=st.sampled_from([0, 3, 400, ROWS - 8]),
    side=st.sampled_from([-1, 1]),
    gaps=st.sets(st.sampled_from([-30, 0, 4, 8, 20]), max_size=3),
    others=st.sampled_from(["healthy", "missing", "every other row", "wild"]),
    own_holes=st.booleans(),
)
def test_no_gross_fault_passes(method, channel, start, side, gaps, others, own_holes):
    frame = metered(shifted(channel, slice(start, start + 8), 3 * side))
    rest, row = frame.columns.drop(channel), np.arange(ROWS)
    if others == "wild":
        frame[rest] += 1e4
    frame.loc[{"missing": row >= 0, "every other row": row % 2 > 0}.get(others, row < 0), rest] = (
        np.nan
    )
    if own_holes:
        frame.loc[(row < start) | (row >= start + 8), channel] = np.nan
    frame.index += pd.to_timedelta(sum((row >= start + at for at in gaps), 0 * row), "h")
    scores = taught(method).check(frame).channel_scores[channel].iloc[start : start + 8]
    # A total has no rate in the first row after a gap or a hole.
    assert (scores >= 1).sum() >= (6 if channel == "total" else 8)


@every_method
@pytest.mark.parametrize("channel", ["noise", "wave", "drift", "count", "total"])
def test_a_larger_step_never_scores_less(method, channel):
    def peak(size):
        frame = plant(ROWS, 1)
        frame.iloc[400:500, frame.columns.get_loc(channel)] += size * LESSON[channel].std()
        return taught(method).check(metered(frame)).channel_scores[channel].iloc[400:500].max()

    peaks = list(map(peak, [2, 4, 8, 16, 100, 1e4, 1e9]))
    assert peaks == sorted(peaks)


@every_method
def test_a_threshold_divides_scores_and_leaves_broken_rules_alarming(method):
    detector, frame = own_copy(method), shifted("wave", slice(100, 500))
    before = detector.check(metered(frame))
    detector.set("a", threshold=2)
    assert_allclose(detector.check(metered(frame)).scores, before.scores / 2, rtol=1e-6)

    detector.set("a", threshold=1e9, limit="count > 50")
    frame.iloc[600:620, frame.columns.get_indexer(["zero", "count", "switch"])] = 5000
    frame.iloc[700:800, frame.columns.get_loc("noise")] = 40.1234
    scores = detector.check(metered(frame)).channel_scores
    assert (scores[["zero", "count", "switch"]].iloc[600:620] >= 1).all(axis=None)
    assert (scores["noise"].iloc[700:800] >= 1).all()
    assert (scores >= 1).sum().sum() == 160


@every_method
@seeded
@given(
    channel=channels,
    start=st.integers(0, ROWS - 210),
    length=st.sampled_from([1, 8, 20, 200]),
    ranges=st.sampled_from([-3, 3, 50]),
    broken_by=st.sampled_from([None, "gaps", "holes"]),
)
def test_a_fault_is_one_incident_where_it_lies(method, channel, start, length, ranges, broken_by):
    start += channel == "total"
    frame, row = metered(shifted(channel, slice(start, start + length), ranges)), np.arange(ROWS)
    inside = (row > start + 5) & (row < start + length - 6)
    if broken_by == "gaps":
        frame.index += pd.to_timedelta(np.cumsum(inside & (row % 6 == 0)), "min")
    frame.loc[inside & (row % 12 < 6) & (broken_by == "holes"), channel] = np.nan
    (incident,) = alarming(taught(method).check(frame))
    assert incident.channels == (channel,)
    assert abs(incident.start_row - start) <= 3
    assert abs(incident.stop_row - (start + length)) <= 8


@every_method
@pytest.mark.parametrize("channel", ["noise", "wave", "drift", "constant", "total"])
@pytest.mark.parametrize("around", [0, 60, 400], ids=["rows alone", "a short file", "a long file"])
def test_a_correction_excuses_its_pattern_and_nothing_else(method, channel, around):
    detector, rows = own_copy(method), slice(400, 440)
    false_alarm = metered(shifted(channel, rows))
    (incident,) = detector.check(false_alarm).incidents
    given = false_alarm[max(incident.start_row - around, 0) : incident.stop_row + around]
    start, end = (false_alarm.index[row] for row in (incident.start_row, incident.stop_row))
    detector.learn("a", given, start=start, end=end)
    assert detector.lessons("a")[-1].role == "correction"
    assert detector.check(false_alarm).incidents == []
    assert detector.check(metered(shifted(channel, slice(200, 240), seed=2))).incidents == []

    others = [shifted(channel, rows, -3), shifted(channel, rows, 9), shifted("count", rows)]
    for other in map(metered, [*others, plant(ROWS, 3)]):
        assert_array_equal(detector.check(other).alarms, taught(method).check(other).alarms)
    rest = LESSON.columns.drop(channel)
    after, before = (d.check(false_alarm).channel_scores[rest] for d in (detector, taught(method)))
    assert_array_equal(after, before)
