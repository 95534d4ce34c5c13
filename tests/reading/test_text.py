import gzip
import os
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from wonted.errors import WontedError


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def with_line(text, place, line):
    lines = text.splitlines()
    lines.insert(place, line)
    return "\n".join(lines) + "\n"


def spelled(frame, spell):
    return frame.assign(**{name: frame[name].map(spell) for name in frame.columns[1:]})


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": csv,
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "all quoted": lambda f: csv(f, quoting=1),
    "space after comma": lambda f: csv(f).replace(",", ", "),
    "aligned with spaces": lambda f: f.rename(columns=lambda n: f'"{n}"').to_string(index=False),
    "byte-order mark": lambda f: csv(f).encode("utf-8-sig"),
    "Windows": lambda f: csv(f, sep=";", lineterminator="\r\n").encode("cp1252"),
    "UTF-16": lambda f: csv(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda f: csv(f).encode("utf-16-le"),
    "old Mac line ends": lambda f: csv(f, lineterminator="\r"),
    "doubled line ends": lambda f: csv(f, lineterminator="\r\r\n"),
    "sep line": lambda f: "sep=;\n" + csv(f, sep=";"),
    "titles": lambda f: 'Pump 7, "north"\n\nExported,2024-03-14\nRows,48\n\n' + csv(f),
    "padded titles": lambda f: "Pump 7,,,\nRows,48,,\n,,,\n" + csv(f),
    "commented header": lambda f: "# " + csv(f),
    "units": lambda f: with_line(csv(f), 1, "UTC,°C,m3/h,A"),
    "units in words": lambda f: with_line(csv(f), 1, "Time,Celsius,Litres,Amps"),
    "ranges": lambda f: with_line(csv(f), 1, "Max,50,20000,9"),
    "wide remark": lambda f: with_line(csv(f), 25, "checked by Ada, Bo, Cy, Di, and Ed"),
    "empty rows": lambda f: with_line(with_line(csv(f), 9, ",,,"), 20, "") + ",,,\n\n",
    "remark": lambda f: with_line(csv(f), 25, "# shift change"),
    "repeated header": lambda f: csv(f[:30]) + csv(f[30:]),
    "total": lambda f: csv(f) + "\nTotal,1.5,2.5,3.5\nEnd of report\n",
    "trailing separators": lambda f: csv(f).replace("\n", ",\n"),
    "trailing separators under the header": lambda f: (
        csv(f[:0]) + csv(f, header=False).replace("\n", ",\n")
    ),
    "pandas index": lambda f: f.to_csv(),
    "R row names": lambda f: f.to_csv(index_label=False),
    "thousands": lambda f: csv(spelled(f, "{:,}".format)),
    "thousands points": lambda f: csv(spelled(f, lambda v: swapped(f"{v:,}")), sep=";"),
    "thousands spaces": lambda f: csv(spelled(f, lambda v: f"{v:,}".replace(",", "\u202f"))),
    "units in cells": lambda f: csv(spelled(f, "{} m³/h".format)),
    "typographic minus": lambda f: csv(spelled(f, lambda v: str(v).replace("-", "−"))),
    "brackets": lambda f: csv(spelled(f, lambda v: f"({-v})" if v < 0 else v)),
    "remarks over two lines": lambda f: csv(f.assign(remark="fine;\nreally, fine")),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_table(form, large, plant, saved, read, monkeypatch):
    content = FORMS[form](plant)
    if large:  # packed, so that it is read in blocks
        monkeypatch.setattr("wonted.reading.text.BLOCK_CHARACTERS", 200)
        content = gzip.compress(content.encode() if isinstance(content, str) else content)
    series = read(saved(content, "plant.csv.gz" if large else "plant.csv"))
    assert series.channels == tuple(plant.columns[1:])
    assert_array_equal(series.values, plant.iloc[:, 1:])
    assert_array_equal(series.times, plant.time)
    assert_array_equal(series.positions, range(48))


@pytest.mark.parametrize("columns", [slice(None), slice(1, None), slice(1, 2)])
def test_no_row_is_lost_without_a_header(columns, plant, saved, read):
    table = plant.iloc[:, columns]
    series = read(saved(csv(table, header=False).encode("utf-8-sig")))
    assert_array_equal(series.values, table.select_dtypes("number"))


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("index", [True, False])
def test_the_header_that_pandas_gives_an_array_is_no_row(width, index, saved, read):
    values = np.random.default_rng(0).normal(size=(30, width))
    assert_array_equal(read(saved(pd.DataFrame(values).to_csv(index=index))).values, values)


def test_one_column_with_decimal_commas_is_not_two(saved, read):
    series = read(saved("Druck\n1,5\n2,25\n3\n4,5\n5,5\n"))
    assert_array_equal(series.values[:, 0], [1.5, 2.25, 3, 4.5, 5.5])


def test_the_header_of_two_columns_is_told_from_settings_and_units(saved, read):
    text = "Site,North\nDate,2024-01-01\nTime,Level\ns,m\n2024-01-01,1.5\n2024-01-02,2.5\n"
    assert read(saved(text + "2024-01-03,1.5\n" * 5)).channels == ("Level",)


def test_three_decimals_are_not_thousands_because_of_another_column(saved, read):
    assert_array_equal(read(saved("a,b\n10.840,812\n11.125,640\n")).values[0], [10.84, 812])


def test_thousands_are_known_by_the_small_numbers_among_them(saved, read):
    assert_array_equal(read(saved("a;b\n10.840;1\n812;2\n")).values[:, 0], [10_840, 812])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b\n1,234;5,678\n2,345;6,789\n", 1.234),
        ('a,b\n"1,234",5\n"2,345",6\n', 1234),
        ("a\tb\n10.844\t1\n12.125\t2\n", 10.844),
        ("a;b\n10.844;1,5\n12.125;2,5\n", 10_844),
        ("a;b\n10.844;1,125\n12.125;2,375\n", 10_844),
        ("a;b;version\n10.844;1,5;1.2\n12.125;2,5;1.2\n", 10_844),
        ("a;b\n10.844;1\n1.012.125;2\n", 10_844),
        ("a;b\n" + "10.844;1\n" * 999 + "12.125;2,5\n", 10_844),
        ("a;b\n" + "10.844;1\n10.840;1\n" * 999 + "812;2\n9.000;2\n", 10_844),
        ("a\tb\n" + "10.844\t1\n10.840\t1\n" * 999 + "812\t2\n", 10_844),
        ("a;b\n" + "10.844;1\n" * 999 + "0.987;2\n10.844;1\n", 10.844),
        ("a;b\n" + "10.844;1\n" * 999 + "12.125;2.5\n", 10.844),
    ],
    ids=range(12),
)
def test_the_whole_file_shows_what_a_mark_before_three_digits_is(text, first, saved, read):
    assert read(saved(text)).values[0, 0] == first


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("a;b\n10.844;1\n12.125;2\n", 10.844, 10_844),
        ("a\tb\n10,844\t1\n12,125\t2\n", 10_844, 10.844),
        ("time\ta\n13.01.2024\t10.844\n14.01.2024\t12.125\n", 10.844, 10_844),
    ],
    ids=range(3),
)
def test_a_mark_that_nothing_explains_is_asked_for(text, with_point, with_comma, saved, read):
    with pytest.raises(WontedError, match=r'"a" .* 10.844, .* or thousands\. .*--decimal'):
        read(saved(text))
    assert read(saved(text), decimal=".").values[0, 0] == with_point
    assert read(saved(text), decimal=",").values[0, 0] == with_comma


def test_only_a_regional_lesson_settles_the_mark_and_only_for_unclear_files(saved, read):
    unclear, clean = saved("a;b\n10.844;1\n", "later.csv"), saved("a,b\n10.844,1\n", "clean.csv")
    taught = read(saved("a;b\n10.844;1,5\n"))
    assert read(unclear, taught).values[0, 0] == 10_844
    assert read(clean, taught).values[0, 0] == 10.844
    assert read(unclear, read(saved("a;b\n10.844;1.5\n"))).values[0, 0] == 10.844
    assert read(unclear, ignore=("a",)).channels == ("b",)
    with pytest.raises(WontedError, match="or thousands"):
        read(unclear, read(saved("a,b\n10844,1.5\n")))


def test_a_workbooks_numbers_are_never_thousands(tmp_path, read):
    pd.DataFrame({"a": [10.844, 12.125], "b": ["1,5", "2,5"]}).to_excel(tmp_path / "a.xlsx")
    assert_array_equal(read(tmp_path / "a.xlsx").values, [[10.844, 1.5], [12.125, 2.5]])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Rychlosť", "Źródło"]),
        ("cp1251", ["Давление", "Ќе"]),
        ("cp1253", ["Πίεση", "Ροή"]),
        ("cp932", ["温度", "圧力"]),
        ("gbk", ["温度", "压力"]),
    ],
)
def test_exports_in_any_code_page_match_each_other(encoding, names, plant, saved, read):
    frame = plant.set_axis(["time", *names, "Current"], axis=1)
    taught = read(saved(csv(frame[:24]).encode(encoding)))
    later = read(saved(csv(frame.iloc[24:, ::-1]).encode(encoding)), taught)
    assert_array_equal(later.values, frame.iloc[24:, 1:])


def test_a_moment_without_readings_keeps_its_row_where_there_are_no_times(saved, read):
    values = read(saved("a,b\n1.5,2\n,\n3.5,4\n5.5,6\n,\n")).values
    assert_array_equal(values, [[1.5, 2], [np.nan, np.nan], [3.5, 4], [5.5, 6]])


def test_a_last_line_that_is_still_being_written_gives_no_false_value(plant, saved, read):
    values = read(saved(csv(plant) + "2024-03-14 00:00:00,3.25,12")).values
    assert_array_equal(values[-1], [3.25, np.nan, np.nan])


def test_what_first_appears_far_down_is_still_read(saved, read):
    text = "a;b;site\n" + "1;;Hall\n" * 20_000 + "2,5;Calibrating;Süd\n3;7,25;Hall\n"
    assert_array_equal(read(saved(text.encode("cp1252"))).values[-1], [3, 7.25])


def test_a_remark_far_down_a_large_file_does_not_turn_decimals_into_thousands(saved, read):
    values = read(saved("a;b\n0,5;1\n" + "1,234;1\n" * 700_000 + "Scan Off;1\n")).values
    assert_array_equal(values[-2:, 0], [1.234, np.nan])
    assert np.nanmax(values) == 1.234


def test_a_first_row_of_nan_is_a_row(saved, read):
    assert_array_equal(read(saved("nan\n1.5\n2.5\n")).values[:, 0], [np.nan, 1.5, 2.5])


def test_packed_files_and_pipes_are_read(plant, saved, read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[csv(plant)], daemon=True).start()
    for path in (pipe, saved(gzip.compress(csv(plant).encode()), "PLANT.CSV.GZ")):
        assert_array_equal(read(path).values, plant.iloc[:, 1:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n , \n", "is empty"),
        ("time,running\n", "no rows"),
        ("name,town\nAda,Leeds\nBo,York\n", "no numeric column"),
        ("a,b\n1.5,2\n1.5,2\n1,5,2\n" + "1.5,2\n" * 9, "Line 4 .* has 3 cells"),
        ("a,b\n" + "1.5,x\n" * 400 + '1.5,"x\n' + "1.5,x\n" * 9, "never closes"),
        ("a,b\n" + "1.5,x\n" * 4 + '1.5,"x\n' + "1.5,x\n" * 9, "never closes"),
        ("time,a,b\n" + "2024-01-01,1,5,2,5\n" * 9, "3 names for 5"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=range(9),
)
def test_an_unusable_file_gets_its_cause(content, message, saved, read):
    with pytest.raises(WontedError, match=message):
        read(saved(content))


def test_every_digit_of_a_long_number_is_read(saved, read):
    numbers = ["0.00000000000000000123456789", "0.1234567890123456789", "1000000000.0000001"]
    series = read(saved("\n".join(["a", *numbers, ""])))
    assert series.values[:, 0].tolist() == list(map(float, numbers))


def test_a_code_page_is_read_where_only_a_late_row_needs_it(saved, read):
    rows = ["Kühlung,Wert", *(f"{n % 7}.5,1.5" for n in range(400)), "2.5 °C,1.5", ""]
    series = read(saved("\n".join(rows).encode("cp1252")))
    assert series.channels == ("Kühlung", "Wert")
    assert series.values[-1].tolist() == [2.5, 1.5]


def test_a_large_table_with_units_is_read_as_a_small_one(saved, read):
    spellings = ["1.5 kW", "2.5kW", " 3.5  kW ", "4500 W", "Bad", "5.5"]
    rows = [f"{cell},{n % 9}.25{' ' * (1 + n % 2)}°C" for n, cell in enumerate(spellings * 2000)]
    series = read(saved("\n".join(["power,heat", *rows, ""])))
    assert series.reading.units == {"power": "kW", "heat": "°C"}
    assert_array_equal(series.values[:, 0], [1.5, 2.5, 3.5, 4.5, np.nan, 5.5] * 2000)
    assert_array_equal(series.values[:, 1], np.arange(12_000) % 9 + 0.25)


def test_a_very_wide_table_keeps_its_values_and_holes(saved, read):
    values = np.arange(3600.0).reshape(3, -1) + 0.5
    values[1, 700] = np.nan
    text = pd.DataFrame(values).add_prefix("s").to_csv(index=False, na_rep="Bad")
    assert_array_equal(read(saved(text)).values, values)
