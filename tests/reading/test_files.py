import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from wonted.errors import WontedError, check_name
from wonted.reading import table as limits
from wonted.reading.read import load_tables, split_by

TABLES = {
    "frame": lambda f: f,
    "time index": lambda f: f.set_index("time"),
    "text index": lambda f: f.astype({"time": str}).set_index("time"),
    "two-level index": lambda f: f.assign(line=4).set_index(["line", "time"]),
    "all text": lambda f: f.astype(str),
    "objects": lambda f: f.astype(object),
    "nullable": lambda f: f.convert_dtypes(),
    "Arrow-backed": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow": pa.Table.from_pandas,
    "Arrow batch": pa.RecordBatch.from_pandas,
    "Polars": pl.from_pandas,
    "lazy Polars": lambda f: pl.from_pandas(f).lazy(),
    "records": lambda f: f.to_dict("records"),
    "columns": lambda f: f.to_dict("list"),
    "two frames": lambda f: [f[:20], f[20:]],
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_series(kind, plant, read):
    series = read(TABLES[kind](plant))
    assert series.channels == tuple(plant.columns[1:])
    assert_array_equal(series.values, plant.iloc[:, 1:])
    assert_array_equal(series.times, plant.time)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_bare_numbers_are_one_channel(kind, read):
    series = read(kind([1.0, 2.0, None, 4.0]))
    assert series.channels == ("0",)
    assert_array_equal(series.values[:, 0], [1, 2, np.nan, 4])


def test_a_masked_cell_is_missing(read):
    assert_array_equal(read(np.ma.masked_equal([1, -999, 3], -999)).values[:, 0], [1, np.nan, 3])


def test_the_users_frame_is_left_as_it_was(plant, read):
    frame = plant.set_index("time").rename(columns={"Current": " Current "})
    frame.iloc[3, 0] = np.inf
    before, other = frame.copy(), frame.reset_index(drop=True)
    read(frame)
    load_tables([other, other])
    pd.testing.assert_frame_equal(frame, before)
    assert other.index[0] == 0


def test_parquet_npy_and_workbooks_are_read(plant, read, tmp_path):
    plant.set_index("time").to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", plant.iloc[:, 1:].to_numpy())
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Pump 7"]}).to_excel(book, sheet_name="Cover")
        plant.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    taught = read(plant)
    for name in ("a.parquet", "a.npy", "a.xlsx"):
        series = read(tmp_path / name, taught)
        assert_array_equal(series.values, taught.values)
        assert name == "a.npy" or (series.times == taught.times).all()
    assert 'sheet "Data"' in series.notes[0]


def test_a_folder_is_its_files_in_natural_order_each_a_segment(saved, read, tmp_path):
    for name, text in {"day10.csv": "a\n3.5\n", "day2.csv": "a\n1.5\n2.5\n"}.items():
        saved(text, name)
    for name in ("README.txt", ".hidden.csv", "~$open.xlsx", "Thumbs.db"):
        saved("not a table", name)
    series = read(tmp_path)
    assert_array_equal(series.values[:, 0], [1.5, 2.5, 3.5])
    assert_array_equal(series.starts, [0, 2])
    assert_array_equal(series.index, [0, 1, 2])


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.xls", "a.npy", "a.csv.gz", "a.pkl"])
def test_a_file_that_is_not_what_it_says_is_named(name, saved):
    with pytest.raises(WontedError, match=name):
        load_tables(saved(b"PK\x03\x04 and no more", name))


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([1.5, None]))
    with pytest.raises(WontedError, match="objects"):
        load_tables(tmp_path / "a.npy")


@pytest.mark.parametrize("source", [None, [], {1, 2}, [[1, 2], [3]], "absent.csv", "x" * 999, ""])
def test_what_is_no_table_is_refused(source, read):
    with pytest.raises(WontedError):
        read(source)


def test_input_past_a_limit_is_refused(saved, monkeypatch):
    with pytest.raises(WontedError, match="limit is 100,000,000 rows"):
        load_tables(np.broadcast_to(0.0, limits.MOST_ROWS + 1))
    with pytest.raises(WontedError, match="limit is 10,000"):
        load_tables(saved("1.5," * 10_001))
    with pytest.raises(WontedError, match="Shorten it"):
        load_tables({"x" * 257: [1.5]})
    monkeypatch.setattr(limits, "MOST_BYTES", 1000)
    for path in (saved("1.5\n" * 999), saved(gzip.compress(b"1.5\n" * 999), "a.csv.gz")):
        with pytest.raises(WontedError, match="limit for one file"):
            load_tables(path)


def test_odd_names_stay_text_but_cannot_steer_a_terminal(read):
    names = ['=cmd|"x"', "<b>../a</b>", "red\x1b[31m", "T", "T"]
    series = read(pd.DataFrame(np.random.default_rng(0).normal(size=(9, 5)), columns=names))
    assert series.channels == ('=cmd|"x"', "<b>../a</b>", "red [31m", "T", "T (2)")
    check_name(names[0])
    for name in ("", " ", "a\nb", 7):
        with pytest.raises(WontedError):
            check_name(name)


def test_machines_keep_their_names_and_their_places_in_the_input(saved, read):
    machines = split_by(load_tables(saved("Unit,a\n007,1.5\n12,2.5\n007,3.5\n")), "unit")
    assert list(machines) == ["007", "12"]
    series = read(machines["007"])
    assert series.channels == ("a",)
    assert_array_equal(series.positions, [0, 2])
    with pytest.raises(WontedError, match=r"Row 1 .* machine is unknown"):
        split_by(load_tables({"unit": ["a", None], "x": [1, 2]}), "unit")
