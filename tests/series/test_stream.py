from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wonted import Detector, WontedError
from wonted.methods import method_names
from wonted.series import stream as streams

NOISE = 0.1


def machine(rows, seed):
    random, steps = np.random.default_rng(seed), np.arange(rows)
    signals = {"flow": np.sin(steps / 8), "load": np.cos(steps / 5)}
    frame = pd.DataFrame(signals) + random.normal(0, NOISE, (rows, 2))
    return frame.assign(time=pd.date_range("2025-03-03", periods=rows, freq="s"), speed=1.0)


def troubled():
    """A spike, a long step, an outage, a stop and a gap in time."""
    frame = machine(3000, 1)
    frame.loc[300, "flow"] += 4
    frame.loc[800:1500, "load"] += 2
    frame.loc[1900:1950, "flow"] = np.nan
    frame.loc[2300:2340, "speed"] = 0
    return frame.drop(range(2600, 2650)).reset_index(drop=True)


@pytest.fixture(scope="module")
def detector():
    detector = Detector()
    detector.learn("pump", machine(2000, 0), ignore="speed", off="speed < 0.5")
    return detector


@pytest.fixture(autouse=True)
def no_looks_by_the_clock(monkeypatch):
    monkeypatch.setattr(streams, "LOOK_SECONDS", 1e9)


def assert_like_check(updates, checked):
    assert_allclose(np.concatenate([u.scores for u in updates]), checked.scores, atol=1e-4)
    assert np.concatenate([u.status for u in updates]).tolist() == checked.status.tolist()
    events = [event for update in updates for event in update.events]
    closed = [event.incident for event in events if event.kind == "closed"]

    def outlines(incidents):
        return sorted((i.start_row, i.stop_row, i.kind, i.channels, i.start) for i in incidents)

    assert outlines(closed) == outlines(checked.incidents) != []
    assert closed == [incident for update in updates for incident in update.incidents]
    for key in {event.id for event in events}:
        story = [event.kind for event in events if event.id == key]
        assert story in (["opened", "closed"], ["opened", "withdrawn"])


@pytest.mark.parametrize("method", method_names("series"))
def test_random_chunks_and_restarts_give_what_check_gives(method):
    detector, later = Detector(), troubled()
    options = {"window": 24, "width": 16, "layers": 1} if method == "dcdetector" else {}
    detector.learn("p", machine(800, 0), method=method, ignore="speed", off="speed<.5", **options)
    stream, updates = detector.stream("p"), []
    cuts = np.random.default_rng(0).choice(range(1, len(later)), 40, replace=False)
    for number, rows in enumerate(np.split(np.arange(len(later)), np.sort(cuts))):
        updates.append(stream.push(later.iloc[rows]))
        assert stream.rows - sum(len(update.scores) for update in updates) <= stream.delay
        if number % 3 == 0:
            stream = detector.stream("p", stream.snapshot())
    assert_like_check([*updates, stream.close()], detector.check(later, "p"))


def test_single_rows_give_what_check_gives_in_bounded_memory(detector):
    stream = detector.stream("pump")
    later = pd.concat([troubled(), machine(4500, 2)[3000:]], ignore_index=True)
    updates = [stream.push(row) for row in later.to_dict("records")]
    assert max(len(update.look.rows) for update in updates if update.look) < len(later) / 2
    assert_like_check([*updates, stream.close()], detector.check(later))


FORMS = {
    "frames": lambda frame: [frame[n : n + 1] for n in range(len(frame))],
    "series": lambda frame: [row for _, row in frame.set_index("time").iterrows()],
    "text": lambda frame: frame.astype(str).to_dict("records"),
    "upper case": lambda frame: frame.rename(columns=str.upper).to_dict("records"),
    "unix": lambda frame: frame.assign(time=1.7e9 + frame.index / 1.0).to_dict("records"),
    "odd cells": lambda frame: frame.astype(str).fillna("Bad").to_dict("records"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_row_reads_alike(detector, form):
    stream, frame = detector.stream("pump"), machine(40, 2)
    frame.loc[20, "flow"], frame.loc[30, "speed"] = np.nan, 0
    updates = [*map(stream.push, FORMS[form](frame)), stream.close()]
    assert_allclose(np.concatenate([u.scores for u in updates]), detector.check(frame).scores, 1e-6)


@pytest.mark.parametrize("width", [1, 2])
def test_bare_numbers_are_rows(width):
    detector, values = Detector(), machine(440, 3)[["flow", "load"][:width]].to_numpy()
    detector.learn("bare", values[:400])
    stream = detector.stream("bare")
    for row in values[400:420]:
        stream.push(row)
    for row in values[420:].tolist():
        stream.push(row if width > 1 else row[0])
    assert_allclose(stream.close().scores, detector.check(values[400:]).scores, 1e-6)


@pytest.mark.parametrize("length", [1, 1000], ids=["spike", "step"])
@pytest.mark.parametrize("at", [601, 650, 715])
def test_ten_sigma_opens_an_incident_within_16_rows(detector, length, at):
    stream, frame = detector.stream("pump"), machine(1200, at)
    frame.loc[at : at + length - 1, "load"] += 10 * NOISE
    assert not stream.push(frame[:590]).events
    events = [e for row in frame[590 : at + 16].to_dict("records") for e in stream.push(row).events]
    assert [(event.kind, event.incident.channels[0]) for event in events] == [("opened", "load")]
    assert list(stream.open_incidents) == [events[0].id]
    rest = [*stream.push(frame[at + 16 :]).events, *stream.close().events]
    assert [(event.kind, event.id) for event in rest] == [("closed", events[0].id)]


def test_rows_that_have_waited_are_looked_at(detector, monkeypatch):
    stream, frame = detector.stream("pump"), machine(400, 4)
    frame.loc[380:, "flow"] = np.nan
    stream.push(frame[:380])
    assert not stream.push(frame[380:399]).events
    monkeypatch.setattr(streams.time, "monotonic", lambda: 1e12)
    assert [event.incident.kind for event in stream.push(frame[399:]).events] == ["no_data"]


def test_repeated_and_late_rows_are_dropped_and_said_to_be(detector):
    stream, frame = detector.stream("pump"), machine(200, 5)
    stream.push(frame[:100].drop(index=98))
    assert stream.push(frame[98:99]).notes == ("Dropped 1 row that came after a later one.",)
    assert stream.push(frame[99:]).notes == ("Dropped 1 row that had been pushed before.",)
    assert_allclose(stream.close().scores, detector.check(frame.drop(index=98)).scores, 1e-6)


def test_a_long_block_sent_again_counts_once(detector):
    stream, frame = detector.stream("pump"), machine(3000, 5)
    first, again = stream.push(frame[:2500]), stream.push(frame)
    assert again.notes == ("Dropped 2,500 rows that had been pushed before.",)
    scores = np.concatenate([first.scores, again.scores, stream.close().scores])
    assert_allclose(scores, detector.check(frame).scores, atol=1e-4)


def test_a_long_block_of_new_values_at_old_times_is_a_clock_put_back(detector):
    stream = detector.stream("pump")
    stream.push(machine(2500, 5))
    assert any("clock went back" in note for note in stream.push(machine(2500, 6)).notes)
    assert stream.rows == 5000 - 8


@pytest.mark.parametrize("timed", [True, False])
def test_named_tuples_go_by_name(detector, timed):
    stream, frame = detector.stream("pump"), machine(60, 5).set_index("time")
    updates = [*map(stream.push, frame.iloc[:, ::-1].itertuples(index=timed)), stream.close()]
    scores = np.concatenate([update.scores for update in updates])
    assert_allclose(scores, detector.check(frame).scores, atol=1e-4)


def test_a_row_from_the_future_does_not_silence_the_stream(detector):
    stream, frame = detector.stream("pump"), machine(400, 6)
    frame.loc[100, "time"] += pd.Timedelta(days=365)
    frame.loc[300, "flow"] += 4
    updates = [*map(stream.push, frame.to_dict("records")), stream.close()]
    assert any("clock went back" in note for update in updates for note in update.notes)
    assert [incident.channels[0] for u in updates for incident in u.incidents] == ["flow"]


def test_single_rows_at_another_rate_are_pointed_out(detector):
    stream, frame = detector.stream("pump"), machine(60, 7)
    for row in frame[::2].to_dict("records"):
        stream.push(row)
    assert "a row every 2 s" in stream.look().notes[0]


def test_a_refused_push_changes_nothing(detector):
    stream, rows = detector.stream("pump"), machine(3, 8).to_dict("records")
    stream.push(rows[0])
    with pytest.raises(WontedError, match='no column "load"'):
        stream.push({"flow": 1, "speed": 1})
    with pytest.raises(WontedError, match="and these are without times"):
        stream.push({"flow": 1, "load": 1, "speed": 1})
    assert len(stream.close().scores) == 1
    with pytest.raises(WontedError, match="closed"):
        stream.push(rows[1])


def test_an_early_incident_that_a_new_lesson_explains_is_withdrawn():
    detector, frame = Detector(), machine(600, 9)
    detector.learn("pump", machine(1000, 0))
    frame.loc[500:560, "flow"] += 2
    stream = detector.stream("pump")
    [opened] = stream.push(frame).events
    detector.learn("pump", frame[400:])
    [event] = detector.stream("pump", stream.snapshot()).close().events
    assert (event.kind, event.id) == ("withdrawn", opened.id)


@pytest.mark.parametrize("size", [1, 7, 700])
def test_a_task_that_resamples_gives_what_check_gives_through_restarts(size):
    def metered(frame):
        return frame.assign(kWh=(frame.time - frame.time[0]).dt.total_seconds().cumsum() ** 0.5)

    detector, later, updates = Detector(), metered(troubled())[1:-1], []
    detector.learn("p", metered(machine(3000, 0)), ignore="speed", off="speed < 0.5", every="3s")
    stream, rows = detector.stream("p"), later.to_dict("records")
    for first in range(0, len(rows), size):
        updates.append(stream.push(rows[first] if size == 1 else later[first : first + size]))
        if first % 100 == 0:
            stream = detector.stream("p", stream.snapshot())
    assert_like_check([*updates, stream.close()], detector.check(later))


def test_a_row_sent_again_does_not_count_twice_in_its_span():
    detector, frame = Detector(), machine(200, 1)
    detector.learn("p", machine(1000, 0), every="3s")
    stream = detector.stream("p")
    stream.push(frame[:101])
    assert stream.push(frame[90:]).notes == ("Dropped 11 rows that had been pushed before.",)
    with pytest.raises(WontedError, match="rows need times"):
        stream.push(frame.drop(columns="time"))
    assert_allclose(stream.close().scores, detector.check(frame).scores, atol=1e-4)


def test_a_task_taught_on_tags_says_why_it_cannot_stream():
    detector = Detector()
    detector.learn("p", machine(400, 0).melt("time"), pivot="variable")
    with pytest.raises(WontedError, match=r"--pivot.*a column for each tag"):
        detector.stream("p")


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"x",
        lambda snapshot: replace(snapshot, state="{"),
        lambda snapshot: replace(snapshot, state="{}"),
        lambda snapshot: replace(snapshot, seen=snapshot.seen[:-1]),
        lambda snapshot: replace(snapshot, unseen=b"x"),
    ],
)
def test_a_bad_snapshot_is_refused(detector, damage):
    stream = detector.stream("pump")
    stream.push(machine(50, 1))
    with pytest.raises(WontedError, match="not a whole snapshot"):
        detector.stream("pump", damage(stream.snapshot()))
