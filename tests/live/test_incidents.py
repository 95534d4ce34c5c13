"""What the page is built on: settings, known faults, incidents and history, over HTTP."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.live.page import add_incident, add_tasks
from benchmarks.live.plant import machine
from wonted import Detector
from wonted.store.history import LEVEL_POINTS, LEVELS, History, Trace
from wonted.store.incident_log import Filter, IncidentLog, unix_seconds
from wonted.store.stream_log import StreamLog, StreamStatus


def form(frame, name="monday.csv"):
    return {"files": {"files": (name, frame.to_csv(index=False))}}


def listed(client, query=""):
    return client.get(f"/incidents?{query}").json()["incidents"]


def test_a_task_is_told_of_its_channels_in_a_lesson_and_afterwards(client, monitor):
    asked = {"context": "sensor 0", "limit": ["sensor 1 > 9"], "kind": "sensor 2=measurement"}
    more = {"rows": "100:", "encoding": "cp1251", "ignore": "sensor 3"}
    client.post("/tasks/fan/learn", params=asked | more, **form(machine(1000, 5, 0)))
    client.post("/tasks/fan/learn?role=correction&rows=5:50", **form(machine(99, 5, 1)))
    shown = client.post("/tasks/fan/set?threshold=2&ignore=sensor 4&cycle=50").json()
    assert (shown["context"], shown["limits"]) == (["sensor 0"], ["sensor 1 > 9"])
    assert (shown["threshold"], shown["cycle"], len(shown["channels"])) == (2, 50, 3)
    assert shown["kinds"] == {"sensor 2": "measurement"}
    lessons = [(lesson["role"], lesson["count"]) for lesson in shown["lessons"]]
    assert lessons == [("baseline", 900), ("correction", 45)]
    assert monitor.detector.task("fan").settings.reading["encoding"] == "cp1251"


@pytest.mark.parametrize(
    "change", ["learn?rows=400:440&role=correction", "set?threshold=1e6", "undo?lesson=1"]
)
def test_a_known_fault_is_let_pass_only_by_force(client, faulty, change):
    client.post("/faults/pump?name=cavitation&rows=400:440", **form(faulty))
    [fault] = client.get("/faults/pump").json()["faults"]
    assert (fault["name"], fault["count"], fault["score"] > 1) == ("cavitation", 40, True)
    refused = client.post(f"/tasks/pump/{change}", **form(faulty))
    assert (refused.status_code, refused.json()["faults"]) == (422, ["cavitation"])
    assert client.post(f"/tasks/pump/{change}&force=true", **form(faulty)).is_success


def test_a_known_fault_is_removed(client, faulty):
    client.post("/faults/pump?name=cavitation&rows=400:440", **form(faulty))
    client.delete("/faults/pump?name=cavitation")
    assert client.get("/faults/pump").json() == {"faults": []}


def test_a_file_that_is_checked_again_keeps_one_entry_for_each_incident(client, faulty, events):
    faulty.iloc[900:940, 0] += 5
    client.post("/check", **form(faulty))
    second, first = listed(client)
    client.post(f"/incidents/{first['id']}/normal")
    client.post("/tasks/pump/set?threshold=1.2")
    client.post("/check", **form(faulty))
    again = listed(client)
    assert [(x["id"], x["state"], x["source"]) for x in again] == [
        (second["id"], "found", "monday.csv"),
        (first["id"], "withdrawn", "monday.csv"),
    ]
    assert again[0]["peak"] < second["peak"]
    assert len(events) == 2


def test_a_total_that_is_marked_as_normal_stops_alarming(client, faulty):
    def metered(frame):
        return form((5 + frame[["sensor 1"]]).cumsum().set_axis(["kWh"], axis=1))

    client.post("/tasks/meter/learn", **metered(machine(1500, 2, 0)))
    [incident] = client.post("/check?task=meter", **metered(faulty)).json()["incidents"]
    client.post(f"/incidents/{incident['id']}/normal")
    assert client.post("/check?task=meter", **metered(faulty)).json()["incidents"] == []


def test_names_are_kept_and_clutter_is_skipped(client, faulty):
    name = f'{"très long " * 40}<#1> "a".csv'
    files = [("files", (name, faulty.to_csv(index=False))), ("files", ("Thumbs.db", "x"))]
    assert "Thumbs.db" in client.post("/check", files=files).json()["notes"][0]
    assert listed(client)[0]["source"] == name


def test_text_stays_text_in_the_csv(client, monitor):
    name, store = '=HYPERLINK("x"), <b>é', monitor.detector.store
    with store.transaction(write=True):
        keys = [add_incident(store, name, "closed", 3, n / 10) for n in range(1001)]
    monitor.incidents.comment(keys[0], " @SUM(1)\nand more")
    text = client.get("/incidents.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["task"] for row in rows] == [f"'{name}"] * 1001
    assert rows[-1]["comments"] == "' @SUM(1)\nand more"


def test_counts_agree_with_lists_through_every_change(monitor):
    log, store, random = monitor.incidents, monitor.detector.store, np.random.default_rng(0)
    for day in random.integers(0, 15, 120).tolist():
        task, state = random.choice(["a", "b"]), random.choice(["opened", "closed", "withdrawn"])
        key = add_incident(store, str(task), str(state), random.uniform(1, 7), day)
        log.acknowledge(key, day % 3 == 0)
    log.acknowledge_all(Filter("a", severity="high"))
    since = pd.Timestamp("2025-01-05T18:00-06:00")
    for chosen, test in {
        Filter("a", "open"): lambda x: (x.incident["task"], x.state) == ("a", "opened"),
        Filter(state="waiting"): lambda x: not x.acknowledged and x.state != "withdrawn",
        Filter(severity="low"): lambda x: x.incident["severity"] == "low",
        Filter(since=since): lambda x: pd.Timestamp(x.incident["start"]) >= since,
    }.items():
        wanted = list(filter(test, log.find(Filter(), 999)))
        assert log.find(chosen, 999) == wanted
        assert log.count(chosen) == len(wanted) > 0


def test_each_task_has_its_state_and_the_worst_is_first(client, monitor):
    store = monitor.detector.store
    healthy, flagged, recovered, unwatched, blip, alarming = add_tasks(store, "pump", 6)
    for task, state, peak in [
        (flagged, "found", 9),
        (recovered, "recovered", 9),
        (blip, "opened", 1.1),
        (alarming, "opened", 66),
        (healthy, "withdrawn", 2),
    ]:
        add_incident(store, task, state, peak)
    StreamLog(store, "generated").put_status(unwatched, StreamStatus("", 9, 0.1, 0), 0, b"", "")

    def states():
        return [(task["name"], task["state"]) for task in client.get("/plant").json()["tasks"]]

    worst = [(alarming, "alarming"), (blip, "alarming"), (unwatched, "silent")]
    over = [(recovered, "recovered"), (flagged, "flagged")]
    assert states() == [*worst, *over, (healthy, "healthy"), ("pump", "idle")]
    assert client.post("/incidents/acknowledge").json() == {"acknowledged": 4}
    assert states()[:4] == [*worst, (healthy, "healthy")]


def test_incidents_of_format_1_can_be_filtered(tmp_path):
    store = shutil.copy(Path(__file__).with_name("format-1-streams.db"), tmp_path)
    with closing(sqlite3.connect(store)) as connection, connection:
        start = "json_set(record, '$.start', '2025-03-03T10:00:00.5+01:00')"
        connection.execute(f"UPDATE incidents SET record = {start}")
    log = IncidentLog(Detector(store).store)
    [entry] = log.find(Filter("pump", "open"), 9)
    assert log.count(Filter(severity=entry.incident["severity"])) == 1
    for until, count in (("2025-03-03T08:59Z", 0), ("2025-03-03T10:01+01:00", 1)):
        assert log.count(Filter(until=pd.Timestamp(until))) == count


def test_a_task_that_went_with_its_lesson_is_restored_or_gone_for_good(client, store, faulty):
    client.post("/tasks/pump/rows", json=faulty[:420].to_dict("list"))
    [before], history = listed(client), client.get("/history/pump").json()
    client.post(f"/incidents/{before['id']}/comments", json={"text": "a seal"})
    client.post("/tasks/pump/undo?keep=true")
    assert (listed(client), client.get("/removed").json()) == ([], {"removed": ["pump"]})
    client.post("/removed/pump")
    after = client.get(f"/incidents/{before['id']}").json()
    assert after.pop("comments")[0]["text"] == "a seal"
    assert after == before | {"state": "closed"}
    assert client.get("/history/pump").json() == history
    client.delete("/tasks/pump")
    assert client.post("/removed/pump").status_code == 422


def test_history_follows_a_stream_and_a_file_with_their_bands(client, monitor, faulty):
    times = pd.date_range("2025-03-03", periods=len(faulty), freq="min", name="time")
    monitor.detector.learn("fan", machine(1000, 2, 0).set_axis(times[:1000]))
    for first in range(0, 450, 50):
        monitor.push([("fan", faulty.set_axis(times)[first : first + 50])])
    monitor.look("fan")
    for _ in range(2):
        client.post("/check?task=fan", **form(faulty.assign(time=times)[1000:1100]))
    shown = client.get("/history/fan?channel=sensor 1").json()
    rows = np.r_[:450, 1000:1100]
    assert (shown["times"], shown["gaps"]) == ([*map(unix_seconds, times[rows])], [450])
    [(values, expected)] = (channel.values() for channel in shown["channels"].values())
    np.testing.assert_allclose(values[0], faulty["sensor 1"][rows], atol=1e-6)
    assert (values[0][:400] < np.array(expected[1][:400])).mean() > 0.95
    assert min(shown["scores"][405:435]) > 1


def test_history_is_bounded_and_loses_no_spike(monitor):
    history, block = History(monitor.detector.store, "pump"), 50_000
    for first in range(0, 3_000_000, block):
        times, cells = first + np.arange(block, dtype=float), np.zeros((block, 2, 1), np.float32)
        cells[7] = first == block
        history.add(Trace(("flow",), True, times, times + 10, cells[:, 0, 0], cells, cells))
    whole = history.between(0, 1e9)
    assert len(whole) <= 2 * LEVEL_POINTS * LEVELS
    assert np.diff(whole.times[-LEVEL_POINTS:]).tolist() == [1] * (LEVEL_POINTS - 1)
    [spike] = np.flatnonzero((thinned := whole.thinned(600)).highs[:, 0, 0])
    assert thinned.times[spike] <= block + 7 < thinned.times[spike + 1]
    assert (thinned.times[1:] <= thinned.ends[:-1]).all()
