"""Many live tasks, each pushed a row a second, with the server killed halfway."""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.live.plant import TAUGHT_ROWS, machine, served
from benchmarks.tables import print_table

# Each task gets this many rows at first, so that its stream is as large as it will ever be.
WARM_ROWS = 1200
FAULTY_EVERY, SAMPLES = 10, 10


def soak(tasks: int = 1000, seconds: int = 300) -> None:
    """Nothing that was acknowledged may be lost, and memory must stay flat."""
    names = [f"metric {number}" for number in range(tasks)]
    later = np.hstack([machine(WARM_ROWS + seconds, 1, n, TAUGHT_ROWS) for n in range(tasks)])
    faulty = np.arange(0, tasks, FAULTY_EVERY)
    later[WARM_ROWS + faulty * (seconds - 30) // tasks, faulty] += 5
    reported: list[dict[str, str]] = []
    samples = []

    def push(client: httpx.Client, rows: np.ndarray) -> None:
        body = dict(zip(names, rows.T.tolist(), strict=True))
        answers = client.post("/rows", json=body).raise_for_status().json()
        reported.extend(event for answer in answers.values() for event in answer["events"])

    def run(client: httpx.Client, ticks: range) -> None:
        start, cpu, behind = time.monotonic(), _process(client)["cpu"], 0.0
        for tick in ticks:
            time.sleep(max(start + tick - ticks.start - time.monotonic(), 0))
            push(client, later[WARM_ROWS + tick][None])
            behind = max(behind, time.monotonic() - start - tick + ticks.start)
            if (tick + 1) % (span := seconds // SAMPLES) == 0:
                now = _process(client)
                load = {"MB": round(now["memory"] / 1e6), "cores": (now["cpu"] - cpu) / span}
                samples.append({"second": tick + 1, **load, "most seconds behind": behind})
                cpu, behind = now["cpu"], 0

    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "soak.db")
        with served(store) as (client, _):
            for seed, name in enumerate(names):
                lesson = machine(TAUGHT_ROWS, 1, seed).to_dict("list")
                client.post(f"/tasks/{name}/learn", json=lesson).raise_for_status()
            push(client, later[:WARM_ROWS])
            run(client, range(seconds // 2))
        before_kill = len(reported)
        with served(store) as (client, _):
            run(client, range(seconds // 2, seconds))
            kept = client.get("/tasks").json()["tasks"]
            incidents = client.get("/incidents?limit=1000").json()["incidents"]
        size = store.stat().st_size

    print_table(f"{tasks:,} tasks, killed after second {seconds // 2}", samples)
    outcome = {
        "lessons lost": tasks - sum(len(task["lessons"]) for task in kept),
        "rows lost": later.size - sum(task["stream"]["rows"] for task in kept),
        "incidents lost": len({e["id"] for e in reported} - {i["id"] for i in incidents}),
        "events": len(reported),
        "before the kill": before_kill,
        "faults": len(faulty),
        "found": len({names[n] for n in faulty} & {event["task"] for event in reported}),
        "store MB": round(size / 1e6),
    }
    print_table("Afterwards", [outcome])


def _process(client: httpx.Client) -> dict[str, float]:
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {family.name: family.samples[0].value for family in families if family.samples}
    return {"cpu": values["process_cpu_seconds"], "memory": values["process_resident_memory_bytes"]}
