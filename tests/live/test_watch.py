import io
import json
import subprocess
import sys
import threading

import pytest
from typer.testing import CliRunner

from tests.live.conftest import in_a_thread, outline
from wonted import WontedError
from wonted.cli import app
from wonted.live.sources.drop_folder import DropFolder, watch_folder
from wonted.live.sources.lines import watch_lines

TEXTS = {
    "CSV": lambda frame: frame.to_csv(index=False),
    "no header": lambda frame: frame.to_csv(index=False, header=False),
    "decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "JSON Lines": lambda frame: frame.assign(task="pump").to_json(orient="records", lines=True),
    "line protocol": lambda frame: "".join(
        f"pump sensor0={a},sensor1={b}\n" for a, b in frame.values
    ),
}


def story(events):
    """How much else is told depends on how many lines come at once."""
    return [event.kind for event in events if event.kind not in ("updated", "recovered")]


def piped(text, encoding="utf-8"):
    return io.BufferedReader(io.BytesIO(text.encode(encoding)))


@pytest.mark.parametrize("form", TEXTS)
def test_lines_give_the_incidents_of_a_check(monitor, faulty, events, form):
    frame = faulty[350:500]
    watch_lines(piped(TEXTS[form](frame)), monitor, None, threading.Event(), print)
    assert story(events) == ["opened", "closed"]
    assert outline(events[-1].incident) == outline(*monitor.detector.check(frame).incidents)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_pipe_is_decoded_as_a_file_is(monitor, faulty, events, encoding):
    frame = faulty.add_suffix(" [°C]")
    monitor.detector.learn("kühler", frame[:350])
    pipe = piped(TEXTS["CSV"](frame[350:500]), encoding)
    watch_lines(pipe, monitor, "kühler", threading.Event(), print)
    assert "[°C]" in events[0].incident.reason


def test_a_bad_line_is_named_and_the_rest_is_judged(monitor, faulty, events):
    lines, said = TEXTS["JSON Lines"](faulty).splitlines(keepends=True), []
    lines[5:5] = ['{"sensor 0": 1\n', '{"sensor 0": 1}\n']
    with pytest.raises(WontedError, match="2 of 1,202 lines"):
        watch_lines(piped("".join(lines)), monitor, "pump", threading.Event(), said.append)
    assert "line 6 was not judged: Invalid JSON" in said[0]
    assert 'line 7 was not judged: the data has no column "sensor 1"' in said[1]
    assert story(events) == ["opened", "closed"]


def test_the_command_speaks_while_its_pipe_is_open_and_ends_cleanly_when_told_to(store, faulty):
    command = [sys.executable, "-m", "wonted", "watch", "--store", store]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        watcher.stdin.write(TEXTS["CSV"](faulty[:416]).encode("utf-8-sig"))
        watcher.stdin.flush()
        opened = json.loads(watcher.stdout.readline())
        watcher.terminate()
        closed = json.loads(watcher.stdout.readline())
        assert watcher.wait() == 0
    assert (opened["event"], closed["event"], closed["id"]) == ("opened", "closed", opened["id"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--task", "fan"], 'no task "fan"'), (["nowhere"], "no folder")],
)
def test_a_wrong_start_is_refused_at_once(store, arguments, cause):
    run = CliRunner().invoke(app, ["watch", *arguments, "--store", str(store)])
    assert cause in str(run.exception)


def sweep(folder):
    folder.finished_files()
    for file in folder.finished_files():
        folder.check(file)


def test_a_dropped_file_is_checked_once_even_after_a_restart(monitor, faulty, events, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    faulty.to_csv(drop / "monday.csv", index=False)
    (drop / "other.csv").write_text("a,b\n1,2\n")
    (drop / "tuesday.csv.part").write_text("sensor 0,sen")
    said = []
    for _ in range(2):
        sweep(DropFolder(drop, monitor, "pump", 0, said.append))
    assert [event.incident.kind for event in events] == ["unusual", "unreadable"]
    assert said == ["Checked monday.csv: 1 incident.", "Checked other.csv: 1 incident."]


def test_a_file_must_have_settled(monitor, faulty, tmp_path):
    faulty.to_csv(tmp_path / "monday.csv", index=False)
    folder = DropFolder(tmp_path, monitor, "pump", 3600, print)
    assert folder.finished_files() == folder.finished_files() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is being written")
def test_a_file_waits_for_its_writer_however_long_that_pauses(monitor, faulty, events, tmp_path):
    folder, text = DropFolder(tmp_path, monitor, "pump", 0, print), TEXTS["CSV"](faulty)
    with (tmp_path / "monday.csv").open("w") as file:
        file.write(text[: len(text) // 2])
        file.flush()
        sweep(folder)
        assert events == []
        file.write(text[len(text) // 2 :])
    sweep(folder)
    assert [event.kind for event in events] == ["found"]


def test_a_watched_folder_names_what_it_skips(monitor, faulty, events, tmp_path, until):
    (drop := tmp_path / "drop").mkdir()
    (drop / "manual.pdf").write_text("x")
    faulty.to_csv(drop / "monday.csv", index=False)
    with in_a_thread(watch_folder, drop, monitor, "pump", settle=0) as said:
        until(lambda: events)
        (drop / "tuesday.json").write_text("{}")
        until(lambda: "tuesday.json" in said[-1])
    skipped = [line.rpartition(": ")[2] for line in said if "Skipped" in line]
    assert skipped == ["manual.pdf.", "tuesday.json."]


def test_a_file_that_changes_is_checked_again_and_one_that_goes_is_not(monitor, faulty, tmp_path):
    (drop := tmp_path / "drop/hall").mkdir(parents=True)
    folder = DropFolder(drop.parent, monitor, "pump", 0, (said := []).append)
    for rows in (300, 600):
        faulty[:rows].to_csv(drop / "monday.csv", index=False)
        faulty.to_csv(drop / "gone.csv", index=False)
        folder.finished_files()
        (drop / "gone.csv").unlink()
        sweep(folder)
    assert [line.rpartition("monday.csv: ")[2] for line in said] == ["0 incidents.", "1 incident."]


def test_a_watched_folder_that_goes_away_says_so_and_goes_on(monitor, faulty, events, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    faulty.to_csv(drop / "monday.csv", index=False)
    folder = DropFolder(drop, monitor, "pump", 0, (said := []).append)
    for old, new in (("drop", "away"), ("away", "drop"), ("drop", "away"), ("away", "drop")):
        (tmp_path / old).rename(tmp_path / new)
        sweep(folder)
    assert ["is gone" in line for line in said] == [True, False, False, True, False]
    assert [event.kind for event in events] == ["found"]
