"""A year of lessons: more normal data, corrections, undo, and faults that are never forgotten."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.signals import FAULT, faulty, machine
from wonted import Detector, WontedError
from wonted.evaluation import trade_off
from wonted.methods.nearest.series import Nearest


@pytest.fixture
def detector(tmp_path):
    detector = Detector(tmp_path / "plant.db")
    detector.learn("pump", machine())
    return detector


def scores(detector):
    return detector.check(faulty(), "pump").scores


def test_an_hour_and_then_a_month_is_as_good_as_both_together_in_any_order():
    rows = machine(6000)
    together, in_turn, reversed_ = Detector(), Detector(), Detector()
    together.learn("pump", [rows[:100], rows[100:]])
    for first, second in zip((rows[:100], rows[100:]), (rows[100:], rows[:100]), strict=True):
        notes = in_turn.learn("pump", first).notes["pump"]
        reversed_.learn("pump", second)
    assert any("Taken as more normal data" in note for note in notes)
    assert_array_equal(scores(in_turn), scores(together))
    assert_array_equal(scores(reversed_), scores(together))


def test_a_correction_says_so_learns_nothing_again_and_can_be_overridden(detector, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Nearest, "learn", None)
        notes = " ".join(detector.learn("pump", faulty(), rows=FAULT).notes["pump"])
        assert Detector(detector.store.path).check(faulty()).incidents == []
        detector.undo("pump")
    assert "Taken as a correction" in notes
    assert "what alarmed in Pressure." in notes
    detector.learn("pump", faulty(), rows=FAULT, role="baseline")
    assert [lesson.role for lesson in detector.lessons("pump")] == ["baseline"] * 2


def test_a_taught_level_excuses_neither_a_lower_one_nor_noise_on_top_of_it(detector):
    detector.learn("pump", faulty()[FAULT][:5])
    assert detector.check(faulty()[FAULT][:5]).incidents == []
    detector.learn("pump", faulty(), rows=FAULT)
    for change in (-1.2, np.random.default_rng(0).normal(0, 1, 120)):
        rows = faulty(seed=2)
        rows.iloc[FAULT, 1] += change
        assert detector.check(rows).alarms[FAULT].mean() > 0.9


def test_undoing_the_first_lesson_and_teaching_it_again_restores_the_task(detector):
    detector.learn("pump", faulty()[FAULT] + 5)
    before = scores(detector)
    detector.undo("pump", lesson=1)
    with pytest.raises(WontedError, match="only corrections left"):
        scores(detector)
    detector.learn("pump", machine())
    assert_array_equal(scores(detector), before)


def test_undo_gives_back_the_columns_of_the_lesson_that_remains(detector):
    def wider(rows):
        return rows.assign(Heat=np.random.default_rng(0).normal(size=len(rows)))

    alone = Detector()
    for each in (detector, alone):
        each.learn("pump", wider(machine(seed=2)))
    detector.undo("pump", lesson=1)
    results = [each.check(wider(faulty())).channel_scores for each in (detector, alone)]
    assert results[0].equals(results[1])


def test_rows_that_are_labelled_faulty_are_not_taught():
    rows, detector = faulty(), Detector()
    rows.iloc[800:1081, 1] += 2
    labelled = rows.assign(anomaly=(rows["Pressure"] > 1.5).astype(int))
    assert 'Not taught: 401 rows that "anomaly"' in " ".join(
        detector.learn("pump", labelled).notes["pump"]
    )
    assert detector.check(rows).alarms[FAULT].all()
    detector.add_fault("pump", labelled, rows=FAULT)
    assert detector.fault_scores("pump")[0] > 1
    detector.learn("pump", labelled, ignore="anomaly", replace=True, force=True)
    assert not detector.check(rows).alarms[FAULT].all()


CHANGES = {
    "correction": lambda d, **force: d.learn("pump", faulty(seed=2), rows=FAULT, **force),
    "baseline": lambda d, **force: d.learn("pump", machine(5000, 2) + np.array([0, 2, 0]), **force),
    "afresh": lambda d, **force: d.learn("pump", machine()[["Flow"]], replace=True, **force),
    "threshold": lambda d, **force: d.set("pump", threshold=1000, **force),
    "ignore": lambda d, **force: d.set("pump", ignore="Pressure", **force),
    "context": lambda d, **force: d.set("pump", context="Pressure", **force),
    "undo": lambda d, **force: d.undo("pump", **force),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_lets_a_known_fault_pass_is_refused_unless_forced(detector, change):
    before = scores(detector)
    detector.add_fault("pump", faulty()[620:700], name="cavitation")
    task = detector.task("pump")
    with pytest.raises(WontedError, match=r'"cavitation".*--force'):
        CHANGES[change](detector)
    assert detector.task("pump") == task
    assert_array_equal(scores(detector), before)
    CHANGES[change](detector, force=True)
    assert change == "undo" or detector.fault_scores("pump")[0] < 1


def test_known_faults_allow_other_changes_travel_with_their_task_and_can_be_removed(detector):
    detector.add_fault("pump", faulty(), name="cavitation", rows=FAULT)
    detector.add_fault("pump", faulty(), name="cavitation", rows=FAULT)
    detector.learn("pump", machine(seed=2))
    detector.learn("pump", machine(50, 3) + np.array([0, 0, 30]))
    detector.set("pump", threshold=1.5)
    other = Detector()
    detector.copy_to(other)
    assert [(fault.name, fault.count) for fault in other.faults("pump")] == [("cavitation", 120)]
    table = trade_off(other, "pump", machine(seed=4))
    assert table.loc[1.5].tolist() == [0, 1, ()]
    assert table["healthy_flagged"].is_monotonic_decreasing
    other.remove_fault("pump", "cavitation")
    other.set("pump", threshold=1000)
    assert len(detector.faults("pump")) == 1


def test_an_incident_is_named_only_after_a_known_fault_that_it_is_like(detector):
    def reason(column, change):
        rows = machine(1500, 5)
        rows.iloc[300:350, column] += change
        return detector.check(rows).incidents[0].reason

    detector.add_fault("pump", faulty(), name="cavitation", rows=FAULT)
    detector.add_fault("pump", machine(60, 2) - np.array([0, 0, 25]), name="blockage")
    assert reason(1, 1.5).endswith("; like cavitation, 2 March")
    assert "like blockage" in reason(2, -40)
    assert "like" not in reason(1, -1.5) + reason(0, 20)
