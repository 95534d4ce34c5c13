"""What gateways publish, in the forms that their manuals give."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.live.plant import machine
from wonted import Detector
from wonted.live.messages import Names
from wonted.live.monitor import Monitor
from wonted.live.sources.intake import Intake, Message
from wonted.series.stream import Stream

START = 1_750_000_000


def timed(rows, seed):
    frame = machine(rows, 2, seed).set_axis(["Flow", "Motor Temp"], axis=1)
    return frame.assign(time=pd.to_datetime(START + np.arange(rows), unit="s", utc=True))


@pytest.fixture(scope="module")
def taught():
    detector = Detector()
    for name in ("pump-7", "hall/fan"):
        detector.learn(name, timed(1000, 0))
    detector.learn("tags", timed(1000, 0).melt("time", var_name="Point"), pivot="Point")
    detector.learn("level", timed(1000, 0)[["Flow"]].to_numpy())
    return detector


@pytest.fixture
def plant(taught):
    """Publishes (topic, payload) pairs. Gives each task's rows, and what was said."""
    taught.copy_to(detector := Detector())
    monitor = Monitor(detector, "mqtt")

    def publish(messages, task=None, old=()):
        said = []
        intake = Intake(monitor, task, said.append, shared=True)
        for number, (topic, payload) in enumerate(messages):
            text = payload if isinstance(payload, str) else json.dumps(payload)
            intake.take([Message(topic, text.encode(), topic, old=number in old)])
        closed = {name: monitor.close(name).update for name in detector.tasks()}
        return {n: u.parts[0].series for n, u in closed.items() if len(u.scores)}, said

    return publish


def telegraf(t, flow, temp):
    fields = {"flow": flow, "motor_temp": temp, "uptime": 5}
    return {"fields": fields, "name": "modbus", "tags": {"host": "pump-7"}, "timestamp": t}


def neuron(t, **parts):
    return {"node": "pump-7", "group": "fast", "timestamp": t * 1000, **parts}


FORMS = {
    "flat, with more": lambda t, f, m: [
        ("site/pump-7/data", {"ts": t, "Flow": f, "Motor Temp": m, "seq": t, "alarms": []})
    ],
    "Telegraf": lambda t, f, m: [("telegraf/modbus", telegraf(t, f, m))],
    "Telegraf's batch": lambda t, f, m: [("telegraf", {"metrics": [telegraf(t, f, m)]})],
    "Neuron's values": lambda t, f, m: [
        ("/neuron/up", neuron(t, values={"Flow": f, "MotorTemp": m}, errors={}, metas={}))
    ],
    "Neuron's tags": lambda t, f, m: [
        ("/up", neuron(t, tags=[{"name": "Flow", "value": f}, {"name": "MotorTemp", "value": m}]))
    ],
    "a list of tags with times": lambda t, f, m: [
        (
            "pump-7",
            {
                "timestamp": t * 1000 + 700,
                "values": [
                    {"id": "Line.PLC.Flow", "v": f, "q": True, "t": t * 1000},
                    {"id": "Line.PLC.Motor_Temp", "v": m, "q": True, "t": t * 1000},
                ],
            },
        )
    ],
    "nested names": lambda t, f, m: [
        ("pump-7", {"time": t, "flow": {"value": f}, "motor": {"temp": m}, "air": {"temp": 20}})
    ],
    "line protocol": lambda t, f, m: [
        ("influx", f'pumps,unit=pump-7 flow={f},motor\\ temp={m},mode="a, b=c",n=3i {t}000000000')
    ],
    "a line for each field": lambda t, f, m: [
        ("influx", f"pump-7 flow={f} {t}000000000\npump-7 motor_temp={m} {t}000000000\n")
    ],
    "a topic for each tag": lambda t, f, m: [
        ("plant/pump-7/flow", {"value": f, "timestamp": t}),
        ("plant/pump-7/motor/temp", {"value": m, "timestamp": t + 0.02}),
    ],
    "bare values": lambda t, f, m: [("a/pump-7/flow", str(f)), ("a/pump-7/motor/temp", str(m))],
}


def publication(form, frame):
    rows = enumerate(frame[["Flow", "Motor Temp"]].to_numpy().tolist(), START)
    return [message for t, row in rows for message in FORMS[form](t, *row)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(plant, form, monkeypatch):
    frame = timed(30, 1)
    if form == "bare values":  # these are told apart by when they come
        monkeypatch.setattr("wonted.series.stream.time.time_ns", lambda: 0)
    rows, said = plant(publication(form, frame))
    assert ([*rows], said) == (["pump-7"], [])
    assert_allclose(rows["pump-7"].values, frame[["Flow", "Motor Temp"]])
    assert form == "bare values" or rows["pump-7"].index.tolist() == frame.time.tolist()


def test_a_tag_that_is_not_sent_has_not_changed_and_a_bad_one_is_missing(plant):
    messages = [
        ("pump-7/motor_temp", "0.5"),
        ("pump-7", neuron(START, values={"Flow": 1})),
        ("pump-7/motor_temp", "9"),  # retained, and so older than what is known
        ("pump-7", neuron(START + 3, values={"Flow": 2, "MotorTemp": 0.25})),
        ("pump-7/motor_temp", "9"),
        ("pump-7", neuron(START + 4, values={}, errors={"Flow": 3008})),
        ("pump-7/flow", {"value": 3, "quality": "Good", "ts": START + 5}),
        ("pump-7/flow", {"value": 3, "quality": "Good", "ts": START + 5}),
        ("pump-7/flow", {"value": 0, "quality": "BadCommunicationError", "ts": START + 6}),
    ]
    del messages[2]
    rows, said = plant(messages, old=(0, 3))
    flow, temperature = rows["pump-7"].values.T
    assert_allclose(flow, [1, 1, 1, 2, np.nan, 3, np.nan])
    assert_allclose(temperature, [0.5] * 3 + [0.25] * 4)
    assert said == ["note: pump-7/flow: Dropped 1 value that came again, or late."]


def test_the_task_is_found_at_any_level_and_never_guessed(plant):
    row = {"time": START, "Flow": 1, "Motor Temp": 2}
    topics = ["site/fan/json", "Pump_7/1/b", "site/pump-8", "site/pump-8"]
    rows, said = plant([(topic, row) for topic in topics] + [("pump-7", {"task": "tags", **row})])
    assert {task: len(own) for task, own in rows.items()} == {"hall/fan": 1, "pump-7": 1, "tags": 1}
    assert len(said) == 1
    assert "site/pump-8 was not judged: It names no task" in said[0]


def test_a_level_after_a_number_is_no_further_digit():
    assert Names(["pump-1", "pump-11"]).within(("plant", "Pump 1", "1")) == "pump-1"


def test_a_watcher_of_one_task_leaves_the_topics_of_the_others_alone(plant):
    row = {"time": START, "Flow": 1, "Motor Temp": 2}
    topics = enumerate(["a/pump-7", "a/hall/fan", "a/b"], START)
    rows, said = plant([(topic, row | {"time": time}) for time, topic in topics], task="pump-7")
    assert ({task: len(own) for task, own in rows.items()}, said) == ({"pump-7": 2}, [])


def test_a_task_of_tags_takes_them_as_it_was_taught(plant):
    long = timed(20, 1).melt("time", var_name="Point").sort_values("time", kind="stable")
    rows, said = plant([("tags", row) for row in long.astype({"time": str}).to_dict("records")])
    assert said == []
    assert_allclose(rows["tags"].values, timed(20, 1)[["Flow", "Motor Temp"]])


def test_one_channel_takes_a_value_without_a_name_but_not_another_tags(plant):
    messages = [("a/level", "1"), ("a/level", {"value": 2}), ("a/level", {"metres": 3})]
    rows, said = plant([*messages, ("a/level/battery", "99"), ("a/level", [4, 5])])
    assert rows["level"].values.ravel().tolist() == [1, 2, 3, 4, 5]
    assert "It holds battery" in said[0]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ('{"Flow": 1', "Invalid JSON"),
        ("[" * 5000, "Invalid JSON"),
        ("hello, world", "not JSON, Influx line protocol or a number"),
        ("pump flow=fast", "no value of Influx"),
        ({"speed": 1}, "It holds speed, and the task's channels are: Flow, Motor Temp"),
        ({"a": {"flow": 1}, "b": {"flow": 2}}, 'Two values could be "Flow": a.flow, b.flow'),
        ({"time": None, "Flow": 1, "Motor Temp": 2}, "no time"),
        ({"time": "soon", "Flow": 1}, "no time"),
        ({"time": [1, 2], "Flow": 1}, "several values"),
        ({"time": "2262-04-11T23:47:16", "Flow": 1}, "time"),
        ("", "It holds"),
    ],
)
def test_a_bad_message_is_named_and_costs_no_other(plant, payload, cause):
    good = publication("Telegraf", timed(2, 1))
    rows, [warning] = plant([("pump-7", payload), good[0], ("pump-7", payload), good[1]])
    assert cause in warning
    assert len(rows["pump-7"]) == 2


def test_a_message_that_trips_a_bug_stops_no_other(monitor, monkeypatch):
    def push(stream, rows, more, real=Stream.push):
        return real(stream, {**rows, "sensor 0": 1 / rows["sensor 0"]}, more)

    monkeypatch.setattr(Stream, "push", push)
    rows, said = [json.dumps({"sensor 0": value, "sensor 1": 0}) for value in (1, 0, 2)], []
    Intake(monitor, "pump", said.append).take([Message(row, row) for row in rows])
    assert monitor.close("pump").rows == 2
    assert len(said) == 1
    assert "ZeroDivisionError" in said[0]


def test_a_cell_can_name_a_task_that_was_taught_after_the_watch_began():
    detector, said = Detector(), []
    detector.learn("pump", machine(400, 2, 0))
    monitor = Monitor(detector, "lines")
    intake = Intake(monitor, None, said.append)
    detector.learn("fan", machine(400, 2, 1))
    row = json.dumps({"machine": "fan", "sensor 0": 0, "sensor 1": 0})
    intake.take([Message("line 1", row)])
    assert [monitor.close(task).rows for task in ("pump", "fan")] == [0, 1]
