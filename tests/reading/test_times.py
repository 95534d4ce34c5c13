import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from wonted.errors import WontedError


def logged(times):
    return pd.DataFrame({"time": times, "a": np.random.default_rng(0).normal(size=len(times))})


def at_seconds(seconds):
    return logged(pd.Timestamp("2024-03-12") + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%Y-%m-%d %H:%M:%S,%f", "%Y-%m-%d %H:%M UTC"),
        *("%d/%m/%Y %H:%M:%S", "%d.%m.%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m-%d-%y %H:%M"),
        *("%d-%b-%y %H:%M:%S", "%B %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%d%H%M%S"),
        *("%Y%m%d %H:%M", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%Y.%m.%d.%H.%M.%S"),
        *(
            "%Y_%m_%d_%H_%M_%S",
            "%Y-%m-%d %H-%M-%S",
            "%d.%m.%Y %H.%M",
            "%d%b%Y %H:%M",
            "%Y-%b-%d %H",
        ),
    ],
)
def test_dates_in_text_give_the_right_instants(layout, plant, saved, read):
    assert_array_equal(read(saved(plant.to_csv(index=False, date_format=layout))).times, plant.time)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_times_give_the_right_instants(unit, plant, read):
    counts = (plant.time - pd.Timestamp(0)) // pd.Timedelta(1, unit)
    assert_array_equal(read(plant.assign(time=counts)).times, plant.time)


def test_a_spreadsheets_day_numbers_give_the_right_instants(plant, read):
    days = (plant.time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    assert_array_equal(read(plant.assign(time=days.round(6))).times, plant.time)


def test_date_and_time_may_be_two_columns(plant, read):
    apart = {"Date": plant.time.dt.strftime("%d/%m/%Y"), "Time": plant.time.dt.strftime("%H:%M")}
    series = read({**apart, "a": plant.Current})
    assert_array_equal(series.times, plant.time)
    assert series.left_out == {}


def test_an_unclear_date_order_is_asked_for_and_then_kept(read):
    unclear = logged(["01/02/2024 10:00", "01/02/2024 11:00"])
    with pytest.raises(WontedError, match=r"01 February or 02 January.*--day-first"):
        read(unclear)
    assert read(unclear, day_first=False).time_at(0).month == 1
    taught = read(logged(["13/01/2024 10:00", "13/01/2024 11:00"]))
    assert read(unclear, taught).time_at(0).month == 2
    with pytest.raises(WontedError, match="--month-first"):
        read(logged(["01/13/2024 10:00"]), taught)


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M %z", "%F %T %Z", None])
def test_a_clock_change_with_offsets_is_no_break(day, layout, read):
    times = pd.date_range(day, periods=300, freq="10min", tz="Europe/Berlin")
    series = read(logged(times if layout is None else times.strftime(layout)))
    assert_array_equal(series.times, times.tz_convert(None))
    assert_array_equal(series.starts, [0])
    assert series.time_at(0).hour == 0


@pytest.mark.parametrize("direction", [1, -1])
def test_an_hour_that_a_local_clock_repeats_is_not_shuffled(direction, read):
    times = pd.date_range("2024-10-27", periods=30, freq="10min", tz="Europe/Berlin")
    frame = logged(times.tz_localize(None))
    series = read(frame[::direction])
    assert_array_equal(series.values[:, 0], frame.a)
    assert_array_equal(series.starts, [0])


def test_rows_of_one_time_keep_their_order_even_newest_first(read):
    frame = at_seconds([0, 1, 1, 2, 3, 3, 4])
    assert_array_equal(read(frame[::-1]).values[:, 0], frame.a)


def test_a_gap_breaks_a_series_and_a_dropped_sample_does_not(read):
    seconds = np.r_[0:100, 102:200, 260:300]
    assert_array_equal(read(at_seconds(seconds)).starts, [0, 198])


def test_uneven_sampling_does_not_shatter_a_series(read):
    seconds = np.random.default_rng(0).exponential(60, 2000).cumsum()
    assert len(read(at_seconds(seconds)).starts) <= 10


def test_gaps_go_by_the_taught_step(read):
    assert_array_equal(
        read(at_seconds([0, 60, 120]), read(at_seconds(range(99)))).starts, [0, 1, 2]
    )


def test_files_are_segments_in_time_order_with_positions_as_given(plant, read):
    series = read([plant[30:], plant[:30]])
    assert_array_equal(series.times, plant.time)
    assert_array_equal(series.starts, [0, 30])
    assert_array_equal(series.positions, np.r_[18:48, 0:18])


def test_another_rate_is_refused_with_both_rates_and_the_remedy(read):
    fast, slow = at_seconds(range(99)), at_seconds(range(0, 6000, 60))
    with pytest.raises(WontedError, match=r"every 1 min, .* every 1 s\. .*--every 1min"):
        read(slow, read(fast))
    with pytest.raises(WontedError, match=r"every 1 s, .* every 1 min\. .*--every 1min"):
        read(fast, read(slow))


def test_a_row_without_a_time_keeps_its_place_but_is_not_used(plant, read):
    frame = plant.astype({"time": str})
    frame.loc[[0, 7], "time"] = ["", "31/02/2024 25:00"]
    series = read(frame)
    assert_array_equal(np.flatnonzero(np.isnan(series.values).any(axis=1)), [0, 7])
    assert "2 rows" in series.notes[0]
    frame.loc[30:, "time"] = "later"
    with pytest.raises(WontedError, match="no time in 20 of 48 rows"):
        read(frame)


@pytest.mark.parametrize("kind", [str, "M8[s]"])
def test_a_date_in_the_year_9999_costs_only_its_row(kind, plant, read):
    times = plant.time.astype("M8[s]").mask(plant.index == 7, np.datetime64("9999-12-31", "s"))
    values = read(plant.assign(time=times.astype(kind))).values
    assert_array_equal(np.flatnonzero(np.isnan(values).any(axis=1)), [7])


def test_a_selection_is_half_open_and_keeps_positions(plant, read):
    assert_array_equal(read(plant, rows=slice(5, -40)).positions, [5, 6, 7])
    assert_array_equal(read(plant[::-1], rows=slice(2)).index, [46, 47])
    for frame in (plant, plant.assign(time=plant.time.dt.tz_localize("Asia/Tokyo"))):
        series = read(frame, start="2024-03-13", end=pd.Timestamp("2024-03-13 02:00"))
        assert_array_equal(series.positions, [24, 25])


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"rows": slice(50, 60)}, "It has 48 rows"),
        ({"rows": slice(0, 9, 2)}, "not a run of rows"),
        ({"start": "soon"}, "not a time"),
        ({"start": "2024"}, "not a time"),
    ],
)
def test_a_selection_that_cannot_be_met_is_refused(selection, message, plant, read):
    with pytest.raises(WontedError, match=message):
        read(plant, **selection)
