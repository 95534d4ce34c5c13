import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from wonted.errors import WontedError
from wonted.reading.options import Reading
from wonted.reading.read import has_channels, load_tables, to_series

ROWS = np.arange(48)
NOISE = np.random.default_rng(1).normal(size=48)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("k", ROWS + 100, "a row counter"),
        ("k", np.random.default_rng(0).permutation(48), "a row counter"),
        ("Row no", ROWS * 3, "a row counter"),
        ("batchID", ROWS // 9, "an ID"),
        ("Serial no", ROWS // 9 % 2, "an ID"),
        ("id_lote", ROWS // 9, "an ID"),
        ("operator", ["Ada", "Bo"] * 24, "text"),
        ("part", [f"{n}{'ABCD'[n % 4]}" for n in ROWS], "text"),
        ("serviced", ["2023-05-01"] * 48, "dates"),
        ("Time (s)", ROWS * 0.1, "elapsed time"),
        ("spare", [None] * 48, "empty"),
        ("spare", ["Bad"] * 48, "empty"),
        *(
            (name, ROWS > 40, "labels")
            for name in ("label", "Anomaly", "changepoint", "is_anomaly", "Normal/Attack", "fault")
        ),
    ],
)
def test_what_is_no_measurement_is_left_out_with_a_reason(name, cells, reason, plant, read):
    series = read(plant.assign(**{name: cells}))
    assert series.left_out == {name: reason}
    assert series.channels == tuple(plant.columns[1:])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("meter", np.cumsum(ROWS % 5 + 1)),
        ("run hours", ROWS + 5000),
        ("bytes", 1_700_000_000 + np.cumsum(ROWS % 7)),
        ("valve", ROWS // 6 % 2),
        ("valve", ["ON", "off"] * 24),
        ("valve", ROWS > 9),
        ("setpoint", [7] * 48),
        ("response time", NOISE + 9),
        ("T", 20 + np.cumsum(np.abs(NOISE))),
        ("NO", np.round(NOISE * 3 + 20)),
        ("Id", NOISE),
        ("ID Fan Speed", np.round(NOISE * 9 + 900)),
        ("fault current", NOISE),
        ("target", NOISE),
        ("sparse", [*["Bad"] * 45, 1.5, 2.5, 3.5]),
    ],
)
def test_every_kind_of_measurement_is_a_channel(name, cells, plant, read):
    assert read(plant.assign(**{name: cells})).channels[-1] == name


@pytest.mark.parametrize(
    "cell", ["", "NaN", "#N/A", "Bad", "inf", "-Infinity", "1e999", "Scan Off"]
)
def test_a_cell_without_a_value_costs_only_itself(cell, plant, saved, read):
    dirty, expected = plant.astype({"Current": object}), plant.iloc[:, 1:].to_numpy(copy=True)
    dirty.loc[[0, 30], "Current"], expected[[0, 30], 2] = cell, np.nan
    for source in (dirty, saved(dirty.to_csv(index=False))):
        assert_array_equal(read(source).values, expected)


def test_channels_go_by_name_whatever_the_order_case_and_spaces(plant, read):
    later = plant[plant.columns[::-1]].rename(columns=lambda name: f" {name.upper()} ")
    series = read(later, taught := read(plant))
    assert series.channels == taught.channels
    assert_array_equal(series.values, taught.values)
    assert series.notes == ()


def test_names_that_differ_only_in_case_stay_apart(read):
    taught = read({"p": NOISE, "P": -NOISE})
    assert_array_equal(read({"P": 1.0, "p": 2.0}, taught).values, [[2, 1]])
    with pytest.raises(WontedError, match='no column "P"'):
        read({"p": 2.0}, taught)


def test_a_missing_channel_is_named_with_its_near_match(plant, read):
    taught, later = read(plant), plant.rename(columns={"Current": "Curent"})
    with pytest.raises(WontedError, match=r'no column "Current".*Did you mean "Curent"'):
        read(later, taught)
    assert has_channels(load_tables(plant), taught.reading)
    assert not has_channels(load_tables(later), taught.reading)


def test_only_a_new_extra_column_gets_a_note(plant, read):
    notes = read(plant.assign(label=0, Speed=NOISE), read(plant.assign(label=0))).notes
    assert [note.split(": ")[1] for note in notes] == ["Speed."]


def test_ignoring_drops_a_channel_and_a_misspelling_is_refused(plant, read):
    assert read(plant, ignore=("current",)).left_out == {"Current": "ignored"}
    with pytest.raises(WontedError, match='Did you mean "Current"'):
        read(plant, ignore=("Curent",))
    reading = replace(read(plant).reading, ignore=("Flow rate",))
    for later in (plant, plant.drop(columns="Flow rate"), plant.iloc[:, 1:].to_numpy()):
        values = to_series(load_tables(later), reading)[0].values
        assert_array_equal(values, plant.iloc[:, [1, 3]])


def test_without_names_the_width_must_be_right(plant, read):
    for taught in (read(plant), read(np.ones((9, 3)))):
        assert_array_equal(read(np.eye(3), taught).values, np.eye(3))
        for width in (2, 4):
            with pytest.raises(WontedError, match=f"width is {width}"):
                read(np.ones((9, width)), taught)


def test_one_unnamed_channel_matches_one_named(plant, read):
    one = plant[["time", "Current"]]
    assert read(NOISE, read(one)).channels == ("Current",)
    assert_array_equal(read(one, read(NOISE)).values[:, 0], plant.Current)
    with pytest.raises(WontedError, match='no column "Current"'):
        read(pd.Series(NOISE, name="Voltage"), read(one))


def test_roles_are_not_guessed_again(plant, read):
    later = plant.assign(Current=ROWS, **{"Flow rate": "Scan Off"})
    values = read(later, read(plant)).values
    assert_array_equal(values[:, 2], ROWS)
    assert np.isnan(values[:, 1]).all()


def test_a_reading_survives_json(plant, read):
    reading = read(plant.assign(label=0), ignore=("Current",)).reading
    assert Reading.of(json.loads(json.dumps(reading.stored()))) == reading
