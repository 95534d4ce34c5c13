"""What plants' series really do, under default settings. Files' forms are in tests/reading."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.signals import FAULT, TAUGHT, faulty, machine, overlapping
from wonted import Detector, scan

ROWS = 6000
LATER = slice(3000, 3200)


@pytest.fixture
def random():
    return np.random.default_rng(100)


def taught_on(rows, taught=TAUGHT, **options):
    """A detector that has learned the first rows, and what it said of them."""
    detector = Detector()
    receipt = detector.learn("a", rows, rows=slice(taught), **options)
    return detector, " ".join(receipt.notes["a"])


def incidents(rows, taught=TAUGHT, **options):
    return taught_on(rows, taught, **options)[0].check(rows).incidents


def only_incident(rows, where=LATER, taught=TAUGHT):
    (incident,) = incidents(rows, taught)
    assert overlapping([incident], where)
    return incident


def changed(frame, column, values, rows=LATER):
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_loc(column)] = values
    return frame


@pytest.mark.parametrize("channels", [1, 20])
def test_healthy_data_has_under_one_false_incident_in_ten_thousand_rows(channels, random):
    found = [incidents(random.normal(size=(21_000, channels)), 1000) for _ in range(3)]
    assert sum(map(len, found)) < 6


def test_one_faulty_channel_among_a_hundred_is_blamed_first(random):
    values = random.normal(size=(2000, 100))
    values[1500:1600, 37] += 6
    assert overlapping(incidents(values, 1000), slice(1500, 1600))[0].channels[0] == "37"


def test_joined_files_and_gaps_make_no_alarm():
    detector, _ = taught_on(machine())
    rows = machine(3000, 1)
    assert detector.check(rows.drop(rows.index[1000:1511])).incidents == []
    untimed = rows.reset_index(drop=True)
    assert detector.check([untimed[:1000], untimed[1511:]]).incidents == []


def test_a_stopped_machine_is_neither_taught_nor_alarmed():
    rows = machine(ROWS)
    rows.iloc[500:700] = rows.iloc[LATER] = 0
    detector, _ = taught_on(rows, off="Current < 0.5")
    result = detector.check(rows)
    assert result.incidents == []
    assert set(result.status[LATER.start : LATER.stop + 10]) == {"off"}
    assert overlapping(
        detector.check(changed(rows, "Flow", 0, slice(5000, 5100))).incidents, slice(5000, 5100)
    )


def test_empty_cells_leave_their_neighbours_scored(random):
    rows = machine(ROWS)
    rows = rows.mask(random.random(rows.shape) < 0.03)
    result = taught_on(rows)[0].check(rows)
    assert result.incidents == []
    assert (result.channel_scores.isna() == rows.isna()).all(axis=None)


def test_a_long_outage_is_an_incident_and_hides_no_other_fault():
    rows = changed(faulty(), "Flow", np.nan, slice(500, 900))
    outage, fault = taught_on(machine())[0].check(rows).incidents
    assert (outage.kind, outage.start_row, outage.stop_row) == ("no_data", 500, 900)
    assert outage.reason == "Flow: no data for 400 rows"
    assert fault.channels == ("Pressure",)


def test_a_sensor_that_reports_less_often_is_no_outage():
    rows = machine(ROWS)
    rows.loc[np.arange(ROWS) % 20 > 0, "Pressure"] = np.nan
    assert incidents(rows, 3000) == []


def test_a_noisy_sensor_that_freezes_is_stuck():
    incident = only_incident(changed(machine(ROWS), "Pressure", 0.41))
    assert (incident.kind, incident.channels) == ("stuck", ("Pressure",))
    assert "stuck at 0.41" in incident.reason


def test_a_flat_tag_of_a_historian_is_neither_stuck_nor_missing():
    wide = machine(ROWS).assign(Setpoint=5.0)
    long = wide.reset_index().melt("time", var_name="tag").sort_values("time", kind="stable")
    long = long[(long["tag"] != "Setpoint") | (long["time"] == wide.index[0])]
    detector = Detector()
    detector.learn("a", long, pivot="tag", every="2s", end=wide.index[3000])
    result = detector.check(long)
    assert result.incidents == []
    assert result.channel_scores.notna().all(axis=None)


@pytest.mark.parametrize("others", [[], ["Flow"]])
@pytest.mark.parametrize("level", [0.0, 50.0, 3e-9])
def test_a_constant_that_moves_is_an_incident(level, others):
    rows = machine(ROWS)[others].assign(Setpoint=level)
    incident = only_incident(changed(rows, "Setpoint", 1.5 * level or 1))
    assert "against a constant" in incident.reason
    assert incidents(changed(rows, "Setpoint", level * 1.0001)) == []


@pytest.mark.parametrize("others", [[], ["Flow"]])
def test_an_on_off_channel_alarms_only_when_it_behaves_otherwise(others, random):
    state = np.repeat(np.arange(600) % 2, random.integers(10, 40, 600))[:ROWS]
    rows = machine(ROWS)[others].assign(Valve=state)
    assert incidents(rows) == []
    assert only_incident(changed(rows, "Valve", np.arange(200) % 2)).channels == ("Valve",)
    assert only_incident(changed(rows, "Valve", 1)).kind == "stuck"


def test_a_running_total_alarms_only_when_its_rate_changes(random):
    rate = random.uniform(4, 6, ROWS)
    rows = machine(ROWS).assign(Energy=1e7 + rate.cumsum(), Hours=np.arange(ROWS) / 3600 + 900)
    assert "Running totals, judged by their rate: Energy" in taught_on(rows)[1]
    assert incidents(rows) == []
    assert incidents(rows.assign(Energy=np.r_[rows["Energy"][:4000], rate[4000:].cumsum()])) == []
    rate[LATER] *= 2
    assert "Energy: rises faster" in only_incident(rows.assign(Energy=rate.cumsum())).reason


def test_a_wandering_temperature_alarms_at_a_step_a_faster_climb_or_a_far_level(random):
    wander = 60 + random.normal(0.002, 0.02, ROWS).cumsum() + random.normal(0, 0.03, ROWS)
    rows, taught = machine(ROWS).assign(Temperature=wander), wander[:TAUGHT]
    outside = (wander - taught.max()) / np.ptp(taught)
    near = rows[: np.argmax(outside > 2.5) or ROWS]
    assert near["Temperature"].max() > taught.max() + 2
    detector, notes = taught_on(rows)
    assert "wide limits on their level: Temperature" in notes
    assert detector.check(near).incidents == []
    for rows_to_rise in (1, 100):
        rise = 4 * np.clip((np.arange(ROWS) - 1500 + 1) / rows_to_rise, 0, 1)
        incident = detector.check(rows.assign(Temperature=wander - rise)[:2500]).incidents[0]
        assert incident.channels == ("Temperature",)
        assert 1450 < incident.start_row < incident.stop_row < 1700
    far = taught.max() + 3 * np.ptp(taught)
    assert detector.check(rows.assign(Temperature=wander - wander.min() + far)).alarms.all()
    ramp = detector.check(rows.assign(Temperature=wander + np.linspace(0, 20, ROWS)))
    assert ramp.alarms[ROWS // 2 :].all()


def test_daytime_load_at_night_alarms_and_a_weekend_does_not(random):
    times = pd.date_range("2026-03-02", periods=28 * 96, freq="15min")
    working = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 18)
    rows = pd.DataFrame({"Load": 20 + 60 * working + random.normal(0, 3, len(times))}, times)
    assert incidents(rows, 14 * 96) == []
    # A whole working day, and on a Saturday night: as a shape, it is just what was taught.
    night = slice(19 * 96 + 88, 20 * 96 + 32)
    rows = changed(rows, "Load", 80 + random.normal(0, 3, 40), night)
    assert "time of day" in only_incident(rows, night, 14 * 96).reason


def test_channels_that_stop_moving_together_are_blamed(random):
    def load():
        return pd.Series(random.normal(size=ROWS)).ewm(alpha=0.3).mean().to_numpy()

    shared = load()
    rows = machine(ROWS).assign(Speed=shared, Power=3 * shared + random.normal(0, 0.05, ROWS))
    assert incidents(rows) == []
    incident = only_incident(changed(rows, "Power", 3 * load()[LATER]))
    assert set(incident.channels) == {"Speed", "Power"}
    assert re.search(r"Power: \S+, expected \S+ ± \S+ for this Speed", incident.reason)
    assert only_incident(changed(rows, "Power", rows["Power"][LATER] + 8)).channels[0] == "Power"


@pytest.mark.parametrize(("gain", "offset"), [(1, 1e9), (1e-9, 0)])
def test_huge_and_tiny_values_score_as_those_near_one(gain, offset):
    plain = taught_on(machine())[0].check(faulty()).scores
    moved = taught_on(machine() * gain + offset)[0].check(faulty() * gain + offset).scores
    assert_allclose(moved, plain, rtol=1e-3, atol=1e-3)


def test_an_absurd_value_alarms_and_spoils_no_other_score():
    result = taught_on(machine())[0].check(changed(machine(ROWS, 1), "Flow", 1e300, 3100))
    assert np.isfinite(result.scores).all()
    assert result.alarms[3100]
    assert not result.alarms[:3000].any()


def test_a_lasting_fault_alarms_throughout_and_hides_no_later_one():
    rows = machine(ROWS, 1)
    rows["Pressure"] += 1
    result = taught_on(machine())[0].check(changed(rows, "Flow", rows["Flow"][LATER] + 20))
    assert result.alarms.all()
    assert [i.channels for i in result.incidents] == [("Pressure",), ("Flow",)]


@pytest.mark.parametrize("length", [1, 40])
def test_a_fault_in_the_first_lesson_is_named_and_found_again(length):
    rows = machine(ROWS)
    rows.iloc[np.r_[500 : 500 + length, 3000 : 3000 + length], 1] += 1.5
    detector, notes = taught_on(rows)
    start, stop = map(int, notes.split("normal: rows ")[1].split()[0].split(":"))
    assert 400 < start <= 500 < 500 + length <= stop < 640
    assert detector.check(rows).alarms[3000 : 3000 + length].all()


def test_a_few_rows_are_judged_by_their_range():
    detector, _ = taught_on(machine())
    assert not detector.check(machine(3, 1)).alarms.any()
    result = detector.check(faulty()[FAULT][:3])
    assert result.alarms.all()


@pytest.mark.parametrize("length", [1, 120])
def test_a_false_alarm_taught_as_normal_stops_and_other_faults_go_on(length):
    def with_bump(seed):
        rows = machine(1500, seed)
        rows.iloc[600 : 600 + length, 1] += 1.5
        return rows

    detector, _ = taught_on(machine(20_000), 20_000)
    healthy = detector.check(machine(1500, 4)).scores
    (incident,) = detector.check(with_bump(1)).incidents
    detector.learn("a", with_bump(1)[incident.start_row : incident.stop_row])
    assert detector.check(with_bump(1)).incidents == []
    assert detector.check(with_bump(2)).incidents == []
    assert detector.check(changed(machine(1500, 3), "Pressure", -1.5, FAULT)).alarms[FAULT].all()
    assert (detector.check(machine(1500, 4)).scores <= healthy + 1e-6).all()


def test_a_removed_sensor_is_dropped_and_the_lessons_stay():
    detector, _ = taught_on(machine())
    detector.set("a", ignore="flow")
    detector.learn("a", machine(300, 2).drop(columns="Flow"))
    assert len(detector.lessons("a")) == 2
    for rows in (faulty(), faulty().drop(columns="Flow")):
        result = detector.check(rows)
        assert list(result.channel_scores) == ["Current", "Pressure"]
        assert overlapping(result.incidents, FAULT)


def test_a_few_glitches_in_the_first_lesson_do_not_blind_the_channel(random):
    values = 20 + random.normal(size=ROWS)
    values[[150, 420, 1010, 5000]] = -9999
    values[LATER] += 6
    *_, step, glitch = incidents(values)
    assert overlapping([step], LATER)
    assert "lower than taught, -9,999 against" in glitch.reason


def test_a_pulse_that_comes_like_clockwork_is_normal(random):
    values = random.normal(size=ROWS)
    values[100::288] += 50
    assert incidents(values) == []


def test_one_spike_does_not_make_a_constant_a_switch():
    rows = changed(machine(ROWS).assign(Setpoint=5.0), "Setpoint", 500, [400, 3100])
    assert [i.channels for i in incidents(rows)] == [("Setpoint",)] * 2
    assert [i.channels for i in scan(rows).incidents] == [("Setpoint",)] * 2


@pytest.mark.parametrize(
    ("taught", "rounded", "moved"), [(293.15, 293.16, 295.2), (1500, 1501, 1510)]
)
def test_a_constant_may_change_in_its_last_place_only(taught, rounded, moved):
    rows = machine(ROWS).assign(Setpoint=float(taught))
    assert incidents(changed(rows, "Setpoint", rounded)) == []
    reason = only_incident(changed(rows, "Setpoint", moved)).reason
    assert reason == f"Setpoint: higher than taught, {moved:,} against a constant {taught:,}"


def test_a_slow_valve_that_stops_is_stuck(random):
    state = np.repeat(np.arange(400) % 2, random.integers(20, 80, 400))[:ROWS]
    rows = changed(machine(ROWS).assign(Valve=state), "Valve", 1, slice(3000, 4000))
    assert only_incident(rows).kind == "stuck"


def test_a_third_value_taught_as_normal_stops_alarming(random):
    state = np.repeat(np.arange(600) % 2, random.integers(10, 40, 600))[:ROWS]
    rows = changed(machine(ROWS).assign(Valve=state), "Valve", 2, slice(3000, 3030))
    detector, _ = taught_on(rows)
    assert "higher than taught, 2 against 0 or 1" in detector.check(rows).incidents[0].reason
    detector.learn("a", rows[2990:3040])
    assert detector.check(rows).incidents == []
    assert detector.check(changed(rows, "Valve", 3, 5000)).alarms[5000]


@pytest.mark.parametrize("mean", [0.2, 0.5, 3])
def test_a_count_one_over_its_taught_maximum_floods_no_file(mean):
    counts = (np.random.default_rng(seed).poisson(mean, 12_000) for seed in range(5))
    assert max(taught_on(x, 2000)[0].check(x).alarms.mean() for x in counts) < 0.06


@pytest.mark.parametrize("phase", range(6))
def test_a_rounded_hour_meter_makes_no_alarm_where_a_file_begins(phase):
    hours = pd.DataFrame({"Hours": np.round(1000 + np.arange(3000) / 60 + 0.001, 1)})
    assert taught_on(hours)[0].check(hours[1500 + phase :]).incidents == []


def test_a_channel_wanders_across_short_gaps(random):
    rows = machine(ROWS).assign(Level=random.normal(0.1, 1, ROWS).cumsum())
    assert "wide limits on their level: Level" in taught_on(rows[np.arange(ROWS) % 110 < 100])[1]


def test_a_wild_value_blames_no_other_channel(random):
    values = random.normal(size=(ROWS, 1)) + random.normal(0, 0.3, (ROWS, 20))
    values[3100, 7] = -9999
    assert only_incident(values).channels == ("7",)


def test_exports_that_overlap_make_no_alarm_and_a_gap_is_noted():
    detector, rows = taught_on(machine())[0], machine(3000, 1)
    assert detector.check(pd.concat([rows[:2000], rows[1300:]])).incidents == []
    (note,) = detector.check(rows.drop(rows.index[600:2400])).notes
    assert "from 2026-03-02 00:09:59 to 2026-03-02 00:40:00" in note


def test_an_export_that_is_coarser_than_the_resampled_lesson_is_noted():
    detector, _ = taught_on(machine(ROWS), None, every="5s")
    assert detector.check(machine(ROWS, 1)).notes == ()
    assert "means of rows 1 s apart" in detector.check(machine(ROWS, 1)[::5]).notes[0]


def switch(spells, rows=ROWS):
    return np.repeat(np.arange(len(spells)) % 2, spells)[:rows]


def test_a_thermostat_that_changes_its_rhythm_is_blamed(random):
    frame = machine(ROWS).assign(Heater=switch(random.integers(28, 33, 300)))
    assert incidents(frame) == []
    hurried = changed(frame, "Heater", switch(np.full(20, 14), 200))
    assert only_incident(hurried).reason == "Heater: switches more often than taught"


def test_changes_of_mode_in_the_first_lesson_are_no_glitches(random):
    values = 60 * switch(np.tile([180, 108], 21)) + random.normal(0, 0.01, ROWS)
    detector, notes = taught_on(values, 604)
    assert "Suspect" not in notes
    assert detector.check(values).incidents == []


def test_noise_that_turns_smooth_at_the_same_spread_alarms(random):
    values = random.normal(size=ROWS)
    smooth = np.convolve(random.normal(size=203), np.ones(4) / 2, "valid")
    values[LATER] = smooth
    only_incident(values)


def test_a_rows_score_is_its_highest_channels():
    result = taught_on(machine())[0].check(changed(faulty(), "Flow", 50, FAULT))
    assert_allclose(result.scores, result.channel_scores.max(axis=1))


@pytest.mark.parametrize("spells", [(28, 33), (10, 60)])
def test_a_switch_whose_spells_vary_by_chance_seldom_alarms(spells):
    switches = (switch(np.random.default_rng(n).integers(*spells, 999), 11_000) for n in range(10))
    assert sum(len(incidents(values, 1000)) for values in switches) < 10


def test_a_scan_finds_a_fault_among_changes_of_mode(random):
    speeds = np.repeat(random.permutation(np.arange(60) % 3), random.integers(150, 400, 60))
    values = 600 * speeds + random.normal(0, 3, len(speeds))
    values[LATER] += random.normal(0, 200, 200)
    assert overlapping(found := scan(values).incidents, LATER) == found != []


def test_a_meter_that_stops_is_blamed_before_its_partners(random):
    load = 2 + np.sin(np.arange(ROWS) / 9)
    power, current, rate = load + random.normal(0, [[0.01], [0.02], [0.02]], (3, ROWS))
    rate[LATER] = 0
    frame = pd.DataFrame({"kW": power, "A": current, "kWh": rate.cumsum()})
    assert only_incident(frame).channels[0] == "kWh"


@pytest.mark.parametrize("draw", ["exponential", "lognormal", "rare counts"])
def test_skewed_noise_and_rare_counts_seldom_alarm(draw):
    def values(random):
        rare = draw == "rare counts"
        return random.poisson(0.05, 21_000) if rare else getattr(random, draw)(size=21_000)

    assert sum(len(incidents(values(np.random.default_rng(n)), 1000)) for n in range(5)) < 10


def test_waves_of_nearly_one_period_are_not_taken_to_be_related(random):
    periods = random.uniform(20, 100, 20)
    waves = np.sin(2 * np.pi * np.arange(11_000)[:, None] / periods)
    assert len(incidents(waves + random.normal(0, 0.2, waves.shape), 1000)) <= 1


@pytest.mark.parametrize(("count", "mark"), [(5, -9999), (12, -9999), (60, 32767), (9, 0)])
def test_marks_of_bad_readings_do_not_blind_a_channel(count, mark, random):
    rows = machine(ROWS).assign(Level=random.normal(100, 1, ROWS))
    rows = changed(rows, "Level", mark, random.choice(TAUGHT, count, replace=False))
    detector, _ = taught_on(rows)
    stepped = changed(rows, "Level", rows["Level"][LATER] + 10)[TAUGHT:]
    assert [(i.start_row + TAUGHT) // 10 for i in detector.check(stepped).incidents] in (
        [299],
        [300],
    )
    assert detector.check(changed(rows, "Level", mark, slice(4000, 4008))).alarms[4000:4008].all()


def test_zeros_that_drop_out_in_the_lesson_are_holes_later_too():
    rows = machine(ROWS) + 100
    rows.iloc[[100, 101, 480, 900, 3000, 3001, 4100, *range(700, 730), *range(5000, 5040)]] = 0
    result = taught_on(rows)[0].check(rows)
    assert result.incidents == []
    assert list(result.status[2999:3003]) == ["judged", "no_data", "no_data", "judged"]


@pytest.mark.parametrize("rows", [7, 15, 24])
def test_a_spike_alarms_anywhere_in_a_short_file(rows, random):
    detector, _ = taught_on(random.normal(size=(3000, 2)), None)
    for at in range(rows):
        values = random.normal(size=(rows, 2))
        values[at, 0] = 10
        assert detector.check(values).alarms[at]


@pytest.mark.parametrize("rows", [1, 30, 55, 90])
def test_the_end_of_a_healthy_file_is_no_shift(rows):
    assert taught_on(machine())[0].check(machine(rows, 5)).incidents == []


@pytest.mark.parametrize("stop", [3001, 3010, ROWS])
def test_a_total_that_runs_backward_is_said_to(stop, random):
    rate = random.normal(10, 1, ROWS)
    rate[3000:stop] = -200
    incident = only_incident(machine(ROWS).assign(kWh=1e7 + rate.cumsum()))
    assert incident.reason.startswith("kWh: runs backward, -200 a row")


def test_holes_in_one_channel_hide_no_fault_in_another():
    rows = faulty()
    rows.loc[np.arange(len(rows)) % 12 < 6, "Flow"] = np.nan
    rows.iloc[1000:1100, 0] = 12 + np.sin(np.arange(100) / 1.5)
    result = taught_on(machine())[0].check(rows)
    assert [i.channels for i in result.incidents] == [("Pressure",), ("Current",)]


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_many_missing_cells_make_no_alarm(share, random):
    rows = machine(ROWS, 1).mask(random.random((ROWS, 3)) < [share, share, 0])
    assert not taught_on(machine())[0].check(rows).alarms.any()


def test_a_channel_that_is_nearly_all_missing_is_an_incident():
    rows = machine(ROWS, 1)
    rows.loc[np.arange(ROWS) % 16 > 0, "Flow"] = np.nan
    (incident,) = taught_on(machine())[0].check(rows).incidents
    assert (incident.kind, incident.channels) == ("no_data", ("Flow",))


@pytest.mark.parametrize(("level", "noise"), [(20, 0.001), (20.123, 0.001), (0.5, 0.004)])
def test_a_check_with_fewer_decimals_than_the_lesson_is_not_stuck(level, noise, random):
    rows = machine(ROWS).assign(Level=random.normal(level, noise, ROWS))
    detector, _ = taught_on(rows.round(9))
    assert detector.check(rows.round(2)).incidents == []
    assert detector.check(changed(rows, "Level", level + 0.1).round(2)).alarms[LATER].all()


@pytest.mark.parametrize("value", [0, 12, 12.5])
def test_a_sensor_that_freezes_at_a_round_value_is_stuck(value, random):
    rows = machine(ROWS).assign(Level=random.normal(value, 0.01, ROWS))
    assert only_incident(changed(rows, "Level", value)).kind == "stuck"


def test_a_last_digit_that_flickers_may_rest(random):
    rows = machine(ROWS).assign(Inlet=21.61 - 0.01 * (random.random(ROWS) < 0.05))
    assert incidents(changed(rows, "Inlet", 21.61, slice(2000, ROWS))) == []


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_standby_pump_that_ran_in_the_lesson_may_run_again(noise, random):
    current = np.zeros(ROWS)
    for start in (90, 400, 560, 1130, 1800, 2100, 2750, 4000, 5200):
        current[start : start + 6] = random.normal(37, noise, 6)
    detector, notes = taught_on(rows := machine(ROWS).assign(Standby=current), 3000)
    assert "Suspect" not in notes
    assert detector.check(rows).incidents == []


@pytest.mark.parametrize("level", [20, 293.15])
def test_a_constant_moves_alike_in_celsius_and_kelvin(level):
    only_incident(changed(machine(ROWS).assign(Room=float(level)), "Room", level + 0.1))


def test_severity_follows_how_far_outside_a_value_lies():
    rows = machine(ROWS).assign(Oil=25 - 25 * np.cos(np.arange(ROWS) / 130))
    assert only_incident(changed(rows, "Oil", 118 + np.arange(200) / 1000)).severity == "high"


def test_the_smallest_shift_that_learn_names_does_alarm():
    detector, notes = taught_on(machine())
    for name in ("Current", "Pressure", "Flow"):
        shift = float(re.search(rf"alarms:.*?{name} ([\d.]*\d)", notes)[1])
        rows = machine(ROWS, 1)
        assert shift < 3.5 * rows[name].std()
        assert detector.check(changed(rows, name, rows[name][LATER] + 1.1 * shift)).alarms.any()


def test_a_threshold_is_firm_by_independent_values_and_not_by_rows(random):
    assert "threshold is firm" in taught_on(random.normal(size=600), None)[1]
    assert "threshold is rough" in taught_on(random.normal(size=20_000).cumsum(), None)[1]


def test_a_limit_is_always_an_incident_until_it_is_taken_away():
    detector, _ = taught_on(machine())
    detector.set("a", limit="flow > 40", threshold=100)
    detector.set("a", limit=["Flow > 32.9", "Pressure < -5"])
    rows = changed(machine(100, 1).clip(upper=32), "Flow", 33, 50)
    (incident,) = detector.check(rows).incidents
    assert (incident.kind, incident.start_row, incident.stop_row) == ("limit", 50, 51)
    assert incident.reason == "Flow: 33, past its limit of > 32.9"
    detector.learn("a", rows, role="correction")
    assert detector.check(rows).alarms[50]
    detector.set("a", limit="none")
    assert detector.check(rows).incidents == []


def test_a_kind_overrides_what_was_inferred(random):
    rows = machine(ROWS).assign(Wear=random.uniform(0, 1, ROWS).cumsum(), ID=np.arange(ROWS) % 7)
    detector, notes = taught_on(rows, kind="ID=measurement")
    assert "by their rate: Wear" in notes
    assert "ID" in detector.check(rows).channel_scores
    assert detector.check(rows).incidents == []
    detector.set("a", kind={"Wear": "measurement"})
    assert detector.check(rows).incidents[0].channels == ("Wear",)
    detector.set("a", kind="wear=auto")
    assert detector.check(rows).incidents == []


@pytest.mark.parametrize("pause", ["holes", "gap"])
@pytest.mark.parametrize("jump", [1e5, -1e7])
def test_a_total_that_jumps_during_a_pause_alarms_and_one_that_rests_does_not(pause, jump, random):
    rate = random.uniform(1, 2, ROWS)
    rate[3000:3010] = 0
    rows, paused = (
        machine(ROWS).assign(kWh=rate.cumsum()),
        np.isin(np.arange(ROWS), range(3000, 3010)),
    )
    rows = rows[~paused] if pause == "gap" else rows.assign(kWh=rows["kWh"].mask(paused))
    assert incidents(rows) == []
    rows.loc[rows.index[3000] :, "kWh"] += jump
    assert only_incident(rows).channels == ("kWh",)


def test_marks_that_come_like_clockwork_are_no_pulse():
    detector, _ = taught_on(changed(machine(), "Flow", -9999, slice(100, None, 200)))
    assert detector.check(machine(1500, 1)).incidents == []
    assert detector.check(changed(machine(1500, 1), "Flow", 150, FAULT)).alarms[FAULT].all()
