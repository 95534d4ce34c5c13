"""The CPU time of the server's routes, the commands and the outbox, at two sizes."""

import io
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from fastapi.testclient import TestClient

from benchmarks.live import broker
from benchmarks.live.page import add_incident, add_tasks
from benchmarks.live.plant import TAUGHT_ROWS, machine
from wonted import Detector, cli
from wonted.incident import Incident
from wonted.live.delivery import Receiver, Webhook, senders
from wonted.live.monitor import Found, Monitor
from wonted.live.notifications import Notifier
from wonted.live.sources.drop_folder import DropFolder
from wonted.live.web.app import create_app
from wonted.series.streaming.events import Event

GROWTH = 10
CHANNELS, ROWS_PER_FAULT = 3, 400

type Steps = Iterator[tuple[str, Callable[[], object]]]


def timed_rows(rows: int, seed: int, faulty: bool = False) -> pd.DataFrame:
    frame = machine(rows, CHANNELS, seed)
    if faulty:
        frame.iloc[frame.index % ROWS_PER_FAULT // 10 == 10, 1] += 5
    return frame.set_axis(pd.date_range("2026-03-02", periods=rows, freq="s", name="time"))


def served() -> tuple[Monitor, Callable[..., object]]:
    """A store with the task "pump", and a function that sends its server a request."""
    monitor = Monitor(Detector("wonted.db"), "http")
    monitor.detector.learn("pump", timed_rows(TAUGHT_ROWS, 0))
    client = TestClient(create_app(monitor, None, 10**9), base_url="http://127.0.0.1")

    def request(line: str, csv: str | None = None, **more: object) -> object:
        headers = {"Content-Type": "text/csv"} if csv else {}
        return client.request(
            *line.split(), content=csv, headers=headers, **more
        ).raise_for_status()

    return monitor, request


def command(line: str) -> None:
    """Without the interpreter's start and the imports, which do not grow."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        cli.app(shlex.split(line), standalone_mode=False)


def checks(size: int) -> Steps:
    """incidents in one file"""
    (monitor, request), rows = served(), timed_rows(size * ROWS_PER_FAULT, 1, faulty=True)
    rows.to_csv("today.csv")
    text = Path("today.csv").read_text()
    yield "`Detector.check`", partial(monitor.detector.check, "today.csv")
    yield "`wonted check`", partial(command, "check today.csv")
    yield "`wonted check --report`", partial(command, "check today.csv --report today.html")
    yield "`POST /check`", partial(request, "POST /check", text)
    yield "`POST /check` again", partial(request, "POST /check", text)
    yield "`POST /check?keep=false`", partial(request, "POST /check?keep=false", text)
    yield "`Stream.push`", partial(monitor.detector.stream("pump").push, rows)
    yield "`POST /tasks/TASK/rows`", partial(request, "POST /tasks/pump/rows", text)
    yield "`GET /history/TASK`", partial(request, "GET /history/pump")


def lessons(size: int) -> Steps:
    """known faults"""
    (monitor, request), rows = served(), timed_rows((size + 2) * ROWS_PER_FAULT, 1, faulty=True)
    rows.iloc[pd.RangeIndex(len(rows)) % ROWS_PER_FAULT // 10 == 3, 0] += 3
    detector = monitor.detector
    for start in range(0, size * ROWS_PER_FAULT, ROWS_PER_FAULT):
        detector.add_fault("pump", rows[start + 80 : start + 130])
    last = rows[-2 * ROWS_PER_FAULT :]
    last.to_csv("today.csv")
    text = Path("today.csv").read_text()
    yield "`Detector.learn`", partial(detector.learn, "pump", last[20:50], role="correction")
    yield "`wonted learn`", partial(command, "learn pump today.csv --rows 25:45 --role correction")
    yield "`POST /tasks/TASK/learn`", partial(request, "POST /tasks/pump/learn?rows=420:450", text)
    yield "`wonted fault`", partial(command, "fault pump today.csv --rows 80:130")
    yield "`POST /faults/TASK`", partial(request, "POST /faults/pump?rows=480:530", text)
    yield "`GET /faults/TASK`", partial(request, "GET /faults/pump")
    yield "`GET /faults/TASK` again", partial(request, "GET /faults/pump")
    yield "`wonted set --limit`", partial(command, "set pump --limit 'sensor 0 > 9'")
    yield "`wonted undo`", partial(command, "undo pump")


def lists(size: int) -> Steps:
    """stored incidents, 50 to a task"""
    monitor, request = served()
    store = monitor.detector.store
    names = add_tasks(store, "pump", size // 50)
    with store.transaction(write=True):
        for n in range(size):
            add_incident(store, names[n % len(names)], "closed" if n % 49 else "opened", 3, n / 50)
    for path in ("plant", "tasks", "incidents", "incidents.csv", "metrics"):
        yield f"`GET /{path}`", partial(request, f"GET /{path}")
    yield "`POST /preview`", partial(request, "POST /preview", timed_rows(100, 1).to_csv())
    yield "`POST /incidents/acknowledge`", partial(request, "POST /incidents/acknowledge")
    yield "`wonted tasks`", partial(command, "tasks")
    yield "`wonted export`", partial(command, "export copy.db")


def streams(size: int) -> Steps:
    """streams"""
    monitor, request = served()
    rows = machine(TAUGHT_ROWS, CHANNELS, 0)
    monitor.detector.learn(
        "fan", pd.concat(rows.assign(unit=f"u{n}") for n in range(size)), by="unit"
    )

    def push(first: int) -> None:
        for row in rows[first : first + 10].to_dict("records"):
            request("POST /rows", json={f"fan/u{n}": row for n in range(size)})

    yield "`POST /rows`, the first 10 times", partial(push, 0)
    yield "`POST /rows`, 10 times", partial(push, 10)
    yield "An idle second", monitor.catch_up


def folder(size: int) -> Steps:
    """files in a watched folder"""
    monitor, _ = served()
    Path("inbox").mkdir()
    for n in range(size):
        Path("inbox", f"{n}.csv").write_text("x")
    watched = DropFolder(Path("inbox"), monitor, "pump", 3600, print)
    watched.finished_files()
    yield "Looking for new ones", watched.finished_files


def outbox(size: int) -> Steps:
    """events, each committed alone"""
    detector = Detector("wonted.db")

    def tell(receiver: Receiver) -> None:
        incident = Incident(task="pump", kind="unusual", peak=3, reason="higher than taught")
        with senders([receiver], detector.store, "benchmark", print) as started:
            monitor = Monitor(detector, "benchmark", (), started)
            for n in range(size):
                monitor.report([Found(Event("found", f"{receiver.name} {n}", incident))])
                time.sleep(0.001)

    with broker.Receiver() as server:
        yield "`--webhook`", partial(tell, Webhook(server.url))
        yield "`--notify`", partial(tell, Notifier(server.url.replace("http", "json")))


SIZES = {checks: 100, lessons: 10, lists: 1000, streams: 20, folder: 1000, outbox: 100}


def cpu_seconds(part: Callable[[int], Steps], size: int) -> dict[str, float]:
    taken = {}
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for name, step in part(size):
            began = time.process_time()
            step()
            taken[name] = time.process_time() - began
    return taken


def scaling(parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Milliseconds of CPU at a usual size, and at ten times that."""
    for part, size in SIZES.items():
        if not parts or part.__name__ in parts:
            cpu_seconds(part, size // GROWTH)  # imports and compiles
            small, large = cpu_seconds(part, size), cpu_seconds(part, GROWTH * size)
            print(f"| {size:,} and {GROWTH * size:,} {part.__doc__} | ms | ms | Ratio |")
            for name, few in small.items():
                many = large[name]
                print(f"| {name} | {1000 * few:,.0f} | {1000 * many:,.0f} | {many / few:.1f} |")
