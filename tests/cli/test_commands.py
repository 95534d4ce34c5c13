import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.signals import FAULT, faulty, machine
from wonted import Detector, scan
from wonted.cli import main
from wonted.cli.check import MOST_LISTED, Outputs
from wonted.incident import SeriesIncident


@pytest.fixture
def wonted(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder where "pump" is taught, and gives its status and output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wonted", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WONTED_STORE", "wonted.db")
    machine().assign(anomaly=0).to_csv("healthy.csv")
    faulty().to_csv("today.csv")
    run.learned = run("learn", "pump", "healthy.csv", "--rows", "0:1000")
    return run


def test_learn_says_what_it_understood(wonted):
    assert wonted.learned[1].splitlines() == [
        'Taught "pump" lesson 1: 1,000 rows from healthy.csv.',
        '  Time: "time", a row every 1 s.',
        "  Left out: anomaly (labels).",
        "  Measurements: Current, Pressure, Flow.",
        "  The smallest lasting shift that alarms: Current 1.3, Pressure 0.25, Flow 3.",
        "  The threshold is firm: it rests on about 892 independent values in 1,000 rows.",
    ]


def test_check_lists_incidents_and_fails_only_when_asked(wonted):
    status, output, _ = wonted("check", "today.csv")
    assert status == 0
    assert output.startswith('Checked 1,500 rows against "pump": 1 incident.')
    assert "Pressure: higher than taught" in output
    assert wonted("check", "today.csv", "--fail-on-alarm")[0] == 1
    assert wonted("check", "healthy.csv", "--fail-on-alarm")[0] == 0


@pytest.mark.parametrize("command", ["check", "scan"])
def test_json_scores_and_report(wonted, command):
    outputs = ["--json", "--scores", "scores.csv", "--report", "report.html"]
    (incident,) = json.loads(wonted(command, "today.csv", *outputs)[1])["incidents"]
    assert incident["start_row"] <= FAULT.start < FAULT.stop <= incident["stop_row"]
    assert pd.read_csv("scores.csv")["alarm"][FAULT].all()
    assert "Pressure" in Path("report.html").read_text(encoding="utf-8")


def test_looking_after_a_store(wonted):
    wonted("learn", "pump", "today.csv")
    assert "2,500 rows" in wonted("tasks")[1]
    assert "Current, Pressure\n" in wonted("set", "pump", "--ignore", "Flow")[1]
    assert "It now has 1 lesson." in wonted("undo", "pump")[1]
    assert wonted("export", "spare.db")[1] == "Exported 1 task to spare.db.\n"
    wonted("forget", "pump")
    assert "no tasks yet" in wonted("tasks")[1]
    assert "healthy.csv" in wonted("--store", "spare.db", "tasks", "pump")[1]
    wonted("import", "spare.db", "--store", "wonted.db")
    assert "pump" in wonted("tasks", "--store", "wonted.db")[1]


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("learn fan bad.csv", "", "empty"),
        ("learn fan bad.csv", "name\nnorth\nsouth\n", "name"),
        ("learn fan bad.csv", "a\n1.5\n2.5\n0.1\n", "32 are needed"),
        ("learn fan nowhere.csv", "", "nowhere.csv"),
        ("learn fan today.csv --rows 400", "", "0:400"),
        ("check bad.csv --task pump", "Current,Presure,Flow\n1.5,2,3\n", "Presure"),
        ("check today.csv --task fan", "", 'no task "fan"'),
        ("check today.csv --store bad.csv", "a,b\n1,2\n", "not a wonted store"),
        ("check today.csv --scores today.csv", "", "is an input"),
        ("check today.csv --report wonted.db", "", "or the store"),
        ("check today.csv --report nowhere/a.html", "", "no folder"),
        ("check today.csv photo.png", "", "separately"),
        ("check photo.png --task pump", "", "holds series"),
        ("export wonted.db", "", "both stores"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(wonted, arguments, content, message):
    Path("bad.csv").write_text(content)
    before = {
        path: path.read_bytes() for path in Path().glob("*.[cd][sb]*") if "-" not in path.name
    }
    status, output, errors = wonted(*arguments.split())
    assert (status, output) == (2, "")
    assert errors.startswith("error: ")
    assert message in errors
    assert {path: path.read_bytes() for path in before} == before


def test_names_stay_text(wonted):
    task, column = '=../[red]"a"/<b>', "\x1b[2J[bold]"
    for name in ("healthy.csv", "today.csv"):
        pd.read_csv(name).rename(columns={"Pressure": column}).to_csv(name, index=False)
    wonted("learn", task, "healthy.csv")
    output = wonted("check", "today.csv", "--scores", "scores.csv")[1]
    assert task in output
    assert "[2J[bold]: higher" in output
    assert "\x1b" not in output
    assert not pd.read_csv("scores.csv")["task"][0].startswith("=")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pandas"}),
        (["tasks"], {"numba", "pandas"}),
        (["check", "today.csv"], {"torch", "matplotlib", "PIL"}),
    ],
)
def test_a_command_imports_only_what_it_needs(wonted, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "wonted", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not unwanted & {line.split()[-1] for line in log.splitlines()}


def test_an_unclear_decimal_mark_is_asked_for_and_stays_with_the_task(wonted):
    counts = (10_000 + 100 * machine().Flow).round().astype(int)
    lines = (f"{count:,};{row % 7}".replace(",", ".") for row, count in enumerate(counts))
    Path("counts.csv").write_text("\n".join(["count;batch", *lines]))
    status, _, errors = wonted("learn", "line", "counts.csv")
    assert status == 2
    assert "--decimal" in errors
    assert wonted("learn", "line", "counts.csv", "--decimal", ",")[0] == 0
    plain = {"count": counts.tolist(), "batch": [row % 7 for row in range(len(counts))]}
    assert not Detector("wonted.db").check(plain).incidents
    assert wonted("check", "counts.csv", "--fail-on-alarm")[0] == 0


def test_a_task_lists_its_options_and_not_what_the_reader_settled(wonted):
    machine().assign(kWh=machine().Current.cumsum()).to_csv("metered.csv")
    wonted("learn", "metered", "metered.csv", "--every", "3s")
    assert Detector("wonted.db").task("metered").settings.reading["totals"]
    _, output, _ = wonted("tasks", "metered")
    assert "3s" in output
    assert "totals" not in output


def test_a_known_fault_is_kept_listed_guarded_and_removed(wonted):
    status, out, _ = wonted("fault", "pump", "today.csv", "--rows", "600:720", "--name", "leak")
    assert (status, "leak, 2 March" in out, "alarms" in out) == (0, True, True)
    status, _, err = wonted("learn", "pump", "today.csv", "--rows", "590:730")
    assert (status, '"leak"' in err, "--force" in err) == (2, True, True)
    assert "1 of 1" in wonted("evaluate", "healthy.csv", "--task", "pump")[1]
    assert "PASSES" in wonted("set", "pump", "--threshold", "500", "--force")[1]
    assert "leak" not in wonted("fault", "pump", "--remove", "leak")[1].partition("\n")[2]


def test_limits_kinds_and_context_are_set_and_shown(wonted):
    options = "--limit", "Flow > 20", "--kind", "Pressure=measurement", "--context", "Current"
    shown = wonted("set", "pump", *options)[1]
    assert all(text in shown for text in ("Flow > 20", "Pressure=measurement", "context"))
    assert "past its limit of > 20" in wonted("check", "healthy.csv")[1]


def test_a_short_list_keeps_the_most_severe_incident_whatever_its_peak(capsys):
    result = scan(machine())
    rows = {"task": None, "kind": "unusual", "start_row": 0, "stop_row": 1, "channels": ()}
    loud = [SeriesIncident(**rows, peak=3, reason="loud") for _ in range(MOST_LISTED)]
    gross = SeriesIncident(**rows, peak=1.5, departure=4, reason="far outside its range")
    Outputs(None, None, None, False, False).deliver(replace(result, incidents=[*loud, gross]))
    assert "far outside its range" in capsys.readouterr().out
