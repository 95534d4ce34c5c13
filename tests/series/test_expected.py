"""Machines that are judged by their load, their weather, their calendar and their cycle."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.signals import overlapping
from wonted import Detector
from wonted.demo.machines import turbine
from wonted.series.moving import sustained

BEARING, WIND, AMBIENT = "Bearing (°C)", "Wind (m/s)", "Ambient (°C)"


@pytest.fixture
def random():
    return np.random.default_rng(7)


def taught(rows, **options):
    detector = Detector()
    detector.notes = " ".join(detector.learn("a", rows, **options).notes["a"])
    return detector


def streamed(detector, rows):
    stream = detector.stream("a")
    updates = [stream.push(rows[first : first + 170]) for first in range(0, len(rows), 170)]
    return np.concatenate([update.scores for update in [*updates, stream.close()]])


@pytest.fixture(scope="module")
def machine():
    return turbine()


@pytest.fixture(scope="module")
def mast(machine):
    return taught(machine.healthy, context=machine.context)


def test_a_value_within_its_range_alarms_where_it_is_wrong_for_the_conditions(machine, mast):
    result = mast.check(machine.later)
    (incident,) = result.incidents
    assert incident.channels == (BEARING,)
    assert result.alarms[machine.labels].mean() > 0.95
    assert re.match(
        r"Bearing \(°C\): [\d.]+, expected [\d.]+ ± [\d.]+ for this \w", incident.reason
    )
    assert result.expected.columns.equals(result.channel_scores.columns)
    off = machine.later[BEARING] - result.expected[BEARING]
    assert off[~machine.labels].abs().mean() < 1
    assert off[machine.labels].mean() == pytest.approx(9, abs=1)
    assert_allclose(streamed(mast, machine.later), result.scores, atol=1e-3)


def test_context_never_alarms_and_weather_that_was_not_taught_is_reported(machine, mast):
    summer = machine.later[:1000].copy()
    summer[[AMBIENT, BEARING]] += 30
    result = mast.check(summer)
    assert result.incidents == []
    assert re.search(r"Ambient.* far outside .* teach those rows", " ".join(result.notes))
    summer.loc[500:507, [BEARING, WIND]] = 600
    assert [i.channels for i in mast.check(summer).incidents] == [(BEARING,)]


def test_learn_suggests_what_looks_like_context(machine):
    assert f"keep from alarming: {AMBIENT}" in taught(machine.healthy[:500]).notes


def test_missing_inputs_make_no_alarm_and_drop_outs_spoil_no_fit(machine, mast, random):
    later = machine.later.copy()
    later.loc[300:600, WIND] = later.loc[500:900, "Power (kW)"] = np.nan
    assert [i.channels for i in mast.check(later).incidents if i.kind != "no_data"] == [(BEARING,)]
    lesson = machine.healthy.copy()
    lesson.loc[random.choice(len(lesson), 40), lesson.columns[1:]] = 0
    alarms = taught(lesson, context=machine.context).check(machine.later).alarms
    assert alarms[machine.labels].mean() > 0.8


def test_wear_in_many_channels_alarms_before_any_one_would(random):
    detector, rows = taught(random.normal(size=(3000, 20))), random.normal(size=(1500, 20))
    rows[500:, 0] += 0.6
    assert detector.check(rows).incidents == []
    rows[500:, 1:] += 0.6
    assert detector.check(rows).alarms[600:1400].mean() > 0.9


def test_a_lesson_with_fewer_rows_than_channels_makes_no_false_alarm(random):
    rows = random.normal(size=(600, 150))
    assert taught(rows[:100]).check(rows[100:]).incidents == []


def working_week(weeks, step, random):
    times = pd.date_range(
        "2026-03-01", periods=weeks * (pd.Timedelta("7D") // pd.Timedelta(step)), freq=step
    )
    working = ~times.day_of_week.isin([4, 5]) & (times.hour >= 8) & (times.hour < 18)
    return pd.DataFrame({"kW": random.normal(20, 2, len(times)) + 60 * working}, times)


@pytest.mark.parametrize("step", ["2min", "7min", "1h"])
@pytest.mark.parametrize(("day", "load"), [("2026-03-25", -60), ("2026-03-27", 60)])
def test_a_dead_working_day_and_load_on_a_day_of_rest_alarm(step, day, load, random):
    rows = working_week(4, step, random)
    detector, later = taught(rows[:"2026-03-21"]), rows["2026-03-22":].copy()
    assert detector.check(later).incidents == []
    later.loc[f"{day} 08:00" : f"{day} 17:59"] += load
    (incident,) = detector.check(later).incidents
    assert str(incident.start.date()) == day
    assert "time of day and day of the week" in incident.reason


@pytest.mark.parametrize("step", ["30s", "5min"])
def test_a_daily_job_that_stops_alarms_when_it_was_due(step, random):
    times = pd.date_range("2026-03-01", "2026-03-12", freq=step, tz="Europe/Berlin")
    job = (times.hour == 6) & (times.minute < 30) & (times.day != 10)
    rows = pd.DataFrame({"cpu": random.normal(10, 1, len(times)) + 60 * job}, times)
    incident = taught(rows[:"2026-03-08"]).check(rows["2026-03-09":]).incidents[0]
    assert abs(incident.start - pd.Timestamp("2026-03-10 06:00", tz=times.tz)) <= 3 * pd.Timedelta(
        step
    )


@pytest.mark.parametrize("period", [144, 288, 500])
def test_a_skipped_pulse_alarms_without_any_times(period, random):
    values = random.normal(size=14 * period) + 50 * (np.arange(14 * period) % period < 3)
    detector = taught(values[: 8 * period])
    assert detector.check(values).incidents == []
    values[11 * period : 11 * period + 3] -= 50
    (incident,) = detector.check(values).incidents
    assert abs(incident.start_row - 11 * period) <= 3


def press(lengths, random, weak=()):
    """A force that rises and falls in each cycle. In a weak one it has the same shape, but late."""
    phases = [np.arange(n) / n - 0.06 * (cycle in weak) for cycle, n in enumerate(lengths)]
    force = 100 * np.exp(-(((np.concatenate(phases) - 0.4) / 0.12) ** 2))
    stroke = np.concatenate([np.arange(n) / n for n in lengths])
    cycles = np.repeat(np.arange(len(lengths)), lengths)
    noise = random.normal(0, [[1], [0.01]], (2, len(force)))
    return pd.DataFrame({"force": force + noise[0], "stroke": stroke + noise[1], "part": cycles})


@pytest.mark.parametrize("cycle", [60, "part"])
def test_each_cycle_is_compared_with_the_taught_one_wherever_a_file_begins(cycle, random):
    lengths = np.full(70, 60) if cycle == 60 else random.integers(52, 68, 70)
    options = {"cycle": cycle, "ignore": ["part"] if cycle == 60 else []}
    detector = taught(press(lengths[:40], random), **options)
    assert detector.check(press(lengths[40:], random)[17:-23]).incidents == []
    later = press(lengths[40:], random, weak=[12])[17:-23]
    result = detector.check(later)
    assert list(result.channel_scores) == ["force", "stroke"]
    assert {*later["part"][result.alarms]} <= {11, 12, 13}
    assert (later["part"][result.alarms] == 12).sum() > 10
    assert "point in the cycle" in result.incidents[0].reason
    assert_allclose(streamed(detector, later), result.scores, atol=1e-3)


@pytest.mark.parametrize(("name", "kind"), [("wind_direction_deg", None), ("Vane", "Vane=angle")])
def test_an_angle_is_judged_alike_at_north_and_at_south(name, kind, random):
    turns = random.normal(0, 3, 3000)
    turns[2500:2520] += 180
    results = []
    for heading in (358, 178):
        rows = pd.DataFrame({name: (turns + heading) % 360})
        results.append(taught(rows[:2000], kind=kind).check(rows))
        assert overlapping(results[-1].incidents, slice(2500, 2520)) == results[-1].incidents != []
    assert_allclose(results[0].scores[:2400], results[1].scores[:2400], atol=1e-3)
    assert (results[0].alarms == results[1].alarms).all()


def test_sustained_means_match_their_definition(random):
    values, known = random.normal(1, 2, (2, 90)), random.random((2, 90)) < 0.9
    stretches, spans, fast = np.array([[0, 50], [53, 90]]), np.array([4, 16]), np.zeros((2, 2, 90))
    sustained(values, known, stretches, spans, fast)
    for index, channel, row in np.ndindex(fast.shape):
        start, stop = stretches[int(row >= 50)]
        padded, span, at = np.pad(values[channel, start:stop], 2), spans[index], row - start
        medians = [np.median(padded[n : n + 5]) for n in range(stop - start)] * known[
            channel, start:stop
        ]
        means = medians[max(at - span + 1, 0) : at + 1].sum(), medians[at : at + span].sum()
        plain = min(means, key=abs) / span * (np.prod(means) > 0) if at >= 0 else 0
        assert fast[index, channel, row] == pytest.approx(plain)


def test_healthy_rows_with_context_are_neither_a_correction_nor_a_fault_that_alarms(machine, mast):
    detector, healthy = Detector(), machine.later[:900]
    mast.copy_to(detector)
    detector.add_fault("a", healthy)
    assert detector.fault_scores("a")[0] < 1
    assert detector.learn("a", healthy).lessons["a"].role == "baseline"


@pytest.mark.parametrize("cycle", [60, "part"])
def test_healthy_rows_that_are_fewer_than_a_cycle_make_no_alarm(cycle, random):
    rows = press(np.full(45, 60), random)
    detector = taught(rows[:2400], cycle=cycle, ignore=["part"] if cycle == 60 else [])
    assert not any(detector.check(rows[at : at + 15]).incidents for at in range(2400, 2470, 7))


def test_the_calendar_keeps_to_the_lessons_clock(random):
    rows = working_week(3, "1h", random).tz_localize("Asia/Tokyo")
    assert taught(rows[:336]).check(rows[336:].tz_convert("UTC")).incidents == []


def pumps(rows, seed):
    random, steps = np.random.default_rng(seed), np.arange(rows)
    load = np.sin(steps / 40) + 0.5 * np.sin(steps / 13)
    gains = {"a": 1, "b": 2, "c": 0.7, "d": 1.5}
    return pd.DataFrame({c: gain * load + random.normal(0, 0.1, rows) for c, gain in gains.items()})


def test_a_ramp_blames_no_channel_that_it_helps_to_predict_and_hides_no_fault_there():
    detector, later = Detector(), pumps(2000, 1)
    detector.learn("pumps", pumps(3000, 0))
    later.loc[1000:, "a"] += np.linspace(0, 3, 1000)
    assert [incident.channels for incident in detector.check(later).incidents] == [("a",)]

    later.loc[1800:1850, "c"] += 2.5
    _, second = detector.check(later).incidents
    assert (second.channels[0], second.start_row) == ("c", pytest.approx(1800, abs=3))


@pytest.mark.parametrize("seed", range(3))
def test_channels_that_go_on_settling_as_they_did_in_the_lesson_raise_no_incident(seed):
    random, steps = np.random.default_rng(seed), np.arange(6000)[:, None]
    settling = np.interp(steps, [0, 2000, 4000], [0, 2.2, 4.7])
    wander = 0.3 * np.sin(steps / np.linspace(40, 90, 6))
    rows, detector = settling + wander + random.normal(0, 0.3, wander.shape), Detector()
    detector.learn("pump", rows[:2000])
    assert not detector.check(rows[2000:]).incidents


def chiller(start, days, seed):
    """On local time, every five minutes, with a daily load and a meter of whole hours."""
    times = pd.date_range(start, periods=288 * days, freq="5min", tz="Europe/Berlin")
    random, rows = np.random.default_rng(seed), np.arange(len(times))
    ambient = 14 + 5 * np.sin(rows / 70) + random.normal(0, 0.3, len(rows))
    load = 20 * ((times.hour >= 8) & (times.hour < 17)) + random.normal(0, 0.5, len(rows))
    channels = {"Ambient": ambient, "Power": 30 + ambient + load, "Hours": 8000 + rows // 12}
    return pd.DataFrame(channels, times.tz_localize(None).rename("time"))


@pytest.fixture(scope="module")
def chilled():
    detector = Detector()
    detector.learn("chiller", chiller("2026-10-01", 14, 0), context="Ambient")
    return detector


@pytest.mark.parametrize("reading", [-9999, 850])
def test_a_failed_context_sensor_is_missing_data_and_hides_no_fault(chilled, reading):
    later = chiller("2026-11-02", 4, 1)
    later.iloc[400:, 0] = reading
    later.iloc[600:800, 1] += 40
    found = [(i.kind, i.channels, i.start_row) for i in chilled.check(later).incidents]
    fault = "unusual", ("Power",), pytest.approx(600, abs=3)
    assert found == [("no_data", ("Ambient",), 400), fault]


def test_a_meter_of_whole_hours_may_tick_at_any_minute_but_may_not_stop(chilled):
    later = chiller("2027-03-26", 4, 1)  # the clocks change
    assert not chilled.check(later).incidents
    assert not chilled.check(later.drop(later.index[[239, 480]])).incidents
    later["Hours"] = 9000 + (np.arange(len(later)) + 7) // 12
    assert not chilled.check(later).incidents
    later.iloc[900:, 2] = later.iloc[900, 2]
    [incident] = chilled.check(later).incidents
    assert "Hours: a pulse is overdue" in incident.reason


def test_times_in_utc_against_a_calendar_in_no_zone_get_a_note_once(chilled):
    later = chiller("2026-11-02", 1, 1)
    assert not chilled.check(later).notes
    later = later.tz_localize("Europe/Berlin").tz_convert("UTC")
    assert "--timezone" in chilled.check(later).notes[0]
    stream = chilled.stream("chiller")
    updates = stream.push(later[:100]), stream.look(), stream.push(later[100:]), stream.close()
    assert sum("--timezone" in note for update in updates for note in update.notes) == 1


def test_a_stuck_sensor_gets_all_the_blame():
    detector, later = Detector(), pumps(2000, 1)
    detector.learn("pumps", pumps(3000, 0)[["a", "b"]])
    later.loc[1000:1400, "b"] = later.loc[1000, "b"]
    [incident] = detector.check(later).incidents
    assert (incident.kind, incident.channels) == ("stuck", ("b",))


def test_a_failed_sensor_that_tells_of_stops_does_not_pass_for_a_stop_in_silence():
    lesson, later = pumps(3000, 0) + 10, pumps(1000, 1) + 10
    lesson.loc[500:600] = 0
    detector = Detector()
    detector.learn("pumps", lesson, off="a < 0.5")
    assert not detector.check(lesson).notes

    later.loc[500:, "a"], later.loc[600:700, "c"] = 0, 80
    assert re.search(r"Far beyond .* off.*: c\.", detector.check(later).notes[0])
    later.loc[500:, "a"] = -9999
    [incident] = detector.check(later).incidents
    assert (incident.kind, incident.channels, incident.start_row) == ("no_data", ("a",), 500)
