import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector
from wonted.errors import WontedError
from wonted.reading.read import has_channels, load_tables, read_labels, split_by

START = pd.Timestamp("2024-03-12")


def historian(*rows):
    seconds, tags, values = zip(*rows, strict=True)
    times = START + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"Timestamp": times, "TagName": tags, "Value": values, "Quality": 192})


@pytest.fixture
def export():
    return historian(
        *((0, "flow", 1.0), (5, "setpoint", 0.1), (20, "flow", 3.0), (130, "flow", "Bad")),
        *(
            (200, "flow", 5.0),
            (210, "setpoint", 0.1),
            (220, "setpoint", 0.1),
            (230, "setpoint", 0.1),
        ),
    )


def test_a_tag_is_averaged_where_written_and_carried_where_not(export, read):
    series = read(export[::-1], pivot="tagname", every="1min")
    flow, setpoint = (series.values[:, series.channels.index(n)] for n in ("flow", "setpoint"))
    assert_array_equal(flow, [2, 3, np.nan, 5])
    assert_array_equal(setpoint, [0.1] * 4)
    assert_array_equal(series.index, pd.date_range(START, periods=4, freq="min"))


def test_only_a_tag_that_never_changed_may_be_absent_later(export, read):
    taught = read(export, pivot="TagName", every="1min", ignore=("Quality",))
    later = historian((600, "flow", 2.0), (660, "flow", 3.0))
    assert has_channels(load_tables(later), taught.reading)
    assert_array_equal(read(later, taught).values, [[2, 0.1], [3, 0.1]])
    with pytest.raises(WontedError, match='no column "flow"'):
        read(historian((600, "setpoint", 0.1)), taught)


def test_no_value_is_carried_across_the_time_between_files(export, read):
    later = export.assign(Timestamp=export.Timestamp + pd.Timedelta(days=1))
    assert_array_equal(read([export, later], pivot="TagName", every="1min").starts, [0, 4])


def test_a_grid_past_the_limit_is_refused(export, read):
    with pytest.raises(WontedError, match="limit"):
        read(export, pivot="TagName", every="0.001ms")


def test_tags_at_the_same_times_need_no_span_and_others_do(plant, export, read):
    assert_array_equal(read(plant.melt("time"), pivot="variable").values, plant.iloc[:, 1:])
    with pytest.raises(WontedError, match="Add --every"):
        read(export, pivot="TagName")


def test_a_long_table_is_not_taken_for_one_series(plant, read):
    on_change = historian(*((7 * n, "ab"[n % 3 == 0], n % 5 / 2) for n in range(60)))
    with pytest.raises(WontedError, match='with --pivot "TagName" --every'):
        read(on_change)
    fleet = pd.concat([plant.assign(pump="east"), plant.assign(pump="west")])
    with pytest.raises(WontedError, match='with --by "pump"'):
        read(fleet)
    assert len(read(fleet, ignore=("pump",))) == 96
    assert len(read(plant.assign(name=["Ada"] * 24 + ["Bo"] * 24))) == 48


def test_resampling_equals_that_of_pandas_without_the_empty_spans(plant, read):
    holed = plant.drop(range(9, 20))
    holed.loc[[1, 21, 22, 23], "Current"] = np.nan
    expected = holed.resample("3h", on="time").mean().dropna(how="all")
    series = read(holed, every="3 hours")
    assert_allclose(series.values, expected, atol=1e-12)
    assert_array_equal(series.index, expected.index)
    assert series.reading.step == 3 * 3600


@pytest.mark.parametrize("pivot", [None, "variable"])
@pytest.mark.parametrize("rows", [slice(25, 5980), slice(59, 5941)])
def test_a_total_keeps_its_rate_in_spans_that_an_export_fills_in_part(rows, pivot, read):
    times = pd.date_range(START, periods=6000, freq="s")
    whole = pd.DataFrame({"time": times, "kWh": 0.5 * np.arange(6000)})
    whole, part = (frame.melt("time") if pivot else frame for frame in (whole, whole[rows]))
    series = read(part, read(whole, every="1min", pivot=pivot))
    assert_allclose(np.diff(series.values[:, 0]), 30)


@pytest.mark.parametrize("off", ["Current < 0.5", "current<=0,5", "State == idle", "'On' = false"])
def test_a_stop_and_its_restart_are_off(off, plant, read):
    stopped = plant.index.isin(range(10, 15))
    frame = plant.assign(
        Current=plant.Current.mask(stopped, 0), State=np.where(stopped, "Idle", "Busy"), On=~stopped
    )
    frame.loc[30, "Current"] = np.nan
    assert_array_equal(np.flatnonzero(read(frame, off=off).off), range(10, 17))
    assert_array_equal(read(frame, off=off, rows=slice(16, 18)).off, [True, False])
    assert_array_equal(np.flatnonzero(read(frame, off=off, every="4h").off), range(2, 6))


@pytest.mark.parametrize("pivot", [None, "variable"])
@pytest.mark.parametrize("when", ["learn", "set"])
def test_a_column_can_tell_the_stops_without_being_a_channel(when, pivot, plant):
    later = plant.assign(Current=plant.Current.mask(plant.index.isin(range(10, 15)), 0))
    plant, later = (frame.melt("time") if pivot else frame for frame in (plant, later))
    detector, ignore = Detector(), "current" if when == "learn" else None
    detector.learn("pump", plant, off="Current < 0.5", pivot=pivot, ignore=ignore)
    if when == "set":
        detector.set("pump", ignore="current")
    result = detector.check(later)
    assert list(result.channel_scores) == ["Température °C", "Flow rate"]
    assert_array_equal(np.flatnonzero(result.status == "off"), range(10, 17))


def test_the_stops_are_found_in_input_without_names(plant, read):
    later = plant.iloc[:, 1:].to_numpy(copy=True)
    later[10:15, 2] = 0
    taught = read(plant, off="current < 0.5")
    assert_array_equal(np.flatnonzero(read(later, taught).off), range(10, 17))


@pytest.mark.parametrize(
    "off",
    [
        "",
        "Current",
        "Curent < 1",
        "Current < low",
        "Current == 0 or 1",
        "0 < Current < 1",
        "exit()",
    ],
)
def test_anything_but_one_comparison_is_refused(off, plant, read):
    with pytest.raises(WontedError, match="--off"):
        read(plant, off=off)


@pytest.mark.parametrize(
    "events",
    [
        "start,end,cause\n2024-03-12 05:00,2024-03-12 08:00,leak\n2024-03-13 22:00,,open\n",
        "Fault;From;To\nleak;12/03/2024 05:00;12/03/2024 08:00\njam;13/03/2024 22:00;14/03/2024\n",
        "start_row,stop_row\n5,7\n6,8\n46,99\n",
        "5,8\n46,48\n",
        [(5, 8), (46, 48)],
        [("2024-03-12 05:00", "2024-03-12 08:00"), ("2024-03-13 22:00", "2024-03-14")],
        {"start": [1710219600, 1710367200], "end": [1710230400, 1710374400]},
    ],
    ids=range(7),
)
def test_the_same_events_exclude_rows_and_label_them(events, plant, saved, read):
    events = saved(events, "events.csv") if isinstance(events, str) else events
    assert_array_equal(np.flatnonzero(read(plant, exclude=events).off), [5, 6, 7, 46, 47])
    labels = read_labels(load_tables(plant), read(plant), events)
    assert_array_equal(np.flatnonzero(labels), [5, 6, 7, 46, 47])


def test_an_event_of_one_machine_leaves_the_others_alone(plant, read):
    fleet = load_tables(pd.concat([plant.assign(pump="east"), plant.assign(pump="west")]))
    events = {"pump": ["west"], "start": ["2024-03-13"], "end": ["2024-03-14"]}
    excluded = [read(part, exclude=events).off.sum() for part in split_by(fleet, "pump").values()]
    assert excluded == [0, 24]


@pytest.mark.parametrize("events", [[(8, 5)], {"when": [1]}, {"start": ["soon"], "end": ["later"]}])
def test_events_that_make_no_sense_are_refused(events, plant, read):
    with pytest.raises(WontedError, match=r"[Ee]vent"):
        read(plant, exclude=events)


@pytest.mark.parametrize("marks", [(0, 1), (False, True), ("Normal", "Attack"), (None, "leak")])
def test_labels_follow_the_rows_through_sorting_and_resampling(marks, plant, read):
    frame = plant.assign(changepoint=0, anomaly=[marks[row == 9] for row in range(48)])[::-1]
    tables = load_tables(frame)
    assert_array_equal(np.flatnonzero(read_labels(tables, read(frame))), [9])
    assert_array_equal(np.flatnonzero(read_labels(tables, read(frame, every="4h"))), [2])
    assert not read_labels(tables, read(frame), "Changepoint").any()
