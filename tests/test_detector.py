import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.signals import FAULT, faulty, machine, overlapping
from wonted import Detector, WontedError, register_method, scan
from wonted.methods.protocol import Context, Learned, PlainScorer


@pytest.fixture
def detector():
    detector = Detector()
    detector.learn("pump", machine())
    return detector


def test_an_incident_says_where_and_why(detector):
    rows = faulty()
    (incident,) = detector.check(rows).incidents
    assert (incident.task, incident.kind, incident.severity) == ("pump", "unusual", "high")
    assert FAULT.start - 3 <= incident.start_row <= FAULT.start
    assert FAULT.stop <= incident.stop_row <= FAULT.stop + 8
    assert incident.start == rows.index[incident.start_row]
    assert incident.end == rows.index[incident.stop_row - 1]
    assert incident.reason == "Pressure: higher than taught, 2.7 against 0.089 to 0.67"
    assert json.loads(json.dumps(incident.to_dict()))["channels"] == ["Pressure"]


def test_a_result_lies_on_the_inputs_index_in_its_order(detector):
    rows = faulty()
    shuffled = rows.sample(frac=1, random_state=0)
    result = detector.check(shuffled)
    frame = result.to_frame()
    assert list(frame) == ["task", "status", "score", "alarm"]
    pd.testing.assert_frame_equal(frame, detector.check(rows).to_frame().loc[shuffled.index])
    assert_array_equal(result.channel_scores.max(axis=1), result.scores)


def test_chosen_rows_keep_their_numbers(detector):
    result = detector.check(faulty(), rows=slice(400, 1000))
    assert len(result.scores) == 600
    assert overlapping(result.incidents, FAULT)


def test_the_same_lesson_counts_once(detector):
    assert detector.learn("pump", machine()).lessons == {"pump": None}
    assert len(detector.lessons("pump")) == 1


def test_undoing_an_earlier_lesson_equals_never_teaching_it(detector):
    detector.learn("pump", faulty()[500:800])
    detector.learn("pump", machine(300, 4))
    assert detector.undo("pump", lesson=2).count == 300
    assert [lesson.number for lesson in detector.lessons("pump")] == [1, 3]
    other = Detector()
    other.learn("pump", machine())
    other.learn("pump", machine(300, 4))
    assert_array_equal(detector.check(faulty()).scores, other.check(faulty()).scores)


def test_undo_takes_back_a_replacement_and_then_the_task(detector):
    before = detector.check(faulty()).scores
    detector.learn("pump", machine()[["Flow"]], replace=True)
    assert list(detector.check(faulty()).channel_scores) == ["Flow"]
    detector.undo("pump")
    assert_array_equal(detector.check(faulty()).scores, before)
    detector.undo("pump")
    assert detector.tasks() == []


def test_undo_refuses_to_leave_too_little_to_learn_from(detector):
    detector.learn("pump", machine(10, 4))
    with pytest.raises(WontedError, match="too few rows"):
        detector.undo("pump", lesson=1)
    assert len(detector.lessons("pump")) == 2


def test_a_threshold_is_a_multiple_of_the_calibrated_one(detector):
    before = detector.check(faulty()).scores
    detector.set("pump", threshold=3)
    detector.set("pump", threshold=2)
    assert_allclose(detector.check(faulty()).scores, before / 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.check(faulty(), "pmup"), "Its tasks are: pump"),
        (lambda d: d.check(faulty(), ignore="Flow"), 'no option "ignore"'),
        (lambda d: d.learn("pump", machine(seed=2), window=64), "--replace"),
        (lambda d: d.learn("pump", machine(seed=2), method="dcdetector"), "method nearest"),
        (lambda d: d.learn("pump", machine(seed=2), ignore=["Flow"]), "set --ignore"),
        (lambda d: d.learn("fan", machine(), method="forest"), "Choose from: nearest"),
        (lambda d: d.learn("fan", machine(), windw=64), "Its options are: window"),
        (lambda d: d.learn("fan", machine(20)), "20, and 32 are needed"),
        (lambda d: d.learn("", machine()), "needs a name"),
        (lambda d: d.check("pump", faulty()), "needs a name"),
        (lambda d: d.undo("pump", lesson=4), "Its lessons are: 1"),
        (lambda d: d.set("pump", threshold=float("nan")), "above 0"),
        (lambda d: d.set("pump", threshold="2"), "above 0"),
        (lambda d: d.learn("fan", machine(), off=5), "as text"),
        (lambda d: d.learn("fan", machine() * 1e200), "Empty those cells"),
        (lambda d: d.set("pump", limit="Flwo > 3"), "Flow"),
        (lambda d: d.set("pump", limit="Flow is high"), "such as .Bearing > 90"),
        (lambda d: d.set("pump", kind={"Flow": "colour"}), "measurement, total"),
        (lambda d: d.set("pump", context=["Flow", "Current", "Pressure"]), "no channel to judge"),
        (lambda d: d.set("pump", cycle=1000), "needs 5 cycles"),
        (lambda d: d.set("pump", cycle=2.5), "whole number"),
        (lambda d: d.learn("fan", machine(), context="Weather"), "Weather"),
        (lambda d: d.learn("pump", machine(seed=2), context="Flow"), "set --context"),
        (lambda d: d.learn("fan", machine(), role="correction"), "Teach that first"),
        (lambda d: d.learn("pump", machine(seed=2), role="fix"), "baseline or correction"),
        (lambda d: d.remove_fault("pump", "leak"), "It has none"),
        (lambda d: d.set("pump", ignore="Flwo"), "Flow"),
        (lambda d: d.set("pump", ignore=["Flow", "Current", "Pressure"]), "use forget"),
    ],
)
def test_a_mistake_gets_its_remedy_and_changes_nothing(detector, call, message):
    before = detector.task("pump")
    with pytest.raises(WontedError, match=message):
        call(detector)
    assert [detector.task(name) for name in detector.tasks()] == [before]


def test_a_series_goes_to_the_one_task_with_its_channels(detector):
    detector.learn("fan", machine().rename(columns=str.upper).add_prefix("Fan "))
    assert set(detector.check(faulty()).to_frame()["task"]) == {"pump"}


def test_a_faulty_pump_does_not_pass_as_its_healthy_sister(detector):
    high = pd.Series({"Current": 0, "Pressure": 2, "Flow": 0})
    detector.learn("sister", machine() + high)
    with pytest.raises(WontedError, match="Closest first: sister, pump"):
        detector.check(machine(seed=3) + high)


def long(**machines):
    both = pd.concat([rows.assign(unit=name) for name, rows in machines.items()])
    return both.sort_index(kind="stable").reset_index()


@pytest.fixture
def family():
    detector = Detector()
    detector.learn("pump", long(north=machine(), south=2 * machine(seed=2)), by="unit")
    return detector


def test_a_long_table_is_checked_machine_by_machine(family):
    assert family.tasks() == ["pump/north", "pump/south"]
    today = long(north=faulty(), south=2 * machine(1500, 3))
    result = family.check(today)
    assert_array_equal(result.to_frame()["task"], "pump/" + today["unit"])
    assert_array_equal(result.to_table()["time"], today["time"])
    assert [i.task for i in result.incidents] == ["pump/north"]
    assert len(family.check(today, "pump/north").scores) == 1500
    assert "pump/south" in family.check(long(north=faulty()), "pump").notes[0]


@pytest.mark.parametrize("options", [{}, {"by": "unit"}])
def test_one_machine_takes_its_own_rows_of_a_later_lesson(family, options):
    today = long(north=faulty(), south=2 * machine(1500, 3))
    family.learn("pump/north", today, **options)
    assert {name: len(family.lessons(name)) for name in family.tasks()} == {
        "pump/north": 2,
        "pump/south": 1,
    }
    assert family.check(today).incidents == []


def test_a_new_machine_joins_its_family(family):
    new = long(**{"west/2": machine(seed=4)})
    with pytest.raises(WontedError, match="not taught: pump/west%2F2"):
        family.check(new, "pump")
    family.learn("pump", new)
    assert family.check(new, "pump").incidents == []


def test_a_machine_with_one_row_does_not_stop_the_others():
    detector, rows = Detector(), long(north=machine(), spare=machine()[:1])
    receipt = detector.learn("pump", rows, by="unit")
    assert detector.tasks() == ["pump/north"]
    assert "Not taught, with fewer than 32 rows: pump/spare." in receipt.notes["pump/north"]
    result = detector.check(rows)
    assert_array_equal(np.isnan(result.scores), rows["unit"] == "spare")
    assert "pump/spare: Not judged: it was never taught." in result.notes
    with pytest.raises(WontedError, match="too few rows"):
        detector.learn("fan", long(spare=machine()[:1]), by="unit")


def test_machines_that_go_by_number_are_not_taken_for_one():
    with pytest.raises(WontedError, match='--by "unit"'):
        Detector().learn("pump", long(**{"1": machine(), "2": machine()}).astype({"unit": int}))


def test_scan_finds_a_fault_with_nothing_taught():
    (incident,) = scan(faulty(3000)).incidents
    assert overlapping([incident], FAULT)
    assert incident.channels[0] == "Pressure"
    assert scan(machine(3000)).incidents == []


def test_a_researchers_method_gets_thresholds_and_incidents():
    @dataclass(frozen=True)
    class FromMean:
        version: ClassVar[int] = 1

        def learn(self, lessons):
            return Learned({}, {lessons[0].task: [np.abs(x) for x in lessons[0].examples]})

        def scorer(self, state):
            return PlainScorer(np.abs, Context(before=0, after=0, stride=1))

    register_method("from-mean", FromMean)
    detector = Detector()
    detector.learn("pump", machine(), method="from-mean")
    (incident,) = detector.check(faulty()).incidents
    assert (incident.start_row, incident.stop_row) == (FAULT.start, FAULT.stop)


def test_a_method_that_lacks_a_part_is_refused_before_it_learns():
    @dataclass(frozen=True)
    class Unfinished:
        version = 1

    with pytest.raises(WontedError, match="has no `learn`"):
        register_method("unfinished", Unfinished)
