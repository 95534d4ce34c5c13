import pandas as pd
import pytest

from benchmarks.quality.__main__ import TABLES
from benchmarks.quality.plan import Plan
from wonted.demo.machines import pump

TAUGHT = 5760


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """A data folder in which every collection holds the generated pump."""
    folder, machine = tmp_path_factory.mktemp("series"), pump()
    later = machine.later.assign(label=machine.labels)
    frame = pd.concat([machine.healthy.assign(label=False), later], ignore_index=True)
    index = []
    for collection in ("tsb-m", "nab", "smd"):
        (folder / collection).mkdir()
        # In nab the first fault goes unlabelled, so its incident is a false one.
        labels = frame["label"] & ((collection != "nab") | (frame.index > TAUGHT + 1500))
        frame.assign(label=labels).to_parquet(folder / collection / "pump.parquet")
        index.append(f"{collection},pump,Demo,{len(frame)},5,{TAUGHT},eva")
    header = "collection,name,source_dataset,rows,channels,train_rows,tsb_split"
    (folder / "index.csv").write_text("\n".join([header, *index]))
    (folder / "published_tsb_m.csv").write_text("name,Peer,Partial\npump,0.25,\nother,1,1")
    blame = f"pump,{TAUGHT + 760},{TAUGHT + 900},1 3\npump,{TAUGHT + 1980},{TAUGHT + 2160},4"
    (folder / "smd/blame.csv").write_text(f"name,start,stop,channels\n{blame}")
    return Plan(str(folder), "nearest", ["eva"], files=None, peers=False)


def table(name, plan, capsys):
    TABLES[name](plan)
    lines = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if "|" in line]
    return {first.strip(): [cell.strip() for cell in rest] for first, *rest in lines[2:]}


def test_peers_are_compared_on_the_same_files(plan, capsys):
    rows = table("tsb-m", plan, capsys)
    assert list(rows) == ["wonted nearest", "Peer (published)", "random scores"]
    assert rows["Peer (published)"] == ["0.250", "", "0.250", ""]


def test_alarms_are_counted_after_the_taught_rows(plan, capsys):
    rows = table("nab", plan, capsys)
    assert rows["wonted nearest"][-2:] == ["1 of 1", "1"]
    assert rows["always alarm"][0] == f"{2 * 180 / (2880 + 180):.3f}"


def test_blame_is_right_only_for_a_listed_channel(plan, capsys):
    assert table("smd", plan, capsys) == {
        "wonted nearest": ["50.0%"],
        "a random channel": ["30.0%"],
    }
