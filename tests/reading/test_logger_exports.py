"""Files as loggers and dashboards write them: settings, quality codes, units and odd times."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector
from wonted.errors import WontedError
from wonted.reading import table as limits
from wonted.reading.options import Reading
from wonted.reading.read import load_tables, read_series

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(20, 2, (60, 2)).round(4)
TIMES = pd.date_range("2024-01-14", periods=60, freq="min", unit="ns")


def measurement_file(segment, axes, mark):
    """As LabVIEW writes one: settings for the file, and again before each segment."""
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "Separator\tTab", "Date\t2024/03/14"]
    lines += ["Time\t08:00:01.25", "***End_of_Header***\t"]
    for first in range(0, len(VALUES), segment):
        lines += [
            "\t",
            *["Notes\tX is for Force"] * (first > 0),
            "Channels\t2\t\t",
            f"Samples\t{segment}\t{segment}\t",
        ]
        lines += ["Date\t2024/03/14\t2024/03/14\t", f"Time\t08:00:{first:02}\t08:00:{first:02}\t"]
        lines += ["Y_Unit_Label\tN\tg\t", "X_Dimension\tTime\tTime\t", "X0\t0.0\t0.0\t"]
        lines += ["Delta_X\t0.001\t0.001\t", "***End_of_Header***\t\t\t"]
        lines += ["X_Value\tForce\t" + "X_Value\t" * (axes == 2) + "Accel\tComment"]
        for row in range(first, first + segment):
            x, (force, accel) = f"{row / 1000:.6f}" if axes else "", VALUES[row]
            cells = [x, force, *[x] * (axes == 2), accel, *["valve opened"] * (row in (0, 33))]
            lines.append("\t".join(map(str, cells)))
    return "\r\n".join([*lines, ""]).replace(".", mark)


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("axes", [0, 1, 2])
@pytest.mark.parametrize("segment", [60, 20, 1])
def test_settings_above_and_between_segments_are_no_readings(segment, axes, mark, saved, read):
    series = read(saved(measurement_file(segment, axes, mark), "rig.lvm"))
    assert series.channels == ("Force", "Accel")
    assert_array_equal(series.values, VALUES)


def test_a_comment_needs_no_name_in_the_header(saved, read):
    text = "a,b\n" + "1.5,2.5\n" * 9 + "3.5,4.5,valve opened\n1.5,2.5\n"
    assert_array_equal(read(saved(text)).values[9], [3.5, 4.5])


def test_rows_that_start_with_a_name_are_no_settings(plant, saved, read):
    plant.insert(0, "site", ["north"] * 45 + [None] * 3)
    text = plant[:9].to_csv(index=False) + plant[9:].to_csv(index=False)
    assert_array_equal(read(saved(text)).values, plant.iloc[:, 2:])


def test_a_last_row_without_its_comment_or_line_end_is_whole(saved, read):
    assert_array_equal(
        read(saved("a,b,note\n" + "1.5,2.5\n" * 9 + "3.5,4.5")).values[-1], [3.5, 4.5]
    )


@pytest.mark.parametrize(
    "second", [["_time", "_value", "_field"], ["_field", "host", "_value", "_time"]], ids=len
)
def test_each_annotated_table_gives_its_field(second, saved, read):
    text = ""
    for n, names in enumerate([["_time", "_value", "_field"], second]):
        cells = {"_time": TIMES, "_value": VALUES[:, n], "_field": ["temp", "rpm"][n], "host": "a"}
        frame = pd.DataFrame({"": "", "result": "", "table": n} | {k: cells[k] for k in names})
        for note, cell in (
            ("group", "false"),
            ("datatype", ["double", "long"][n]),
            ("default", ""),
        ):
            text += f"#{note}" + f",{cell}" * (len(names) + 2) + "\n"
        text += frame.to_csv(index=False) + "\n"
    series = read(saved(text), pivot="_field")
    assert series.channels == ("temp", "rpm")
    assert_array_equal(series.values, VALUES)
    with pytest.raises(WontedError, match='with --pivot "_field" for one'):
        read(saved(text))


def test_exports_put_end_to_end_may_order_their_columns_differently(plant, saved, read):
    text = plant[:30].to_csv(index=False) + plant.iloc[30:, [0, 3, 1, 2]].to_csv(index=False)
    assert_array_equal(read(saved(text)).values, plant.iloc[:, 1:])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        *(("Validity", 1, 0), ("Quality", 192, 24), ("Quality", 0, 0x80000000)),
        *(("Quality", "Good", "Bad_NotConnected"), ("Status", "OK", "Bad"), ("valid", True, False)),
    ],
)
@pytest.mark.parametrize("pivot", [None, "VarName"])
def test_a_value_of_bad_quality_is_missing(pivot, name, good, bad, saved, read):
    log = pd.DataFrame(
        {"VarName": "oil", "TimeString": TIMES, "VarValue": VALUES[:, 0], name: good}
    )
    taught = read(saved(log.to_csv(index=False)), pivot=pivot)
    log.loc[10:, ["VarValue", name]] = 0, bad
    values = read(saved(log.to_csv(index=False)), taught).values
    assert_array_equal(values[:, 0], np.where(np.arange(60) < 10, VALUES[:, 0], np.nan))
    assert len(taught.channels) == 1


@pytest.mark.parametrize("names", [("a Quality", "b_quality"), ("Quality", "Quality")])
def test_each_column_may_have_its_own_quality(names, read):
    frame = pd.DataFrame({"a": VALUES[:, 0], 0: 192, "b": VALUES[:, 1], 1: 192})
    frame.loc[5, 1] = 0
    series = read(frame.set_axis(["a", names[0], "b", names[1]], axis=1))
    assert series.channels == ("a", "b")
    assert np.argwhere(np.isnan(series.values)).tolist() == [[5, 1]]


@pytest.mark.parametrize(
    "cells", [{"Air quality": [1] * 60}, {"quality": np.arange(60) % 5 + 3}, {"a status": 1}]
)
def test_a_measured_quality_or_a_state_is_a_channel(cells, read):
    assert read(pd.DataFrame({"a": VALUES[:, 0], **cells})).channels == ("a", *cells)


@pytest.mark.parametrize(
    ("tag", "pivot"), [("$RT_OFF$", None), ("$RT_OFF$", "tag"), ("end", "tag")]
)
def test_a_marker_or_a_tag_with_one_late_row_adds_nothing(tag, pivot, saved, read):
    log = pd.DataFrame({"tag": "oil", "time": TIMES, "value": VALUES[:, 0]})
    path = saved(log.to_csv(index=False) + f"{tag},2024-01-14 00:59:47,0\n")
    taught = read(path, pivot=pivot)
    for series in (taught, read(path, taught)):
        assert_array_equal(series.values, VALUES[:, :1])
    assert tag in taught.left_out or "Skipped 1 row" in taught.notes[0]


def test_of_the_rare_tags_only_an_early_setting_is_a_channel(read):
    log = pd.DataFrame({"tag": "oil", "time": TIMES, "value": VALUES[:, 0]})
    rare = pd.DataFrame(
        {"tag": ["set", "job", "job"], "time": TIMES[[0, 1, 50]], "value": [5, 1, 2]}
    )
    taught = read(pd.concat([log, rare, log[-5:].assign(tag="new")]), pivot="tag", every="1min")
    assert taught.left_out == {"job": "2 values", "new": "5 values"}
    assert read(log, taught).channels == ("oil", "set")


@pytest.mark.parametrize(
    ("taught", "cells", "numbers"),
    [
        ("840 W", ["840 W", "3.36 kW", "1.2MW", "500 mW", "7"], [840, 3360, 1.2e6, 0.5, 7]),
        ("20 ms", ["20 s", "1.5 mins", "300 µs", "2 hours"], [20e3, 90e3, 0.3, 7.2e6]),
        ("1 KiB/s", ["2 MiB/s", "512 B/s", "1.024 kB/s"], [2048, 0.5, 1]),
        ("1,5 m³/h", ["2,5 m³/min", "500 dm³/h"], [150, 0.5]),
        ("840", ["840", "3.36 K", "1.2 Mil"], [840, 3360, 1.2e6]),
        ("300 K", ["301", "302"], [301, 302]),
        ("300", ["301 K", "302 K"], [301, 302]),
    ],
)
def test_prefixes_are_converted_to_the_taught_unit(taught, cells, numbers, read):
    assert_allclose(read({"a": cells}, read({"a": [taught] * 3})).values[:, 0], numbers)


@pytest.mark.parametrize(("taught", "later"), [("°C", "°F"), ("mph", "kph"), ("MB", "Mb")])
def test_any_other_unit_is_an_error_that_names_both(taught, later, read):
    with pytest.raises(WontedError, match=f"in {later} where its unit is {taught}"):
        read({"a": [f"5 {later}"]}, read({"a": [f"5 {taught}"] * 3}))
    with pytest.raises(WontedError, match=f"in {later} where its unit is {taught}"):
        read({"a": [f"5 {taught}"] * 3 + [f"5 {later}"]})


def test_each_tag_has_its_own_unit(read):
    cells = {"time": TIMES[:2].repeat(2), "tag": ["power", "oil"] * 2}
    series = read(cells | {"value": ["900 W", "20 °C", "1.1 kW", "21 °C"]}, pivot="tag")
    later = read(cells | {"value": ["2 kW", "20 °C", "3 kW", "21 °C"]}, series)
    assert_allclose(
        [series.values, later.values], [[[900, 20], [1100, 21]], [[2e3, 20], [3e3, 21]]]
    )


@pytest.mark.parametrize("off", ["Power < 500", "Power < 0.5 kW"])
def test_stops_are_compared_in_the_tasks_unit(off, read):
    taught = read({"Power": ["840 W"] * 3}, off=off)
    assert read({"Power": ["0.9 kW", "0.1 kW"]}, taught).stopped.tolist() == [False, True]


@pytest.mark.parametrize(("name", "per_microsecond"), [("us", 1), ("Millisecond", 1e-3)])
@pytest.mark.parametrize("step", ["5ms", "1003ms"])
def test_a_column_with_the_fraction_of_the_second_is_time(step, name, per_microsecond, read):
    times = pd.date_range("2024-01-14 16:00", periods=60, freq=step, unit="ns")
    cells = {"Date": times.strftime("%Y/%m/%d"), "Time": times.strftime("%X")}
    frame = pd.DataFrame(cells | {name: times.microsecond * per_microsecond, "CH1": VALUES[:, 0]})
    taught = read(frame)
    assert taught.channels == ("CH1",)
    assert_array_equal(taught.times, times)
    assert read(frame[7:8], taught).time_at(0) == times[7]


def test_a_latency_in_ms_is_no_fraction_of_the_second(read):
    frame = pd.DataFrame(
        {"time": TIMES.repeat(2)[:60], "ms": VALUES[:, 0].round(), "b": VALUES[:, 1]}
    )
    assert read(frame).channels == ("ms", "b")


@pytest.mark.parametrize(
    "text", ["Separator {}/22", "Marina {} 2024", "Decanter {}-23", "4{}/67/89"]
)
def test_text_that_only_resembles_a_date_is_text(text, read):
    series = read({"unit": [text.format(n // 20 + 1) for n in range(60)], "a": VALUES[:, 0]})
    assert (series.times, series.left_out) == (None, {"unit": "text"})


@pytest.mark.parametrize("layout", ["%Y-%j %Hh%M", "%H:%M on %d.%m.%Y", "%d%m%y%H%M"])
def test_any_other_form_of_time_can_be_named(layout, plant, saved, read):
    path = saved(plant.to_csv(index=False, date_format=layout))
    taught = read(path, time_format=layout)
    for source in (path, plant.astype({"time": str})):
        assert_array_equal(read(source, taught).times, plant.time)


@pytest.mark.parametrize(
    "option",
    [
        *({"time_format": "%Q"}, {"time_format": "dd.mm"}),
        *({"timezone": "Mars/Olympus"}, {"timezone": ""}, {"encoding": "morse"}, {"every": "5000"}),
    ],
    ids=str,
)
def test_an_option_that_cannot_be_used_is_named(option, plant, saved):
    with pytest.raises(WontedError, match="--" + next(iter(option)).replace("_", "-")):
        read_series(saved(plant.to_csv(index=False)), Reading.of(option), {})


def test_a_task_keeps_its_encoding_and_still_reads_unicode(plant, saved):
    text, detector = plant.rename(columns={"Température °C": "Давление"}).to_csv(), Detector()
    detector.learn("pump", saved(text.encode("cp1251")), encoding="cp1251")
    for encoding, task in (("cp1251", "pump"), ("cp1251", None), ("utf-8", None)):
        assert "Давление" in detector.check(saved(text.encode(encoding)), task).channel_scores


def test_any_column_can_be_kept(plant, read):
    frame = plant.assign(label=0, batchID=np.arange(48))
    assert read(frame, keep=("Label", "batchID")).channels[-2:] == ("label", "batchID")


@pytest.mark.parametrize("pivot", [None, "variable"])
@pytest.mark.parametrize(("name", "angles"), [("Wind direction", ()), ("vane", ("Vane",))])
def test_the_mean_of_an_angle_is_circular(name, angles, pivot, read):
    def table(*cells):
        frame = pd.DataFrame({"time": TIMES[: len(cells)], name: cells})
        return frame.melt("time") if pivot else frame

    taught = read(table(358.0, 4, 100, 110), every="2min", angles=angles, pivot=pivot)
    assert_allclose(taught.values[:, 0], [1, 105])
    assert_allclose(read(table(-179.0, 175, 5000, 2), taught).values[:, 0], [178, 2501])


def test_the_largest_floats_have_a_mean(read):
    cells = [1e308, 1e308, 1e308, -1.7e308, 1.7e308, 1.5e308]
    assert_allclose(read({"time": TIMES[:6], "a": cells}, every="3min").values, [[1e308], [5e307]])


def test_a_folder_names_what_it_skips_and_skips_no_table(saved, read, tmp_path):
    for name in ("license-server.csv", "notes-pump.txt"):
        saved("a\n1.5\n2.5\n", name)
    for name in ("README.txt", "log.json", ".git/HEAD"):
        saved("Pump 7\nwas serviced in 2024.\n", name)
    series = read(tmp_path)
    assert len(series) == 4
    assert series.notes[0].endswith(": .git, README.txt, log.json.")


def test_what_would_take_gigabytes_is_refused_before_it_is_made(saved, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1.5, 2.5
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(WontedError, match="row 1,048,576 and column 16,384"):
        load_tables(tmp_path / "stray.xlsx")
    monkeypatch.setattr(limits, "MOST_ROWS", 500)
    monkeypatch.setattr(pd, "read_csv", None)
    monkeypatch.setattr(pd.DataFrame, "__init__", None)
    rows, wide = b"1,2\n" * 999, dict.fromkeys(range(10_001), 1.5)
    for source in (saved(rows), saved(gzip.compress(rows), "a.csv.gz"), wide, [wide], [[*wide]]):
        with pytest.raises(WontedError, match="the limit is"):
            load_tables(source)
