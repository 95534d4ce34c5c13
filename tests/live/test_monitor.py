import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.live.plant import machine
from wonted import Detector, WontedError
from wonted.live import monitor as monitors
from wonted.live.checks import checks_of, keep
from wonted.live.feedback import teach_as_normal
from wonted.live.incident_data import MARGIN_ROWS, Excerpt
from wonted.live.monitor import Monitor
from wonted.store.incident_log import Filter
from wonted.store.stream_log import StreamLog


def test_a_restart_after_every_push_changes_no_score_and_no_incident(store, faulty, events):
    def restarted():
        return Monitor(Detector(store), "test", [events.append])

    blocks = [faulty[first : first + 70] for first in range(0, len(faulty), 70)]
    answers = [restarted().push([("pump", block)])[0] for block in blocks]
    scores = np.concatenate([a.update.scores for a in (*answers, restarted().close("pump"))])
    checked = Detector(store).check(faulty)
    assert_allclose(scores, checked.scores, atol=1e-4)
    [entry] = restarted().incidents.find(Filter(), 10)
    story = [(kind, entry.id) for kind in ("opened", "recovered", "closed")]
    assert [(event.kind, event.id) for event in events] == story
    assert (entry.state, entry.incident["reason"]) == ("closed", checked.incidents[0].reason)
    assert restarted().push([("pump", faulty[:1])])[0].rows == 1


def test_nothing_is_told_or_taken_unless_it_was_written(monitor, faulty, events, monkeypatch):
    def full(*_):
        raise WontedError("The disk is full.")

    monitor.push([("pump", faulty[:300])])
    with monkeypatch.context() as patch:
        patch.setattr(StreamLog, "put_status", full)
        with pytest.raises(WontedError, match="full"):
            monitor.push([("pump", faulty[300:600])])
    assert events == monitor.incidents.find(Filter(), 10) == []
    assert monitor.push([("pump", faulty[300:600])])[0].rows == 600
    assert [event.kind for event in events] == ["opened", "recovered"]


def test_rows_before_a_silence_are_still_judged(monitor, monkeypatch):
    frame = machine(340, 2, 2)
    monitor.push([("pump", frame[:310])])
    monitor.push([("pump", frame[310:])])
    assert len(StreamLog(monitor.detector.store, "test").scores("pump")) == 310
    monkeypatch.setattr(monitors, "LOOK_SECONDS", 0)
    monitor.catch_up()
    assert len(StreamLog(monitor.detector.store, "test").scores("pump")) == 340


def test_a_stream_follows_what_another_process_does_to_its_task(monitor, store, faulty):
    monitor.push([("pump", faulty[:100])])
    Detector(store).set("pump", ignore="sensor 1")
    [answer] = monitor.push([("pump", faulty[100:])])
    assert (answer.rows, answer.update.events) == (len(faulty), ())
    Detector(store).forget("pump")
    assert "no task" in str(monitor.push([("pump", faulty[:1])])[0])
    monitor.close_all()
    assert StreamLog(monitor.detector.store, "test").tasks() == []


def test_the_exhibit_of_a_long_incident_outlasts_the_backlog(monitor, events):
    frame = machine(3000, 2, 3)
    frame.iloc[300:2200, 0] += 3
    for first in range(0, len(frame), 250):
        monitor.push([("pump", frame[first : first + 250])])
    monitor.close("pump")
    closed = events[-1].incident
    excerpt = Excerpt.from_arrays(monitor.incidents.data(events[-1].id))
    assert (excerpt.start, excerpt.stop) == (closed.start_row, closed.stop_row)
    assert_allclose(excerpt.values, frame[excerpt.first : closed.stop_row + MARGIN_ROWS])


@pytest.mark.parametrize("reading", ["off", "every", "pivot"])
def test_an_incident_is_teachable_however_its_task_is_read(monitor, faulty, reading):
    def export(frame):
        timed = frame.assign(
            time=pd.date_range("2025-03-03", periods=len(frame), freq="s", tz="UTC")
        )
        return (
            timed.melt("time", var_name="tag") if reading == "pivot" else timed.assign(state="on")
        )

    options = {
        "off": {"off": "state == idle", "ignore": "state"},
        "every": {"every": "1s", "ignore": "state"},
        "pivot": {"pivot": "tag", "every": "1s"},
    }
    detector = monitor.detector
    detector.learn("fan", export(machine(1000, 2, 0)), **options[reading])
    keep(monitor, list(checks_of(detector.check(export(faulty), "fan"), monitor.incidents)))
    teach_as_normal(detector, *monitor.incidents.find(Filter("fan"), 10))
    assert detector.check(export(faulty), "fan").incidents == []


@pytest.mark.parametrize("untimed", [1, 2])
def test_stray_first_rows_without_a_time_do_not_silence_a_task(store, untimed):
    frame = machine(1000, 2, 1)
    timed = frame.assign(time=pd.date_range("2025-01-01", periods=1000, freq="s"))
    detector = Detector(store)
    detector.learn("fan", timed)
    rows = [*frame[:untimed].to_dict("records"), *timed[:30].to_dict("records")]
    answers = Monitor(detector, "mqtt").push(("fan", row) for row in rows)
    refused = [n for n, answer in enumerate(answers) if isinstance(answer, WontedError)]
    if untimed == 1:
        assert (refused, answers[-1].rows) == ([], 31)
    else:
        assert (refused, answers[-1].rows) == (list(range(2, 10)), 22)
        assert "new stream" in answers[10].update.notes[0]


def test_a_stream_of_format_1_keeps_its_rows_and_its_open_incident(tmp_path, events):
    """The release had taken 1,203 of these rows, 3 of them since its last look."""
    frame = machine(2000, 2, 1)
    frame.iloc[300:1500, 1] += 3
    store = shutil.copy(Path(__file__).with_name("format-1-streams.db"), tmp_path)
    monitor = Monitor(Detector(store), "mqtt", [events.append], owner="a watcher")
    [before] = monitor.incidents.find(Filter(), 10)
    assert monitor.push([("pump", frame[1203:1300])])[0].rows == 1300
    assert monitor.incidents.entry(before.id).state == "opened"
    monitor.push([("pump", frame[1300:])])
    monitor.close("pump")
    assert ({event.id for event in events}, events[-1].kind) == ({before.id}, "closed")
    incident = events[-1].incident
    assert incident.start_row == before.incident["start_row"]
    assert 1500 <= incident.stop_row <= 1508


@pytest.mark.parametrize(("seen", "later"), [(3, 600), (40, 100), (900, 100)])
@pytest.mark.parametrize("channel", ["sensor 0", "sensor 1"])
def test_marking_an_open_incident_as_normal_ends_it_and_hides_no_other(
    store, events, seen, channel, later, monkeypatch
):
    monkeypatch.setattr(monitors, "CATCH_UP_SECONDS", 0)

    def push(rows):
        monitor = Monitor(Detector(store), "test", [events.append])
        for first in range(rows.start, rows.stop, 50):
            monitor.push([("pump", frame[first : min(first + 50, rows.stop)])])
            monitor.catch_up()
        monitor.look("pump")
        return monitor

    marked, frame = 300 + seen, machine(1800, 2, 4)
    frame.iloc[300:, 1] += 1.5
    frame.loc[marked + later :, channel] += 5
    monitor = push(range(marked))
    teach_as_normal(monitor.detector, monitor.incidents.entry(key := events[0].id))
    events.clear()
    monitor.catch_up()
    push(range(marked, marked + 50))
    push(range(marked + 50, marked + later))
    assert [(event.kind, event.id) for event in events] == [("withdrawn", key)]
    push(range(marked + later, marked + later + 20))
    assert (events[1].kind, events[1].incident.channels[0]) == ("opened", channel)
    assert monitor.incidents.entry(events[1].id).lesson is None
    _, lesson = monitor.detector.lessons("pump")
    assert lesson.digest == monitor.incidents.entry(key).lesson
    assert min(256, seen + later - 8) <= lesson.count <= seen + later


def test_a_level_whose_mark_is_undone_alarms_again(monitor, events):
    frame = machine(400, 2, 4)
    frame.iloc[300:, 1] += 1.5
    monitor.push([("pump", frame[:310])])
    teach_as_normal(monitor.detector, monitor.incidents.entry(events[0].id))
    monitor.push([("pump", frame[310:350])])
    monitor.detector.undo("pump")
    monitor.push([("pump", frame[350:])])
    assert [event.kind for event in events][:3] == ["opened", "withdrawn", "opened"]
