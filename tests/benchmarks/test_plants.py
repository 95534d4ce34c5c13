import pytest

from benchmarks.plants.__main__ import TABLES
from tests.signals import faulty, machine


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One machine, whose test has a labelled fault and twice a harmless bump."""
    folder = tmp_path_factory.mktemp("data")
    for part in ("lesson", "tests"):
        (folder / "plants/tep/pump" / part).mkdir(parents=True)
    (folder / "plants/index.csv").write_text("set,machine,context,cycle\ntep,pump,,\n")
    machine().to_parquet(folder / "plants/tep/pump/lesson/healthy.parquet")
    rows = faulty()
    rows.iloc[[*range(200, 220), *range(1200, 1220)], 2] += 30
    rows["label"] = rows["Pressure"] > 1.5
    rows.to_parquet(folder / "plants/tep/pump/tests/today.parquet")
    return str(folder)


def first_row(table, data, capsys):
    TABLES[table](data, ["tep"], None)
    return [cell.strip() for cell in capsys.readouterr().out.splitlines()[5].split("|")[2:-1]]


def test_alarms_stand_beside_the_chart_and_the_controls(data, capsys):
    own, _, chart, _, always = (cell.split(", ") for cell in first_row("alarms", data, capsys))
    assert float(own[0]) == pytest.approx(0.48, abs=0.02)
    assert own[1] == chart[1] == "100%"
    assert always[0] == "0.000"


def test_the_operator_sees_a_false_event_once(data, capsys):
    assert first_row("operator", data, capsys)[:4] == ["2", "1", "1", "1"]
