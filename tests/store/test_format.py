"""A store in each released format, made by that release, opens whole in this one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.signals import FAULT, faulty, machine
from wonted import Detector
from wonted.demo.parts import photographs


@pytest.fixture
def detector(tmp_path):
    """Each series task was taught `machine(400)`; "nearest" then `machine(100, 2)` too."""
    return Detector(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))


@pytest.mark.parametrize("method", ["nearest", "dcdetector", "arcade"])
def test_a_series_task_still_knows_its_lesson_and_finds_a_fault(detector, method):
    assert detector.task(method).settings.method == method
    assert detector.learn(method, machine(400)).lessons == {method: None}
    alarms = detector.check(faulty(), method).alarms
    assert alarms[FAULT].all()
    assert not alarms[:300].any()


def test_settings_and_later_lessons_are_kept(detector):
    assert detector.task("nearest").settings.threshold == 1.25
    assert detector.undo("nearest").count == 100


def test_an_image_task_still_ranks_a_defect_first(detector):
    good, bad = (photographs("washer", 1, 100, defect)[0] for defect in (None, "hole"))
    assert detector.check([good, bad], "washer").scores.argmax() == 1


def test_a_later_lesson_of_format_1_is_a_correction(detector):
    assert [lesson.role for lesson in detector.lessons("nearest")] == ["baseline", "correction"]


def test_format_2_keeps_corrections_known_faults_limits_and_context(tmp_path):
    """The task was taught `machine(400)`, and then 60 rows with `Flow` 20 higher."""
    detector = Detector(shutil.copy(Path(__file__).with_name("format-2.db"), tmp_path))
    assert [lesson.role for lesson in detector.lessons("pump")] == ["baseline", "correction"]
    assert detector.task("pump").settings.model == {"context": ("Current",)}
    assert detector.check(machine(60, 2) + np.array([0, 0, 20])).incidents == []
    assert detector.check(faulty()).incidents[0].reason.endswith("like cavitation, 2 March")
    assert detector.check(machine(60, 3) + np.array([9, 0, 0])).incidents[0].kind == "limit"
