import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from paho.mqtt import publish
from typer.testing import CliRunner

from wonted import Detector, WontedError
from wonted.cli import app
from wonted.live.sources.folder import DropFolder
from wonted.live.sources.lines import watch_lines
from wonted.live.sources.mqtt import watch_topic
from wonted.store.streams import pulses

TEXTS = {
    "CSV": lambda frame: frame.to_csv(index=False),
    "no header": lambda frame: frame.to_csv(index=False, header=False),
    "decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "JSON Lines": lambda frame: frame.assign(task="pump").to_json(orient="records", lines=True),
}


def piped(text, encoding="utf-8"):
    return io.BufferedReader(io.BytesIO(text.encode(encoding)))


def outline(incident):
    return incident.start_row, incident.stop_row, incident.reason


@pytest.mark.parametrize("form", TEXTS)
def test_lines_give_the_incidents_of_a_check(monitor, faulty, events, form):
    frame = faulty[350:500]
    watch_lines(piped(TEXTS[form](frame)), monitor, None, threading.Event(), print)
    assert [event.kind for event in events] == ["opened", "closed"]
    assert outline(events[1].incident) == outline(*monitor.detector.check(frame).incidents)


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
    assert [event.kind for event in events] == ["opened", "closed"]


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


@pytest.fixture
def broker(tmp_path):
    """Its port, and a context in which it runs."""
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the package mosquitto")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    @contextmanager
    def running(anonymous="true"):
        settings = tmp_path / "mosquitto.conf"
        settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous {anonymous}\n")
        with subprocess.Popen([program, "-c", settings], stderr=subprocess.PIPE) as process:
            try:
                assert any(b"running" in line for line in process.stderr)
                yield
            finally:
                process.kill()

    return port, running


def test_a_topic_is_followed_through_a_restart_of_the_broker(
    monitor, store, faulty, events, broker, until
):
    (port, running), stop, said = broker, threading.Event(), []
    rows = TEXTS["JSON Lines"](faulty[300:500]).replace(',"task":"pump"', "").splitlines()
    url = f"mqtt://127.0.0.1:{port}/plant/#"

    def send(connection, payloads, taken):
        until(lambda: sum("Watching" in line for line in said) == connection)
        publish.multiple([("plant/pump", p, 1) for p in payloads], "127.0.0.1", port)
        until(lambda: [each.rows for each in pulses(monitor.detector.store).values()] == [taken])

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch_topic, url, monitor, None, stop, said.append)
        try:
            with running():
                send(1, ["not JSON", *rows[:120]], 120)
            with running():
                send(2, rows[120:], 200)
        finally:
            stop.set()
        watching.result()
    monitor.close("pump")
    assert outline(events[-1].incident) == outline(
        *Detector(store).check(faulty[300:500]).incidents
    )
    assert any("plant/pump was not judged" in line for line in said)


def test_messages_sent_while_nobody_watches_are_judged_afterwards(monitor, broker, until):
    (port, running), said = broker, []

    def watch_until(condition):
        stop, url = threading.Event(), f"mqtt://127.0.0.1:{port}/pump"
        with ThreadPoolExecutor() as pool:
            watching = pool.submit(watch_topic, url, monitor, None, stop, said.append)
            try:
                until(condition)
            finally:
                stop.set()
            watching.result()

    with running():
        watch_until(lambda: any("Watching" in line for line in said))
        publish.single("pump", "[[0, 0], [0.1, 0.1]]", 1, hostname="127.0.0.1", port=port)
        watch_until(lambda: pulses(monitor.detector.store))
    assert pulses(monitor.detector.store)["pump"].rows == 2


def test_a_broker_that_refuses_the_login_ends_the_watch(monitor, broker):
    port, running = broker
    with running(anonymous="false"), pytest.raises(WontedError, match="refused the connection"):
        watch_topic(f"mqtt://127.0.0.1:{port}/plant", monitor, None, threading.Event(), print)


@pytest.mark.parametrize("rest", ["", "/a#b", "/#/a", ":port/a"])
def test_a_bad_address_is_refused_before_any_connection(monitor, rest):
    with pytest.raises(WontedError, match="a broker and a topic"):
        watch_topic(f"mqtt://127.0.0.1{rest}", monitor, None, threading.Event(), print)
