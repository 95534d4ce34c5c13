"""Times on a local clock give what the same times give with their offsets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector

CHANGES = [
    ("2025-03-30 01:00", "Europe/Berlin"),
    ("2025-10-26 01:00", "Europe/Berlin"),
    ("2025-10-26 01:00", "Europe/London"),
    ("2025-03-09 08:00", "America/Chicago"),
    ("2025-11-02 07:00", "America/Chicago"),
    ("2025-04-05 16:00", "Australia/Sydney"),
]
FORMS = {
    "as logged": (lambda frame: frame, {}),
    "sorted": (lambda frame: frame.sort_values("time", kind="stable"), {}),
    "resampled": (lambda frame: frame, {"every": "1h"}),
    "tags in turn": (
        lambda frame: frame.melt("time", ignore_index=False).sort_index(kind="stable"),
        {"pivot": "variable"},
    ),
    "tag after tag": (lambda frame: frame.melt("time"), {"pivot": "variable", "every": "1h"}),
}


def plant(middle, zone, step, rows=480):
    random, start = np.random.default_rng(rows), pd.Timestamp(middle) - rows // 2 * step
    times = pd.date_range(start, periods=rows, freq=step, tz="UTC").tz_convert(zone)
    flow = np.sin(np.arange(rows) / 3) + random.normal(0, 0.03, rows)
    return pd.DataFrame({"time": times, "flow": flow, "kWh": random.normal(10, 0.2, rows).cumsum()})


def local(frame):
    return frame.assign(time=frame.time.dt.tz_localize(None))


@pytest.mark.parametrize("minutes", [5, 15, 60])
@pytest.mark.parametrize("form", FORMS)
def test_a_change_of_the_clock_changes_no_score(form, minutes):
    (saved, options), step, detector = FORMS[form], pd.Timedelta(minutes=minutes), Detector()
    detector.learn("pump", saved(local(plant("2024-07-01", "UTC", step, 1440))), **options)
    for change in CHANGES:
        frame = plant(*change, step)
        zoned, plain = detector.check(saved(frame)), detector.check(saved(local(frame)))
        assert_allclose(np.sort(plain.scores), np.sort(zoned.scores), atol=1e-4)
        shown = local(frame).time.dt.floor(options.get("every", step)).to_numpy()
        assert_array_equal(np.unique(plain.parts[0].series.times), np.unique(shown))


@pytest.mark.parametrize("minutes", [5, 60])
@pytest.mark.parametrize("form", FORMS)
def test_a_named_zone_gives_the_true_instants(form, minutes, read):
    saved, options = FORMS[form]
    for middle, zone in [*CHANGES, ("2025-02-23 02:00", "Africa/Casablanca")]:
        frame = plant(middle, zone, pd.Timedelta(minutes=minutes), 96)
        zoned = read(saved(frame), **options)
        plain = read(saved(local(frame)), timezone=zone, **options)
        assert_array_equal(plain.times, zoned.times)
        assert_array_equal(plain.values, zoned.values)
        assert plain.zone == zone


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("change", CHANGES[:2])
def test_a_stream_takes_every_row_across_a_change(change, zone):
    step, detector = pd.Timedelta(minutes=5), Detector()
    detector.learn("pump", local(plant("2024-07-01", "UTC", step, 1440)), timezone=zone)
    stream, frame = detector.stream("pump"), plant(*change, step)
    updates = [*map(stream.push, local(frame).to_dict("records")), stream.close()]
    scores = np.concatenate([update.scores for update in updates])
    assert_allclose(scores, detector.check(frame).scores, atol=1e-4)


def test_a_meter_read_at_midnight_does_not_alarm_on_the_short_and_the_long_day():
    def meter(start, days):
        times = pd.date_range(start, periods=days, freq="D", tz="Europe/Berlin")
        hours = (times - times[0]) / pd.Timedelta(hours=1)
        noise = np.random.default_rng(days).normal(0, 0.05, days).cumsum()
        return local(pd.DataFrame({"time": times, "kWh": hours + noise}))

    detector = Detector()
    detector.learn("meter", meter("2024-04-10", 190))
    assert not detector.check(meter("2025-01-01", 365)).incidents


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_rows_named_by_their_end_keep_their_order(zone, read):
    frame = plant(*CHANGES[1], pd.Timedelta(minutes=15), 40)
    series = read(frame.assign(time=local(frame).time + pd.Timedelta(minutes=15)), timezone=zone)
    assert_array_equal(series.values[:, 0], frame.flow)
    assert_array_equal(series.starts, [0])


def test_an_hour_that_is_missing_on_another_night_is_a_gap(read):
    frame = local(plant("2025-03-20 02:00", "UTC", pd.Timedelta(minutes=5), 100))
    assert_array_equal(read(frame.drop(range(50, 62))).starts, [0, 50])


def test_an_outage_or_a_doubled_row_on_a_night_of_change_is_taken_for_what_it_is(read):
    frame = local(plant("2025-03-30 02:00", "UTC", pd.Timedelta(minutes=5), 100))
    assert_array_equal(read(frame.drop(range(48, 62))).starts, [0, 48])
    doubled = pd.concat([frame[:53], frame[52:]])
    assert_array_equal(read(doubled).times, doubled.time)


def test_a_meter_that_drops_a_row_on_such_a_night_keeps_its_rate():
    step, detector = pd.Timedelta(hours=1), Detector()
    detector.learn("pump", local(plant("2024-07-01", "UTC", step, 1440)).drop(columns="flow"))
    assert not detector.check(local(plant("2025-03-30 02:00", "UTC", step)).drop(240)).incidents


def test_a_sparse_log_keeps_its_empty_hours_on_such_a_night(read):
    log = local(plant("2025-03-30 01:00", "UTC", pd.Timedelta(hours=2), 24)).melt("time")
    assert len(read(log, pivot="variable", every="1h")) == 47
