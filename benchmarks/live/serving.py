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
            later.to_csv(file := Path(folder, "later.csv"), index=False)
            columns, rows = later.to_dict("list"), later.to_dict("records")
            forms = {
                "JSON columns": (columns, json.dumps(columns), "application/json"),
                "JSON rows": (rows, json.dumps(rows), "application/json"),
                "CSV": (file, file.read_text(), "text/csv"),
            }
            for form, (source, *body) in forms.items():
                request = partial(post, f"/check?task={task}", *body)
                python, empty = (
                    partial(detector.check, source, task),
                    partial(client.get, "/health"),
                )
                ms = {"Python": _ms(python), "empty request": _ms(empty), "HTTP": _ms(request)}
                ratio = ms["HTTP"] / (ms["Python"] + ms["empty request"])
                table.append({"channels": channels, "form": form, **ms, "ratio": ratio})
        print_table("Median milliseconds", table)
        one_row = partial(post, f"/tasks/{task}/rows", json.dumps(rows[0]))
        print_table("Pushing one row in each request", [{"median ms": _ms(one_row)}])

        lesson, meanwhile = machine(LONG_LESSON_ROWS, 8, 2).to_csv(index=False), []
        with ThreadPoolExecutor() as pool:
            start = time.perf_counter()
            learning = pool.submit(post, "/tasks/long/learn", lesson, "text/csv")
            while not learning.done():
                meanwhile.append(1000 * best_seconds(request, 1))
            learning.result()
        figures = {"checks": len(meanwhile), "median ms": median(meanwhile), "most": max(meanwhile)}
        print_table(f"During a lesson that took {time.perf_counter() - start:.1f} s", [figures])


def _ms(action: Callable[[], object]) -> float:
    return 1000 * median(best_seconds(action, 1) for _ in range(REPEATS))
