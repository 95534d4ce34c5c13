"""What HTTP adds to a check, and what a long lesson adds meanwhile."""

import json
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.live.plant import TAUGHT_ROWS, best_seconds, machine, served
from benchmarks.tables import print_table
from wonted import Detector

ROWS, REPEATS, LONG_LESSON_ROWS = 1000, 40, 200_000


def http() -> None:
    """A check of 1,000 rows, in Python and over HTTP."""
    with tempfile.TemporaryDirectory() as folder, served(Path(folder, "db")) as (client, _):
        detector, table = Detector(Path(folder, "db")), []

        def post(path: str, body: str, form: str = "application/json") -> None:
            client.post(path, content=body, headers={"Content-Type": form}).raise_for_status()

        for channels in (1, 8):
            task, later = f"{channels}", machine(ROWS, channels, 1)
            detector.learn(task, machine(TAUGHT_ROWS, channels, 0))
            check = partial(post, f"/check?task={task}")
            columns = partial(check, json.dumps(later.to_dict("list")))
            ways = {
                "Python": partial(detector.check, later, task),
                "empty request": partial(client.get, "/health"),
                "JSON columns": columns,
                "JSON rows": partial(check, later.to_json(orient="records")),
                "CSV": partial(check, later.to_csv(index=False), "text/csv"),
                "push one row": partial(post, f"/tasks/{task}/rows", later.iloc[0].to_json()),
            }
            table.append({"channels": channels, **{way: _ms(run) for way, run in ways.items()}})
        print_table("Median milliseconds", table)

        lesson, meanwhile = machine(LONG_LESSON_ROWS, 8, 2).to_csv(index=False), []
        with ThreadPoolExecutor() as pool:
            start = time.perf_counter()
            learning = pool.submit(post, "/tasks/long/learn", lesson, "text/csv")
            while not learning.done():
                meanwhile.append(1000 * best_seconds(columns, 1))
            learning.result()
        figures = {"checks": len(meanwhile), "median ms": median(meanwhile), "most": max(meanwhile)}
        print_table(f"During a lesson that took {time.perf_counter() - start:.1f} s", [figures])


def _ms(action: Callable[[], object]) -> float:
    return 1000 * median(best_seconds(action, 1) for _ in range(REPEATS))
