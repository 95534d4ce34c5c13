import re
from contextlib import nullcontext, suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wonted import Detector, WontedError
from wonted.incident import SeriesIncident
from wonted.methods import method_names
from wonted.series import stream as streams
from wonted.series.incidents import QUIET_ROWS
from wonted.series.streaming.events import announce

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
        story = " ".join(event.kind for event in events if event.id == key)
        assert re.fullmatch("opened( updated| recovered)* (closed|withdrawn)", story)
        assert "recovered recovered" not in story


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
    later = pd.concat([troubled(), machine(9000, 2)[3000:]], ignore_index=True)
    updates = [stream.push(row) for row in later.to_dict("records")]
    assert max(len(update.look.judged.series) for update in updates if update.look) < len(later) / 2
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
    events = [event for event in events if event.kind != "updated"]
    assert [(event.kind, event.incident.channels[0]) for event in events] == [("opened", "load")]
    assert list(stream.open_incidents) == [events[0].id]
    rest = [*stream.push(frame[at + 16 :]).events, *stream.close().events]
    assert ({event.id for event in rest}, rest[-1].kind) == ({events[0].id}, "closed")


def test_rows_that_have_waited_are_looked_at(detector, monkeypatch):
    stream, frame = detector.stream("pump"), machine(400, 4)
    stream.push(frame[:380])
    assert stream.push(frame[380:399]).look is None
    monkeypatch.setattr(streams.time, "monotonic", lambda: 1e12)
    assert stream.push(frame[399:]).look.new_rows == 20


def test_a_channel_that_drops_out_is_told_at_its_16th_row(detector):
    frame = machine(150, 4)
    frame.loc[100:, "flow"] = np.nan
    [(row, event)] = told(detector.stream("pump"), frame)
    assert (row, event.incident.kind) == (115, "no_data")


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
    assert stream.rows == len(frame)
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
    opened, *_ = stream.push(frame).events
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


def tag_log(frame, changes_only):
    """One row for each tag and time. A historian leaves out what has not changed."""
    frame = frame.assign(speed=frame.speed.round(), load=frame.load.round(1))
    log = frame.melt("time", var_name="tag").sort_values("time", kind="stable")
    return log[log.groupby("tag").value.diff() != 0] if changes_only else log


@pytest.mark.parametrize(("every", "size"), [(None, 700), ("3s", 700), ("3s", 1)])
def test_a_task_taught_on_tags_gives_what_check_gives_through_restarts(every, size):
    detector, options = Detector(), {"pivot": "tag", "every": every, "off": "speed < 0.5"}
    detector.learn("p", tag_log(machine(2400, 0), every), ignore="speed", **options)
    later, updates = tag_log(troubled()[: 3000 if size > 1 else 400], every), []
    stream = detector.stream("p")
    for first in range(0, len(later), size):
        rows = later[first : first + size]
        updates.append(stream.push(rows if size > 1 else rows.iloc[0].to_dict()))
        if first % 100 == 0:
            stream = detector.stream("p", stream.snapshot())
    assert_like_check([*updates, stream.close()], detector.check(later))


def test_tags_that_come_singly_make_the_rows_that_they_were_taken_from(detector):
    stream, later, updates = detector.stream("pump"), troubled()[:1000], []
    for number, row in enumerate(later.to_dict("records")):
        for place, tag in enumerate(["flow", "load", "speed"][: 2 if number else 3]):
            moment = row["time"] + pd.Timedelta(milliseconds=30 * place)
            updates.append(stream.push_tags({"time": moment, tag: row[tag]}))
            if number % 97 == place:
                stream = detector.stream("pump", stream.snapshot())
    assert_like_check([*updates, stream.close()], detector.check(later))


def told(stream, frame):
    """Each event, with the number of the row that gave it."""
    rows = enumerate(frame.to_dict("records"))
    return [(number, event) for number, row in rows for event in stream.push(row).events]


@pytest.mark.parametrize("later", [5, 14, 50, 150])
@pytest.mark.parametrize("channel", ["flow", "load"])
def test_a_gross_fault_after_a_blip_is_told_at_once(detector, later, channel):
    frame = machine(400, 11)
    frame.loc[100, "flow"] += 8 * NOISE
    frame.loc[100 + later :, channel] += 100 * NOISE
    events = told(detector.stream("pump"), frame)
    assert (events[0][0], events[0][1].kind) == (100, "opened")
    assert events[0][1].incident.severity != "high"
    row, event = next(each for each in events if each[1].incident.severity == "high")
    assert 0 <= row - (100 + later) < 4
    assert (event.kind in ("opened", "updated"), event.incident.channels[0]) == (True, channel)


def test_a_slow_ramp_is_looked_at_before_it_is_gross(detector):
    frame = machine(600, 16)
    frame.loc[100:, "flow"] += np.arange(500) * NOISE / 5
    (row, event), *_ = told(detector.stream("pump"), frame)
    assert (event.kind, event.incident.channels[0]) == ("opened", "flow")
    assert 100 < row < 200


def test_a_second_channel_is_told_although_the_first_is_as_bad_as_can_be(detector):
    frame = machine(300, 12)
    frame.loc[100:, "flow"] += 100 * NOISE
    frame.loc[200:, "load"] += 100 * NOISE
    [(_, opened), (row, updated)] = told(detector.stream("pump"), frame)
    assert (row, updated.kind, updated.id) == (200, "updated", opened.id)
    assert set(updated.incident.channels) == {"flow", "load"}


@pytest.mark.parametrize("length", [1, 30, 700])
@pytest.mark.parametrize("size", [10 * NOISE, 100 * NOISE, np.nan])
def test_a_fault_that_ends_has_recovered_within_32_rows(detector, length, size):
    length = max(length, 30) if np.isnan(size) else length
    # Half of each cycle of so small a step is in the taught range, so its alarms come and go.
    within = 32 + QUIET_ROWS if (size, length) == (10 * NOISE, 700) else 32
    stream, frame = detector.stream("pump"), machine(200 + length + within, 13)
    frame.loc[200 : 199 + length, "load"] += size
    stream.push(frame[:190])
    events = told(stream, frame[190 : 200 + length])
    events += [(None, event) for event in stream.look().events]
    assert list(stream.open_incidents) == [events[0][1].id]
    *_, (_, last) = told(stream, frame[200 + length :])
    assert (last.kind, last.id, stream.open_incidents) == ("recovered", events[0][1].id, {})


def test_a_cycle_that_has_moved_has_not_recovered_in_its_troughs(detector):
    frame = machine(500, 13)
    frame.loc[200:, "load"] += 12 * NOISE
    assert "recovered" not in [event.kind for _, event in told(detector.stream("pump"), frame)]


def test_a_slow_cycle_that_has_moved_has_not_recovered_in_its_long_troughs():
    def cycle(rows, seed):
        noise = np.random.default_rng(seed).normal(0, NOISE, rows)
        return pd.DataFrame({"flow": np.sin(np.arange(rows) / 30) + noise})

    detector, frame = Detector(), cycle(700, 1)
    detector.learn("pump", cycle(3000, 0))
    frame[300:] += 10 * NOISE
    kinds = [event.kind for _, event in told(detector.stream("pump"), frame)]
    assert kinds[0] == "opened"
    assert "recovered" not in kinds


def test_alarms_that_trail_the_newest_row_are_no_recovery():
    def incident(stop):
        rows = {"start_row": 0, "stop_row": stop, "channels": ("flow",)}
        return SeriesIncident(task="pump", kind="unusual", peak=1.5, reason="", **rows)

    kinds, stories = {}, {}
    for rows in range(50, 400, 10):
        events, stories = announce(stories, [], [incident(min(rows - 40, 200))], 0, rows)
        kinds |= {event.kind: rows for event in events}
    assert kinds == {"opened": 50, "recovered": 250}


def test_a_fault_that_comes_and_goes_is_told_again_but_does_not_flap(detector):
    frame = machine(1000, 14)
    frame.loc[100:900:50, "load"] += 30 * NOISE
    kinds = [event.kind for _, event in told(detector.stream("pump"), frame)]
    assert re.fullmatch("opened( updated)?( recovered updated){1,2} recovered", " ".join(kinds))


@pytest.mark.parametrize("place", [0, 50])
@pytest.mark.parametrize("time", [None, "", "Invalid Date", "9999-12-31T23:59:59", 0, "2031-01-01"])
def test_one_bad_time_costs_no_other_row(time, place):
    detector, rows = Detector(), machine(100, 15).astype({"time": str}).to_dict("records")
    detector.learn("p", machine(400, 0).set_index("time").rename_axis(None))
    stream, rows[place]["time"] = detector.stream("p"), time
    for number, row in enumerate(rows):
        with suppress(WontedError) if number == place else nullcontext():
            stream.push(row)
    assert stream.rows >= len(rows) - 1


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


@pytest.mark.parametrize(("pause", "looks"), [(0, range(1, 4)), (5, range(20, 200))])
def test_a_wide_stream_looks_early_only_as_often_as_its_feed_leaves_time(monkeypatch, pause, looks):
    """A look takes a second by this clock, and the feed pauses between rows."""
    clock, score = SimpleNamespace(now=0), streams.Stream._score

    def slow_score(stream):
        clock.now += 1
        return score(stream)

    monkeypatch.setattr(streams, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(streams.Stream, "_score", slow_score)
    rows, detector = np.random.default_rng(0).normal(size=(400, 80)), Detector()
    detector.learn("wide", rows[:300], window=8)
    rows[300 + np.arange(0, 100, 2), np.arange(50)] += 30
    stream, updates = detector.stream("wide"), []
    for row in rows[300:]:
        clock.now += pause
        updates.append(stream.push(row[None]))
    assert sum(update.look is not None for update in updates) in looks
    assert any(event.kind == "opened" for update in updates for event in update.events)
