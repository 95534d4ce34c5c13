"""How the page's speed grows with a plant."""

import shutil
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.live.plant import machine, served
from wonted import Detector
from wonted.incident import SeriesIncident
from wonted.store.incident_log import IncidentLog
from wonted.store.stream_log import StreamLog, StreamStatus
from wonted.store.tables import Store

SIZES = ((10, 100), (1000, 100_000))
REPEATS = 9
FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
# The milliseconds from a change of address until the list is another, and has been laid out.
TURN = """(address) => new Promise((resolve) => {
  const first = () => document.querySelector(".rows").innerHTML, before = first();
  const began = performance.now();
  new MutationObserver((_, observer) => {
    if (first() === before) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
  }).observe(document.querySelector("main"), { subtree: true, childList: true });
  location.hash = address;
})"""
STEPS = {
    "filter by severity": "&severity=high",
    "filter by task": "&task=pump 0003",
    "filter by date": "&from=2025-03-01&to=2025-09-01",
    "page turn": "&offset=25",
}


def add_tasks(store: Store, like: str, count: int) -> list[str]:
    """Copies of a task, each with a calm stream of a feed that no server follows."""
    task, streams = store.task(like), StreamLog(store, "generated")
    names = [f"{like} {number:04}" for number in range(count)]
    scores = np.random.default_rng(0).uniform(0, 0.5, 600)
    with store.transaction(write=True):
        for name in names:
            store.put(name, replace(task, name=name, group=f"alone/{name}"), {})
            streams.put_snapshot(name, "", b"", scores)
            streams.put_status(name, StreamStatus("generated", 600, 0.3, time.time()), 0, b"", "")
    return names


def add_incident(store: Store, task: str, state: str, peak: float, day: float = 0) -> str:
    start = FIRST_DAY + timedelta(day)
    incident = SeriesIncident(
        task=task,
        kind="unusual",
        peak=peak,
        reason="sensor 1: higher than taught, 3.1 against -1.2 to 1.2",
        start_row=400,
        stop_row=440,
        channels=("sensor 1",),
        start=start,
        end=start + timedelta(minutes=1),
    )
    key = f"{task} {start:%j %H%M%S}"
    IncidentLog(store).put(key, state, incident.to_dict(), None)
    return key


def first_view(page: Page, address: str) -> float:
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_function("() => document.querySelector('#tasks')?.offsetHeight")
    return 1000 * (time.perf_counter() - began)


def step(page: Page, change: str) -> float:
    page.evaluate(TURN, "#view=incidents")
    return page.evaluate(TURN, f"#view=incidents{change}")


def measure(page: Page, folder: str, tasks: int, incidents: int) -> dict[str, float]:
    """Every task streams, one incident in 500 is open, and none is acknowledged."""
    with Detector(Path(folder, f"{tasks}.db")) as detector:
        detector.learn("pump", machine(1000, 2, 0))
        names = add_tasks(detector.store, "pump", tasks - 1)
        peaks = 1 + np.random.default_rng(1).exponential(3, incidents)
        with detector.store.transaction(write=True):
            for n, peak in enumerate(peaks.tolist()):
                state = "closed" if n % 499 else "opened"
                add_incident(
                    detector.store, names[n % len(names)], state, peak, 365 * n / incidents
                )
    with served(detector.store.path, "--no-token") as (client, _):
        actions = {"first view": partial(first_view, page, str(client.base_url))}
        actions |= {name: partial(step, page, change) for name, change in STEPS.items()}
        return {name: median(act() for _ in range(REPEATS)) for name, act in actions.items()}


def page() -> None:
    """The page in Chromium, with 10 tasks and with 1,000."""
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        small, large = (measure(tab, folder, *size) for size in SIZES)
    print("| In Chromium, ms | 10 tasks, 100 incidents | 1,000 and 100,000 | Ratio |")
    for name, few in small.items():
        print(f"| {name.capitalize()} | {few:.0f} | {large[name]:.0f} | {large[name] / few:.1f} |")
