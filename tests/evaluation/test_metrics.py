import itertools
import math

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from wonted.errors import WontedError
from wonted.evaluation.metrics import (
    AlarmCounts,
    auroc,
    average_precision,
    count_alarms,
    tolerance_of,
    vus_pr,
)


def stretches(mask):
    groups = itertools.groupby(range(len(mask)), key=lambda row: mask[row])
    return [list(rows) for inside, rows in groups if inside]


def plain_vus_pr(labels, scores, tolerance):
    """The definition, one buffer width and one threshold at a time."""
    rows = np.arange(len(labels))
    thresholds = np.sort(scores)[::-1][np.linspace(0, len(scores) - 1, 250).astype(int)]
    areas = []
    for width in range(tolerance + 1):
        credit, zones = np.zeros(len(labels)), []
        for fault in stretches(labels):
            distance = np.abs(rows[:, None] - fault).min(axis=1)
            zone = distance <= width // 2
            credit[zone] += np.sqrt(1 - distance[zone] / max(width, 1))
            if zones and (zones[-1] & zone).any():
                zone |= zones.pop()
            zones.append(zone)
        credit = credit.clip(max=1)
        area = reached = 0
        for threshold in thresholds:
            alarms = scores >= threshold
            hits = credit[alarms].sum()
            wanted = labels.sum() + credit[alarms & ~labels].sum() / 2
            found = sum(alarms[zone].any() for zone in zones) / len(zones)
            recall = min(hits / wanted, 1) * found
            area += (recall - reached) * hits / alarms.sum()
            reached = recall
        areas.append(area)
    return np.mean(areas)


def example(seed):
    """Faults that crowd each other and touch the ends, and scores with ties."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(20, 400)
    labels = np.repeat(rng.random(rows) < 0.1, rng.integers(1, 5))[:rows]
    labels[[0, -1]] = seed % 2, 1 - seed % 2
    return labels, np.round(rng.random(rows) + 0.3 * labels, seed % 4)


@pytest.mark.parametrize("seed", range(12))
def test_vus_pr_follows_the_definition(seed):
    labels, scores = example(seed)
    expected = plain_vus_pr(labels, scores, tolerance=seed)
    assert vus_pr(labels, scores, tolerance=seed) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("tolerance", "expected"),
    [(0, 0.3347635297297013), (7, 0.3472018160477673), (40, 0.39190332378809783)],
)
def test_vus_pr_equals_what_tsb_ad_1_5_gives(tolerance, expected):
    rows = np.arange(1200)
    labels = (rows % 500 >= 430) | (rows < 3) | ((rows > 410) & (rows < 420))
    scores = np.round(np.sin(rows * 0.37) + np.cos(rows * 0.011) + labels, 2)
    assert vus_pr(labels, scores, tolerance) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("period", "expected"), [(5, 125), (6, 6), (48, 48), (303, 303), (304, 125)]
)
def test_tolerance_equals_what_tsb_ad_1_5_gives(period, expected):
    wave = np.sin(np.arange(6000) * 2 * np.pi / period)
    assert tolerance_of(wave) == tolerance_of(np.c_[wave, np.arange(6000)]) == expected


@pytest.mark.parametrize("values", [np.ones(500), np.arange(500), [1, np.nan] * 50, [1.0], []])
def test_a_channel_without_a_period_gets_the_default_tolerance(values):
    assert tolerance_of(values) == 125


@pytest.mark.parametrize("seed", range(4))
def test_auroc_and_average_precision_equal_scikit_learn(seed):
    labels, scores = example(seed)
    assert auroc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))
    assert average_precision(labels, scores) == pytest.approx(
        average_precision_score(labels, scores)
    )


@pytest.mark.parametrize("metric", [auroc, average_precision, lambda *pair: vus_pr(*pair, 10)])
class TestEveryRanking:
    def test_unjudged_rows_rank_lowest(self, metric):
        labels, scores = example(3)
        unjudged = np.arange(len(scores)) % 3 == 0
        lowest = metric(labels, np.where(unjudged, -1, scores))
        assert metric(labels, np.where(unjudged, np.nan, scores)) == lowest

    def test_is_undefined_without_a_fault(self, metric):
        assert math.isnan(metric([0, 0, 0], [1, 2, 3]))

    def test_refuses_unequal_lengths(self, metric):
        with pytest.raises(WontedError, match="one label and one score for each row"):
            metric([0, 1], [1, 2, 3])


def test_alarms_are_counted_without_point_adjustment():
    labels = [0, 1, 1, 1, 0, 0, 0, 1, 0, 0]
    alarms = [1, 1, 0, 0, 0, 1, 0, 0, 1, 0]
    counts = count_alarms(labels, alarms)
    assert (counts.faults, counts.faults_found, counts.false_incidents) == (2, 1, 2)
    assert (counts.f1, counts.healthy_flagged, counts.faulty_missed) == (0.25, 0.5, 0.75)
    assert count_alarms(labels, alarms, incidents=[(0, 2), (5, 9)]).false_incidents == 0
    assert count_alarms(labels, alarms, incidents=[]).false_incidents == 0


def test_counts_pool_by_rows_not_by_files():
    files = [count_alarms([0] * 9, [0] * 9), count_alarms([0], [1])]
    assert sum(files, AlarmCounts()).healthy_flagged == 0.1


def test_event_f1_joins_near_alarms_and_charges_for_healthy_rows():
    labels, alarms = np.zeros((2, 1000), bool)
    labels[100:200] = labels[800:900] = True
    alarms[[150, 400, 464, 600]] = alarms[190:278] = True
    counts = count_alarms(labels, alarms)
    precision = 1 / 3 * (1 - 81 / 800)
    assert (counts.faults_found, counts.false_events) == (1, 2)
    assert counts.event_f1 == pytest.approx(2 * precision * 0.5 / (precision + 0.5))
