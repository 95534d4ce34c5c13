import time

import pandas as pd
import pytest

from benchmarks.live.plant import machine
from wonted import Detector
from wonted.live import monitor as monitors
from wonted.live.monitor import Monitor
from wonted.store.incident_log import Filter
from wonted.store.stream_log import stream_statuses


def timed(rows, seed):
    """A row a minute."""
    times = pd.date_range("2025-01-01", periods=rows, freq="min")
    return machine(rows, 2, seed).assign(time=times)


ROWS = timed(300, 1).to_dict("records")


@pytest.fixture
def store(tmp_path):
    Detector(tmp_path / "plant.db").learn("pump", timed(1000, 0))
    return tmp_path / "plant.db"


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some minutes, and lets the monitors notice."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(monitors, "CATCH_UP_SECONDS", 0)
    monkeypatch.setattr(monitors, "BUSY_SECONDS", 1e9)

    def move(minutes, *watching):
        now[0] += 60 * minutes
        for monitor in watching:
            monitor.catch_up()

    return move


@pytest.mark.parametrize(
    ("meanwhile", "kind", "cause"),
    [
        ([], "no_data", "the feed is silent"),
        ([ROWS[9]], "stuck", "repeats rows"),
        ([{"time": "2025-01-02", "sensor 0": 1}], "no_data", 'no column "sensor 1"'),
    ],
)
def test_five_taught_steps_without_a_new_row_are_an_incident(
    wait, monitor, events, meanwhile, kind, cause
):
    monitor.push(("pump", row) for row in ROWS[:10])
    for minute in range(1, 9):
        monitor.push(("pump", row) for row in meanwhile)
        wait(1, monitor)
        assert len(events) == (minute > 5)
    assert (events[0].kind, events[0].incident.kind) == ("opened", kind)
    assert cause in events[0].incident.reason
    assert stream_statuses(monitor.detector.store)["pump"].score is None
    [answer] = monitor.push([("pump", ROWS[18])])
    assert [(event.kind, event.id) for event in answer.update.events] == [("closed", events[0].id)]
    assert stream_statuses(monitor.detector.store)["pump"].score < 1


def test_a_restart_neither_repeats_the_incident_nor_counts_its_own_downtime(wait, store, events):
    def restarted():
        return Monitor(Detector(store), "test", [events.append])

    restarted().push([("pump", ROWS[0])])
    wait(60)
    wait(1, monitor := restarted())
    assert events == []
    wait(5, monitor)
    wait(60, monitor := restarted())
    monitor.push([("pump", ROWS[1])])
    assert [(e.kind, e.id) for e in events] == [("opened", events[0].id), ("closed", events[0].id)]


@pytest.mark.parametrize(("rows", "incidents"), [(30, 1), (1, 4)])
def test_a_feed_that_sends_all_its_rows_in_blocks_is_not_silent_between_them(
    wait, monitor, events, rows, incidents
):
    for first in range(0, 120, 30):
        monitor.push(("pump", row) for row in ROWS[first : first + rows])
        wait(30, monitor)
    assert [(e.kind, e.incident.kind) for e in events].count(("opened", "no_data")) == incidents


def test_a_feed_that_never_begins_is_silent_too_unless_the_user_allows_it(wait, store, events):
    patient = Monitor(Detector(store), "other", [pytest.fail], silence=0)
    monitor = Monitor(Detector(store), "test", [events.append])
    for each in (patient, monitor):
        each.expect("pump")
    wait(6, patient, monitor)
    assert [event.incident.kind for event in events] == ["no_data"]


def test_a_watcher_leaves_the_streams_of_another_alone(wait, store):
    Monitor(Detector(store), "mqtt", owner="one").push([("pump", ROWS[0])])
    other = Monitor(Detector(store), "mqtt", owner="other")
    wait(60, other)
    assert other.incidents.find(Filter(), 1) == []


def test_a_task_without_times_goes_by_the_rate_of_its_feed(wait, monitor, events):
    monitor.detector.learn("fan", machine(1000, 2, 0))
    for row in machine(6, 2, 1).to_dict("records"):
        wait(0.5, monitor)
        monitor.push([("fan", row)])
    wait(2, monitor)
    assert events == []
    wait(1, monitor)
    assert [event.incident.kind for event in events] == ["no_data"]


def test_a_monitor_that_was_too_busy_to_listen_blames_no_feed(wait, monitor, events, monkeypatch):
    monitor.push([("pump", ROWS[0])])
    monkeypatch.setattr(monitors, "BUSY_SECONDS", 0)
    wait(60, monitor)
    assert events == []


def test_one_row_repeated_with_new_times_is_stuck(wait, monitor, events):
    for row in [*ROWS[:100], *({**ROWS[99], "time": row["time"]} for row in ROWS[100:130])]:
        monitor.push([("pump", row)])
    wait(1, monitor)
    assert events[-1].incident.kind == "stuck"
