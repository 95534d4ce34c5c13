from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from wonted.errors import WontedError
from wonted.reading.time_axis import breaks

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
tables = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.floats())
pauses = st.lists(st.integers(1, 40), min_size=1, max_size=15)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


def timed(values, seconds):
    frame = pd.DataFrame(values).add_prefix("é ")
    frame.insert(0, "time", pd.Timestamp("2024-03-13 12:00") + pd.to_timedelta(seconds, "s"))
    return frame


@seeded
@given(
    values=tables,
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Pump 7\n", "Log; north, 2\n\n"]),
    dates=st.sampled_from([None, "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p"]),
)
def test_a_saved_table_comes_back_exactly(values, marks, encoding, end, title, dates, path, read):
    frame = timed(values, range(len(values)))
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1], date_format=dates)
    path.write_bytes((title + text).replace("\n", end).encode(encoding))
    series = read(path, read(timed(np.full((2, values.shape[1]), 0.5), [0, 1])))
    assert_array_equal(series.values, np.where(np.isfinite(values), values, np.nan))
    assert_array_equal(series.times, frame.time)


@seeded
@given(pauses=pauses, data=st.data())
def test_the_order_of_rows_changes_only_their_positions(pauses, data, read):
    frame = timed(np.sqrt(np.cumsum(pauses) + 0.5), np.cumsum(pauses))
    shuffled = frame.iloc[data.draw(st.permutations(range(len(frame))))]
    series, ordered = read(shuffled), read(frame)
    assert_array_equal(series.values, ordered.values)
    assert_array_equal(series.starts, ordered.starts)
    assert_array_equal(shuffled.index[series.positions], frame.index)
    assert_array_equal(series.index, frame.index)


@seeded
@given(pauses=pauses)
def test_rows_read_one_at_a_time_equal_the_batch(pauses, read):
    taught = read(timed([0.5, 0.7, 0.6], [0, 3, 6]))
    frame = timed(np.arange(len(pauses)), np.cumsum(pauses)).astype(str)
    batch, rows = read(frame, taught), [read(row, taught) for row in frame.to_dict("records")]
    assert_array_equal(np.concatenate([row.values for row in rows]), batch.values)
    times = np.concatenate([row.times for row in rows])
    assert_array_equal(
        np.flatnonzero(breaks(times, False, taught.reading.step, None)), batch.starts
    )


PIECES = [*',;\t\n\r" -:.#(%', "1", "25", "2.5", "1e400", "time", "Bad", "on", "é", "\0", "label"]
PIECES += ["2024-01-31", "13/01/24", "10:30", "+01:00", "1700000000", "\n1,2\n", "Jan"]


@settings(seeded, max_examples=400)
@given(
    content=st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | st.binary()
)
def test_any_file_gives_a_sound_series_or_a_message(content, path, read):
    path.write_bytes(content)
    with suppress(WontedError):
        series = read(path)
        assert series.values.shape == (len(series.positions), len(series.channels))
        assert not np.isinf(series.values).any()
        assert series.starts[0] == 0
